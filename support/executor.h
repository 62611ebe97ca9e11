// Where parallel work runs: on a pool of our own, or on the threads of the app that embeds the runtime.
#pragma once

#include <functional>

namespace qport {

class Executor {
 public:
  // Takes tasks from a common store until none is left, so any one call can do them all. It does not throw.
  using Job = std::function<void(int worker)>;

  Executor() = default;
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  virtual ~Executor() = default;

  // Calls the job at least once, and at most once for each worker from 0 to workers - 1. The calls may
  // overlap, and have all ended when this returns.
  virtual void run(int workers, const Job& job) = 0;
};

}  // namespace qport
