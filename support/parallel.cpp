#include "support/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>

#include "support/thread_pool.h"

namespace qport {
namespace {

std::atomic<int> chosen_thread_count = core_count();
thread_local bool in_parallel_loop = false;

}  // namespace

int core_count() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return static_cast<int>(std::max(std::thread::hardware_concurrency(), 1U));
}

int thread_count() { return in_parallel_loop ? 1 : chosen_thread_count.load(); }

void set_thread_count(int threads) { chosen_thread_count = threads; }

void parallel_for(size_t count, const std::function<void(size_t index, size_t worker)>& body) {
  const auto workers = static_cast<int>(std::min<size_t>(thread_count(), count));
  if (workers <= 1) {
    for (size_t index = 0; index < count; ++index) body(index, 0);
    return;
  }
  std::atomic<size_t> next = 0;
  std::mutex failure_mutex;
  std::exception_ptr failure;
  size_t failed_index = count;
  thread_local ThreadPool pool;
  pool.run(workers, [&](int worker) {
    in_parallel_loop = true;
    for (size_t index = next++; index < count; index = next++) {
      try {
        body(index, worker);
      } catch (...) {
        next = count;
        const std::lock_guard lock(failure_mutex);
        if (index < failed_index) {
          failed_index = index;
          failure = std::current_exception();
        }
      }
    }
    in_parallel_loop = false;
  });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace qport
