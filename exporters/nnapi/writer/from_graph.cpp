#include "exporters/nnapi/writer/from_graph.h"

#include <algorithm>

#include "exporters/common/axes.h"
#include "exporters/common/walks.h"
#include "exporters/nnapi/nnapi.h"
#include "exporters/nnapi/operations.h"
#include "exporters/nnapi/writer/model_builder.h"
#include "ir/element_copy.h"
#include "ir/geometry.h"
#include "runtime/reference/reference.h"
#include "support/messages.h"

namespace qport::nnapi {
namespace {

bool holds_integers(const TensorType& type) {
  return type.dtype == DataType::I32 || type.dtype == DataType::I64;
}

// Integers stay plain, since TRANSPOSE does not take them.
Order order_for(const ModelBuilder& model, const Graph& graph, const Node& node) {
  if (node.as<Resize>() || node.as<DepthToSpace>() || node.as<SpaceToDepth>()) return Order::Nhwc;
  const bool computes_indices = node.as<Gather>() && !graph.constant(node.inputs[1]);
  const bool plain = holds_integers(graph.type(node.output)) || node.as<Select>() || computes_indices;
  return plain ? Order::Plain : model.preferred_order(node.inputs);
}

// Writes one node, whose axes have been moved to where they lie in the operands.
class NodeWriter {
 public:
  NodeWriter(ModelBuilder& model, const Graph& graph, const Node& node, Order order)
      : model_(model), graph_(graph), node_(node), order_(order) {}

  void operator()(const ConvBias& /*op*/) { write_layer(model_, graph_, node_); }
  void operator()(const Deconv& /*op*/) { write_layer(model_, graph_, node_); }
  void operator()(const Dense& /*op*/) { write_layer(model_, graph_, node_); }
  void operator()(const Pool& op) { write_pool(model_, graph_, node_, op); }
  void operator()(const AdaptivePool& op) {
    write_pool(model_, graph_, node_, {op.kind, spatial_size(source_type().shape)});
  }

  // FULLY_CONNECTED may take weights that the model computes.
  void operator()(const MatMul& /*op*/) {
    const Array zeros(TensorType{.shape = {result().shape.back()}});
    write(ANEURALNETWORKS_FULLY_CONNECTED,
          {input(0), model_.transposed(input(1), {1, 0}), model_.constant(operand_for(zeros.type()), zeros),
           model_.integer(ANEURALNETWORKS_FUSED_NONE)});
  }

  void operator()(const Unary& op) {
    const Function& function = op.function;
    if (function.is_clamp()) {
      const int32_t fused = fuse_code_for(function);
      const std::optional<int32_t> code = name_for(kClamps, kFusedClamps[fused]);
      return define(complete_clamp(model_, code ? add(*code, {input(0)}) : input(0), function, fused));
    }
    std::vector<OperandId> inputs = {input(0)};
    if (function.kind == FunctionKind::Elu) inputs.push_back(model_.real(function.slope));
    write(known(name_for(kFunctions, function.kind)), inputs);
  }

  void operator()(const Binary& op) {
    if (op.compares()) return compare(known(name_for(kOtherBinaries, op.kind)));
    const std::optional<int32_t> fusing = name_for(kArithmetic, op.kind);
    const int32_t fused = fusing ? fuse_code_for(op.activation) : ANEURALNETWORKS_FUSED_NONE;
    const OperandId computed = fusing ? add(*fusing, {input(0), input(1), model_.integer(fused)})
                                      : add(known(name_for(kOtherBinaries, op.kind)), {input(0), input(1)});
    define(complete_clamp(model_, computed, op.activation, fused));
  }

  void operator()(const Select& /*op*/) {
    const OperandId fails =
        model_.add(ANEURALNETWORKS_EQUAL, {input(0), model_.integers({0})}, truth_values());
    write(ANEURALNETWORKS_SELECT, {fails, input(2), input(1)});
  }

  void operator()(const Reduce& op) {
    const int32_t code = known(name_for(kReductions, op.kind));
    write(code, {input(0), model_.integers(op.axes),
                 code == ANEURALNETWORKS_MEAN ? model_.integer(1) : model_.flag(true)});
  }

  void operator()(const ArgMax& op) {
    Operand dropped = result();
    const bool expands = op.keep_dims && source_type().rank() > 1;
    if (expands) dropped.shape.erase(dropped.shape.begin() + op.axis);
    const OperandId found = model_.add(ANEURALNETWORKS_ARGMAX, {input(0), model_.integer(op.axis)}, dropped);
    define(expands ? add(ANEURALNETWORKS_EXPAND_DIMS, {found, model_.integer(op.axis)}) : found);
  }

  // Of equal values TOPK_V2 puts the last first, so it searches the axis backwards.
  void operator()(const TopK& op) {
    const int64_t size = source_type().shape[op.axis];
    const OperandId backwards = model_.integers(strided_offsets(size, -1, size - 1));
    const OperandId x = model_.add(ANEURALNETWORKS_GATHER, {input(0), model_.integer(op.axis), backwards},
                                   operand_for(source_type()));
    const OperandId found = model_.add_with_results(ANEURALNETWORKS_TOPK_V2, {x, model_.integer(op.count)},
                                                    {{.shape = result().shape}, result()})[1];
    write(ANEURALNETWORKS_GATHER, {backwards, model_.integer(0), found});
  }

  void operator()(const Softmax& op) {
    write(op.logarithm ? ANEURALNETWORKS_LOG_SOFTMAX : ANEURALNETWORKS_SOFTMAX,
          {input(0), model_.real(1), model_.integer(op.axis)});
  }

  void operator()(const Resize& op) {
    const Size2 size = spatial_size(graph_.shape(node_.output));
    std::vector<OperandId> inputs = {input(0), model_.integer(size.width), model_.integer(size.height),
                                     model_.flag(false)};
    if (op.coordinates != CoordinateRule::Asymmetric) {
      const bool corners = op.coordinates == CoordinateRule::AlignCorners;
      inputs.insert(inputs.end(), {model_.flag(corners), model_.flag(!corners)});
    }
    const bool linear = op.mode == ResizeMode::Linear;
    write(linear ? ANEURALNETWORKS_RESIZE_BILINEAR : ANEURALNETWORKS_RESIZE_NEAREST_NEIGHBOR, inputs);
  }

  void operator()(const Reshape& /*op*/) {
    model_.define(node_.output, model_.values_of(node_.inputs[0]), Order::Plain);
  }

  void operator()(const Transpose& /*op*/) { model_.place_transposed(node_, order_); }

  void operator()(const Concat& op) {
    std::vector<OperandId> inputs;
    for (size_t i = 0; i < node_.inputs.size(); ++i) inputs.push_back(input(i));
    inputs.push_back(model_.integer(op.axis));
    write(ANEURALNETWORKS_CONCATENATION, inputs);
  }

  // Drivers take STRIDED_SLICE, which is a level older, more often than SLICE.
  void operator()(const Slice& op) {
    const SliceLists lists = slice_lists(op, stored_shape(source_type().shape, order_));
    const OperandId no_mask = model_.integer(0);
    write(ANEURALNETWORKS_STRIDED_SLICE,
          {input(0), model_.integers(lists.begins), model_.integers(lists.ends), model_.integers(lists.steps),
           no_mask, no_mask, no_mask});
  }

  void operator()(const Pad& op) {
    std::vector<OperandId> inputs = {input(0), model_.integers(pad_pairs(op), {std::ssize(op.before), 2})};
    if (op.value == 0) return write(ANEURALNETWORKS_PAD, inputs);
    const TensorType& type = source_type();
    const Array fill = reference::evaluate(Convert{}, std::vector{Array::scalar(op.value)},
                                           {type.dtype, {}, type.quant}, Rounding::FixedPoint);
    inputs.push_back(type.quantized() ? model_.integer(fill.to_integers()[0]) : model_.real(op.value));
    write(ANEURALNETWORKS_PAD_V2, inputs);
  }

  void operator()(const Gather& op) {
    const Array* stored = graph_.constant(node_.inputs[1]);
    const OperandId indices =
        stored ? model_.integers(stored->to_integers()) : computed_indices(source_type().shape[op.axis]);
    write(ANEURALNETWORKS_GATHER, {input(0), model_.integer(op.axis), indices});
  }

  void operator()(const Tile& op) { write(ANEURALNETWORKS_TILE, {input(0), model_.integers(op.repeats)}); }
  void operator()(const DepthToSpace& op) {
    write(ANEURALNETWORKS_DEPTH_TO_SPACE, {input(0), model_.integer(op.block)});
  }
  void operator()(const SpaceToDepth& op) {
    write(ANEURALNETWORKS_SPACE_TO_DEPTH, {input(0), model_.integer(op.block)});
  }
  void operator()(const ChannelShuffle& op) {
    const int64_t channels = order_ == Order::Nhwc ? kToNchw[1] : 1;
    write(ANEURALNETWORKS_CHANNEL_SHUFFLE, {input(0), model_.integer(op.groups), model_.integer(channels)});
  }

  void operator()(const Convert& /*op*/) {
    const TensorType& from = source_type();
    const TensorType& to = graph_.type(node_.output);
    if (same_encoding(from, to) || (holds_integers(from) && holds_integers(to))) return define(input(0));
    // A concatenation of one tensor is the one operation that does nothing but rescale.
    if (from.dtype == to.dtype) return write(ANEURALNETWORKS_CONCATENATION, {input(0), model_.integer(0)});

    OperandId x = input(0);
    if (from.dtype != DataType::F32) {
      x = model_.add(from.quantized() ? ANEURALNETWORKS_DEQUANTIZE : ANEURALNETWORKS_CAST, {x},
                     {.shape = result().shape});
    }
    if (to.dtype != DataType::F32)
      x = add(to.quantized() ? ANEURALNETWORKS_QUANTIZE : ANEURALNETWORKS_CAST, {x});
    define(x);
  }

  template <class Op>
  void operator()(const Op& /*op*/) {
    known(std::nullopt);
  }

 private:
  const TensorType& source_type() const { return graph_.type(node_.inputs[0]); }
  Operand result() const { return operand_for(graph_.type(node_.output), order_); }
  Operand truth_values() const { return {ANEURALNETWORKS_TENSOR_BOOL8, result().shape}; }
  OperandId input(size_t index) { return model_.operand(node_.inputs[index], order_); }
  OperandId add(int32_t code, const std::vector<OperandId>& inputs) {
    return model_.add(code, inputs, result());
  }
  void define(OperandId operand) { model_.define(node_.output, operand, order_); }
  void write(int32_t code, const std::vector<OperandId>& inputs) { define(add(code, inputs)); }

  int32_t known(std::optional<int32_t> code) const {
    if (!code) refuse("NNAPI has no {} for {}", operator_label(node_.op), to_string(source_type()));
    return *code;
  }

  // GATHER takes no index that counts from the back, and NNAPI has no arithmetic on integers at every level.
  OperandId computed_indices(int64_t size) {
    constexpr int64_t kLargestExactFloat = int64_t{1} << 24;
    require(size <= kLargestExactFloat && graph_.type(node_.inputs[1]).rank() > 0,
            "computed indices must have an axis, and may pick from at most {} cells", kLargestExactFloat);
    const Operand integers = model_[input(1)];
    const auto in_float = [&](int32_t code, const std::vector<OperandId>& inputs) {
      return model_.add(code, inputs, {.shape = integers.shape});
    };
    const auto times = [&](OperandId x, int64_t factor, int32_t fused) {
      const Array value = Array::floats({1}, {static_cast<float>(factor)});
      return in_float(ANEURALNETWORKS_MUL,
                      {x, model_.constant(operand_for(value.type()), value), model_.integer(fused)});
    };
    const OperandId indices = in_float(ANEURALNETWORKS_CAST, {input(1)});
    const OperandId is_negative =
        in_float(ANEURALNETWORKS_RELU1, {times(indices, -1, ANEURALNETWORKS_FUSED_RELU)});
    const OperandId from_the_front =
        in_float(ANEURALNETWORKS_ADD, {indices, times(is_negative, size, ANEURALNETWORKS_FUSED_NONE),
                                       model_.integer(ANEURALNETWORKS_FUSED_NONE)});
    return model_.add(ANEURALNETWORKS_CAST, {from_the_front}, integers);
  }

  // CAST does not take truth values.
  void compare(int32_t code) {
    const Shape shape = result().shape;
    const auto filled = [&](int64_t value) {
      return add(ANEURALNETWORKS_TILE,
                 {model_.integers({value}, Shape(shape.size(), 1)), model_.integers(shape)});
    };
    write(ANEURALNETWORKS_SELECT,
          {model_.add(code, {input(0), input(1)}, truth_values()), filled(1), filled(0)});
  }

  ModelBuilder& model_;
  const Graph& graph_;
  const Node& node_;
  Order order_;
};

}  // namespace

Model from_graph(const Graph& graph, int api_level) {
  ModelBuilder model(graph, api_level);
  const auto write = [&](const Node& node) {
    model.set_name(node.name);
    const Order order = order_for(model, graph, node);
    std::visit(NodeWriter(model, graph, node, order),
               order == Order::Nhwc ? with_axes_moved(node.op, kToNchw, kDeviceRank) : node.op);
  };
  write_each_node(graph, {.target = kName, .rank = kDeviceRank, .computed_indices = true}, write,
                  [&](const Node& node) { model.define_placeholder(node.output); });
  return model.finish();
}

}  // namespace qport::nnapi
