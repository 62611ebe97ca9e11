// Each node works on a view of low rank, between two Reshapes. Neighbouring Reshapes then merge, and the
// tensors of high rank go with them.
#include <algorithm>

#include "ir/geometry.h"
#include "passes/rewrites/rewrites.h"
#include "passes/shapes.h"

namespace qport::rewrites {
namespace {

TensorId around_axis(Builder& build, TensorId x, int64_t axis) {
  const AxisSplit split = split_at(build.shape(x), axis);
  return build.reshape(x, {split.outer, split.size, split.inner});
}

// Applies an operator on axis 1 of [outer, size, inner] to the given axis of x.
TensorId on_axis(Builder& build, const Operator& op, TensorId x, int64_t axis) {
  Shape shape = build.shape(x);
  const TensorId result = build.add(op, {around_axis(build, x, axis)});
  shape[axis] = build.shape(result)[1];
  return build.reshape(result, shape);
}

// Drops axes of size 1, and joins axes that stay neighbours.
void merge_axes(Shape& shape, AxisOrder& order) {
  for (int64_t axis = std::ssize(shape) - 1; axis >= 0 && shape.size() > 1; --axis) {
    const auto place = std::ranges::find(order, axis);
    const bool follows = place != order.begin() && *(place - 1) == axis - 1;
    if (!follows && shape[axis] != 1) continue;
    if (follows) shape[axis - 1] *= shape[axis];
    shape.erase(shape.begin() + axis);
    order.erase(place);
    for (int64_t& other : order) other -= other > axis ? 1 : 0;
  }
}

// Moving one axis forward is a swap in a view of rank 4. The rest is left to the next sweep.
TensorId transpose_in_steps(Builder& build, TensorId x, AxisOrder order) {
  Shape shape = build.shape(x);
  merge_axes(shape, order);
  merge_axes(shape, order);  // axes that were parted only by one of size 1
  if (shape.size() <= kDeviceRank) return build.transpose(build.reshape(x, shape), order);

  const int64_t place = order[0] == 0 ? 1 : 0;
  const int64_t moved = order[place];
  const AxisSplit split = split_at(shape, moved);
  const int64_t settled = place == 0 ? 1 : shape[0];
  x = build.reshape(x, {settled, split.outer / settled, split.size, split.inner});
  x = build.transpose(x, {0, 2, 1, 3});
  std::rotate(shape.begin() + place, shape.begin() + moved, shape.begin() + moved + 1);
  for (int64_t& axis : order) {
    if (axis >= place && axis <= moved) axis = axis == moved ? place : axis + 1;
  }
  return build.transpose(build.reshape(x, shape), order);
}

// Neighbouring axes can be joined when each operand either has both or repeats along both.
TensorId broadcast_in_low_rank(Builder& build, const Node& node) {
  const Shape result = build.shape(node.output);
  std::vector<Shape> views(node.inputs.size());
  std::vector<bool> previous;
  for (size_t axis = 0; axis < result.size(); ++axis) {
    if (result[axis] == 1) continue;
    std::vector<bool> repeats;
    for (const TensorId id : node.inputs) {
      repeats.push_back(padded_to_rank(build.shape(id), result.size())[axis] == 1);
    }
    for (size_t i = 0; i < views.size(); ++i) {
      if (repeats != previous) views[i].push_back(1);
      if (!repeats[i]) views[i].back() *= result[axis];
    }
    previous = repeats;
  }
  std::vector<TensorId> operands;
  for (size_t i = 0; i < views.size(); ++i) {
    operands.push_back(views[i].size() <= kDeviceRank
                           ? build.reshape(node.inputs[i], views[i])
                           : build.reshape(tiled_to(build, node.inputs[i], result), device_shape(result)));
  }
  return build.add(node.op, operands);
}

// The node's values in their order, in any shape.
class LowRank {
 public:
  LowRank(Builder& build, const Node& node) : build_(build), node_(node), x_(node.inputs[0]) {}

  Replacement operator()(const Transpose& op) { return transpose_in_steps(build_, x_, op.order); }
  Replacement operator()(const Binary& /*op*/) { return broadcast_in_low_rank(build_, node_); }
  Replacement operator()(const Select& /*op*/) { return broadcast_in_low_rank(build_, node_); }
  Replacement operator()(const Softmax& op) { return on_axis(build_, Softmax{1, op.logarithm}, x_, op.axis); }
  Replacement operator()(const ChannelShuffle& op) { return on_axis(build_, op, x_, 1); }
  Replacement operator()(const ArgMax& op) {
    return on_axis(build_, ArgMax{1, true, op.last_of_equals}, x_, op.axis);
  }

  Replacement operator()(const Gather& op) {
    if (build_.type(node_.inputs[1]).rank() != 1) return std::nullopt;
    return build_.add(Gather{1}, {around_axis(build_, x_, op.axis), node_.inputs[1]});
  }

  Replacement operator()(const Concat& op) {
    std::vector<TensorId> operands;
    for (const TensorId id : node_.inputs) operands.push_back(around_axis(build_, id, op.axis));
    return build_.add(Concat{1}, operands);
  }

  Replacement operator()(const Slice& op) {
    for (size_t i = 0; i < op.axes.size(); ++i) {
      x_ = on_axis(build_, Slice{{1}, {op.starts[i]}, {op.ends[i]}, {op.steps[i]}}, x_, op.axes[i]);
    }
    return x_;
  }

  Replacement operator()(const Pad& op) {
    for (int64_t axis = 0; axis < std::ssize(op.before); ++axis) {
      x_ = on_axis(build_, Pad{{0, op.before[axis], 0}, {0, op.after[axis], 0}, op.mode, op.value}, x_, axis);
    }
    return x_;
  }

  Replacement operator()(const Tile& op) {
    for (int64_t axis = 0; axis < std::ssize(op.repeats); ++axis) {
      x_ = on_axis(build_, Tile{{1, op.repeats[axis], 1}}, x_, axis);
    }
    return x_;
  }

  Replacement operator()(const Reduce& op) {
    if (op.axes.empty()) return std::nullopt;
    for (const int64_t axis : op.axes) x_ = on_axis(build_, Reduce{op.kind, {1}}, x_, axis);
    return x_;
  }

  // The others ignore axes, have a fixed rank, or are expanded by other rewrites.
  template <class Op>
  Replacement operator()(const Op& /*op*/) {
    return std::nullopt;
  }

 private:
  Builder& build_;
  const Node& node_;
  TensorId x_;
};

}  // namespace

Replacement limit_rank(Rewriter& build, const Node& node) {
  const TensorType result = build.type(node.output);
  const size_t rank = std::max(result.rank(), build.type(node.inputs[0]).rank());
  if (rank <= kDeviceRank || result.elements() == 0) return std::nullopt;
  const Replacement values = std::visit(LowRank(build, node), node.op);
  return values ? Replacement(build.reshape(*values, result.shape)) : std::nullopt;
}

}  // namespace qport::rewrites
