// Experimental operators that ONNX has dropped, and that models converted from Core ML still hold.
#include <algorithm>

#include "converter/onnx/node.h"

namespace qport::onnx_import {
namespace {

TensorId image_scaler(OnnxNode& node) {
  Importer& build = node.build;
  const TensorId scaled = lower::affine(build, node.input(), node.real("scale", 1), 0);
  const auto shifts = node.find<std::vector<float>>("bias").value_or(std::vector<float>{0});
  const TensorId bias = build.constant(Array::floats({std::ssize(shifts)}, shifts));
  return build.binary(BinaryKind::Add, scaled, lower::along_axis(build, bias, 1, build.rank(scaled)));
}

// The border is left, top, right, bottom. A `scale` is the height and width to keep, whatever the far
// borders.
TensorId crop_border(OnnxNode& node) {
  const Shape shape = node.build.shape(node.input());
  const auto border = node.required<Integers>("border");
  const Integers kept = node.find<Integers>("scale").value_or(Integers{});
  const auto is_size = [&](int64_t value) { return value >= 0 && value <= std::ranges::max(shape); };
  require(shape.size() == 4 && border.size() == 4 && (kept.empty() || kept.size() == 2) &&
              std::ranges::all_of(border, is_size) && std::ranges::all_of(kept, is_size),
          "border={} and scale={} do not fit {}", to_string(border), to_string(kept), to_string(shape));
  Slice op{.axes = {2, 3}, .starts = {border[1], border[0]}, .steps = {1, 1}};
  for (size_t axis = 0; axis < 2; ++axis) {
    const int64_t size = shape[2 + axis];
    const int64_t end = kept.empty() ? size - border[3 - axis] : op.starts[axis] + kept[axis];
    require(op.starts[axis] < end && end <= size, "it crops cells {} to {} of {}", op.starts[axis], end,
            size);
    // A border counts from the back, so that it holds at another input size.
    const int64_t from_back = end == size ? std::numeric_limits<int64_t>::max() : end - size;
    op.ends.push_back(kept.empty() ? from_back : end);
  }
  return node.build.add(op, {node.input()});
}

TensorId scale_and_offset(OnnxNode& node) {
  return lower::affine(node.build, node.input(), node.real("alpha", 1), node.real("beta", 0));
}

// alpha * f(beta * x)
template <FunctionKind kKind>
TensorId scaled_function(OnnxNode& node) {
  const TensorId inner = lower::affine(node.build, node.input(), node.required<float>("beta"), 0);
  return lower::affine(node.build, node.build.unary({kKind}, inner), node.required<float>("alpha"), 0);
}

TensorId thresholded_relu(OnnxNode& node) {
  Importer& build = node.build;
  const TensorId passes = build.binary(BinaryKind::Less, build.scalar(node.real("alpha", 1)), node.input());
  return build.add(Select{}, {passes, node.input(), build.scalar(0)});
}

constexpr OperatorEntry kCoreMlOperators[] = {
    {"Affine", scale_and_offset},
    {"Crop", crop_border, OnCodes::Selects},
    {"ImageScaler", image_scaler},
    {"ParametricSoftplus", scaled_function<FunctionKind::Softplus>},
    {"ScaledTanh", scaled_function<FunctionKind::Tanh>},
    {"ThresholdedRelu", thresholded_relu},
};

}  // namespace

std::span<const OperatorEntry> core_ml_operators() { return kCoreMlOperators; }

}  // namespace qport::onnx_import
