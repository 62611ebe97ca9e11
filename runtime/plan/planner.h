// What the code that turns one node into steps can ask for.
#pragma once

#include <optional>
#include <vector>

#include "runtime/plan/plan.h"
#include "support/text.h"

namespace qport::runtime {

class Planner {
 public:
  Planner(Plan& plan, const Graph& graph, const PlanOptions& options, FilterCache& filters);

  const Graph& graph() const { return graph_; }
  const PlanOptions& options() const { return options_; }
  const kernels::KernelSet& kernels() const { return *options_.kernels; }

  // The steps that follow belong to this node.
  void begin(size_t node) { node_ = node; }
  // The views are all that the step reads or writes.
  void add(Step step, const std::vector<View>& views);
  std::shared_ptr<const PackedFilter>& cached_filter(int64_t part) { return filters_[{node_, part}]; }

  View view(TensorId id);
  void define(TensorId id, const View& view);

  View allocate(const TensorType& type, const AxisOrder& order);
  View constant(const Array& value);
  // Storage for a node's result. Where it can, that is already its place in a channels-last concatenation.
  View result(TensorId id, const AxisOrder& order);
  void place_in_concatenation(TensorId part, TensorId whole, int64_t first_channel);

 private:
  struct Place {
    TensorId whole;
    int64_t first_channel;
  };

  Plan& plan_;
  const Graph& graph_;
  const PlanOptions& options_;
  FilterCache& filters_;
  size_t node_ = 0;
  std::vector<std::optional<View>> views_;
  std::map<TensorId, Place> places_;
  std::map<TensorId, View> concatenations_;
};

// Wraps an object that has tasks(), workspace_bytes() and run(task, workspace).
template <class Work>
Step make_step(std::string algorithm, Work work) {
  const auto shared = std::make_shared<const Work>(std::move(work));
  return {std::move(algorithm), shared->tasks(), shared->workspace_bytes(),
          [shared](int64_t task, std::byte* workspace) { shared->run(task, workspace); }};
}

// The graph's type for a tensor, as a view carries it.
inline TensorType without_layout(const TensorType& type) { return {type.dtype, type.shape, type.quant}; }

}  // namespace qport::runtime
