#include "exporters/hiai/reader/to_graph.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "exporters/common/axes.h"
#include "exporters/common/walks.h"
#include "exporters/hiai/classes.h"
#include "exporters/hiai/reader/call.h"
#include "ir/verifier.h"
#include "passes/rewrites/device_resize.h"

namespace qport::hiai {
namespace {

float scalar(const Call& call, size_t position) {
  const Array value = call.constant(position);
  require(value.elements() == 1, "input {} has shape {}, but must be one number", position,
          to_string(value.shape()));
  return dequantize(value).values<float>()[0];
}

TensorId activation(const Call& call) {
  const int64_t mode = call.integer("mode", 1);
  std::optional<Function> function = kind_for(kActivationModes, mode);
  if (!function) refuse("its mode {} is one that the DDK's CPU backend refuses too", mode);
  if (function->kind == FunctionKind::Elu) function->slope = call.real("coef", 0);
  if (function->kind == FunctionKind::Leaky) function->slope = call.real("negative_slope", 0);
  return call.apply(Unary{*function});
}

TensorId clip(const Call& call) {
  if (element_count(call.shape(1)) == 1 && element_count(call.shape(2)) == 1) {
    return call.apply(Unary{Function::clamp(scalar(call, 1), scalar(call, 2))});
  }
  const TensorId raised = call.build.binary(BinaryKind::Max, call.input(0), call.input(1));
  return call.build.binary(BinaryKind::Min, raised, call.input(2));
}

TensorId matrix_product(const Call& call) {
  const std::string prefix = call.type() == "MatMul" ? "transpose_x" : "adj_x";
  require(!call.has(2) && call.integer("x1_quant_type", 0) == 0,
          "qport reads it only in float and with no bias");
  const auto operand = [&](size_t position) {
    AxisOrder order(call.shape(position).size());
    require(order.size() >= 2, "input {} must be a matrix", position);
    if (!call.flag(text("{}{}", prefix, position + 1))) return call.input(position);
    std::iota(order.begin(), order.end(), 0);
    std::swap(order.back(), order.end()[-2]);
    return call.build.transpose(call.input(position), order);
  };
  return call.build.add(MatMul{}, {operand(0), operand(1)});
}

TensorId cast(const Call& call) {
  const int64_t to = call.integer("dst_dtype");
  require(
      to == kFloatCode || to == kInt32Code || (to == kBoolCode && call.integer("src_dtype") != kFloatCode),
      "qport does not read a cast to type {}", to);
  return call.build.convert(call.input(), {to == kFloatCode ? DataType::F32 : DataType::I32});
}

TensorId arg_max(const Call& call) {
  require(!call.flag("outmaxval") && call.integer("topk", 1) == 1, "it must give just the one index");
  const std::vector<int64_t> axes = distinct_axes(call.integers(1), call.shape().size());
  require(axes.size() == 1, "it must have one axis");
  return call.build.convert(call.apply(ArgMax{axes[0], call.flag("keep_dims")}), {DataType::I32});
}

TensorId resize(const Call& call) {
  const Shape size = call.integers(1);
  require(size.size() == 2, "its size {} must be a height and a width", to_string(size));
  const ResizeMode mode = call.type() == "ResizeBilinear" ? ResizeMode::Linear : ResizeMode::Nearest;
  return DeviceResize::from_flags(mode, call.flag("align_corners"), call.flag("half_pixel_centers"),
                                  {size[0], size[1]})
      .add_to(call.build, call.input());
}

TensorId reshape(const Call& call) {
  require(call.integer("axis", 0) == 0 && call.integer("num_axes", -1) == -1, "it must reshape all axes");
  return call.apply(Reshape{call.integers(1)});
}

TensorId concatenate(const Call& call) {
  std::vector<TensorId> parts;
  for (size_t i = 0; i < call.count(); ++i) parts.push_back(call.input(i));
  return call.build.add(Concat{call.axis("concat_dim")}, parts);
}

TensorId slice_with_strides(const Call& call) {
  require(call.integer("ellipsis_mask", 0) == 0 && call.integer("new_axis_mask", 0) == 0,
          "qport does not read its ellipsis_mask and new_axis_mask");
  const SliceMasks masks = {call.integer("begin_mask", 0), call.integer("end_mask", 0),
                            call.integer("shrink_axis_mask", 0)};
  const TensorId sliced =
      call.apply(strided_slice(call.shape(), call.integers(1), call.integers(2), call.integers(3), masks));
  return masks.dropped == 0
             ? sliced
             : call.build.reshape(sliced, without_dropped_axes(call.build.shape(sliced), masks));
}

TensorId pad(const Call& call) {
  Pad op = pad_from_pairs(call.integers(1), call.shape().size());
  if (call.type() == "PadV2") op.value = scalar(call, 2);
  if (call.type() == "MirrorPad") {
    require(call.get<std::string>("mode") == "REFLECT", "qport reads only its mode REFLECT");
    op.mode = PadMode::Reflect;
  }
  return call.apply(op);
}

TensorId move_blocks(const Call& call) {
  const int64_t block = call.integer("block_size");
  const Operator op = call.type() == "SpaceToDepth" ? Operator(SpaceToDepth{block})
                                                    : DepthToSpace{block, call.word("mode", "DCR") == "CRD"};
  if (call.word("data_format", "NHWC") == "NCHW") return call.apply(op);
  return call.build.transpose(call.build.add(op, {call.apply(Transpose{kToNchw})}), kToNhwc);
}

TensorId reduce(const Call& call, ReduceKind kind) {
  const Shape axes = kind == ReduceKind::Product ? call.get<Shape>("axes") : call.integers(1);
  return call.apply(Reduce{kind, distinct_axes(axes, call.shape().size()), call.flag("keep_dims")});
}

TensorId translate_by_table(const Call& call) {
  if (const auto kind = kind_for(kBinaries, call.type()))
    return call.build.binary(*kind, call.input(0), call.input(1));
  if (const auto kind = kind_for(kReductions, call.type())) return reduce(call, *kind);
  const std::optional<FunctionKind> kind = kind_for(kFunctions, call.type());
  if (!kind) refuse("qport does not read this type of op");
  require(call.real("base", -1) == -1 && call.real("scale", 1) == 1 && call.real("shift", 0) == 0,
          "qport reads it only with its default base, scale and shift");
  return call.apply(Unary{{*kind}});
}

TensorId translate_single(const Call& call) {
  static const std::map<std::string_view, TensorId (*)(const Call&)> translations = {
      {"Activation", activation},
      {"ArgMaxExt2", arg_max},
      {"BatchMatMul", matrix_product},
      {"CastT", cast},
      {"ClipByValue", clip},
      {"ConcatD", concatenate},
      {"Convolution", translate_convolution},
      {"ConvolutionDepthwise", translate_convolution},
      {"ConvTranspose", translate_transposed_convolution},
      {"DepthToSpace", move_blocks},
      {"Flatten",
       [](const Call& c) {
         return c.apply(Reshape{{Reshape::kCopy, Reshape::kRemaining}});
       }},
      {"FullyConnection", translate_fully_connected},
      {"GatherV2D",
       [](const Call& c) {
         return c.build.add(Gather{c.axis("axis")}, {c.input(0), c.input(1)});
       }},
      {"HardSwish", [](const Call& c) { return c.apply(Unary{{FunctionKind::HardSwish}}); }},
      {"LogSoftmax",
       [](const Call& c) {
         return c.apply(Softmax{c.axis("axis", -1), true});
       }},
      {"MatMul", matrix_product},
      {"MirrorPad", pad},
      {"Pad", pad},
      {"PadV2", pad},
      {"Permute", [](const Call& c) { return c.apply(Transpose{c.get<Shape>("order")}); }},
      {"PoolingD", translate_pool},
      {"Reshape", reshape},
      {"ResizeBilinear", resize},
      {"ResizeNearestNeighbor", resize},
      {"ResizeNearestNeighborV2", resize},
      {"Select",
       [](const Call& c) {
         return c.build.add(Select{}, {c.input(0), c.input(1), c.input(2)});
       }},
      {"ShuffleChannel", [](const Call& c) { return c.apply(ChannelShuffle{c.integer("group", 1)}); }},
      {"Slice", [](const Call& c) { return c.apply(sized_slice(c.shape(), c.integers(1), c.integers(2))); }},
      {"Softmax", [](const Call& c) { return c.apply(Softmax{c.axis("axis", 0)}); }},
      {"SpaceToDepth", move_blocks},
      {"StridedSlice", slice_with_strides},
      {"Tile", [](const Call& c) { return c.apply(Tile{c.integers(1)}); }},
  };
  const auto found = translations.find(call.type());
  return found == translations.end() ? translate_by_table(call) : found->second(call);
}

class Translator {
 public:
  explicit Translator(const Model& model) : model_(model), results_(model.ops.size()) {}

  Graph run() {
    add_inputs();
    std::vector<std::vector<size_t>> needs(model_.ops.size());
    for (size_t i = 0; i < needs.size(); ++i) {
      for (const std::optional<Edge>& edge : model_.ops[i].inputs) {
        if (edge) needs[i].push_back(edge->op);
      }
    }
    for (const size_t i : dependency_order(needs)) {
      const Op& op = model_.ops[i];
      if (op.type != kData) results_[i] = within(describe(op), [&] { return translate(op); });
    }
    for (const Edge& edge : model_.outputs) build_.output(model_.ops[edge.op].name, tensor(edge));
    remove_dead_code(graph_);
    verify(graph_);
    return std::move(graph_);
  }

 private:
  static std::string describe(const Op& op) { return text("op '{}' ({})", op.name, op.type); }

  void add_inputs() {
    std::multimap<int64_t, size_t> by_index;
    for (size_t i = 0; i < model_.ops.size(); ++i) {
      if (model_.ops[i].type == kData)
        by_index.emplace(Call(model_.ops[i], build_, {}).integer("index", 0), i);
    }
    for (const auto& [index, i] : by_index) {
      const Op& op = model_.ops[i];
      require(op.declared.rank() <= kDeviceRank && op.declared.dtype != DataType::QS8,
              "{}: it is {}, but an input is float, int32 or uint8 of rank 4 at most", describe(op),
              to_string(op.declared));
      results_[i] = {build_.input(op.name, op.declared)};
    }
  }

  TensorId tensor(const Edge& edge) const {
    require(edge.output < results_[edge.op].size(), "{} has no output {}", describe(model_.ops[edge.op]),
            edge.output);
    return results_[edge.op][edge.output];
  }

  std::vector<TensorId> translate(const Op& op) {
    build_.set_name(op.name);
    if (op.value) return {build_.constant(*op.value, op.name)};
    std::vector<std::optional<TensorId>> inputs;
    for (const std::optional<Edge>& edge : op.inputs) {
      inputs.push_back(edge ? std::optional(tensor(*edge)) : std::nullopt);
    }
    const Call call(op, build_, inputs);
    if (op.type != "SplitD") return {translate_single(call)};
    std::vector<TensorId> parts;
    for (const Slice& part :
         equal_parts(call.shape(), call.integer("split_dim"), call.integer("num_split"))) {
      parts.push_back(call.apply(part));
    }
    return parts;
  }

  const Model& model_;
  Graph graph_;
  Builder build_{graph_};
  std::vector<std::vector<TensorId>> results_;
};

}  // namespace

Graph to_graph(const Model& model) { return Translator(model).run(); }

}  // namespace qport::hiai
