#include "exporters/hiai/writer/from_graph.h"

#include <algorithm>
#include <numeric>

#include "exporters/common/axes.h"
#include "exporters/common/walks.h"
#include "exporters/hiai/classes.h"
#include "exporters/hiai/hiai.h"
#include "exporters/hiai/writer/model_builder.h"
#include "ir/pixel_input.h"
#include "support/messages.h"

namespace qport::hiai {
namespace {

// Where a tensor's axes lie once it is padded to rank 4.
AxisOrder padded_places(size_t rank) {
  AxisOrder places(std::min(rank, kDeviceRank));
  std::iota(places.begin(), places.end(), kDeviceRank - places.size());
  return places;
}

// Writes one node, whose axes have been moved to where they lie in the operands.
class NodeWriter {
 public:
  NodeWriter(ModelBuilder& model, const Graph& graph, const Node& node)
      : model_(model), graph_(graph), node_(node) {}

  void operator()(const ConvBias& /*op*/) { write_layer(model_, graph_, node_); }
  void operator()(const Deconv& /*op*/) { write_layer(model_, graph_, node_); }
  void operator()(const Dense& /*op*/) { write_layer(model_, graph_, node_); }
  void operator()(const Pool& op) { pool(op, false); }
  void operator()(const AdaptivePool& op) { pool({op.kind}, true); }

  void operator()(const MatMul& /*op*/) {
    if (result().rank() > 2) return write("BatchMatMul", inputs(), {{"adj_x1", false}, {"adj_x2", false}});
    std::vector<Edge> matrices;
    for (const TensorId id : node_.inputs) matrices.push_back(model_.operand(id, graph_.shape(id)));
    const Edge product = model_.add("MatMul", matrices, {{"transpose_x1", false}, {"transpose_x2", false}});
    model_.define(node_.output, {product, result().shape});
  }

  void operator()(const Unary& op) { define(model_.activate(input(), op.function)); }

  void operator()(const Binary& op) {
    const Edge computed = model_.add(known(name_for(kBinaries, op.kind)), inputs());
    define(op.compares() ? model_.cast(computed, kBoolCode, kInt32Code)
                         : model_.activate(computed, op.activation));
  }

  void operator()(const Select& /*op*/) {
    std::vector<Edge> operands = inputs();
    operands[0] = model_.cast(operands[0], kInt32Code, kBoolCode);
    write("Select", operands);
  }

  void operator()(const Reduce& op) {
    const std::string_view type = known(name_for(kReductions, op.kind));
    if (op.kind == ReduceKind::Product)
      return write(type, {input()}, {{"axes", op.axes}, {"keep_dims", true}});
    write(type, {input(), model_.integers(op.axes)}, {{"keep_dims", true}});
  }

  void operator()(const ArgMax& op) {
    const Edge found =
        model_.add("ArgMaxExt2", {input(), model_.integers({op.axis})},
                   {{"output_type", kInt32Code}, {"keep_dims", true}, {"outmaxval", false}, {"topk", 1}});
    Shape shape = stored_shape(source().shape);
    shape[op.axis] = 1;
    model_.define(node_.output, {found, shape});
  }

  void operator()(const Softmax& op) {
    write(op.logarithm ? "LogSoftmax" : "Softmax", {input()}, {{"axis", op.axis}});
  }

  void operator()(const Resize& op) {
    const bool linear = op.mode == ResizeMode::Linear;
    Attributes attributes = {{"align_corners", op.coordinates == CoordinateRule::AlignCorners}};
    if (linear) attributes["half_pixel_centers"] = op.coordinates == CoordinateRule::HalfPixel;
    write(linear ? "ResizeBilinearV2" : "ResizeNearestNeighbor",
          {input(), model_.integers({result().shape[2], result().shape[3]})}, attributes);
  }

  void operator()(const Reshape& /*op*/) { share(); }

  void operator()(const Transpose& op) {
    if (keeps_element_order(source().shape, op.order)) return share();
    const AxisOrder places = padded_places(op.order.size());
    AxisOrder order = padded_places(kDeviceRank);
    for (size_t axis = 0; axis < places.size(); ++axis) order[places[axis]] = places[op.order[axis]];
    define(order == kToNchw ? model_.to_nchw(input(), stored_shape(source().shape))
                            : model_.permute(input(), order));
  }

  void operator()(const Concat& op) { define(model_.concatenate(inputs(), op.axis)); }

  void operator()(const Slice& op) {
    const SliceLists lists = slice_lists(op, stored_shape(source().shape));
    if (std::ranges::max(lists.steps) == 1) {
      return write("Slice", {input(), model_.integers(lists.begins), model_.integers(lists.sizes)});
    }
    write("StridedSlice",
          {input(), model_.integers(lists.begins), model_.integers(lists.ends), model_.integers(lists.steps)},
          {{"begin_mask", 0},
           {"end_mask", 0},
           {"ellipsis_mask", 0},
           {"new_axis_mask", 0},
           {"shrink_axis_mask", 0}});
  }

  void operator()(const Pad& op) { define(model_.pad(input(), op)); }
  void operator()(const Tile& op) { write("Tile", {input(), model_.integers(op.repeats)}); }
  void operator()(const Gather& op) {
    write("GatherV2D", {input(), model_.integers(graph_.constant(node_.inputs[1])->to_integers())},
          {{"axis", op.axis}});
  }

  void operator()(const DepthToSpace& op) {
    move_blocks("DepthToSpace", {{"block_size", op.block}, {"mode", op.channels_first ? "CRD" : "DCR"}});
  }
  void operator()(const SpaceToDepth& op) { move_blocks("SpaceToDepth", {{"block_size", op.block}}); }

  void operator()(const ChannelShuffle& op) {
    Shape shape = source().shape;
    shape.resize(kDeviceRank, 1);
    const Edge x = model_.operand(node_.inputs[0], shape);
    model_.define(node_.output, {model_.add("ShuffleChannel", {x}, {{"group", op.groups}}), shape});
  }

  void operator()(const Convert& /*op*/) {
    const auto held_as = [](const TensorType& type) {
      return type.dtype == DataType::F32 || type.quantized() ? kFloatCode : kInt32Code;
    };
    const TypeCode from = held_as(source());
    const TypeCode to = held_as(result());
    if (from == to) return share();
    define(model_.cast(input(), from, to));
  }

  template <class Op>
  void operator()(const Op& /*op*/) {
    known(std::nullopt);
  }

 private:
  const TensorType& source() const { return graph_.type(node_.inputs[0]); }
  const TensorType& result() const { return graph_.type(node_.output); }
  Edge input() { return model_.operand(node_.inputs[0]); }
  void define(Edge edge) { model_.define(node_.output, edge); }
  void share() { model_.define(node_.output, model_.value(node_.inputs[0])); }

  std::vector<Edge> inputs() {
    std::vector<Edge> edges;
    for (const TensorId id : node_.inputs) edges.push_back(model_.operand(id));
    return edges;
  }

  void write(std::string_view type, const std::vector<Edge>& operands, Attributes attributes = {}) {
    define(model_.add(type, operands, std::move(attributes)));
  }

  std::string_view known(std::optional<std::string_view> type) const {
    if (!type) refuse("HiAI has no {} for {}", operator_label(node_.op), to_string(source()));
    return *type;
  }

  // These classes take only NHWC.
  void move_blocks(std::string_view type, Attributes attributes) {
    attributes.emplace("data_format", "NHWC");
    const Edge moved = model_.add(type, {model_.permute(input(), kToNhwc)}, std::move(attributes));
    define(model_.to_nchw(moved, permuted(result().shape, kToNhwc)));
  }

  void pool(const Pool& op, bool global) {
    write("PoolingD", {input()},
          {{"mode", op.kind == PoolKind::Max ? kMaxPooling : kAveragePooling},
           {"global_pooling", global},
           {"window", as_list(op.kernel)},
           {"stride", as_list(op.window.strides)},
           {"pad_mode", kPoolPadsGiven},
           {"pad", as_list(op.window.pads)},
           {"ceil_mode", 0},
           {"data_mode", kPaddingIgnored}});
  }

  ModelBuilder& model_;
  const Graph& graph_;
  const Node& node_;
};

void require_float_between_layers(const Graph& graph, const Node& node) {
  if (is_layer(node.op) || (node.as<Convert>() && is_pixel_port(graph, node.inputs[0]))) return;
  const auto is_quantized = [&](TensorId id) { return graph.type(id).quantized(); };
  require(
      std::ranges::none_of(node.inputs, is_quantized) && (node.as<Convert>() || !is_quantized(node.output)),
      "only convolutions and dense layers have an integer form");
}

}  // namespace

Model from_graph(const Graph& graph) {
  ModelBuilder model(graph);
  const auto write = [&](const Node& node) {
    require_float_between_layers(graph, node);
    model.set_name(node.name);
    const AxisOrder places = padded_places(graph.type(node.inputs[0]).rank());
    std::visit(NodeWriter(model, graph, node), with_axes_moved(node.op, places, kDeviceRank));
  };
  write_each_node(graph, {kName, kDeviceRank}, write,
                  [&](const Node& node) { model.define(node.output, Edge{}); });
  return model.finish();
}

}  // namespace qport::hiai
