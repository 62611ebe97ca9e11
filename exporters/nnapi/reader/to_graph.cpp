#include "exporters/nnapi/reader/to_graph.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "exporters/common/axes.h"
#include "exporters/nnapi/operations.h"
#include "exporters/nnapi/reader/call.h"
#include "exporters/nnapi/signatures.h"
#include "exporters/nnapi/validator.h"
#include "ir/element_copy.h"
#include "ir/verifier.h"
#include "passes/rewrites/device_resize.h"
#include "support/limits.h"
#include "support/messages.h"

namespace qport::nnapi {
namespace {

Value resize(Call& call, ResizeMode mode) {
  const bool nchw = call.flag(3);
  const TensorId source = call.feature_map(0, nchw);
  const auto size = [&](size_t position, int64_t input) {
    if (call.operand(position).type == ANEURALNETWORKS_INT32) return call.integer(position);
    const float scaled = std::floor(static_cast<float>(input) * call.real(position));
    require(scaled > 0 && scaled < kMaxTensorBytes, "the factor {} gives no usable size",
            call.real(position));
    return static_cast<int64_t>(scaled);
  };
  const Size2 input = spatial_size(call.build.shape(source));
  const Size2 output = {size(2, input.height), size(1, input.width)};
  return {DeviceResize::from_flags(mode, call.flag(4), call.flag(5), output).add_to(call.build, source),
          !nchw};
}

Value move_blocks(Call& call, const Operator& op) {
  const bool nchw = call.flag(2);
  return {call.build.add(op, {call.feature_map(0, nchw)}), !nchw};
}

Value softmax(Call& call) {
  const float beta = call.real(1);
  require(beta > 0, "beta is {}, but must be positive", beta);
  const int64_t axis = call.count() > 2 ? call.axis(2) : std::ssize(call.shape(0)) - 1;
  const Softmax op = {axis, call.code() == ANEURALNETWORKS_LOG_SOFTMAX};
  if (beta == 1) return call.across(op);
  Builder& build = call.build;
  const TensorId real = build.convert(call.plain(0), {});
  return {build.add(op, {build.binary(BinaryKind::Mul, real, build.scalar(beta))}, call.result())};
}

// NNAPI has no tensor of rank 0.
Value without_axes(Call& call, Value value, const std::vector<int64_t>& sorted_axes) {
  Shape shape = call.values.shape_of(value);
  for (auto axis = sorted_axes.rbegin(); axis != sorted_axes.rend(); ++axis) {
    require(shape[*axis] == 1, "axis {} has {} cells, so it cannot be dropped", *axis, shape[*axis]);
    shape.erase(shape.begin() + *axis);
  }
  return call.values.reshaped(value, padded_to_rank(shape, 1));
}

Value reduce(Call& call, ReduceKind kind) {
  const std::vector<int64_t> axes = distinct_axes(call.integers(1), call.shape(0).size());
  const Value reduced = call.across(Reduce{kind, axes});
  return call.integer(2) > 0 ? reduced : without_axes(call, reduced, axes);
}

Value arg_max(Call& call) {
  const TensorId found = call.build.add(ArgMax{call.axis(1)}, {call.plain(0)});
  return without_axes(call, {call.build.convert(found, call.result())}, {call.axis(1)});
}

Value squeeze(Call& call) {
  const Shape shape = call.shape(0);
  if (!call.operand(1).omitted) {
    return without_axes(call, call.value(0), distinct_axes(call.integers(1), shape.size()));
  }
  Shape squeezed = shape;
  std::erase(squeezed, 1);
  return call.values.reshaped(call.value(0), padded_to_rank(squeezed, 1));
}

Value expand_dims(Call& call) {
  Shape shape = call.shape(0);
  shape.insert(shape.begin() + normalize_axis(call.integer(1), shape.size() + 1), 1);
  return call.values.reshaped(call.value(0), shape);
}

Value transpose(Call& call) {
  AxisOrder backwards(call.shape(0).size());
  std::iota(backwards.rbegin(), backwards.rend(), 0);
  return call.values.transposed(call.value(0), call.operand(1).omitted ? backwards : call.integers(1));
}

Value concatenate(Call& call) {
  std::vector<size_t> positions(call.count() - 1);
  std::iota(positions.begin(), positions.end(), 0);
  const int64_t axis = call.integer(positions.size());
  require(axis >= 0, "the axis is {}, but cannot count from the back here", axis);
  const Concat concat = {normalize_axis(axis, call.shape(0).size())};
  return call.across(positions.size() == 1 ? Operator(Convert{}) : concat, positions);
}

Value slice_with_strides(Call& call) {
  const SliceMasks masks = {call.integer(4), call.integer(5), call.integer(6)};
  const Value sliced =
      call.across(strided_slice(call.shape(0), call.integers(1), call.integers(2), call.integers(3), masks));
  return masks.dropped == 0
             ? sliced
             : call.values.reshaped(sliced, without_dropped_axes(call.values.shape_of(sliced), masks));
}

Value pad(Call& call) {
  Pad op = pad_from_pairs(call.integers(1), call.shape(0).size());
  if (call.code() == ANEURALNETWORKS_PAD_V2) {
    const Operand& data = call.operand(0);
    op.value = data.type == ANEURALNETWORKS_TENSOR_FLOAT32
                   ? call.real(2)
                   : data.scale * static_cast<float>(call.integer(2) - data.zero_point);
  }
  return call.across(op);
}

Value gather(Call& call) {
  const Value data = call.value(0);
  if (call.operand(2).value) {
    require(std::ranges::min(call.integers(2)) >= 0, "indices cannot count from the back");
  }
  return call.values.gathered(data, call.axis(1), call.plain(2));
}

Value tile(Call& call) {
  require(call.integers(1).size() == call.shape(0).size(), "it needs one multiple for each axis");
  return call.across(Tile{call.integers(1)});
}

Value shuffle_channels(Call& call) {
  const ChannelShuffle shuffle = {call.integer(1)};
  if (call.value(0).turned && call.axis(2) == kToNchw[1]) {
    return {call.build.add(shuffle, {call.value(0).id}), true};
  }
  const AxisSplit split = split_at(call.shape(0), call.axis(2));
  const Value channels = call.values.reshaped(call.value(0), {split.outer, split.size, split.inner, 1});
  return call.values.reshaped({call.build.add(shuffle, {channels.id})}, call.shape(0));
}

Value select(Call& call) {
  require(call.shape(0) == call.shape(1) && call.shape(0) == call.shape(2), "its inputs must have one shape");
  return call.across(Select{}, {0, 1, 2});
}

// Weights may be stored as codes for a float layer, which needs them as a constant.
Value dequantize_tensor(Call& call) {
  const Value source = call.value(0);
  const std::optional<Array> constant = call.build.value(source.id);
  return constant ? Value{call.build.constant(dequantize(*constant)), source.turned} : call.across(Convert{});
}

Value reciprocal_root(Call& call) {
  const Value root = call.across(Unary{{FunctionKind::Sqrt}});
  return {call.build.unary({FunctionKind::Reciprocal}, root.id), root.turned};
}

Value translate_by_table(Call& call) {
  const int32_t code = call.code();
  if (const auto clamp = kind_for(kClamps, code)) return call.across(Unary{*clamp});
  if (const auto kind = kind_for(kFunctions, code)) {
    return call.across(Unary{{.kind = *kind, .slope = call.count() > 1 ? call.real(1) : 1}});
  }
  if (const auto kind = kind_for(kArithmetic, code)) {
    const bool integers = call.operand(0).type == ANEURALNETWORKS_TENSOR_INT32;
    require(!integers || call.activation(2).is_identity(), "integers take no activation");
    return call.across(Binary{*kind, call.activation(2)}, {0, 1});
  }
  if (const auto kind = kind_for(kOtherBinaries, code)) return call.across(Binary{*kind}, {0, 1});
  return reduce(call, kind_for(kReductions, code).value());
}

Value translate_single(Call& call) {
  switch (call.code()) {
    case ANEURALNETWORKS_CONV_2D:
    case ANEURALNETWORKS_DEPTHWISE_CONV_2D:
    case ANEURALNETWORKS_GROUPED_CONV_2D: return translate_convolution(call);
    case ANEURALNETWORKS_TRANSPOSE_CONV_2D: return translate_transposed_convolution(call);
    case ANEURALNETWORKS_FULLY_CONNECTED: return translate_fully_connected(call);
    case ANEURALNETWORKS_AVERAGE_POOL_2D: return translate_pool(call, PoolKind::Average);
    case ANEURALNETWORKS_MAX_POOL_2D: return translate_pool(call, PoolKind::Max);
    case ANEURALNETWORKS_RESIZE_BILINEAR: return resize(call, ResizeMode::Linear);
    case ANEURALNETWORKS_RESIZE_NEAREST_NEIGHBOR: return resize(call, ResizeMode::Nearest);
    case ANEURALNETWORKS_DEPTH_TO_SPACE: return move_blocks(call, DepthToSpace{call.integer(1)});
    case ANEURALNETWORKS_SPACE_TO_DEPTH: return move_blocks(call, SpaceToDepth{call.integer(1)});
    case ANEURALNETWORKS_SOFTMAX:
    case ANEURALNETWORKS_LOG_SOFTMAX: return softmax(call);
    case ANEURALNETWORKS_ARGMAX: return arg_max(call);
    case ANEURALNETWORKS_SELECT: return select(call);
    case ANEURALNETWORKS_RSQRT: return reciprocal_root(call);
    case ANEURALNETWORKS_CONCATENATION: return concatenate(call);
    case ANEURALNETWORKS_RESHAPE: return call.values.reshaped(call.value(0), call.integers(1));
    case ANEURALNETWORKS_SQUEEZE: return squeeze(call);
    case ANEURALNETWORKS_EXPAND_DIMS: return expand_dims(call);
    case ANEURALNETWORKS_TRANSPOSE: return transpose(call);
    case ANEURALNETWORKS_SLICE:
      return call.across(sized_slice(call.shape(0), call.integers(1), call.integers(2)));
    case ANEURALNETWORKS_STRIDED_SLICE: return slice_with_strides(call);
    case ANEURALNETWORKS_PAD:
    case ANEURALNETWORKS_PAD_V2: return pad(call);
    case ANEURALNETWORKS_GATHER: return gather(call);
    case ANEURALNETWORKS_TILE: return tile(call);
    case ANEURALNETWORKS_CHANNEL_SHUFFLE: return shuffle_channels(call);
    case ANEURALNETWORKS_DEQUANTIZE: return dequantize_tensor(call);
    case ANEURALNETWORKS_QUANTIZE:
    case ANEURALNETWORKS_CAST: return call.across(Convert{});
    default: return translate_by_table(call);
  }
}

// The values, and their indices along the last axis. Of equal values, the last comes first.
std::vector<Value> largest_values(Call& call) {
  Builder& build = call.build;
  const Shape shape = call.shape(0);
  const TensorId x = call.plain(0);
  const int64_t axis = std::ssize(shape) - 1;
  const int64_t size = shape.back();
  const TensorId backwards =
      build.constant(Array::integers({DataType::I64, {size}}, strided_offsets(size, -1, size - 1)));
  const TensorId found = build.add(TopK{axis, call.integer(1)}, {build.add(Gather{axis}, {x, backwards})});
  const TensorId indices = build.add(Gather{0}, {backwards, found});
  TensorType rows = {DataType::I64, shape};
  rows.shape.back() = 1;
  const TensorId starts =
      build.constant(Array::integers(rows, strided_offsets(rows.elements(), shape.back())));
  const TensorId values = build.add(
      Gather{0}, {build.reshape(x, {element_count(shape)}), build.binary(BinaryKind::Add, indices, starts)});
  return {{values}, {build.convert(indices, {DataType::I32})}};
}

std::vector<Value> translate(Call& call) {
  if (call.code() == ANEURALNETWORKS_TOPK_V2) return largest_values(call);
  if (call.code() != ANEURALNETWORKS_SPLIT) return {translate_single(call)};
  require(call.integer(2) == static_cast<int64_t>(call.result_count()), "it has {} outputs for {} parts",
          call.result_count(), call.integer(2));
  std::vector<Value> parts;
  for (const Slice& part : equal_parts(call.shape(0), call.integer(1), call.integer(2))) {
    parts.push_back(call.across(part));
  }
  return parts;
}

void add_operation(const Model& model, const Operation& operation, Builder& build, TurnedValues& values,
                   Held& held) {
  check_scales(model, operation);
  Call call(model, operation, build, values, held);
  const std::vector<Value> results = translate(call);
  for (size_t i = 0; i < results.size(); ++i) {
    const Operand& declared = model.operands[operation.outputs[i]];
    const Shape shape = call.values.shape_of(results[i]);
    require(declared.allows_shape(shape), "the result has shape {}, but its operand declares {}",
            to_string(shape), to_string(declared.shape));
    held[operation.outputs[i]] = results[i];
  }
}

}  // namespace

Graph to_graph(const Model& model) {
  Graph graph;
  graph.rounding = Rounding::FixedPoint;
  Builder build(graph);
  TurnedValues values(build);
  Held held(model.operands.size());
  for (const OperandId id : model.inputs) {
    held[id] = Value{build.input(text("operand {}", id), model.operands[id].tensor_type())};
  }
  for (const Operation& operation : model.operations) {
    build.set_name(operation.name);
    within(text("operation '{}' ({})", operation.name, signature_of(operation.code).name),
           [&] { add_operation(model, operation, build, values, held); });
  }
  for (const OperandId id : model.outputs) {
    const Value value = held[id].value();
    build.output(text("operand {}", id), value.turned ? build.transpose(value.id, kToNhwc) : value.id);
  }
  remove_dead_code(graph);
  verify(graph);
  return graph;
}

}  // namespace qport::nnapi
