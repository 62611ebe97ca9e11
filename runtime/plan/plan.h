// A graph made ready to run: a list of steps over buffers whose addresses are fixed.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/plan/task_shares.h"
#include "runtime/plan/view.h"
#include "runtime/session.h"

namespace qport::runtime {

// Work that is cut into tasks. Threads take them in any order, and each has a workspace of its own.
// How the work is cut must not change a result. Only a step with a single task may throw.
struct Step {
  std::string algorithm;
  int64_t tasks = 1;
  int64_t workspace_bytes = 0;
  std::function<void(int64_t task, std::byte* workspace)> run;
  size_t node = 0;  // whose time it counts as
};

// With a single task for each thread, a fast core would have nothing to take over from a slow one.
inline constexpr int64_t kLeastTasksPerThread = 2;

// Packed filters by node and part, which outlive a plan.
struct PackedFilter;
using FilterCache = std::map<std::pair<size_t, int64_t>, std::shared_ptr<const PackedFilter>>;

struct PlanOptions {
  const kernels::KernelSet* kernels = nullptr;  // none: every node runs the reference
  int threads = 1;
  std::string algorithm;
  Observer observer;
  std::shared_ptr<Executor> executor;  // none: the caller's thread runs every task
};

class Plan {
 public:
  // The options and their kernels must outlive the plan. The graph need not.
  Plan(const Graph& graph, const PlanOptions& options, FilterCache& filters);

  std::span<std::byte> input(size_t index) const { return inputs_.at(index); }
  std::span<const std::byte> output(size_t index) const { return outputs_.at(index); }
  std::span<const Step> steps() const { return steps_; }
  // The memory that a run writes to.
  int64_t working_bytes() const { return arena_.size() + workspaces_.size(); }

  void run() const;
  void run(const Step& step) const;

 private:
  friend class Planner;

  int threads_;
  Executor* executor_;
  mutable TaskShares shares_;
  std::vector<Step> steps_;
  std::deque<Buffer> buffers_;
  std::vector<Bytes> constants_;
  Bytes arena_;
  Bytes workspaces_;
  int64_t workspace_pitch_ = 0;
  std::vector<std::span<std::byte>> inputs_;
  std::vector<std::span<std::byte>> outputs_;
};

}  // namespace qport::runtime
