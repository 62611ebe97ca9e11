#include <algorithm>
#include <numeric>

#include "exporters/common/axes.h"
#include "exporters/common/walks.h"
#include "exporters/litert/litert.h"
#include "exporters/litert/writer/model_builder.h"
#include "ir/geometry.h"
#include "support/messages.h"

namespace qport::litert {
namespace {

// LiteRT has more axes, but the GPU delegate and most NPUs do not.
constexpr WriterLimits kLimits = {
    .target = kName, .rank = kDeviceRank, .filter_bits = 4, .computed_indices = true};
// XNNPACK declines more.
constexpr size_t kMostJoined = 5;

Order order_for(const ModelBuilder& model, const Node& node) {
  const Graph& graph = model.graph();
  const Order held = model.preferred_order(node.inputs);
  if (facts_of(node.op).axes == Axes::FeatureMap) return Order::Nhwc;
  if (node.as<MatMul>() || node.as<Reshape>() || node.as<TopK>()) return Order::Plain;
  if (const auto* op = node.as<ArgMax>()) return op->axis == 1 ? held : Order::Plain;
  if (node.as<Gather>()) return graph.type(node.inputs[1]).rank() == 1 ? held : Order::Plain;
  // It works on the last axis.
  if (const auto* op = node.as<Softmax>(); op && graph.type(node.output).rank() == kDeviceRank)
    return op->axis == 1 ? Order::Nhwc : op->axis == 3 ? Order::Plain : held;
  return held;
}

// Writes one node, whose axes have been moved to where they lie in the operands.
class NodeWriter {
 public:
  NodeWriter(ModelBuilder& model, const Node& node, Order order)
      : model_(model), graph_(model.graph()), node_(node), order_(order) {}

  void operator()(const ConvBias& /*op*/) { write_layer(model_, node_); }
  void operator()(const Deconv& /*op*/) { write_layer(model_, node_); }
  void operator()(const Dense& /*op*/) { write_layer(model_, node_); }
  void operator()(const Pool& op) { write_pool(model_, node_, op); }
  void operator()(const AdaptivePool& op) {
    write_pool(model_, node_, {op.kind, spatial_size(graph_.shape(node_.inputs[0]))});
  }

  void operator()(const MatMul& /*op*/) {
    std::vector<OperandId> inputs = all_inputs();
    for (OperandId& x : inputs) x = model_.reshaped(x, padded_to_rank(model_.type(x).shape, result().rank()));
    define(model_.add(Builtin::BATCH_MATMUL, inputs, result(), with(schema::BatchMatMulOptionsT{})));
  }

  void operator()(const Unary& op) { define(write_function(model_, input(), op.function, result())); }
  void operator()(const Binary& op) {
    const std::vector<OperandId> inputs = all_inputs();
    define(write_binary(model_, inputs[0], inputs[1], op, result()));
  }

  void operator()(const Select& /*op*/) {
    std::vector<OperandId> inputs = all_inputs();
    inputs[0] = model_.add(Builtin::CAST, {inputs[0]}, model_.type(inputs[0]), {}, schema::Type::BOOL);
    define(model_.add(Builtin::SELECT_V2, inputs, result()));
  }

  void operator()(const Reduce& op) {
    const std::optional<Builtin> code = name_for(kReductions, op.kind);
    if (!code) refuse_operator();
    define(model_.add(*code, {input(), model_.integers(op.axes)},
                      op.kind == ReduceKind::Mean ? result() : moved(),
                      with(schema::ReducerOptionsT{.keep_dims = true})));
  }

  // Without its channels, an NHWC map is in the plain order.
  void operator()(const ArgMax& op) {
    const OperandId x = input();
    Shape shape = model_.type(x).shape;
    shape.erase(shape.begin() + op.axis);
    const OperandId found =
        model_.add(Builtin::ARG_MAX, {x, model_.integers({op.axis})}, {DataType::I64, shape},
                   with(schema::ArgMaxOptionsT{.output_type = schema::Type::INT64}));
    model_.define(node_, found, Order::Plain);
  }

  void operator()(const TopK& op) {
    require(op.largest && op.axis + 1 == std::ssize(result().shape),
            "TOPK_V2 finds only the largest, along the last axis");
    define(model_.ranking(input(), op.count));
  }

  void operator()(const Softmax& op) {
    AxisOrder swap(result().rank());
    std::iota(swap.begin(), swap.end(), 0);
    std::swap(swap[op.axis], swap.back());
    const OperandId x = model_.transposed(input(), swap);
    const OperandId y = op.logarithm ? model_.add(Builtin::LOG_SOFTMAX, {x}, model_.type(x))
                                     : model_.add(Builtin::SOFTMAX, {x}, probability_type(model_.type(x)),
                                                  with(schema::SoftmaxOptionsT{.beta = 1}));
    define(model_.transposed(y, swap));
  }

  void operator()(const Resize& op) {
    const Size2 size = spatial_size(graph_.shape(node_.output));
    const std::vector<OperandId> inputs = {input(), model_.integers({size.height, size.width})};
    const bool corners = op.coordinates == CoordinateRule::AlignCorners;
    const bool half_pixel = op.coordinates == CoordinateRule::HalfPixel;
    if (op.mode == ResizeMode::Linear) {
      return move(Builtin::RESIZE_BILINEAR, inputs,
                  with(schema::BilinearOptionsT{.align_corners = corners, .half_pixel = half_pixel}));
    }
    move(Builtin::RESIZE_NEAREST_NEIGHBOR, inputs,
         with(schema::NearestOptionsT{.align_corners = corners, .half_pixel = half_pixel}));
  }

  void operator()(const Reshape& /*op*/) { define(model_.values_of(node_.inputs[0])); }

  void operator()(const Transpose& /*op*/) {
    model_.place_transposed(node_, order_);
    const Order order = model_.preferred_order({node_.output});
    model_.define(node_,
                  order == Order::Nhwc ? model_.operand(node_.output, order) : model_.values_of(node_.output),
                  order);
  }

  void operator()(const Concat& op) {
    std::vector<OperandId> parts = all_inputs();
    for (OperandId& part : parts) part = model_.converted(part, encoding_of(result()));
    while (parts.size() > 1) {
      std::vector<OperandId> longer;
      for (size_t first = 0; first < parts.size(); first += kMostJoined)
        longer.push_back(
            joined(std::span(parts).subspan(first, std::min(kMostJoined, parts.size() - first)), op.axis));
      parts = longer;
    }
    define(parts[0]);
  }

  // XNNPACK takes no steps, and so only SLICE.
  void operator()(const Slice& op) {
    const OperandId x = input();
    const SliceLists lists = slice_lists(op, model_.type(x).shape);
    if (std::ranges::max(lists.steps) == 1)
      return move(Builtin::SLICE, {x, model_.integers(lists.begins), model_.integers(lists.sizes)});
    move(Builtin::STRIDED_SLICE,
         {x, model_.integers(lists.begins), model_.integers(lists.ends), model_.integers(lists.steps)},
         with(schema::StridedSliceOptionsT{}));
  }

  // The fill may need the result's range.
  void operator()(const Pad& op) {
    define(write_pad(model_, model_.converted(input(), encoding_of(result())), op));
  }

  void operator()(const Gather& op) {
    const OperandId x = input();
    TensorType gathered = model_.type(x);
    const OperandId indices = gather_indices(gathered.shape[op.axis]);
    gathered.shape[op.axis] = model_.type(indices).elements();
    define(model_.add(Builtin::GATHER, {x, indices}, gathered,
                      with(schema::GatherOptionsT{.axis = static_cast<int32_t>(op.axis)})));
  }

  void operator()(const Tile& op) { move(Builtin::TILE, {input(), model_.integers(op.repeats)}); }
  void operator()(const DepthToSpace& op) {
    move(Builtin::DEPTH_TO_SPACE, {input()},
         with(schema::DepthToSpaceOptionsT{.block = static_cast<int32_t>(op.block)}));
  }
  void operator()(const SpaceToDepth& op) {
    move(Builtin::SPACE_TO_DEPTH, {input()},
         with(schema::SpaceToDepthOptionsT{.block = static_cast<int32_t>(op.block)}));
  }

  // The batch stays first, as the GPU delegate wants it.
  void operator()(const ChannelShuffle& op) {
    const OperandId x = input();
    const Shape& shape = graph_.shape(node_.output);
    const AxisSplit split = split_at(shape, 1);
    const int64_t members = split.size / op.groups;
    if (order_ == Order::Nhwc)
      return define(model_.transposed(model_.reshaped(x, {split.outer, split.inner, op.groups, members}),
                                      {0, 1, 3, 2}));
    define(
        model_.transposed(model_.reshaped(x, {split.outer, op.groups, members, split.inner}), {0, 2, 1, 3}));
  }

  // Codes are rearranged before they become floats, and floats after they have become codes: codes are
  // smaller, and an NPU can move them. Of the two orders, one that nothing reads is dropped.
  void operator()(const Convert& /*op*/) {
    const TensorId source = node_.inputs[0];
    const bool decodes = graph_.type(source).quantized() && !result().quantized();
    if (order_ == Order::Nhwc) define(input());
    if (order_ == Order::Nhwc && !decodes) return;
    const bool shaped_first = decodes && graph_.type(source).rank() <= kDeviceRank;
    model_.define(node_, shaped_first ? model_.operand(source, Order::Plain) : model_.values_of(source),
                  Order::Plain);
  }

  template <class Op>
  void operator()(const Op& /*op*/) {
    refuse_operator();
  }

 private:
  OperandId input() { return model_.operand(node_.inputs[0], order_); }
  std::vector<OperandId> all_inputs() {
    std::vector<OperandId> inputs;
    for (const TensorId id : node_.inputs) inputs.push_back(model_.operand(id, order_));
    return inputs;
  }

  TensorType result() const { return model_.stored_type(node_.output, order_); }
  // The result of an operator that copies codes, whatever the scales say.
  TensorType moved() const {
    const TensorType& source = graph_.type(node_.inputs[0]);
    return {source.dtype, result().shape, source.quant};
  }

  void define(OperandId operand) { model_.define(node_, operand, order_); }
  void move(Builtin code, std::vector<OperandId> inputs, schema::OptionsUnion options = {}) {
    define(model_.add(code, std::move(inputs), moved(), std::move(options)));
  }

  [[noreturn]] void refuse_operator() const {
    refuse("LiteRT has no {} for {}", operator_label(node_.op), to_string(graph_.type(node_.inputs[0])));
  }

  OperandId joined(std::span<const OperandId> parts, int64_t axis) {
    if (parts.size() == 1) return parts[0];
    TensorType whole = model_.type(parts[0]);
    for (const OperandId part : parts.subspan(1)) whole.shape[axis] += model_.type(part).shape[axis];
    return model_.add(Builtin::CONCATENATION, {parts.begin(), parts.end()}, whole,
                      with(schema::ConcatenationOptionsT{.axis = static_cast<int32_t>(axis)}));
  }

  // As a list, with none that counts from the back.
  OperandId gather_indices(int64_t size) {
    const TensorId id = node_.inputs[1];
    if (const Array* known = graph_.constant(id)) {
      std::vector<int64_t> cells = known->to_integers();
      for (int64_t& cell : cells) cell += cell < 0 ? size : 0;
      return model_.integers(cells);
    }
    const OperandId list = model_.converted(
        model_.reshaped(model_.values_of(id), {graph_.type(id).elements()}), {DataType::I32});
    return model_.add(Builtin::FLOOR_MOD, {list, model_.integers({size})}, model_.type(list));
  }

  ModelBuilder& model_;
  const Graph& graph_;
  const Node& node_;
  Order order_;
};

void require_one_scale(const Graph& graph, TensorId id) {
  const TensorType& type = graph.type(id);
  require(graph.constant(id) || (!type.quant.per_channel() && info(type.dtype).bits >= 8),
          "its tensor {} needs 8 or 16 bits and one scale; quantize the float model with --target {}",
          to_string(type), kName);
  require(type.dtype != DataType::QS16 || type.quant.zero_point(0) == 0,
          "its tensor {} has zero point {}, but 16-bit codes must have 0", to_string(type),
          type.quant.zero_point(0));
}

}  // namespace

Model from_graph(const Graph& graph) {
  ModelBuilder model(graph);
  const auto write = [&](const Node& node) {
    for (const TensorId id : {node.inputs[0], node.output}) require_one_scale(graph, id);
    model.set_name(node.name);
    const Order order = order_for(model, node);
    const bool names_axes = order == Order::Nhwc && facts_of(node.op).axes != Axes::FeatureMap;
    std::visit(NodeWriter(model, node, order),
               names_axes ? with_axes_moved(node.op, kToNchw, kDeviceRank) : node.op);
  };
  // An operation without inputs stands for a refused node, so that the writer can go on.
  const auto skip = [&](const Node& node) {
    model.place(node.output, model.add(Builtin::CUSTOM, {}, model.stored_type(node.output, Order::Plain)),
                Order::Plain);
  };
  write_each_node(graph, kLimits, write, skip);
  return model.finish();
}

}  // namespace qport::litert
