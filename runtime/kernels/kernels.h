// What an instruction set provides: a table of small kernels that work on blocks of rows and columns.
// The drivers in layers/ and steps/ do everything else, and are the same for every CPU.
//
// Pitches and offsets are in bytes. A kernel may read up to kSlack bytes past what it uses, so every buffer
// ends with that many spare bytes. It writes past the end only where that is said here.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ir/function.h"

namespace qport::kernels {

inline constexpr int64_t kSlack = 256;
inline constexpr int64_t kSumBytes = 4;  // a sum is a float or an int32
inline constexpr int64_t kByteBlock = 16;

enum class Storage : uint8_t { F32, S32, S16, S8, U8 };

struct Input {
  const std::byte* data = nullptr;
  int64_t pitch = 0;
};

struct Output {
  std::byte* data = nullptr;
  int64_t pitch = 0;
};

// sums[row][column] = initial[column] + the sum over segments and depth of source * panel.
// A row's segment starts at source + row_offsets[row] + segment_offsets[segment]. Integer sums wrap around.
struct GemmCall {
  const std::byte* source;
  const int64_t* row_offsets;
  int64_t rows;
  const int64_t* segment_offsets;
  int64_t segments;
  int64_t depth;           // elements in a segment, a multiple of depth_unit
  const std::byte* panel;  // [segment][depth / interleave][column][interleave]
  int64_t columns;         // a multiple of the set's lanes, up to max_columns
  const std::byte* initial;
  Output sums;  // written row after row, so the pitch may be shorter than the columns
  // Memory that is needed next, such as a later panel. As much as time allows is prefetched.
  const std::byte* upcoming;
  int64_t upcoming_bytes;
  const Range* limits;  // if there are any, float sums are clamped to them
  int32_t* row_terms;   // one for each row, for a kernel that has them
};

struct GemmKernel {
  void (*run)(const GemmCall&) = nullptr;
  Storage source = Storage::F32;  // the weights are stored likewise, and are signed
  int64_t interleave = 1;
  int64_t depth_unit = 1;
  int64_t max_columns = 0;
  // Optional. It fills the call's row terms from its source, in whole vectors, and `run` starts each row's
  // sums from its term.
  void (*find_row_terms)(const GemmCall&) = nullptr;
};

// One output row of a depthwise convolution. The rows, weights and sums all hold `channels` 4-byte values
// to a pixel or tap, and that is a multiple of the set's lanes.
struct DepthwiseCall {
  const std::byte* const* rows;  // one for each kernel row, already padded
  int64_t kernel_height;
  int64_t kernel_width;
  int64_t stride;
  int64_t dilation;
  int64_t width;
  int64_t channels;
  const std::byte* weights;  // [channel / lanes][tap][lane]
  const std::byte* bias;
  bool round_sums;  // float sums are whole numbers: make them int32, and add an int32 bias
  std::byte* sums;
  // If there are limits, float sums are clamped to them, and go to `result` instead.
  const Range* limits;
  Output result;
};

// The transforms of Winograd's F(2, 3), for one row of tiles. A tile is 4 x 4 pixels before, and 2 x 2 after.
// Its 16 points lie side by side, `point_pitch` apart. Whole vectors of channels are written.
struct WinogradCall {
  std::byte* pixels;
  int64_t row_pitch;
  int64_t pixel_pitch;
  std::byte* points;
  int64_t tile_pitch;
  int64_t point_pitch;
  int64_t tiles;
  int64_t channels;
  const std::byte* bias;  // for the way back
};

struct WinogradKernel {
  void (*to_points)(const WinogradCall&) = nullptr;
  void (*to_pixels)(const WinogradCall&) = nullptr;
};

// Copies values into the storage that a kernel multiplies. Between S8 and U8 they move by 128.
// Rows are written in order and in whole vectors, so up to kSlack bytes after the last may change.
struct StageCall {
  Storage from;
  Storage to;
  Input source;
  Output staged;
  int64_t rows;
  int64_t columns;
};

// Per-column constants that turn codes into real values: step * (code - zero_point).
struct Decoding {
  const float* steps = nullptr;
  const int32_t* zero_points = nullptr;
};

struct DecodeCall {
  Storage storage;
  Decoding decoding;  // unused for F32
  Input source;
  Output reals;
  int64_t rows;
  int64_t columns;
};

// reference::Requantization as one array for each constant.
struct Epilogue {
  // The last is Android's way to quantize: round(float sum / scale), with ties away from zero.
  enum class Form : uint8_t { Merged, FixedPoint, Real, Divided };

  Form form = Form::Real;
  Function activation;
  bool float_sums = true;
  Storage storage = Storage::F32;  // of the result and the residual
  const float* scales = nullptr;   // the merged scale, or in the real form the bias scale
  const float* inverse_steps = nullptr;
  const float* lowest = nullptr;  // both limits are less the zero point
  const float* highest = nullptr;
  const int32_t* zero_points = nullptr;
  const int32_t* mantissas = nullptr;
  const int32_t* exponents = nullptr;
  Decoding residual;
  bool residual_multiplies = false;  // it is a factor, not an addend
  // The form is merged, from int32 sums to S8, and no scaled sum leaves int32. Then the limits can be applied
  // to the codes, which are a quarter as many vectors.
  bool bounded = false;
  bool exact = true;  // false in a float layer, whose last bits need not be the reference's
};

struct FinishCall {
  const Epilogue* epilogue;
  int64_t first_channel;
  Input sums;
  Input residual;  // no data when there is none
  Output result;
  int64_t rows;
  int64_t columns;
};

enum class Combination : uint8_t { Add, Sub, Mul, Div, Max, Min, PRelu, Interpolate };

// On floats, in whole vectors. Interpolation is first + (second - first) * weight.
struct CombineCall {
  Combination combination;
  const float* first;
  const float* second;
  float weight;
  float* result;
  int64_t count;
};

// Android's sum, difference or product of codes, which come as floats less their zero points.
struct FixedPointCall {
  struct Operand {
    const float* codes;
    int32_t mantissa;  // a sum's operands are multiplied by the headroom, and then by this multiplier
    int32_t exponent;
  };

  Combination combination;
  Operand first;
  Operand second;
  int32_t headroom;
  int32_t* result;
  int64_t count;
};

// Floats only. The rows of `left` run along the depth, and those of `right` along the columns.
struct MatrixCall {
  Input left;
  Input right;
  Output result;
  int64_t rows;
  int64_t depth;
  int64_t columns;
};

// Rows of floats, each changed as a whole. The result may be the source.
struct LinesCall {
  Input source;
  Output result;
  int64_t rows;
  int64_t length;
  float epsilon;  // for normalization
};

// A grid of pixels, reduced to one. A maximum is stored like the source, and an average as real values.
struct WindowCall {
  Storage storage;
  Decoding decoding;  // these two are for averages
  float divisor;
  const std::byte* source;
  int64_t rows;
  int64_t row_pitch;
  int64_t columns;
  int64_t column_pitch;
  int64_t channels;
  std::byte* result;
  // The same for `repeats` windows, each this far from the last.
  int64_t repeats;
  int64_t source_advance;
  int64_t result_advance;
};

// Makes pixels of three planes, as when a colour image enters the network. Elements have 1 or 4 bytes.
struct InterleaveCall {
  int64_t element_bytes;
  Input planes;
  std::byte* pixels;
  int64_t count;
};

// staged[row][i] = source[row][i / 16 * 16 + order[i]] ^ flips[i], written in whole vectors.
struct ShuffleCall {
  const std::byte* source;
  const int64_t* row_offsets;
  int64_t rows;
  int64_t bytes;
  const uint8_t* order;
  const uint8_t* flips;
  Output staged;
};

struct KernelSet {
  const char* name = "";
  int64_t lanes = 0;  // 4-byte values in a vector

  GemmKernel float_gemm;
  GemmKernel word_gemm;  // int16 by int16
  GemmKernel byte_gemm;  // 8 by 8 bits, where the CPU does that exactly; otherwise it has no function
  // 8 by 8 bits, exact only if no two neighbouring products overflow int16. Optional, and needs `shuffle`.
  GemmKernel pair_gemm;
  void (*shuffle)(const ShuffleCall&) = nullptr;
  // Optional: 8-bit codes as words, with half the multiplications. layers/folding.h says how.
  GemmKernel folded_gemm;
  // Whether Winograd on word_gemm beats a direct convolution on byte_gemm.
  bool winograd_beats_bytes = false;
  WinogradKernel float_winograd;
  WinogradKernel word_winograd;  // its filters are scaled by 4, which to_pixels undoes
  WinogradKernel wide_winograd;  // F(4, 3) on words: 6 x 6 pixels before, 4 x 4 after, and a scale of 576
  void (*float_depthwise)(const DepthwiseCall&) = nullptr;
  void (*integer_depthwise)(const DepthwiseCall&) = nullptr;
  // Optional: 3 x 3 at strides 1 and 2, undilated, on rows of S8 whose channels are a multiple of kByteBlock.
  // The weights are int8 as [channel / kByteBlock][x][channel % kByteBlock][y], with y padded to four.
  void (*byte_depthwise)(const DepthwiseCall&) = nullptr;
  // Optional: widths 3, 5 and 7 at strides 1 and 2, undilated, on rows of U8. It reads a pixel past their
  // end. The weights are int16 as [channel / lanes][pair][lane][2]: the taps of two rows, column by column,
  // and in an odd last row those of two columns.
  void (*pair_depthwise)(const DepthwiseCall&) = nullptr;

  void (*stage)(const StageCall&) = nullptr;
  void (*interleave)(const InterleaveCall&) = nullptr;
  void (*decode)(const DecodeCall&) = nullptr;
  void (*finish)(const FinishCall&) = nullptr;
  void (*combine)(const CombineCall&) = nullptr;
  void (*combine_fixed_point)(const FixedPointCall&) = nullptr;
  // Replaces each value, a whole number, with that entry of the table.
  void (*look_up)(const float* table, float* values, int64_t count) = nullptr;
  void (*multiply_matrices)(const MatrixCall&) = nullptr;
  void (*softmax)(const LinesCall&) = nullptr;
  void (*log_softmax)(const LinesCall&) = nullptr;
  void (*normalize)(const LinesCall&) = nullptr;
  void (*window_maximum)(const WindowCall&) = nullptr;
  void (*window_average)(const WindowCall&) = nullptr;
};

}  // namespace qport::kernels
