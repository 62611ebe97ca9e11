// What tests of every folder need.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ir/array.h"
#include "support/files.h"
#include "support/messages.h"

namespace qport::test {

// Seeded, and the same on every machine.
class Random {
 public:
  explicit Random(uint64_t seed = 1) : state_(seed) {}

  int64_t integer(int64_t lowest, int64_t highest);
  float real(float lowest = -1, float highest = 1);
  bool coin() { return integer(0, 1) == 1; }
  Array floats(Shape shape, float lowest = -1, float highest = 1);
  // Codes over the whole range of a quantized type.
  Array codes(const TensorType& type);

 private:
  uint64_t next();
  uint64_t state_;
};

std::vector<float> to_floats(const Array& array);

// Signal to noise in dB of the real values: infinite when they are equal, and minus infinity when the
// shapes differ. Of several arrays, the worst.
double sqnr(const Array& expected, const Array& actual);
double sqnr(std::span<const Array> expected, std::span<const Array> actual);

// An empty folder, removed with everything in it at the end of the scope.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const Path& path() const { return path_; }
  Path operator/(const Path& name) const { return path_ / name; }

 private:
  Path path_;
};

// Collects the warnings given during its life, one to a line.
class Warnings : public Listener {
 public:
  void on_warning(const std::string& message) override { text += message + "\n"; }
  void on_progress(std::string_view /*task*/, size_t /*done*/, size_t /*total*/) override {}

  std::string text;
};

// A file of the checkout, such as "data/demo.onnx".
Path source_path(const Path& relative);

}  // namespace qport::test
