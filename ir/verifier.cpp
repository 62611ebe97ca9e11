#include "ir/verifier.h"

#include <algorithm>
#include <cmath>

#include "ir/accumulator.h"
#include "ir/integer_product.h"
#include "ir/shape_rules.h"
#include "support/limits.h"
#include "support/messages.h"

namespace qport {
namespace {

void verify_tensor(const Tensor& tensor) {
  check_type(tensor.type);
  const Origin& origin = tensor.origin;
  if (!origin.is_unchanged()) {
    const auto channels =
        static_cast<size_t>(tensor.type.shape[normalize_axis(origin.axis, tensor.type.rank())]);
    require(origin.axis >= 0 && (origin.gains.empty() || origin.gains.size() == channels) &&
                (origin.offsets.empty() || origin.offsets.size() == channels) &&
                (origin.channels.empty() || origin.channels.size() == channels),
            "its record of the source tensor does not fit its {} channels", channels);
  }
  if (!tensor.value) {
    require(tensor.type.dtype != DataType::QS32, "only constants can be QS32");
    return;
  }
  require(tensor.value->type() == tensor.type, "its value has another type");
  const DataTypeInfo& limits = info(tensor.type.dtype);
  if (limits.bits != 4) return;
  for (const int8_t code : tensor.value->values<int8_t>()) {
    require(code >= limits.lowest_code && code <= limits.highest_code, "code {} is outside {}", int{code},
            limits.name);
  }
}

void verify_channel_axis(std::string_view role, const TensorType& type, int64_t axis) {
  require(!type.quant.per_channel() || type.quant.axis == axis,
          "its {} has scales along axis {}, but its channels are on axis {}", role, type.quant.axis, axis);
}

void verify_bias_scale(const TensorType& source, const TensorType& filter, const TensorType& bias) {
  require(bias.dtype == DataType::QS32, "its bias is {}, but an integer layer's must be QS32",
          info(bias.dtype).name);
  for (int64_t channel = 0; channel < filter.shape[0]; ++channel) {
    const double expected = double{source.quant.scale} * filter.quant.step(channel);
    const double actual = bias.quant.step(channel);
    require(std::abs(actual - expected) <= kBiasScaleTolerance * expected,
            "bias scale {} of channel {} is not src_scale x filter_scale = {} x {} = {}", actual, channel,
            source.quant.scale, filter.quant.step(channel), expected);
    require(bias.quant.zero_point(channel) == 0, "its bias has a zero point in channel {}", channel);
  }
}

// For each channel along the axis, combines the distances of its codes from the zero point.
template <class Combine>
std::vector<int64_t> channel_magnitudes(const Array& array, int64_t axis, const Combine& combine) {
  const Array plain = array.in_layout({});
  const AxisSplit split = split_at(plain.shape(), axis);
  std::vector<int64_t> totals(split.size);
  with_storage_type(plain.dtype(), [&]<class T>(T) {
    const T* code = plain.values<T>().data();
    for (int64_t run = 0; run < split.outer * split.size; ++run) {
      const int64_t zero_point = plain.type().quant.zero_point(run % split.size);
      int64_t& total = totals[run % split.size];
      for (int64_t i = 0; i < split.inner; ++i)
        total = combine(total, std::abs(static_cast<int64_t>(*code++) - zero_point));
    }
  });
  return totals;
}

void verify_accumulator(const TensorType& source, const Array& filter, const Array& bias, int64_t bias_axis) {
  if (has_wide_accumulator(source)) return;
  const std::vector<int64_t> biases = channel_magnitudes(bias, bias_axis, std::ranges::max);
  if (biases.empty()) return;
  const double reach = code_reach(source);
  // Most filters are too short to overflow whatever their weights, and then those need not be read.
  const double any_weights =
      code_reach(filter.type()) * static_cast<double>(split_at(filter.shape(), 0).inner);
  if (accumulator_bound(reach, any_weights, static_cast<double>(std::ranges::max(biases))) <=
      kAccumulatorLimit)
    return;
  const std::vector<int64_t> weights = channel_magnitudes(filter, 0, std::plus{});
  for (size_t channel = 0; channel < weights.size(); ++channel) {
    const double bound =
        accumulator_bound(reach, static_cast<double>(weights[channel]), static_cast<double>(biases[channel]));
    require(
        bound <= kAccumulatorLimit,
        "the accumulator of channel {} can reach {:.0f}, which overflows 32 bits; the filter needs a larger "
        "scale",
        channel, bound);
  }
}

void verify_layer(const Graph& graph, const Node& node) {
  const TensorType& source = graph.type(node.inputs[kSource]);
  const TensorType& result = graph.type(node.output);
  const Array* filter = graph.constant(node.inputs[kFilter]);
  const Array* bias = graph.constant(node.inputs[kBias]);
  if (filter == nullptr || bias == nullptr) refuse("its filter and bias must be constants");
  require(bias->type().rank() != 4 || bias->type().layout == result.layout,
          "a bias of rank 4 must have the result's layout {}, not {}", to_string(result.layout),
          to_string(bias->type().layout));
  const int64_t axis = layer_channel_axis(node.op, result.rank());
  if (node.has_residual()) {
    const TensorType& residual = graph.type(node.inputs[kResidual]);
    require(residual.dtype == result.dtype, "its residual is {}, but its result is {}",
            info(residual.dtype).name, info(result.dtype).name);
    verify_channel_axis("residual", residual, axis);
  }
  if (!source.quantized()) {
    require(!filter->type().quantized() && !bias->type().quantized() && !result.quantized(),
            "its source is F32, so its filter, bias and result must be too");
    return;
  }
  require(source.dtype != DataType::QS32, "its source cannot be QS32");
  require(filter->type().quantized() && info(filter->dtype()).bits <= 8,
          "its source is quantized, so its filter needs 4 or 8 bits, but is {}", info(filter->dtype()).name);
  const int64_t bias_axis = bias->type().rank() == 1 ? 0 : axis;
  verify_channel_axis("source", source, axis);
  verify_channel_axis("result", result, axis);
  verify_channel_axis("filter", filter->type(), 0);
  verify_channel_axis("bias", bias->type(), bias_axis);
  verify_bias_scale(source, filter->type(), bias->type());
  verify_accumulator(source, *filter, *bias, bias_axis);
}

void verify_product(const TensorType& left, const TensorType& right) {
  if (!is_integer_product(left, right)) return;
  const int64_t depth = left.shape.back();
  const double bound = accumulator_bound(code_reach(left), code_reach(right) * static_cast<double>(depth), 0);
  require(bound <= kAccumulatorLimit,
          "its sum of {} products can reach {:.0f}, which overflows 32 bits; keep it in float", depth, bound);
}

void verify_result_type(const Graph& graph, const Node& node) {
  const TensorType inferred = infer_type(node.op, graph.input_types(node));
  const TensorType& result = graph.type(node.output);
  const auto is_real = [](const TensorType& type) { return type.dtype == DataType::F32 || type.quantized(); };
  bool fits = result.dtype == inferred.dtype || (is_real(result) && is_real(inferred));
  if (node.as<Convert>() != nullptr) fits = true;
  if (node.as<Relayout>() != nullptr) fits = same_encoding(result, inferred);
  if (!fits || result.shape != inferred.shape) {
    refuse("its result is {}, but its operands give {}", to_string(result), to_string(inferred));
  }
}

void verify_node(const Graph& graph, const Node& node) {
  verify_result_type(graph, node);
  if (const Function* activation = activation_of(node.op)) {
    require(is_layer(node.op) ? activation->is_activation() : activation->is_clamp(),
            "{} cannot be its activation", function_name(activation->kind));
    require(activation->low <= activation->high, "its activation's limits {} and {} are not in order",
            activation->low, activation->high);
  }
  if (is_layer(node.op)) verify_layer(graph, node);
  if (node.as<MatMul>() != nullptr) verify_product(graph.type(node.inputs[0]), graph.type(node.inputs[1]));
  if (node.as<Recurrent>() != nullptr) {
    for (const RecurrentInput operand : {kSequenceFilter, kStateFilter, kGateBiases})
      require(graph.constant(node.inputs[operand]) != nullptr, "its filters and biases must be constants");
  }
  if (is_pool(node.op)) verify_channel_axis("source", graph.type(node.inputs[0]), 1);
  const Array* indices = node.as<Gather>() != nullptr ? graph.constant(node.inputs[1]) : nullptr;
  if (indices != nullptr) {
    const int64_t size = graph.shape(node.inputs[0])[node.as<Gather>()->axis];
    for (const int64_t index : indices->to_integers()) {
      require(index >= -size && index < size, "index {} is outside an axis of size {}", index, size);
    }
  }
}

// Tracks which tensors have a value so far.
class Definitions {
 public:
  explicit Definitions(const Graph& graph) : graph_(graph) {
    for (const Tensor& tensor : graph.tensors) defined_.push_back(tensor.value.has_value());
  }

  void write(TensorId id) {
    check_exists(id);
    require(!defined_[id], "tensor '{}' is given a value twice", graph_.tensors[id].name);
    defined_[id] = true;
  }

  void read(TensorId id) const {
    check_exists(id);
    require(defined_[id], "tensor '{}' is read before it has a value", graph_.tensors[id].name);
  }

 private:
  void check_exists(TensorId id) const {
    require(id < defined_.size(), "tensor number {} does not exist", id);
  }

  const Graph& graph_;
  std::vector<bool> defined_;
};

}  // namespace

void verify(const Graph& graph) {
  require(graph.nodes.size() <= kMaxNodes, "the graph has {} nodes; the limit is {}", graph.nodes.size(),
          kMaxNodes);
  require(!graph.outputs.empty(), "the graph has no outputs");
  for (const Tensor& tensor : graph.tensors) {
    within("tensor '" + tensor.name + "'", [&] { verify_tensor(tensor); });
  }
  Definitions definitions(graph);
  for (const Port& port : graph.inputs) definitions.write(port.tensor);
  for (const Node& node : graph.nodes) {
    within(describe(node), [&] {
      for (const TensorId input : node.inputs) definitions.read(input);
      definitions.write(node.output);
      verify_node(graph, node);
    });
  }
  for (const Port& port : graph.outputs) definitions.read(port.tensor);
}

}  // namespace qport
