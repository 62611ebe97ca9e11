// A parallel loop for coarse tasks (an image, a layer) whose bodies may throw.
#pragma once

#include <cstddef>
#include <functional>

namespace qport {

// The cores that this process may run on.
int core_count();

// The thread count for the process: one for each core unless set, and 1 inside a parallel loop.
int thread_count();
void set_thread_count(int threads);

// Calls body(index, worker) for each index, with worker < thread_count(). Indices are handed out in order.
// If bodies throw, the exception of the lowest index is rethrown, so the message does not depend on timing.
void parallel_for(size_t count, const std::function<void(size_t index, size_t worker)>& body);

}  // namespace qport
