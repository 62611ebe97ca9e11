#include "ir/job_limits.h"

#include <algorithm>

#include "ir/geometry.h"
#include "support/limits.h"
#include "support/messages.h"

namespace qport {
namespace {

// How many cells of its operand each value of the result reads, where that is more than a few.
double window_cells(const Graph& graph, const Node& node) {
  const Shape& from = graph.shape(node.inputs.front());
  if (const auto* pool = node.as<Pool>()) {
    return static_cast<double>(std::min(pool->kernel.height, from[2]) *
                               std::min(pool->kernel.width, from[3]));
  }
  if (const auto* pool = node.as<AdaptivePool>()) {
    return static_cast<double>(ceil_div(from[2], pool->size.height) * ceil_div(from[3], pool->size.width));
  }
  if (const auto* lrn = node.as<Lrn>()) return static_cast<double>(std::min(lrn->size, from[1]));
  return 1;
}

}  // namespace

double work_of(const Graph& graph, const Node& node) {
  double work = static_cast<double>(multiply_accumulates(graph, node)) +
                static_cast<double>(graph.type(node.output).elements()) * window_cells(graph, node);
  for (const TensorId input : node.inputs) work += static_cast<double>(graph.type(input).elements());
  return work;
}

void require_runnable(const Graph& graph) {
  const Uses uses(graph);
  const auto bytes = [&](TensorId id) { return static_cast<int64_t>(graph.type(id).bytes()); };
  double work = 0;
  int64_t alive = 0;
  for (const Port& port : graph.inputs) alive += bytes(port.tensor);
  std::vector<int64_t> freed_after(graph.nodes.size());
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    work += work_of(graph, node);
    alive += bytes(node.output);
    if (work > kMaxRunWork) {
      refuse(
          "{}: a run needs {:.2g} operations up to here, and the limit is {:.2g}; try a smaller "
          "--input-shape",
          describe(node), work, static_cast<double>(kMaxRunWork));
    }
    if (alive > kMaxRunBytes) {
      refuse("{}: a run needs {} bytes here, and the limit is {}; try a smaller --input-shape",
             describe(node), alive, kMaxRunBytes);
    }
    const std::vector<size_t>& readers = uses.consumers(node.output);
    if (!uses.is_output(node.output))
      freed_after[readers.empty() ? index : readers.back()] += bytes(node.output);
    alive -= freed_after[index];
  }
}

}  // namespace qport
