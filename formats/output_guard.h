// The one rule for every output. qport replaces only what it wrote itself and nobody has edited since, unless
// it is forced, and even then never a file that the same command reads.
#pragma once

#include <set>
#include <utility>

#include "support/file_watcher.h"

namespace qport {

enum class Overwrite : uint8_t { OwnFiles, Forced };

// Applies the rule for as long as it lives, which is one command.
class OutputGuard : public FileWatcher {
 public:
  explicit OutputGuard(Overwrite overwrite) : overwrite_(overwrite) {}

  void before_reading(const Path& file) override;
  void before_replacing(const Path& file) override;
  void after_writing(const Path& file) override;

 private:
  using FileId = std::pair<uint64_t, uint64_t>;  // device and inode, which all links to a file share

  Overwrite overwrite_;
  std::set<FileId> inputs_;
  std::set<FileId> to_replace_;
};

// Refuses, before any work is done, a file that could not be written or may not be replaced.
void check_output_file(const Path& output);

}  // namespace qport
