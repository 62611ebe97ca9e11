// The memory that steps work on: weights that are kept, and one arena for everything else.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <limits>
#include <memory>

namespace qport::runtime {

inline constexpr int64_t kCacheLine = 64;

inline int64_t round_up(int64_t value, int64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

// Zeroed and aligned to a cache line, with the slack that kernels may read past the end.
class Bytes {
 public:
  Bytes() = default;
  explicit Bytes(int64_t count);

  std::byte* data() const { return as<std::byte>(); }
  int64_t size() const { return size_; }
  template <class T>
  T* as() const {
    return static_cast<T*>(block_.get());
  }

 private:
  struct Free {
    void operator()(void* block) const { std::free(block); }
  };
  std::unique_ptr<void, Free> block_;
  int64_t size_ = 0;
};

// The storage of one or more tensors. Its address is known only once the whole plan is.
struct Buffer {
  static constexpr size_t kForever = std::numeric_limits<size_t>::max();

  int64_t bytes = 0;
  size_t first_step = kForever;
  size_t last_step = 0;
  std::byte* data = nullptr;  // a constant has this from the start

  void use_in(size_t step);
};

// Gives an address to each buffer that has none, reusing the bytes of those whose last step has passed.
// Returns the arena that holds them.
Bytes place_in_arena(std::deque<Buffer>& buffers);

// Hands out consecutive pieces of a step's workspace.
class WorkspaceLayout {
 public:
  int64_t reserve(int64_t bytes);  // returns the piece's offset
  int64_t bytes() const { return bytes_; }

 private:
  int64_t bytes_ = 0;
};

}  // namespace qport::runtime
