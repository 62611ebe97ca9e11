// The executor that qport uses unless it is given another.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <thread>

#include "support/executor.h"

namespace qport {

// The calling thread is worker 0, and never waits for a helper that has not begun. Helpers sleep when there
// is no work. More start when a job asks for them; if the system gives fewer, fewer do the job.
// One thread at a time may call run().
class ThreadPool final : public Executor {
 public:
  explicit ThreadPool(int workers = 1) { hire(workers - 1); }
  ~ThreadPool() override;

  void run(int workers, const Job& job) override;

 private:
  enum class State : uint8_t { Idle, Offered, Working, Dismissed };

  struct Helper {
    std::atomic<State> state = State::Idle;
    std::thread thread;
  };

  // Lets threads wait for a change of an atomic: awake for a moment, and then asleep.
  class Signal {
   public:
    template <class Condition>
    void wait_until(Condition holds);
    void notify();

   private:
    std::mutex mutex_;
    std::condition_variable changed_;
    std::atomic<int> sleepers_ = 0;
  };

  void hire(int helpers);
  void serve(std::atomic<State>& state, int worker);

  std::deque<Helper> helpers_;
  bool can_hire_ = true;
  const Job* job_ = nullptr;
  Signal offered_;
  Signal finished_;
};

}  // namespace qport
