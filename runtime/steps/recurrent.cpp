// A recurrent layer: the reference's steps, around the kernel for matrix products.
#include "runtime/reference/recurrence.h"
#include "runtime/steps/steps.h"

namespace qport::runtime {

std::optional<View> plan_operator(Planner& planner, const Node& node, const Recurrent& op) {
  const Graph& graph = planner.graph();
  if (!on_real_values(graph, node)) return std::nullopt;
  const auto multiply =
      [kernel = planner.kernels().multiply_matrices](const reference::Recurrence::Product& product) {
        constexpr int64_t kFloat = sizeof(float);
        kernel({.left = {reinterpret_cast<const std::byte*>(product.left), product.depth * kFloat},
                .right = {reinterpret_cast<const std::byte*>(product.right), product.columns * kFloat},
                .result = {reinterpret_cast<std::byte*>(product.result), product.columns * kFloat},
                .rows = product.rows,
                .depth = product.depth,
                .columns = product.columns});
      };
  std::vector<Array> weights;
  for (const RecurrentInput operand : {kSequenceFilter, kStateFilter, kGateBiases}) {
    weights.push_back(graph.constant(node.inputs[operand])->in_layout({}));
  }
  const auto recurrence = std::make_shared<const reference::Recurrence>(
      op, graph.shape(node.inputs[kSequence]), weights, multiply);

  const auto plain_floats = [&](TensorId id) {
    return dense(planner, as_floats(planner, planner.view(id)), plain_order(graph.type(id).rank()));
  };
  const View sequence = plain_floats(node.inputs[kSequence]);
  const View state = plain_floats(node.inputs[kFirstState]);
  const View cell = op.cell == RecurrentCell::Lstm ? plain_floats(node.inputs[kFirstCell]) : state;
  const View scratch = planner.allocate({.shape = {recurrence->scratch_floats()}}, plain_order(1));
  const View result = planner.allocate({.shape = graph.shape(node.output)}, plain_order(3));
  const auto run = [=](int64_t, std::byte*) {
    const auto floats = [](const View& view) { return reinterpret_cast<float*>(view.address.get()); };
    recurrence->run({floats(sequence), floats(state), floats(cell), floats(result), floats(scratch)});
  };
  planner.add({.algorithm = text("RECURRENT:{}", planner.kernels().name), .run = run},
              {sequence, state, cell, scratch, result});
  return deliver(planner, result, node.output);
}

}  // namespace qport::runtime
