// Operators that only rearrange, pick or repeat elements.
#include <algorithm>
#include <numeric>

#include "converter/onnx/node.h"
#include "ir/geometry.h"

namespace qport::onnx_import {
namespace {

Integers counting_to(size_t count) {
  Integers axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Integers required_integers(OnnxNode& node, size_t index, std::string_view name) {
  std::optional<Integers> values = node.integers_from(index, name);
  require(values.has_value(), "its '{}' is missing", name);
  return std::move(*values);
}

TensorId reshape(OnnxNode& node) {
  const lower::OptionalId given = node.optional_input(1);
  const TensorId sizes = given ? *given : node.build.integers(node.required<Integers>("shape"));
  return lower::reshape_to(node.build, node.input(), sizes, node.flag("allowzero"));
}

TensorId flatten(OnnxNode& node) { return lower::flatten(node.build, node.input(), node.integer("axis", 1)); }

TensorId squeeze(OnnxNode& node) {
  return lower::squeeze(node.build, node.input(), node.integers_from(1, "axes").value_or(Integers{}));
}

TensorId unsqueeze(OnnxNode& node) {
  return lower::unsqueeze(node.build, node.input(), required_integers(node, 1, "axes"));
}

TensorId transpose(OnnxNode& node) {
  Integers reversed = counting_to(node.build.rank(node.input()));
  std::ranges::reverse(reversed);
  return node.build.transpose(node.input(), node.find<Integers>("perm").value_or(reversed));
}

TensorId concat(OnnxNode& node) { return node.build.add(Concat{node.axis(1)}, node.inputs()); }

TensorId split(OnnxNode& node) {
  const int64_t axis = node.axis(0);
  const int64_t parts = std::ssize(node.outputs());
  node.expect("num_outputs", parts);
  Integers sizes = node.integers_from(1, "split").value_or(Integers{});
  if (sizes.empty()) {
    int64_t left = node.build.size(node.input(), axis);
    const int64_t size = ceil_div(left, parts);
    for (int64_t part = 0; part < parts; ++part) {
      sizes.push_back(std::min(size, left));
      left -= sizes.back();
    }
  }
  require(std::ssize(sizes) == parts, "it has {} sizes for {} outputs", sizes.size(), parts);
  const std::vector<TensorId> results = lower::split(node.build, node.input(), axis, sizes);
  node.further_results.assign(results.begin() + 1, results.end());
  return results.front();
}

TensorId slice(OnnxNode& node) {
  Slice op{.starts = required_integers(node, 1, "starts"), .ends = required_integers(node, 2, "ends")};
  op.axes = node.integers_from(3, "axes").value_or(counting_to(op.starts.size()));
  op.steps = node.integers_from(4, "steps").value_or(Integers(op.starts.size(), 1));
  for (int64_t& axis : op.axes) axis = normalize_axis(axis, node.build.rank(node.input()));
  return node.build.add(op, {node.input()});
}

TensorId pad(OnnxNode& node) {
  const int64_t rank = node.build.rank(node.input());
  const Integers pads = required_integers(node, 1, "pads");
  const Integers axes = node.integers_from(3, "axes").value_or(counting_to(rank));
  require(pads.size() == 2 * axes.size(), "the pads {} are not two for each of {} axes", to_string(pads),
          axes.size());
  Pad op{Integers(rank), Integers(rank)};
  for (size_t index = 0; index < axes.size(); ++index) {
    const int64_t axis = normalize_axis(axes[index], rank);
    op.before[axis] = pads[index];
    op.after[axis] = pads[axes.size() + index];
  }
  op.mode = node.choice<PadMode>("mode", {{"constant", PadMode::Constant},
                                          {"reflect", PadMode::Reflect},
                                          {"edge", PadMode::Edge},
                                          {"wrap", PadMode::Wrap}});
  const float value = node.real_from(2, "value").value_or(0);
  if (op.mode == PadMode::Constant) op.value = value;
  return node.build.add(op, {node.input()});
}

// A single constant index is a slice, which every target has.
TensorId gather(OnnxNode& node) {
  Importer& build = node.build;
  const int64_t axis = node.axis(0);
  const int64_t size = build.peek(node.input()).shape[axis];
  const std::optional<Array> indices = build.value(node.input(1));
  const Integers values = indices ? indices->to_integers() : Integers{};
  for (const int64_t index : values) lower::cell_at(index, size);
  if (values.size() != 1 || indices->shape().size() > 1) return build.add(Gather{axis}, node.inputs());
  const int64_t end = values[0] == -1 ? std::numeric_limits<int64_t>::max() : values[0] + 1;
  const TensorId picked = build.slice(node.input(), axis, values[0], end);
  return indices->shape().empty() ? lower::squeeze(build, picked, {axis}) : picked;
}

// The elements of a tensor that constant tuples of indices select, by their row-major positions.
struct Selection {
  Integers positions;
  Shape shape;
};

Selection selected_by_tuples(Importer& build, TensorId data, TensorId indices) {
  const Shape from = build.shape(data);
  Shape shape = build.shape(indices);
  require(!shape.empty() && shape.back() >= 1 && shape.back() <= std::ssize(from),
          "the indices {} do not fit the data {}", to_string(shape), to_string(from));
  const int64_t depth = shape.back();
  shape.pop_back();
  shape.insert(shape.end(), from.begin() + depth, from.end());
  build.require_room_for({DataType::I64, shape});

  const Integers tuples = build.known_integers(indices, "the indices");
  const Shape strides = row_major_strides(from);
  Integers positions;
  for (int64_t tuple = 0; tuple < std::ssize(tuples); tuple += depth) {
    int64_t first = 0;
    for (int64_t axis = 0; axis < depth; ++axis)
      first += lower::cell_at(tuples[tuple + axis], from[axis]) * strides[axis];
    for (int64_t offset = 0; offset < strides[depth - 1]; ++offset) positions.push_back(first + offset);
  }
  return {std::move(positions), std::move(shape)};
}

TensorId flat(Importer& build, TensorId x) { return build.reshape(x, {build.type(x).elements()}); }

TensorId gather_elements(OnnxNode& node) {
  return lower::gather_elements(node.build, node.input(0), node.input(1), node.axis(0));
}

TensorId gather_nd(OnnxNode& node) {
  return lower::gather_nd(node.build, node.input(0), node.input(1), node.integer("batch_dims", 0));
}

TensorId top_k(OnnxNode& node) {
  node.ignore({"sorted"});  // any order will do where it is not asked for
  const Integers count = node.optional_input(1) ? node.build.known_integers(node.input(1), "K")
                                                : Integers{node.required<int64_t>("k")};
  require(count.size() == 1, "K has {} values, but must have one", count.size());
  const lower::Ranking best =
      lower::top_k(node.build, {node.axis(-1), count[0], node.flag("largest", true)}, node.input());
  node.further_results = {best.indices};
  return best.values;
}

// PyTorch writes an assignment to a slice this way. Each element is picked from the data or from the updates.
TensorId scatter_nd(OnnxNode& node) {
  Importer& build = node.build;
  node.choice<bool>("reduction", {{"none", true}});
  const Selection replaced = selected_by_tuples(build, node.input(0), node.input(1));
  require(build.shape(node.input(2)) == replaced.shape, "the updates are {}, but the indices select {}",
          build.shape_text(node.input(2)), to_string(replaced.shape));
  const TensorType data = build.type(node.input(0));
  build.require_room_for({DataType::I64, data.shape});
  Selection result{counting_to(data.elements()), data.shape};
  int64_t update = data.elements();
  for (const int64_t position : replaced.positions) result.positions[position] = update++;
  const TensorId both = build.add(Concat{0}, {flat(build, node.input(0)), flat(build, node.input(2))});
  const Array positions = Array::integers({DataType::I32, result.shape}, result.positions);
  return build.add(Gather{0}, {both, build.constant(positions)});
}

TensorId expand(OnnxNode& node) {
  return lower::expand(node.build, node.input(), required_integers(node, 1, "shape"));
}

TensorId tile(OnnxNode& node) {
  return node.build.add(Tile{required_integers(node, 1, "repeats")}, {node.input()});
}

bool channels_first(OnnxNode& node) { return node.choice<bool>("mode", {{"DCR", false}, {"CRD", true}}); }

TensorId depth_to_space(OnnxNode& node) {
  return node.build.add(DepthToSpace{node.required<int64_t>("blocksize"), channels_first(node)},
                        {node.input()});
}

TensorId space_to_depth(OnnxNode& node) {
  const auto block = node.required<int64_t>("blocksize");
  const TensorId result = node.build.add(SpaceToDepth{block}, {node.input()});
  return channels_first(node) ? node.build.add(ChannelShuffle{block * block}, {result}) : result;
}

constexpr OperatorEntry kMovementOperators[] = {
    {"Concat", concat, OnCodes::Selects},       {"DepthToSpace", depth_to_space, OnCodes::Selects},
    {"Expand", expand, OnCodes::Selects},       {"Flatten", flatten, OnCodes::Selects},
    {"Gather", gather, OnCodes::Selects},       {"GatherElements", gather_elements, OnCodes::Selects},
    {"GatherND", gather_nd, OnCodes::Selects},  {"Pad", pad, OnCodes::Selects},
    {"Reshape", reshape, OnCodes::Selects},     {"ScatterND", scatter_nd, OnCodes::Selects},
    {"Slice", slice, OnCodes::Selects},         {"SpaceToDepth", space_to_depth, OnCodes::Selects},
    {"Split", split, OnCodes::Selects},         {"Squeeze", squeeze, OnCodes::Selects},
    {"Tile", tile, OnCodes::Selects},           {"TopK", top_k, OnCodes::Selects},
    {"Transpose", transpose, OnCodes::Selects}, {"Unsqueeze", unsqueeze, OnCodes::Selects},
};

}  // namespace

std::span<const OperatorEntry> movement_operators() { return kMovementOperators; }

}  // namespace qport::onnx_import
