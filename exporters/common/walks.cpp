#include "exporters/common/walks.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <string>
#include <utility>

#include "exporters/common/axes.h"
#include "support/messages.h"

namespace qport {
namespace {

void require_plain_layer(const Graph& graph, const Node& node, const WriterLimits& limits) {
  const TensorType& filter = graph.type(node.inputs[kFilter]);
  require(!node.has_residual() && activation_of(node.op)->is_clamp() &&
              graph.type(node.inputs[kBias]).rank() == 1,
          "a layer can have only a bias per channel and a clamp");
  require(!filter.quantized() || info(filter.dtype).bits >= limits.filter_bits,
          "its filter is {}, but must have {} bits", info(filter.dtype).name, limits.filter_bits);
}

void require_plain_pool(const Pool& pool) {
  require(!pool.ceil_mode && !pool.count_padding && pool.window.dilations == Size2{} &&
              pool.window.pad_rule == PadRule::Explicit,
          "a pool can have only a solid window, and explicit pads that do not count");
  require_pads_fit_window(pool.window.pads, pool.kernel);
}

void require_rewritten(const Graph& graph, const Node& node, const WriterLimits& limits) {
  for (const TensorId id : node.inputs) require_plain_and_filled(graph.type(id));
  require_plain_and_filled(graph.type(node.output));
  if (is_layer(node.op)) require_plain_layer(graph, node, limits);
  if (const auto* pool = node.as<Pool>()) require_plain_pool(*pool);
  if (const auto* pool = node.as<AdaptivePool>()) require(pool->size == Size2{}, "it must be a global pool");
  if (const auto* reduce = node.as<Reduce>()) require(reduce->keep_dims, "it must keep its axes");
  require(!node.as<Gather>() || limits.computed_indices || graph.constant(node.inputs[1]),
          "its indices are computed by the model and may be negative, which the target does not allow");

  const bool ignores_axes = node.as<Reshape>() || node.as<Convert>() || node.as<Unary>() || node.as<Dense>();
  const size_t rank = std::max(graph.type(node.output).rank(), graph.type(node.inputs[0]).rank());
  require(ignores_axes || rank <= limits.rank, "it works on rank {}, but the most is {}", rank, limits.rank);
}

}  // namespace

std::vector<size_t> dependency_order(const std::vector<std::vector<size_t>>& needs) {
  std::vector<std::vector<size_t>> dependents(needs.size());
  std::vector<size_t> waiting_for(needs.size());
  // The earliest first, so that an order that is already right is kept.
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t item = 0; item < needs.size(); ++item) {
    for (const size_t needed : needs[item]) dependents[needed].push_back(item);
    waiting_for[item] = needs[item].size();
    if (needs[item].empty()) ready.push(item);
  }
  std::vector<size_t> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const size_t item : dependents[order.back()]) {
      if (--waiting_for[item] == 0) ready.push(item);
    }
  }
  require(order.size() == needs.size(), "the operations form a cycle");
  return order;
}

void write_each_node(const Graph& graph, const WriterLimits& limits,
                     const std::function<void(const Node&)>& write,
                     const std::function<void(const Node&)>& skip) {
  std::vector<std::string> problems;
  for (const Node& node : graph.nodes) {
    try {
      require_rewritten(graph, node, limits);
      write(node);
    } catch (const Refusal& refusal) {
      problems.push_back(text("{}: {}", describe(node), refusal.what()));
      skip(node);
    }
  }
  require(problems.empty(),
          "{} cannot express {} of the model's nodes:\n  {}\nCut the model before them with --outputs and do "
          "the rest in the app, or ship the native .qpm",
          limits.target, problems.size(), join(problems, "\n  "));
}

void require_plain_and_filled(const TensorType& type) {
  require(type.elements() > 0, "the tensor {} is empty, and the target reads a size of 0 as unknown",
          to_string(type));
  require(type.layout.plain(), "the tensor {} is stored as {}, but only plain tensors are exported",
          to_string(type), to_string(type.layout));
}

Array as_int32(const Shape& shape, const std::vector<int64_t>& values) {
  for (const int64_t value : values) {
    if (!std::in_range<int32_t>(value)) refuse("the integer {} does not fit in the target's 32 bits", value);
  }
  return Array::integers({DataType::I32, shape}, values);
}

}  // namespace qport
