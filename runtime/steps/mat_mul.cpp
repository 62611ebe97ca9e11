// The product of two computed matrices, as in attention. One with a constant factor is a Dense layer.
#include <algorithm>

#include "runtime/steps/steps.h"

namespace qport::runtime {
namespace {

constexpr int64_t kTaskRows = 16;

// The operand as floats with contiguous rows, repeated over the result's leading axes.
View matrices(Planner& planner, TensorId id, Shape shape) {
  View view = as_floats(planner, planner.view(id));
  const size_t rank = view.type.rank();
  if (!view.is_contiguous_along(static_cast<int64_t>(rank) - 1))
    view = dense(planner, view, plain_order(rank));
  std::copy(view.shape().end() - 2, view.shape().end(), shape.end() - 2);
  return view.broadcast(shape);
}

}  // namespace

std::optional<View> plan_operator(Planner& planner, const Node& node, const MatMul& /*op*/) {
  if (!on_real_values(planner.graph(), node)) return std::nullopt;
  const Shape& shape = planner.graph().shape(node.output);
  const View left = matrices(planner, node.inputs[0], shape);
  const View right = matrices(planner, node.inputs[1], shape);
  const View result = planner.allocate({.shape = shape}, plain_order(shape.size()));

  const size_t row_axis = shape.size() - 2;
  const LoopNest batches(shape, plain_order(row_axis),
                         std::array{left.pitches, right.pitches, result.pitches});
  const int64_t bands = ceil_div(shape[row_axis], kTaskRows);
  const auto run = [=, multiply = planner.kernels().multiply_matrices](int64_t task, std::byte*) {
    const int64_t row = task % bands * kTaskRows;
    const auto rows = [&](size_t operand, const View& view, int64_t first) {
      return view.address.get() + batches.offset(operand, task / bands) + first * view.pitches[row_axis];
    };
    multiply({.left = {rows(0, left, row), left.pitches[row_axis]},
              .right = {rows(1, right, 0), right.pitches[row_axis]},
              .result = {rows(2, result, row), result.pitches[row_axis]},
              .rows = std::min(kTaskRows, shape[row_axis] - row),
              .depth = left.shape().back(),
              .columns = shape.back()});
  };
  planner.add({.algorithm = text("MATMUL:{}", planner.kernels().name),
               .tasks = batches.iterations() * bands,
               .run = run},
              {left, right, result});
  return deliver(planner, result, node.output);
}

}  // namespace qport::runtime
