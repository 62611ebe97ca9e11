#include "ir/shape_rules.h"

#include <algorithm>

#include "ir/geometry.h"
#include "support/limits.h"
#include "support/messages.h"

namespace qport {
namespace {

using Operands = std::span<const TensorType>;

void expect_operands(Operands in, size_t count) {
  require(in.size() == count, "it has {} operands, but takes {}", in.size(), count);
}

const Shape& only_operand(Operands in) {
  expect_operands(in, 1);
  return in[0].shape;
}

const Shape& feature_map(const Shape& shape) {
  require(shape.size() == 4 && element_count(shape) > 0,
          "it needs a non-empty NCHW operand, but has shape {}", to_string(shape));
  return shape;
}

void check_axis(int64_t axis, const Shape& shape) {
  require(axis >= 0 && axis < std::ssize(shape), "axis {} is outside shape {}", axis, to_string(shape));
}

void check_range(std::string_view what, std::initializer_list<int64_t> values, int64_t lowest,
                 int64_t highest = kMaxWindowValue) {
  for (const int64_t value : values) {
    require(value >= lowest && value <= highest, "{} is {}, but must be from {} to {}", what, value, lowest,
            highest);
  }
}

void check_window(const Window& window, Size2 kernel) {
  check_range("a window size", {kernel.height, kernel.width}, 1);
  check_range("a stride", {window.strides.height, window.strides.width}, 1);
  check_range("a dilation", {window.dilations.height, window.dilations.width}, 1);
  check_range("a pad", {window.pads.top, window.pads.left, window.pads.bottom, window.pads.right}, 0);
}

void expect_layer_operands(Operands in) {
  expect_operands(in, in.size() > kResidual ? kResidual + 1 : kResidual);
}

void check_convolution(const Window& window, int64_t groups, Operands in) {
  expect_layer_operands(in);
  const Shape& source = feature_map(in[kSource].shape);
  const Shape& filter = feature_map(in[kFilter].shape);
  check_range("the group count", {groups}, 1, source[1]);
  require(source[1] == filter[1] * groups && filter[0] % groups == 0,
          "filter {} in {} group(s) does not fit source {}", to_string(filter), groups, to_string(source));
  check_window(window, spatial_size(filter));
}

Shape with_bias_and_residual(Shape result, Operands in) {
  const TensorType& bias = in[kBias];
  const int64_t channels = in[kFilter].shape[0];
  const bool per_channel =
      bias.shape == Shape{channels} || (in[kFilter].rank() == 4 && bias.shape == Shape{1, channels, 1, 1});
  require(per_channel || bias.shape == result,
          "bias {} is neither one value for each of {} channels nor of the result's shape {}",
          to_string(bias.shape), channels, to_string(result));
  if (in.size() > kResidual) {
    require(in[kResidual].shape == result, "residual {} does not have the result's shape {}",
            to_string(in[kResidual].shape), to_string(result));
  }
  return result;
}

Shape resized(const Shape& map, Size2 size) {
  check_range("the result's size", {size.height, size.width}, 1, kMaxTensorBytes);
  return {map[0], map[1], size.height, size.width};
}

Shape reduced(const Shape& input, const std::vector<int64_t>& axes, bool keep_dims) {
  for (const int64_t axis : axes) check_axis(axis, input);
  Shape result;
  for (int64_t axis = 0; axis < std::ssize(input); ++axis) {
    const bool stays = std::ranges::find(axes, axis) == axes.end();
    if (stays || keep_dims) result.push_back(stays ? input[axis] : 1);
  }
  return result;
}

Shape shape_of(const ConvBias& op, Operands in) {
  check_convolution(op.window, op.groups, in);
  const Shape& source = in[kSource].shape;
  const Size2 size = window_output_size(op.window, spatial_size(source), spatial_size(in[kFilter].shape));
  return with_bias_and_residual({source[0], in[kFilter].shape[0], size.height, size.width}, in);
}

Shape shape_of(const Deconv& op, Operands in) {
  check_convolution(op.window, op.groups, in);
  require(op.window.pad_rule == PadRule::Explicit, "a deconvolution's pads must be explicit");
  check_range("the output padding", {op.output_padding.height, op.output_padding.width}, 0);
  const Shape& source = in[kSource].shape;
  const Shape& filter = in[kFilter].shape;
  const auto& [strides, dilations, rule, pads] = op.window;
  const Size2 size = {(source[2] - 1) * strides.height + dilated_extent(filter[2], dilations.height) +
                          op.output_padding.height - pads.top - pads.bottom,
                      (source[3] - 1) * strides.width + dilated_extent(filter[3], dilations.width) +
                          op.output_padding.width - pads.left - pads.right};
  return with_bias_and_residual(resized({source[0], filter[0]}, size), in);
}

Shape shape_of(const Dense& /*op*/, Operands in) {
  expect_layer_operands(in);
  Shape result = in[kSource].shape;
  const Shape& filter = in[kFilter].shape;
  require(filter.size() == 2 && element_count(filter) > 0 && !result.empty() && result.back() == filter[1],
          "filter {} does not fit source {}", to_string(filter), to_string(result));
  result.back() = filter[0];
  return with_bias_and_residual(result, in);
}

Shape shape_of(const MatMul& /*op*/, Operands in) {
  expect_operands(in, 2);
  const Shape& left = in[0].shape;
  const Shape& right = in[1].shape;
  require(left.size() >= 2 && right.size() >= 2 && left.back() == right[right.size() - 2],
          "{} and {} cannot be multiplied", to_string(left), to_string(right));
  Shape result = broadcast_shapes({left.begin(), left.end() - 2}, {right.begin(), right.end() - 2});
  result.push_back(left[left.size() - 2]);
  result.push_back(right.back());
  return result;
}

Shape shape_of(const Pool& op, Operands in) {
  const Shape& map = feature_map(only_operand(in));
  check_window(op.window, op.kernel);
  return resized(map, window_output_size(op.window, spatial_size(map), op.kernel, op.ceil_mode));
}

Shape shape_of(const AdaptivePool& op, Operands in) {
  return resized(feature_map(only_operand(in)), op.size);
}

Shape shape_of(const Resize& op, Operands in) {
  const Shape& map = feature_map(only_operand(in));
  return resized(map, resize_output_size(op, spatial_size(map)));
}

Shape shape_of(const GridSample& /*op*/, Operands in) {
  expect_operands(in, 2);
  const Shape& map = feature_map(in[0].shape);
  const Shape& grid = in[1].shape;
  require(grid.size() == 4 && grid[0] == map[0] && grid[3] == 2, "the grid {} is not [{}, height, width, 2]",
          to_string(grid), map[0]);
  return {map[0], map[1], grid[1], grid[2]};
}

Shape shape_of(const Recurrent& op, Operands in) {
  const bool has_cell = op.cell == RecurrentCell::Lstm;
  expect_operands(in, has_cell ? kFirstCell + 1 : kFirstCell);
  require(has_cell || !op.gives_last_cell, "only an LSTM has a cell");
  const Shape& sequence = in[kSequence].shape;
  const Shape& filter = in[kStateFilter].shape;
  require(
      sequence.size() == 3 && filter.size() == 2 && element_count(sequence) > 0 && element_count(filter) > 0,
      "it needs a sequence of rank 3 and a state filter of rank 2, neither empty, but has {} and {}",
      to_string(sequence), to_string(filter));
  const int64_t hidden = filter[1];
  const int64_t width = op.gates() * hidden;
  const Shape state = {sequence[1], hidden};
  const Shape expected[] = {sequence, {width, sequence[2]}, {width, hidden}, {2 * width}, state, state};
  for (size_t operand = 0; operand < in.size(); ++operand) {
    require(in[operand].shape == expected[operand], "operand {} is {}, but must be {}", operand,
            to_string(in[operand].shape), to_string(expected[operand]));
  }
  check_type({.shape = {sequence[0], sequence[1], width}});  // the gates of all steps are held at once
  return {op.gives_last_cell ? 1 : sequence[0], sequence[1], hidden};
}

Shape shape_of(const Unary& /*op*/, Operands in) { return only_operand(in); }
Shape shape_of(const Convert& /*op*/, Operands in) { return only_operand(in); }
Shape shape_of(const Relayout& /*op*/, Operands in) { return only_operand(in); }

Shape shape_of(const Binary& /*op*/, Operands in) {
  expect_operands(in, 2);
  return broadcast_shapes(in[0].shape, in[1].shape);
}

Shape shape_of(const Select& /*op*/, Operands in) {
  expect_operands(in, 3);
  return broadcast_shapes(in[0].shape, broadcast_shapes(in[1].shape, in[2].shape));
}

Shape shape_of(const Reduce& op, Operands in) { return reduced(only_operand(in), op.axes, op.keep_dims); }

Shape shape_of(const ArgMax& op, Operands in) {
  Shape result = reduced(only_operand(in), {op.axis}, op.keep_dims);
  require(in[0].shape[op.axis] > 0, "axis {} is empty", op.axis);
  return result;
}

Shape shape_of(const TopK& op, Operands in) {
  Shape result = only_operand(in);
  check_axis(op.axis, result);
  check_range("the count", {op.count}, 0, result[op.axis]);
  result[op.axis] = op.count;
  return result;
}

Shape shape_of(const Softmax& op, Operands in) {
  check_axis(op.axis, only_operand(in));
  return in[0].shape;
}

Shape shape_of(const Normalize& op, Operands in) {
  check_axis(op.first_axis, only_operand(in));
  return in[0].shape;
}

Shape shape_of(const Lrn& op, Operands in) {
  check_axis(1, only_operand(in));
  check_range("the window size", {op.size}, 1);
  return in[0].shape;
}

Shape shape_of(const Reshape& op, Operands in) {
  const Shape& input = only_operand(in);
  Shape result = op.shape;
  for (size_t axis = 0; axis < std::min(result.size(), input.size()); ++axis) {
    if (result[axis] == Reshape::kCopy && !op.literal_zero) result[axis] = input[axis];
  }
  const auto remaining = std::ranges::find(result, Reshape::kRemaining);
  if (remaining != result.end()) {
    *remaining = 1;
    *remaining = element_count(input) / std::max<int64_t>(element_count(result), 1);
  }
  if (std::ranges::any_of(result, [](int64_t size) { return size < 0; }) ||
      element_count(result) != element_count(input)) {
    refuse("{} cannot be reshaped to {}", to_string(input), to_string(op.shape));
  }
  return result;
}

Shape shape_of(const Transpose& op, Operands in) {
  const Shape& input = only_operand(in);
  Shape result;
  for (int64_t axis = 0; axis < std::ssize(input); ++axis) {
    require(op.order.size() == input.size() && std::ranges::count(op.order, axis) == 1,
            "{} is not an order of {} axes", to_string(op.order), input.size());
  }
  for (const int64_t axis : op.order) {
    check_axis(axis, input);
    result.push_back(input[axis]);
  }
  return result;
}

Shape shape_of(const Concat& op, Operands in) {
  require(!in.empty(), "it has no operands");
  Shape result = in[0].shape;
  check_axis(op.axis, result);
  for (const TensorType& part : in.subspan(1)) {
    Shape expected = result;
    if (part.rank() == expected.size()) expected[op.axis] = part.shape[op.axis];
    if (part.shape != expected) {
      refuse("{} and {} cannot be joined on axis {}", to_string(in[0].shape), to_string(part.shape), op.axis);
    }
    result[op.axis] += part.shape[op.axis];
  }
  return result;
}

Shape shape_of(const Slice& op, Operands in) {
  for (const int64_t axis : op.axes) check_axis(axis, only_operand(in));
  Shape result;
  for (const SliceRange& range : resolve_slice(op, only_operand(in))) result.push_back(range.count);
  return result;
}

Shape shape_of(const Pad& op, Operands in) {
  Shape result = only_operand(in);
  require(op.before.size() == result.size() && op.after.size() == result.size(), "it needs pads for {} axes",
          result.size());
  for (size_t axis = 0; axis < result.size(); ++axis) {
    check_range("a pad", {op.before[axis], op.after[axis]}, -result[axis], kMaxTensorBytes);
    const int64_t kept =
        result[axis] + std::min<int64_t>(op.before[axis], 0) + std::min<int64_t>(op.after[axis], 0);
    require(kept >= (op.mode == PadMode::Constant ? 0 : 1), "nothing is left of axis {} to pad", axis);
    result[axis] += op.before[axis] + op.after[axis];
  }
  return result;
}

Shape shape_of(const Gather& op, Operands in) {
  expect_operands(in, 2);
  Shape result = in[0].shape;
  check_axis(op.axis, result);
  result.insert(result.erase(result.begin() + op.axis), in[1].shape.begin(), in[1].shape.end());
  return result;
}

Shape shape_of(const Tile& op, Operands in) {
  Shape result = only_operand(in);
  require(op.repeats.size() == result.size(), "it needs repeats for {} axes", result.size());
  for (size_t axis = 0; axis < result.size(); ++axis) {
    check_range("a repeat", {op.repeats[axis]}, 0, kMaxTensorBytes);
    result[axis] *= op.repeats[axis];
  }
  return result;
}

Shape shape_of(const DepthToSpace& op, Operands in) {
  const Shape& map = feature_map(only_operand(in));
  check_range("the block size", {op.block}, 1);
  const int64_t cells = op.block * op.block;
  require(map[1] % cells == 0, "{} channels do not make blocks of {}x{}", map[1], op.block, op.block);
  return {map[0], map[1] / cells, map[2] * op.block, map[3] * op.block};
}

Shape shape_of(const SpaceToDepth& op, Operands in) {
  const Shape& map = feature_map(only_operand(in));
  check_range("the block size", {op.block}, 1);
  require(map[2] % op.block == 0 && map[3] % op.block == 0, "{} is not made of blocks of {}", to_string(map),
          op.block);
  return {map[0], map[1] * op.block * op.block, map[2] / op.block, map[3] / op.block};
}

Shape shape_of(const ChannelShuffle& op, Operands in) {
  const Shape& input = only_operand(in);
  check_axis(1, input);
  check_range("the group count", {op.groups}, 1, input[1]);
  require(input[1] % op.groups == 0, "{} channels do not make {} groups", input[1], op.groups);
  return input;
}

bool is_real(const TensorType& type) { return type.dtype == DataType::F32 || type.quantized(); }

}  // namespace

Shape infer_shape(const Operator& op, std::span<const TensorType> inputs) {
  Shape shape = std::visit([&](const auto& typed) { return shape_of(typed, inputs); }, op);
  check_type({.dtype = DataType::QS8, .shape = shape});
  return shape;
}

TensorType infer_type(const Operator& op, std::span<const TensorType> inputs) {
  TensorType result = {.shape = infer_shape(op, inputs)};
  const OperatorFacts facts = facts_of(op);
  if (facts.takes == Takes::ConditionAndNumbers)
    require(inputs[0].dtype == DataType::I32, "its condition is {}, not I32", info(inputs[0].dtype).name);
  if (facts.takes == Takes::NumbersAndIndices)
    require(!is_real(inputs[1]), "its indices are {}, not integers", info(inputs[1].dtype).name);
  const Operands values = data_operands(op, inputs);
  const TensorType& first = values[0];
  for (const TensorType& other : values) {
    require(other.dtype == first.dtype || (is_real(first) && is_real(other)), "it mixes {} and {} operands",
            info(first.dtype).name, info(other.dtype).name);
  }
  require(is_real(first) || (facts.takes != Takes::Reals && facts.takes != Takes::RealsAndCoordinates),
          "it needs real operands, not {}", info(first.dtype).name);

  const bool shared =
      std::ranges::all_of(values, [&](const TensorType& other) { return same_encoding(first, other); });
  if (facts.gives == Gives::Indices) {
    result.dtype = DataType::I64;
  } else if (facts.gives == Gives::Truth) {
    result.dtype = DataType::I32;
  } else if (!is_real(first) || std::holds_alternative<Relayout>(op) ||
             (only_moves_data(op) && shared && !first.quant.per_channel())) {
    result.dtype = first.dtype;
    result.quant = first.quant;
  }
  return result;
}

void reshape_inputs(Graph& graph, std::span<const Shape> shapes) {
  require(shapes.size() == graph.inputs.size(), "{} shapes were given for {} inputs", shapes.size(),
          graph.inputs.size());
  const auto assign = [&](TensorId id, Shape shape) {
    graph.tensors[id].type.shape = std::move(shape);
    check_type(graph.type(id));
  };
  for (size_t i = 0; i < shapes.size(); ++i) assign(graph.inputs[i].tensor, shapes[i]);
  for (const Node& node : graph.nodes) {
    within(describe(node), [&] { assign(node.output, infer_shape(node.op, graph.input_types(node))); });
  }
}

}  // namespace qport
