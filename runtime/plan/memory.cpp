#include "runtime/plan/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <new>
#include <set>
#include <utility>
#include <vector>

#include "runtime/kernels/kernels.h"

namespace qport::runtime {
namespace {

// The free ranges of an arena that grows at its end.
class FreeRanges {
 public:
  // Takes the smallest range that is large enough.
  int64_t take(int64_t bytes) {
    const auto fit = by_size_.lower_bound({bytes, 0});
    if (fit == by_size_.end()) {
      const int64_t offset = absorb_range_before(end_);
      end_ = offset + bytes;
      return offset;
    }
    const auto [size, offset] = *fit;
    remove(offset);
    if (size > bytes) insert(offset + bytes, size - bytes);
    return offset;
  }

  void give_back(int64_t offset, int64_t bytes) {
    int64_t end = offset + bytes;
    if (by_offset_.contains(end)) end += remove(end);
    offset = absorb_range_before(offset);
    insert(offset, end - offset);
  }

  int64_t end() const { return end_; }

 private:
  void insert(int64_t offset, int64_t size) {
    by_offset_[offset] = size;
    by_size_.insert({size, offset});
  }

  int64_t remove(int64_t offset) {
    const int64_t size = by_offset_.extract(offset).mapped();
    by_size_.erase({size, offset});
    return size;
  }

  // Removes a free range that ends at the offset, and returns where the two together begin.
  int64_t absorb_range_before(int64_t offset) {
    const auto after = by_offset_.lower_bound(offset);
    if (after == by_offset_.begin()) return offset;
    const auto [start, size] = *std::prev(after);
    return start + size == offset ? offset - remove(start) : offset;
  }

  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
  int64_t end_ = 0;
};

// Without slack of its own, a kernel's last vector would reach into a neighbour that another thread writes.
int64_t placed_size(int64_t bytes) { return round_up(bytes + kernels::kSlack, kCacheLine); }

}  // namespace

Bytes::Bytes(int64_t count) : size_(count) {
  // Huge pages spare a large block most of its page faults and TLB misses.
  constexpr int64_t kHugePage = int64_t{1} << 21;
  const int64_t size = count + kernels::kSlack;
  void* block = nullptr;
  // Android has aligned_alloc only from API 28.
  if (!std::in_range<ptrdiff_t>(size) ||
      posix_memalign(&block, size >= kHugePage ? kHugePage : kCacheLine, size) != 0)
    throw std::bad_alloc();
  block_.reset(block);
#ifdef MADV_HUGEPAGE
  if (size >= kHugePage) madvise(block, size / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
  std::memset(block, 0, size);
}

void Buffer::use_in(size_t step) {
  first_step = std::min(first_step, step);
  last_step = std::max(last_step, step);
}

Bytes place_in_arena(std::deque<Buffer>& buffers) {
  std::multimap<size_t, Buffer*> by_first_step;
  for (Buffer& buffer : buffers) {
    if (buffer.data == nullptr) by_first_step.emplace(buffer.first_step, &buffer);
  }
  FreeRanges ranges;
  std::vector<std::pair<Buffer*, int64_t>> offsets;
  std::multimap<size_t, size_t> live;  // last step -> index into offsets
  for (const auto& [step, buffer] : by_first_step) {
    for (; !live.empty() && live.begin()->first < step; live.erase(live.begin())) {
      const auto [dead, offset] = offsets[live.begin()->second];
      ranges.give_back(offset, placed_size(dead->bytes));
    }
    live.emplace(buffer->last_step, offsets.size());
    offsets.emplace_back(buffer, ranges.take(placed_size(buffer->bytes)));
  }
  Bytes arena(ranges.end());
  for (const auto& [buffer, offset] : offsets) buffer->data = arena.data() + offset;
  return arena;
}

int64_t WorkspaceLayout::reserve(int64_t bytes) {
  const int64_t offset = bytes_;
  bytes_ += placed_size(bytes);
  return offset;
}

}  // namespace qport::runtime
