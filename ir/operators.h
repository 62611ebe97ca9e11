// The closed set of operators. Each has one result. Feature maps are NCHW, and axes count from the front.
//
// Unless an operator says otherwise, quantized operands are read as real values, the work is done in
// float32, and the result is rounded into the result tensor's own type, so operands need not match.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ir/function.h"
#include "ir/types.h"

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
};

// Transposed convolution. Filter [O, I / groups, KH, KW], not flipped: input row y adds to output row
// y * stride + ky * dilation - pads.top. The pads are explicit.
struct Deconv {
  Window window;
  int64_t groups = 1;
  Size2 output_padding = {0, 0};
  Function activation;
};

// Source [..., I], filter [O, I], result [..., O].
struct Dense {
  Function activation;
};

// [..., M, K] times [..., K, N]. Both have rank 2 or more, and the leading axes broadcast.
struct MatMul {};

enum class PoolKind : uint8_t { Max, Average };

struct Pool {
  PoolKind kind = PoolKind::Max;
  Size2 kernel;
  Window window;
  bool ceil_mode = false;      // a last window that would start past the input is dropped
  bool count_padding = false;  // in an average; what ceil mode adds beyond the pads never counts
};

// Cell i covers floor(i * in / out) up to ceil((i + 1) * in / out). The default size is a global pool.
struct AdaptivePool {
  PoolKind kind = PoolKind::Average;
  Size2 size;
};

struct Unary {
  Function function;
};

enum class BinaryKind : uint8_t {
  Add,
  Sub,
  Mul,
  Div,  // truncates integers
  Pow,
  Max,
  Min,
  PRelu,  // the second operand is the slope below zero
  Mod,    // takes the divisor's sign
  Equal,  // this and those after it give I32 truth values
  Less,
  LessOrEqual,
};

// NumPy broadcasting. Operands are both real (F32 or quantized) or both of one integer type.
struct Binary {
  BinaryKind kind = BinaryKind::Add;
  Function activation;  // a clamp at most
};

// Operands: an I32 condition, the value where it holds, and the value elsewhere. All broadcast.
struct Select {};

enum class ReduceKind : uint8_t { Mean, Sum, Max, Min, L2, Product };

struct Reduce {
  ReduceKind kind = ReduceKind::Mean;
  std::vector<int64_t> axes;  // exactly these; none reduces nothing
  bool keep_dims = true;
};

// Gives I64.
struct ArgMax {
  int64_t axis = 0;
  bool keep_dims = true;
  bool last_of_equals = false;
};

struct Softmax {
  int64_t axis = 1;
  bool logarithm = false;
};

// (x - mean) / sqrt(variance + epsilon) over first_axis and all after it. With a Mul and an Add, this is
// layer, instance or group normalization.
struct Normalize {
  int64_t first_axis = 1;
  float epsilon = 1e-5F;
};

// x / (bias + alpha / size * the sum of squares over `size` neighbouring channels) ^ beta.
struct Lrn {
  int64_t size = 1;
  float alpha = 1e-4F;
  float beta = 0.75F;
  float bias = 1;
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
};

// Keeping these two rules, rather than their values, lets a graph take another input size.
struct Reshape {
  static constexpr int64_t kCopy = 0;        // the input's size at the same axis
  static constexpr int64_t kRemaining = -1;  // whatever is left
  Shape shape;
  bool literal_zero = false;  // 0 is a size, not kCopy
};

// Result axis i is input axis order[i].
struct Transpose {
  std::vector<int64_t> order;
};

struct Concat {
  int64_t axis = 1;
};

// As in Python: a negative start or end counts from the back, and both are clamped. One entry per sliced
// axis.
struct Slice {
  std::vector<int64_t> axes;
  std::vector<int64_t> starts;
  std::vector<int64_t> ends;
  std::vector<int64_t> steps;
};

enum class PadMode : uint8_t { Constant, Reflect, Edge, Wrap };

// One entry per axis. A negative entry crops.
struct Pad {
  std::vector<int64_t> before;
  std::vector<int64_t> after;
  PadMode mode = PadMode::Constant;
  float value = 0;
};

// Operands: data and integer indices, which may count from the back.
struct Gather {
  int64_t axis = 0;
};

// Repeats the input along each axis. Repeating an axis of size 1 is broadcasting.
struct Tile {
  std::vector<int64_t> repeats;
};

// With channels_first (ONNX's CRD, PyTorch's pixel shuffle) the input channel is (c, y, x); otherwise (y, x,
// c).
struct DepthToSpace {
  int64_t block = 2;
  bool channels_first = false;
};

// The result's channel is (y, x, c).
struct SpaceToDepth {
  int64_t block = 2;
};

// Axis 1, seen as [groups, C / groups], is transposed.
struct ChannelShuffle {
  int64_t groups = 1;
};

// The same values in the result tensor's element type: quantize, dequantize, requantize, or a cast that
// truncates toward zero.
struct Convert {};

// The same values in the result tensor's layout.
struct Relayout {};

using Operator =
    std::variant<ConvBias, Deconv, Dense, MatMul, Pool, AdaptivePool, Unary, Binary, Select, Reduce, ArgMax,
                 Softmax, Normalize, Lrn, Resize, Reshape, Transpose, Concat, Slice, Pad, Gather, Tile,
                 DepthToSpace, SpaceToDepth, ChannelShuffle, Convert, Relayout>;

// "ConvBias", "Binary".
std::string_view operator_name(const Operator& op);
// The name, made exact for operators that have kinds: "ConvBias", "Add", "Sigmoid", "MaxPool", "ReduceMean".
std::string operator_label(const Operator& op);
std::string_view function_name(FunctionKind kind);

bool is_layer(const Operator& op);
// Each result element is a copy of an operand's element, or padding.
bool only_moves_data(const Operator& op);

// The activation that ends a layer or a Binary; null for other operators.
const Function* activation_of(const Operator& op);
Function* activation_of(Operator& op);

// For a layer: its groups (1 for Dense), and the axis that holds channels in its source and its result.
int64_t layer_groups(const Operator& op);
int64_t layer_channel_axis(const Operator& op, size_t rank);

// Builds a visitor for std::visit from lambdas.
template <class... Lambdas>
struct Overloaded : Lambdas... {
  using Lambdas::operator()...;
};
template <class... Lambdas>
Overloaded(Lambdas...) -> Overloaded<Lambdas...>;

}  // namespace qport
