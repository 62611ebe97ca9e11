// Resize, Upsample and GridSample.
#include <algorithm>

#include "converter/onnx/node.h"

namespace qport::onnx_import {
namespace {

// One value for every axis of the input, from those given for the axes that the node names.
template <class T>
std::vector<T> for_all_axes(OnnxNode& node, const std::vector<T>& given, std::vector<T> unchanged) {
  const std::optional<Integers> axes = node.find<Integers>("axes");
  const size_t expected = axes ? axes->size() : unchanged.size();
  require(given.size() == expected, "it has {} scales or sizes for {} axes", given.size(), expected);
  if (!axes) return given;
  for (size_t index = 0; index < expected; ++index) {
    unchanged[normalize_axis((*axes)[index], unchanged.size())] = given[index];
  }
  return unchanged;
}

// The factor of each axis, and its new size if the model gives sizes.
struct Target {
  std::vector<float> factors;
  std::optional<Shape> sizes;
};

// How to interpolate: by the Resize's own mode, unless there is a filter.
struct Interpolation {
  Resize op;
  std::optional<lower::Resampling> filter;
};

// Resizes whichever two axes change, so that a channels-last map works too.
TensorId resize_map(Importer& build, TensorId x, const Interpolation& method, const Target& target) {
  Resize op = method.op;
  const Shape shape = build.peek(x).shape;
  const auto changes = [&](size_t axis) {
    return target.sizes ? (*target.sizes)[axis] != shape[axis] : target.factors[axis] != 1;
  };
  const bool channels_last = changes(1);
  require(!changes(0) && !(channels_last && changes(3)), "only the height and the width of {} can be resized",
          to_string(shape));
  const size_t rows = channels_last ? 1 : 2;
  if (target.sizes) {
    op.size = {(*target.sizes)[rows], (*target.sizes)[rows + 1]};
  } else {
    op.height_factor = target.factors[rows];
    op.width_factor = target.factors[rows + 1];
  }
  if (channels_last) x = build.transpose(x, {0, 3, 1, 2});
  x = method.filter ? lower::resample(build, *method.filter, op, x) : build.add(op, {x});
  return channels_last ? build.transpose(x, {0, 2, 3, 1}) : x;
}

// A matrix gets a batch and a channel, and a 1-D map gets a height.
TensorId resize_axes(Importer& build, TensorId x, const Interpolation& method, Target target) {
  const int64_t rank = build.rank(x);
  if (rank == 4) return resize_map(build, x, method, target);
  require(rank == 2 || rank == 3, "the input is {}, but must have rank 2, 3 or 4", build.shape_text(x));
  const Integers added = rank == 2 ? Integers{0, 1} : Integers{2};
  for (const int64_t axis : added) {
    target.factors.insert(target.factors.begin() + axis, 1);
    if (target.sizes) target.sizes->insert(target.sizes->begin() + axis, 1);
  }
  return lower::squeeze(build, resize_map(build, lower::unsqueeze(build, x, added), method, target), added);
}

std::optional<Target> as_whole_factors(const Shape& from, const Shape& to) {
  Target target;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    // What is spread out from a single cell follows some other tensor's size.
    const bool is_multiple = from[axis] > 1 && to[axis] % from[axis] == 0;
    if (!is_multiple && to[axis] != from[axis]) return std::nullopt;
    const int64_t factor = is_multiple ? to[axis] / from[axis] : 1;
    target.factors.push_back(static_cast<float>(factor));
  }
  return target;
}

ResizeMode resize_mode(OnnxNode& node) {
  return node.choice<ResizeMode>(
      "mode",
      {{"nearest", ResizeMode::Nearest}, {"linear", ResizeMode::Linear}, {"bilinear", ResizeMode::Linear}});
}

// Also Resize at opset 10. Nearest rounds down when it enlarges, and up when it shrinks.
TensorId upsample(OnnxNode& node) {
  Importer& build = node.build;
  const lower::OptionalId operand = node.optional_input(1);
  const std::vector<float> factors = for_all_axes(
      node,
      operand ? build.known_floats(*operand, "the scales") : node.required<std::vector<float>>("scales"),
      std::vector<float>(build.rank(node.input()), 1));
  Resize op{.mode = resize_mode(node)};
  if (op.mode == ResizeMode::Nearest &&
      std::ranges::any_of(factors, [](float factor) { return factor < 1; })) {
    require(std::ranges::max(factors) <= 1, "before opset 11, one axis cannot shrink while another grows");
    op.nearest = NearestRule::Ceil;
  }
  return resize_axes(build, node.input(), {op}, {factors});
}

Resize read_resize(OnnxNode& node, ResizeMode mode) {
  node.ignore({"extrapolation_value"});  // for cropping, which is refused
  node.choice<bool>("keep_aspect_ratio_policy", {{"stretch", true}});
  return {mode,
          node.choice<CoordinateRule>("coordinate_transformation_mode",
                                      {{"half_pixel", CoordinateRule::HalfPixel},
                                       {"pytorch_half_pixel", CoordinateRule::PytorchHalfPixel},
                                       {"align_corners", CoordinateRule::AlignCorners},
                                       {"asymmetric", CoordinateRule::Asymmetric},
                                       {"tf_half_pixel_for_nn", CoordinateRule::CentredUnshifted}}),
          node.choice<NearestRule>("nearest_mode", {{"round_prefer_floor", NearestRule::RoundPreferFloor},
                                                    {"round_prefer_ceil", NearestRule::RoundPreferCeil},
                                                    {"floor", NearestRule::Floor},
                                                    {"ceil", NearestRule::Ceil}})};
}

Interpolation read_interpolation(OnnxNode& node) {
  constexpr float kUsualCubic = -0.75F;
  const float coefficient = node.real("cubic_coeff_a", kUsualCubic);
  lower::Resampling filter{.antialias = node.flag("antialias"),
                           .excludes_outside = node.flag("exclude_outside")};
  if (node.find<std::string>("mode") == "cubic") filter.cubic = coefficient;
  const Resize op = read_resize(node, filter.cubic ? ResizeMode::Linear : resize_mode(node));
  if (op.mode == ResizeMode::Linear && (filter.cubic || filter.antialias)) return {op, filter};
  return {op};
}

TensorId resize(OnnxNode& node) {
  if (node.opset() < 11) return upsample(node);
  Importer& build = node.build;
  const Interpolation method = read_interpolation(node);
  const Shape shape = build.peek(node.input()).shape;
  std::vector<float> factors(shape.size(), 1);
  const lower::OptionalId given_sizes = node.optional_input(3);
  if (!given_sizes || build.type(*given_sizes).elements() == 0) {
    factors = for_all_axes(node, build.known_floats(node.input(2), "the scales"), factors);
    return resize_axes(build, node.input(), method, {factors});
  }

  // Sizes that were computed from other sizes are kept as whole factors where they can be.
  const bool computed = build.follows_sizes(*given_sizes);
  const Shape sizes = for_all_axes(node,
                                   computed ? build.peek_value(*given_sizes)->to_integers()
                                            : build.known_integers(*given_sizes, "the sizes"),
                                   shape);
  const std::optional<Target> whole = computed ? as_whole_factors(shape, sizes) : std::nullopt;
  const TensorId result = resize_axes(build, node.input(), method, whole.value_or(Target{factors, sizes}));
  const bool one_resize =
      shape.size() == 4 && sizes[1] == shape[1] && !method.filter && !node.find<Integers>("axes");
  if (computed && one_resize && !build.is_constant(node.input())) {
    build.sizes().note_followed(result, *given_sizes);
    return result;
  }
  build.sizes().tie_value(*given_sizes);
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (whole || !one_resize || axis < 2) build.sizes().tie_axis(node.input(), axis);
  }
  return result;
}

TensorId grid_sample(OnnxNode& node) {
  enum class Outside : uint8_t { Zeros, Border, Reflection };
  const auto outside = node.choice<Outside>(
      "padding_mode",
      {{"zeros", Outside::Zeros}, {"border", Outside::Border}, {"reflection", Outside::Reflection}});
  const auto mode = node.choice<ResizeMode>(
      "mode",
      {{"linear", ResizeMode::Linear}, {"bilinear", ResizeMode::Linear}, {"nearest", ResizeMode::Nearest}});
  const GridSample op{mode, node.flag("align_corners"), outside == Outside::Border};
  return lower::grid_sample(node.build, op, node.input(0), node.input(1), outside == Outside::Reflection);
}

constexpr OperatorEntry kResizeOperators[] = {
    {"GridSample", grid_sample},
    {"Resize", resize, OnCodes::Selects},
    {"Upsample", upsample, OnCodes::Selects},
    {"com.microsoft.GridSample", grid_sample},
};

}  // namespace

std::span<const OperatorEntry> resize_operators() { return kResizeOperators; }

}  // namespace qport::onnx_import
