// Hands a step's tasks to its workers.
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "runtime/plan/memory.h"

namespace qport::runtime {

// Each worker starts on a share of its own, which gives it the same part of the image from one step to the
// next. Then it helps with the others' shares, so a slow core holds up only the task that it has begun.
class TaskShares {
 public:
  explicit TaskShares(int most_workers) : shares_(most_workers) {}

  void deal(int64_t tasks, int workers) {
    workers_ = workers;
    for (int worker = 0; worker < workers; ++worker) {
      shares_[worker].next.store(tasks * worker / workers, std::memory_order_relaxed);
      shares_[worker].end = tasks * (worker + 1) / workers;
    }
  }

  // From any number of threads at once. Returns when every task has been taken.
  template <class Run>
  void work(int worker, const Run& run) {
    for (int turn = 0; turn < workers_; ++turn) {
      Share& share = shares_[(worker + turn) % workers_];
      for (int64_t task = share.take(); task < share.end; task = share.take()) run(task);
    }
  }

 private:
  struct alignas(kCacheLine) Share {
    int64_t take() { return next.fetch_add(1, std::memory_order_relaxed); }

    std::atomic<int64_t> next = 0;
    int64_t end = 0;
  };

  std::vector<Share> shares_;
  int workers_ = 0;
};

}  // namespace qport::runtime
