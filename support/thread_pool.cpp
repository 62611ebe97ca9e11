#include "support/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <exception>

namespace qport {

template <class Condition>
void ThreadPool::Signal::wait_until(Condition holds) {
  // About the length of a task, so threads stay awake from one layer to the next, but not between frames.
  constexpr std::chrono::microseconds kAwake(100);
  const auto bedtime = std::chrono::steady_clock::now() + kAwake;
  while (std::chrono::steady_clock::now() < bedtime) {
    if (holds()) return;
  }
  std::unique_lock lock(mutex_);
  ++sleepers_;
  changed_.wait(lock, holds);
  --sleepers_;
}

void ThreadPool::Signal::notify() {
  if (sleepers_ == 0) return;
  // The lock keeps this from falling between a sleeper's last look and its sleep.
  const std::lock_guard lock(mutex_);
  changed_.notify_all();
}

ThreadPool::~ThreadPool() {
  for (Helper& helper : helpers_) helper.state = State::Dismissed;
  offered_.notify();
  for (Helper& helper : helpers_) helper.thread.join();
}

void ThreadPool::run(int workers, const Job& job) {
  hire(workers - 1);
  const int helpers = std::min(workers - 1, static_cast<int>(helpers_.size()));
  job_ = &job;
  for (int index = 0; index < helpers; ++index) helpers_[index].state = State::Offered;
  offered_.notify();
  job(0);
  for (int index = 0; index < helpers; ++index) {
    std::atomic<State>& state = helpers_[index].state;
    State untaken = State::Offered;
    if (!state.compare_exchange_strong(untaken, State::Idle))
      finished_.wait_until([&] { return state == State::Idle; });
  }
}

void ThreadPool::hire(int helpers) {
  while (can_hire_ && std::ssize(helpers_) < helpers) {
    Helper& helper = helpers_.emplace_back();
    try {
      const int worker = static_cast<int>(helpers_.size());
      helper.thread = std::thread([this, &helper, worker] { serve(helper.state, worker); });
    } catch (const std::exception&) {
      helpers_.pop_back();
      can_hire_ = false;
    }
  }
}

void ThreadPool::serve(std::atomic<State>& state, int worker) {
  while (state != State::Dismissed) {
    offered_.wait_until([&] { return state != State::Idle; });
    State offered = State::Offered;
    if (!state.compare_exchange_strong(offered, State::Working)) continue;
    (*job_)(worker);
    state = State::Idle;
    finished_.notify();
  }
}

}  // namespace qport
