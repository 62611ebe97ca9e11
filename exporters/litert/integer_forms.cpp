#include <algorithm>

#include "exporters/litert/rewrites.h"
#include "exporters/litert/writer/model_builder.h"
#include "ir/geometry.h"
#include "passes/rewrites/device_resize.h"

namespace qport::litert {
namespace {

// How many times coarser than its result an operand may be. Past these, XNNPACK does not load the model, or a
// built-in kernel wraps around or ends the process.
constexpr float kCoarsestAddend = 64;
constexpr float kCoarsestFactor = 256;

// For a node whose data and result are all of one quantized type.
class HasKernel {
 public:
  HasKernel(const Graph& graph, const Node& node)
      : graph_(graph),
        node_(node),
        result_(graph.type(node.output)),
        wide_(result_.dtype == DataType::QS16) {}

  bool operator()(const MatMul& /*op*/) const {
    return result_.dtype != DataType::QU8 && step(0) * step(1) < kCoarsestFactor * result_.quant.scale;
  }

  bool operator()(const Pool& op) const {
    const Size2 input = spatial_size(graph_.shape(node_.inputs[0]));
    const bool plain = !op.ceil_mode && !op.count_padding && op.window.dilations == Size2{} &&
                       op.window.pad_rule == PadRule::Explicit;
    return plain && (op.kind == PoolKind::Max ||
                     (padding_for(op.window, input, op.kernel) && is_near(kCoarsestFactor)));
  }
  bool operator()(const AdaptivePool& op) const { return op.size == Size2{} && is_near(kCoarsestFactor); }
  bool operator()(const Reduce& op) const {
    const bool picks = op.kind == ReduceKind::Max || op.kind == ReduceKind::Min;
    return op.keep_dims && (picks || (op.kind == ReduceKind::Mean && is_near(kCoarsestFactor)));
  }

  bool operator()(const Unary& op) const {
    switch (op.function.kind) {
      case FunctionKind::Sigmoid:
      case FunctionKind::Tanh: return true;
      case FunctionKind::Gelu:
      case FunctionKind::GeluTanh: return !wide_;
      case FunctionKind::HardSwish: return !wide_ && is_near(kCoarsestAddend);
      case FunctionKind::Identity:
      case FunctionKind::Clamp:
      case FunctionKind::Leaky: return is_near(kCoarsestAddend);
      default: return false;
    }
  }

  bool operator()(const Binary& op) const {
    switch (op.kind) {
      case BinaryKind::Add:
      case BinaryKind::Sub: return is_near(kCoarsestAddend);
      case BinaryKind::Mul: return step(0) * step(1) < kCoarsestFactor * result_.quant.scale;
      case BinaryKind::PRelu: return !wide_ && is_near(kCoarsestFactor);
      case BinaryKind::Max:
      case BinaryKind::Min: return true;
      default: return false;
    }
  }

  // It is worth a rescale afterwards only if the result is no finer than the kernel's own.
  bool operator()(const Softmax& op) const {
    return !op.logarithm && result_.quant.scale >= probability_type(result_).quant.scale;
  }

  bool operator()(const Resize& op) const {
    const Size2 size = spatial_size(result_.shape);
    const DeviceResize device = {op.mode, op.coordinates, size};
    const bool known = op.coordinates == CoordinateRule::Asymmetric ||
                       op.coordinates == CoordinateRule::HalfPixel ||
                       op.coordinates == CoordinateRule::AlignCorners;
    const Size2 input = spatial_size(graph_.shape(node_.inputs[0]));
    return known && resize_taps(op, input) == resize_taps(device.as_operator(), input) &&
           device.rounds_like_operator(input);
  }

  bool operator()(const Slice& op) const {
    return std::ranges::all_of(op.steps, [](int64_t step) { return step > 0; });
  }
  bool operator()(const Pad& op) const {
    const auto adds = [](int64_t cells) { return cells >= 0; };
    const auto fits = [&](const Shape& cells) {
      return std::ranges::equal(cells, graph_.shape(node_.inputs[0]), std::less{});
    };
    return std::ranges::all_of(op.before, adds) && std::ranges::all_of(op.after, adds) &&
           (op.mode == PadMode::Constant ||
            (op.mode == PadMode::Reflect && fits(op.before) && fits(op.after)));
  }
  bool operator()(const Tile& /*op*/) const { return !wide_; }
  bool operator()(const DepthToSpace& op) const { return !wide_ && !op.channels_first; }
  bool operator()(const SpaceToDepth& /*op*/) const { return !wide_; }

  template <class Op>
  bool operator()(const Op& op) const {
    return only_moves_data(op);
  }

 private:
  float step(size_t operand) const { return graph_.type(node_.inputs[operand]).quant.scale; }
  bool is_near(float ratio) const {
    return std::ranges::all_of(
        node_.inputs, [&](TensorId id) { return graph_.type(id).quant.scale < ratio * result_.quant.scale; });
  }

  const Graph& graph_;
  const Node& node_;
  const TensorType& result_;
  bool wide_;
};

bool has_integer_form(const Graph& graph, const Node& node) {
  const TensorType& result = graph.type(node.output);
  const TensorType& source = graph.type(node.inputs[0]);
  const bool ignores_rank = node.as<Reshape>() || node.as<Unary>();
  if (!ignores_rank && std::max(source.rank(), result.rank()) > kDeviceRank) return false;
  if (const auto* op = node.as<ArgMax>()) return !op->last_of_equals && source.dtype != DataType::QS16;
  const auto is_alike = [&](TensorId id) {
    return graph.type(id).dtype == result.dtype && !graph.type(id).quant.per_channel();
  };
  return std::ranges::all_of(data_operands(node.op, std::span(node.inputs)), is_alike) &&
         std::visit(HasKernel(graph, node), node.op);
}

// The last step keeps the node's name, by which the file is checked against the graph.
TensorId ending_as(Rewriter& build, TensorId x, const Node& node) {
  const TensorType result = build.type(node.output);
  build.set_name(node.name);
  return result.dtype == build.type(x).dtype ? x : build.convert(x, encoding_of(result));
}

TensorId in_float(Rewriter& build, Node node) {
  build.set_name(node.name + "/float");
  for (const TensorId x : node.inputs) {
    if (!build.type(x).quantized()) continue;
    const std::optional<Array> codes = build.value(x);
    const TensorId reals = codes ? build.constant(dequantize(*codes)) : build.convert(x, {});
    std::ranges::replace(node.inputs, x, reals);
  }
  return ending_as(build, build.add(node.op, node.inputs), node);
}

Replacement with_one_width(Rewriter& build, Node layer) {
  const TensorType source = build.type(layer.inputs[kSource]);
  const TensorType result = build.type(layer.output);
  if (source.dtype == DataType::QS8 && result.dtype == DataType::QS16) {
    build.set_name(layer.name + "/wide");
    layer.inputs[kSource] = build.convert(layer.inputs[kSource], {DataType::QS16, {source.quant.scale}});
    build.set_name(layer.name);
    return build.add(layer.op, layer.inputs, encoding_of(result));
  }
  if (source.dtype != DataType::QS16 || result.dtype != DataType::QS8) return std::nullopt;
  // Any 8-bit code lies within 255 steps of zero, so it fits in 16 bits at a 128th of the step.
  constexpr float kFiner = 128;
  build.set_name(layer.name + "/wide");
  return ending_as(build,
                   build.add(layer.op, layer.inputs, Encoding{DataType::QS16, {result.quant.scale / kFiner}}),
                   layer);
}

}  // namespace

Replacement fit_integer_forms(Rewriter& build, const Node& node) {
  const auto quantized = [&](TensorId id) { return build.type(id).quantized(); };
  if (node.as<Convert>() || (!quantized(node.output) && std::ranges::none_of(node.inputs, quantized)))
    return std::nullopt;
  if (is_layer(node.op)) return with_one_width(build, node);
  return has_integer_form(build.graph(), node) ? std::nullopt : Replacement(in_float(build, node));
}

}  // namespace qport::litert
