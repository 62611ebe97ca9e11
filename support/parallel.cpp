#include "support/parallel.h"

#include <omp.h>

#include <atomic>
#include <exception>
#include <mutex>

namespace qport {

int thread_count() { return omp_in_parallel() != 0 ? 1 : omp_get_max_threads(); }

void set_thread_count(int threads) { omp_set_num_threads(threads); }

void parallel_for(size_t count, const std::function<void(size_t index, size_t worker)>& body) {
  std::atomic<size_t> next = 0;
  std::mutex failure_mutex;
  std::exception_ptr failure;
  size_t failed_index = count;
#pragma omp parallel num_threads(thread_count()) if (count > 1)
  for (size_t index = next++; index < count; index = next++) {
    try {
      body(index, static_cast<size_t>(omp_get_thread_num()));
    } catch (...) {
      next = count;
      const std::lock_guard lock(failure_mutex);
      if (index < failed_index) {
        failed_index = index;
        failure = std::current_exception();
      }
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace qport
