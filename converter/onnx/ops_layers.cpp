// Convolutions, matrix products, pools and normalization.
#include <algorithm>
#include <cmath>
#include <utility>

#include "converter/onnx/node.h"
#include "ir/geometry.h"
#include "support/limits.h"

namespace qport::onnx_import {
namespace {

constexpr float kDefaultEpsilon = 1e-5F;

Integers axes_from(int64_t first, int64_t rank) {
  Integers axes;
  for (int64_t axis = first; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

size_t spatial_axes(OnnxNode& node) {
  const Shape shape = node.build.peek(node.input()).shape;
  require(shape.size() == 3 || shape.size() == 4, "the input is {}, but only 1-D and 2-D maps are supported",
          to_string(shape));
  return shape.size() - 2;
}

// A 1-D map has a height of 1.
Size2 map_size(const Shape& shape) { return {shape.size() == 4 ? shape[2] : 1, shape.back()}; }

// `sets` values for each spatial axis. A 1-D map gets `neutral` for its height.
Integers window_values(OnnxNode& node, std::string_view name, int64_t neutral, size_t sets = 1) {
  const size_t axes = spatial_axes(node);
  Integers values = node.find<Integers>(name).value_or(Integers(axes * sets, neutral));
  const auto in_range = [&](int64_t value) { return value >= neutral && value <= kMaxWindowValue; };
  require(values.size() == axes * sets && std::ranges::all_of(values, in_range),
          "{}={} must have {} values from {} to {}", name, to_string(values), axes * sets, neutral,
          kMaxWindowValue);
  for (size_t set = 0; axes == 1 && set < sets; ++set) {
    values.insert(values.begin() + static_cast<ptrdiff_t>(2 * set), neutral);
  }
  return values;
}

Size2 window_pair(OnnxNode& node, std::string_view name, int64_t neutral) {
  const Integers values = window_values(node, name, neutral);
  return {values[0], values[1]};
}

Window read_window(OnnxNode& node) {
  const Integers pads = window_values(node, "pads", 0, 2);
  Window window{.strides = window_pair(node, "strides", 1), .dilations = window_pair(node, "dilations", 1)};
  window.pad_rule = node.choice<PadRule>("auto_pad", {{"NOTSET", PadRule::Explicit},
                                                      {"VALID", PadRule::Explicit},
                                                      {"SAME_UPPER", PadRule::SameUpper},
                                                      {"SAME_LOWER", PadRule::SameLower}});
  if (window.pad_rule == PadRule::Explicit && node.find<std::string>("auto_pad") != "VALID") {
    window.pads = {pads[0], pads[1], pads[2], pads[3]};
  }
  return window;
}

Size2 filter_size(OnnxNode& node) {
  const Shape filter = node.build.shape(node.input(1));
  require(filter.size() == spatial_axes(node) + 2, "the filter {} does not have the input's rank",
          to_string(filter));
  const Integers kernel(filter.begin() + 2, filter.end());
  const Integers declared = node.find<Integers>("kernel_shape").value_or(kernel);
  require(declared == kernel, "kernel_shape={} is not the filter's {}", to_string(declared),
          to_string(kernel));
  return map_size(filter);
}

TensorId conv(OnnxNode& node) {
  filter_size(node);
  const ConvBias op{.window = read_window(node), .groups = node.integer("group", 1)};
  return lower::convolution(node.build, op, node.input(0), node.input(1), node.optional_input(2));
}

// Chooses the pads that give a transposed convolution the wanted size. What it lacks is added at the end.
void fit_output_size(Deconv& op, Size2 input, Size2 kernel, Size2 wanted) {
  const Window window = op.window;
  const auto fit = [&](int64_t Size2::*axis, int64_t& before, int64_t& after) {
    require(wanted.*axis > 0 && wanted.*axis <= kMaxTensorBytes, "the output size {} is out of range",
            wanted.*axis);
    const int64_t full = window.strides.*axis * (input.*axis - 1) + op.output_padding.*axis +
                         dilated_extent(kernel.*axis, window.dilations.*axis);
    const int64_t excess = std::max<int64_t>(full - wanted.*axis, 0);
    before = window.pad_rule == PadRule::SameUpper ? excess / 2 : excess - excess / 2;
    after = excess - before;
    op.output_padding.*axis += std::max<int64_t>(wanted.*axis - full, 0);
  };
  fit(&Size2::height, op.window.pads.top, op.window.pads.bottom);
  fit(&Size2::width, op.window.pads.left, op.window.pads.right);
  op.window.pad_rule = PadRule::Explicit;
}

TensorId conv_transpose(OnnxNode& node) {
  const Size2 kernel = filter_size(node);
  // The pads that SAME gives are the same at every size.
  const bool sized = node.find<Integers>("output_shape").has_value();
  const Shape shape = sized ? node.build.shape(node.input()) : node.build.peek(node.input()).shape;
  const Size2 input = map_size(shape);
  Deconv op{read_window(node), node.integer("group", 1), window_pair(node, "output_padding", 0)};
  if (std::optional<Integers> sizes = node.find<Integers>("output_shape")) {
    if (sizes->size() == shape.size() - 2) sizes->insert(sizes->begin(), {1, 1});
    require(sizes->size() == shape.size(), "output_shape does not have one size for each spatial axis");
    fit_output_size(op, input, kernel, map_size(*sizes));
  } else if (op.window.pad_rule != PadRule::Explicit) {
    const Size2 strides = op.window.strides;
    fit_output_size(op, input, kernel, {input.height * strides.height, input.width * strides.width});
  }
  return lower::deconvolution(node.build, op, node.input(0), node.input(1), node.optional_input(2));
}

TensorId gemm(OnnxNode& node) {
  Importer& build = node.build;
  node.ignore({"broadcast"});
  const auto transposed_if = [&](bool wanted, TensorId x) {
    return wanted && build.rank(x) > 1 ? lower::swap_last_axes(build, x) : x;
  };
  const TensorId a = transposed_if(node.flag("transA"), node.input(0));
  const TensorId b = node.input(1);
  require(build.rank(b) == 2, "input 1 is {}, but must be a matrix", build.shape_text(b));
  const bool rows_are_outputs = node.flag("transB");
  const float alpha = node.real("alpha", 1);
  const float beta = node.real("beta", 1);
  lower::OptionalId bias = beta == 0 ? std::nullopt : node.optional_input(2);
  if (bias) bias = lower::affine(build, *bias, beta, 0);

  TensorId product = 0;
  if (build.is_constant(b) && build.dtype(b) == DataType::F32) {
    const int64_t outputs = build.shape(b)[rows_are_outputs ? 0 : 1];
    const bool is_row =
        bias && (build.shape(*bias) == Shape{outputs} || build.shape(*bias) == Shape{1, outputs});
    const bool takes_bias = is_row && alpha == 1 && build.is_constant(*bias);
    product = lower::dense(build, a, transposed_if(!rows_are_outputs, b),
                           takes_bias ? std::exchange(bias, {}) : std::nullopt);
  } else {
    product = lower::matmul(build, a, transposed_if(rows_are_outputs, b));
  }
  product = lower::affine(build, product, alpha, 0);
  return bias ? build.binary(BinaryKind::Add, product, *bias) : product;
}

TensorId matmul(OnnxNode& node) { return lower::matmul(node.build, node.input(0), node.input(1)); }

TensorId einsum(OnnxNode& node) {
  return lower::einsum(node.build, node.required<std::string>("equation"), node.inputs());
}

// Softmax gives NaN for a row that is masked entirely, where the standard wants 0. So such a row is left
// unmasked, and its result is multiplied by 0.
struct AttentionMask {
  TensorId addend;
  lower::OptionalId row_factors;
};

AttentionMask attention_mask(Importer& build, TensorId mask) {
  const TensorId zero = build.scalar(0);
  const TensorId never = build.scalar(-kInfinity);
  if (build.dtype(mask) != DataType::F32) mask = build.add(Select{}, {mask, zero, never});
  const TensorId highest = build.add(Reduce{ReduceKind::Max, {normalize_axis(-1, build.rank(mask))}}, {mask});
  const TensorId attends = build.binary(BinaryKind::Less, never, highest);
  const std::optional<Array> known = build.value(attends);
  if (known && std::ranges::count(known->to_integers(), 0) == 0) return {mask};
  return {build.add(Select{}, {attends, mask, zero}), lower::cast(build, attends, DataType::F32)};
}

// On [batch, heads, tokens, features].
TensorId attention(OnnxNode& node) {
  Importer& build = node.build;
  node.ignore(
      {"softmax_precision", "qk_matmul_output_mode"});  // the second is for a result that is not supported
  node.expect("is_causal", 0);
  node.expect("left_window_size", -1);
  node.expect("right_window_size", -1);
  require(node.real("softcap", 0) == 0, "a softcap is not supported");
  for (size_t index = 4; index < node.operands.size(); ++index) {
    require(!node.operands[index], "a cache of keys and values is not supported");
  }
  const Shape query = build.peek(node.input(0)).shape;
  require(query.size() == 4, "the query is {}, but must have an axis for the heads", to_string(query));
  node.expect("q_num_heads", query[1]);
  node.expect("kv_num_heads", query[1]);

  TensorId scores = build.add(MatMul{}, {node.input(0), lower::swap_last_axes(build, node.input(1))});
  scores = lower::affine(
      build, scores, node.real("scale", 1 / std::sqrt(static_cast<float>(build.size(node.input(0), 3)))), 0);
  lower::OptionalId row_factors;
  if (node.optional_input(3)) {
    const AttentionMask mask = attention_mask(build, node.input(3));
    scores = build.binary(BinaryKind::Add, scores, mask.addend);
    row_factors = mask.row_factors;
  }
  const TensorId result = build.add(MatMul{}, {build.add(Softmax{3}, {scores}), node.input(2)});
  return row_factors ? build.binary(BinaryKind::Mul, result, *row_factors) : result;
}

// A 3-D window is separable: a 2-D pool of each plane, and then a 1-D pool over the depth. Models use one to
// pool over the channels of a feature map.
TensorId pool_volume(OnnxNode& node, std::string_view type) {
  Importer& build = node.build;
  AttributeMap planes;
  for (const char* name : {"ceil_mode", "count_include_pad"}) planes[name] = node.integer(name, 0);
  planes["auto_pad"] = node.find<std::string>("auto_pad").value_or("");
  AttributeMap depth = planes;
  for (const char* name : {"kernel_shape", "strides", "dilations"}) {
    const Integers values = node.find<Integers>(name).value_or(Integers(3, 1));
    require(values.size() == 3, "{}={} must have 3 values", name, to_string(values));
    depth[name] = Integers{values[0], 1};
    planes[name] = Integers{values[1], values[2]};
  }
  const bool dilated = node.find<Integers>("dilations").value_or(Integers(3, 1)) != Integers(3, 1);
  require(!dilated || !node.flag("ceil_mode") || !node.flag("count_include_pad"),
          "ONNX's reference and ONNX Runtime divide a dilated 3-D window differently when both ceil_mode and "
          "count_include_pad are set; clear one of them");
  const Integers pads = node.find<Integers>("pads").value_or(Integers(6, 0));
  require(pads.size() == 6, "pads={} must have 6 values", to_string(pads));
  depth["pads"] = Integers{pads[0], 0, pads[3], 0};
  planes["pads"] = Integers{pads[1], pads[2], pads[4], pads[5]};

  const Shape from = build.shape(node.input());
  TensorId x = node.apply(type, {lower::merge_axes(build, node.input(), 1, 2)}, planes);
  const Size2 plane = spatial_size(build.shape(x));
  x = node.apply(type, {lower::reshape(build, x, {from[0], from[1], from[2], plane.height * plane.width})},
                 depth);
  return lower::reshape(build, x, {from[0], from[1], build.shape(x)[2], plane.height, plane.width});
}

template <PoolKind kKind>
TensorId pool(OnnxNode& node) {
  node.ignore({"storage_order"});  // of the indices, which are not supported
  node.required<Integers>("kernel_shape");
  if (node.build.rank(node.input()) == 5)
    return pool_volume(node, kKind == PoolKind::Max ? "MaxPool" : "AveragePool");
  Pool op{kKind, window_pair(node, "kernel_shape", 1), read_window(node), node.flag("ceil_mode")};
  if (op.window.pad_rule != PadRule::Explicit) op.ceil_mode = false;
  if (kKind == PoolKind::Average) op.count_padding = node.flag("count_include_pad");
  return lower::spatial(node.build, op, node.input());
}

template <ReduceKind kKind>
TensorId global_pool(OnnxNode& node) {
  return node.build.add(Reduce{kKind, axes_from(2, node.build.rank(node.input()))}, {node.input()});
}

// Normalization.

lower::ScaleAndShift learned(const OnnxNode& node) {
  return {node.optional_input(1), node.optional_input(2)};
}

TensorId batch_norm(OnnxNode& node) {
  // The statistics' shape tells what `spatial` means: MXNet writes 0 beside one value for each channel.
  node.ignore({"momentum", "spatial"});
  node.expect("is_test", 1);
  node.expect("training_mode", 0);
  require(node.outputs().size() < 2 || node.outputs()[1].empty(),
          "it gives statistics, as in training; export the model in evaluation mode");
  return lower::batch_norm(node.build, node.input(), learned(node), node.input(3), node.input(4),
                           node.real("epsilon", kDefaultEpsilon));
}

TensorId instance_norm(OnnxNode& node) {
  const int64_t channels = node.build.size(node.input(), 1);
  return lower::group_norm(node.build, node.input(), learned(node), channels,
                           node.real("epsilon", kDefaultEpsilon));
}

TensorId group_norm(OnnxNode& node) {
  node.ignore({"stash_type"});
  return lower::group_norm(node.build, node.input(), learned(node), node.required<int64_t>("num_groups"),
                           node.real("epsilon", kDefaultEpsilon));
}

TensorId layer_norm(OnnxNode& node) {
  node.ignore({"stash_type"});
  return lower::layer_norm(node.build, node.input(), learned(node), node.axis(-1),
                           node.real("epsilon", kDefaultEpsilon));
}

TensorId rms_norm(OnnxNode& node) {
  Importer& build = node.build;
  node.ignore({"stash_type"});
  const TensorId x = node.input();
  const TensorId square = build.binary(BinaryKind::Mul, x, x);
  const TensorId mean =
      build.add(Reduce{ReduceKind::Mean, axes_from(node.axis(-1), build.rank(x))}, {square});
  const TensorId root =
      build.unary({FunctionKind::Sqrt}, lower::affine(build, mean, 1, node.real("epsilon", kDefaultEpsilon)));
  return build.binary(BinaryKind::Mul, build.binary(BinaryKind::Div, x, root), node.input(1));
}

TensorId lp_norm(OnnxNode& node) {
  Importer& build = node.build;
  node.expect("p", 2);
  const TensorId length = build.add(Reduce{ReduceKind::L2, {node.axis(-1)}}, {node.input()});
  const Function never_zero = Function::clamp(std::numeric_limits<float>::min(), kInfinity);
  return build.binary(BinaryKind::Div, node.input(), build.unary(never_zero, length));
}

TensorId lrn(OnnxNode& node) {
  const Lrn usual;
  const Lrn op{node.required<int64_t>("size"), node.real("alpha", usual.alpha), node.real("beta", usual.beta),
               node.real("bias", usual.bias)};
  return node.build.add(op, {node.input()});
}

constexpr OperatorEntry kLayerOperators[] = {
    {"Attention", attention},
    {"AveragePool", pool<PoolKind::Average>},
    {"BatchNormalization", batch_norm},
    {"Conv", conv},
    {"ConvTranspose", conv_transpose},
    {"Einsum", einsum},
    {"Gemm", gemm},
    {"GlobalAveragePool", global_pool<ReduceKind::Mean>},
    {"GlobalMaxPool", global_pool<ReduceKind::Max>, OnCodes::Selects},
    {"GroupNormalization", group_norm},
    {"InstanceNormalization", instance_norm},
    {"LRN", lrn},
    {"LayerNormalization", layer_norm},
    {"LpNormalization", lp_norm},
    {"MatMul", matmul},
    {"MaxPool", pool<PoolKind::Max>, OnCodes::Selects},
    {"RMSNormalization", rms_norm},
};

}  // namespace

std::span<const OperatorEntry> layer_operators() { return kLayerOperators; }

}  // namespace qport::onnx_import
