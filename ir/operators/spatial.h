// Layers, and the other operators that slide over a feature map.
#pragma once

#include <optional>

#include "ir/function.h"
#include "ir/operators/facts.h"

namespace qport {

struct Size2 {
  int64_t height = 1;
  int64_t width = 1;
  bool operator==(const Size2&) const = default;
};

struct Pads {
  int64_t top = 0;
  int64_t left = 0;
  int64_t bottom = 0;
  int64_t right = 0;
  bool operator==(const Pads&) const = default;
};

// The SAME rules give ceil(input / stride) outputs. SameUpper puts an odd cell at the bottom and right.
enum class PadRule : uint8_t { Explicit, SameUpper, SameLower };

struct Window {
  Size2 strides;
  Size2 dilations;
  PadRule pad_rule = PadRule::Explicit;
  Pads pads;  // under the explicit rule; geometry.h resolves the others
};

// A layer is a ConvBias, Deconv or Dense: dst = activation(product(source, filter) + bias + residual).
// The filter's first axis is the output channel. The bias is [O], or has dst's shape; a rank-4 dst also
// takes [1, O, 1, 1] in its own layout. The residual is optional, and has dst's shape and element type.
// Source, filter and bias are all F32, or all quantized with a QS32 bias; dst is then quantized or F32.
enum LayerInput : uint8_t { kSource, kFilter, kBias, kResidual };

// Filter [O, I / groups, KH, KW].
struct ConvBias {
  Window window;
  int64_t groups = 1;
  Function activation;
  static OperatorFacts facts() { return OperatorFacts::layer("ConvBias", Axes::FeatureMap); }
  void fields(auto& field) {
    field(window);
    field("groups", groups);
    field(activation);
  }
};

// Transposed convolution. Filter [O, I / groups, KH, KW], not flipped: input row y adds to output row
// y * stride + ky * dilation - pads.top. The pads are explicit.
struct Deconv {
  Window window;
  int64_t groups = 1;
  Size2 output_padding = {0, 0};
  Function activation;
  static OperatorFacts facts() { return OperatorFacts::layer("Deconv", Axes::FeatureMap); }
  void fields(auto& field) {
    field(window);
    field("groups", groups);
    field("output_padding", output_padding);
    field(activation);
  }
};

// Source [..., I], filter [O, I], result [..., O].
struct Dense {
  Function activation;
  static OperatorFacts facts() { return OperatorFacts::layer("Dense", Axes::Positional); }
  void fields(auto& field) { field(activation); }
};

enum class PoolKind : uint8_t { Max, Average };

struct Pool {
  PoolKind kind = PoolKind::Max;
  Size2 kernel;
  Window window;
  bool ceil_mode = false;      // a last window that would start past the input is dropped
  bool count_padding = false;  // in an average; what ceil mode adds beyond the pads never counts
  OperatorFacts facts() const {
    const IntegerForm form = kind == PoolKind::Max ? IntegerForm::SharedScale : IntegerForm::OwnScale;
    return {"Pool", Takes::Reals, Gives::Values, Axes::FeatureMap, Flow::Pooled, form};
  }
  void fields(auto& field) {
    field.choice("kind", kind, PoolKind::Average);
    field("kernel", kernel);
    field(window);
    field("ceil_mode", ceil_mode);
    field("count_padding", count_padding);
  }
};

// Cell i covers floor(i * in / out) up to ceil((i + 1) * in / out). The default size is a global pool.
struct AdaptivePool {
  PoolKind kind = PoolKind::Average;
  Size2 size;
  static OperatorFacts facts() {
    return {"AdaptivePool",   Takes::Reals, Gives::Values,
            Axes::FeatureMap, Flow::Pooled, IntegerForm::OwnScale};
  }
  void fields(auto& field) {
    field.choice("kind", kind, PoolKind::Average);
    field("size", size);
  }
};

enum class ResizeMode : uint8_t { Nearest, Linear };
// Named as in ONNX. CentredUnshifted is its tf_half_pixel_for_nn.
enum class CoordinateRule : uint8_t {
  HalfPixel,
  PytorchHalfPixel,
  AlignCorners,
  Asymmetric,
  CentredUnshifted
};
enum class NearestRule : uint8_t { Floor, Ceil, RoundPreferFloor, RoundPreferCeil };

// Resizes H and W: to `size` when there is one, otherwise to floor(input * factor).
struct Resize {
  ResizeMode mode = ResizeMode::Nearest;
  CoordinateRule coordinates = CoordinateRule::Asymmetric;
  NearestRule nearest = NearestRule::Floor;
  std::optional<Size2> size;
  float height_factor = 1;
  float width_factor = 1;
  static OperatorFacts facts() {
    return {"Resize",         Takes::Reals,    Gives::Values,
            Axes::FeatureMap, Flow::Resampled, IntegerForm::SharedScale};
  }
  void fields(auto& field) {
    field.choice("mode", mode, ResizeMode::Linear);
    field.choice("coordinates", coordinates, CoordinateRule::CentredUnshifted);
    field.choice("nearest", nearest, NearestRule::RoundPreferCeil);
    field("size", size);
    field("height_factor", height_factor);
    field("width_factor", width_factor);
  }
};

// Reads a map [N, C, H, W] at the places [N, OH, OW, 2], each an x and a y from -1 to 1. Gives [N, C, OH,
// OW].
struct GridSample {
  ResizeMode mode = ResizeMode::Linear;  // Nearest rounds ties to even
  bool align_corners = false;            // -1 and 1 are the centres of the outer cells, not their edges
  bool repeats_edge = false;             // otherwise zeros lie outside
  static OperatorFacts facts() {
    return {"GridSample", Takes::RealsAndCoordinates, Gives::Values, Axes::Positional,
            Flow::Mixed,  IntegerForm::None};
  }
  void fields(auto& field) {
    field.choice("mode", mode, ResizeMode::Linear);
    field("align_corners", align_corners);
    field("repeats_edge", repeats_edge);
  }
};

}  // namespace qport
