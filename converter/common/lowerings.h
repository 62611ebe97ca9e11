// Operators that several source formats have, written in the IR's. Axes may count from the back.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "converter/common/importer.h"

namespace qport::lower {

using OptionalId = std::optional<TensorId>;

// Layers. A source of rank 3 is 1-D: it runs with a height of 1, so the window describes it as its width.

// Filter [O, I / groups, ...]. One that is computed, as in a tracker, makes it a MatMul.
TensorId convolution(Importer& build, const ConvBias& op, TensorId source, TensorId filter, OptionalId bias);
// Filter [I, O / groups, ...], as ONNX and Paddle store it.
TensorId deconvolution(Importer& build, const Deconv& op, TensorId source, TensorId filter, OptionalId bias);
// A Pool, AdaptivePool or Resize.
TensorId spatial(Importer& build, const Operator& op, TensorId source);
// NumPy's matmul, vectors included. A constant matrix on the right makes it a Dense.
// A bias is added with an ordinary Add, which the passes fold.
TensorId matmul(Importer& build, TensorId a, TensorId b);
// Filter [O, I]. Unlike an Add, this bias keeps a quantization of its own.
TensorId dense(Importer& build, TensorId source, TensorId filter, OptionalId bias);
TensorId swap_last_axes(Importer& build, TensorId x);
// NumPy's einsum, without diagonals.
TensorId einsum(Importer& build, const std::string& equation, const std::vector<TensorId>& operands);

// A filter for resizing that the IR's Resize does not have.
struct Resampling {
  std::optional<float> cubic;     // the kernel's coefficient; without one the filter is linear
  bool antialias = false;         // the filter widens as the map shrinks
  bool excludes_outside = false;  // otherwise the edge repeats
};
// Resizes an NCHW map to the size and by the coordinate rule of `op`.
TensorId resample(Importer& build, const Resampling& filter, const Resize& op, TensorId x);

// Recurrent layers.

// One direction of a layer, with the operands of a Recurrent. Those that are absent are zeros.
struct RecurrentPass {
  bool backwards = false;
  TensorId source_filter = 0;
  TensorId state_filter = 0;
  OptionalId biases;
  OptionalId first_state;
  OptionalId first_cell;
};
struct RecurrentResults {
  TensorId sequence = 0;     // [steps, batch, passes * hidden]
  TensorId last_states = 0;  // [passes, batch, hidden]
  OptionalId last_cells;     // the same, of an LSTM
};
RecurrentResults recurrent(Importer& build, RecurrentCell cell, TensorId source,
                           const std::vector<RecurrentPass>& passes);
// Refuses lengths that would end a sequence early.
void require_whole_sequences(Importer& build, TensorId source, OptionalId lengths);
// x[index]
TensorId entry_at(Importer& build, TensorId x, int64_t index);

// Indices, which may be computed, and may count from the back.

// Counts an index from the front, or refuses it.
int64_t cell_at(int64_t index, int64_t size);
// NumPy's take_along_axis.
TensorId gather_elements(Importer& build, TensorId data, TensorId indices, int64_t axis);
// The last axis of the indices holds a position in the axes of the data that follow the batch axes.
TensorId gather_nd(Importer& build, TensorId data, TensorId indices, int64_t batch_axes = 0);

struct Ranking {
  TensorId values;
  TensorId indices;
};
Ranking top_k(Importer& build, const TopK& op, TensorId x);
// If it reflects, the map is mirrored at its edges.
TensorId grid_sample(Importer& build, GridSample op, TensorId source, TensorId grid, bool reflects);

// Arithmetic.

// x * scale + shift, leaving out a step that does nothing.
TensorId affine(Importer& build, TensorId x, float scale, float shift);
// Reshapes one value per channel so that it broadcasts along that axis of a tensor of that rank.
TensorId along_axis(Importer& build, TensorId values, int64_t axis, int64_t rank);
// 1 where the I32 truth value is 0, and the reverse.
TensorId logical_not(Importer& build, TensorId x);
// To F32, I32 or I64.
TensorId cast(Importer& build, TensorId x, DataType dtype);

struct ScaleAndShift {
  OptionalId scale;
  OptionalId shift;
};

// The statistics have a value for each channel, or for each element of a sample.
TensorId batch_norm(Importer& build, TensorId x, const ScaleAndShift& learned, TensorId mean,
                    TensorId variance, float epsilon, int64_t channel_axis = 1);
// Scale and shift have one value per channel, or per group. Instance norm has a group for each channel.
TensorId group_norm(Importer& build, TensorId x, const ScaleAndShift& learned, int64_t groups, float epsilon);
// Scale and shift broadcast, or are the normalized axes flattened.
TensorId layer_norm(Importer& build, TensorId x, const ScaleAndShift& learned, int64_t first_axis,
                    float epsilon);

// Shapes.

// Reshapes to literal sizes, keeping as rules the leading ones that stay as they are.
TensorId reshape(Importer& build, TensorId x, const Shape& shape);
// To the sizes in a tensor, which the graph follows to other input sizes if they were computed from sizes.
TensorId reshape_to(Importer& build, TensorId x, TensorId sizes, bool literal_zero = false);
TensorId reshape_like(Importer& build, TensorId x, TensorId model);
// With no axes, drops every axis of size 1.
TensorId squeeze(Importer& build, TensorId x, const std::vector<int64_t>& axes);
// The axes are positions in the result.
TensorId unsqueeze(Importer& build, TensorId x, const std::vector<int64_t>& axes);
// Merges the axes from first to last, both included.
TensorId merge_axes(Importer& build, TensorId x, int64_t first, int64_t last);
// To a matrix whose columns are the axes from `axis` on. The axis may equal the rank.
TensorId flatten(Importer& build, TensorId x, int64_t axis);
// Broadcasts x and the shape against each other.
TensorId expand(Importer& build, TensorId x, const Shape& shape);
std::vector<TensorId> split(Importer& build, TensorId x, int64_t axis, const std::vector<int64_t>& sizes);
// The tensor's sizes as a constant.
TensorId shape_of(Importer& build, TensorId x, DataType dtype = DataType::I64);
// A constant of that shape, every element of which is the single element of `value`.
TensorId filled(Importer& build, const Shape& shape, const Array& value);
// start, start + step, ... short of the limit, in the type of `start`. All three are constants.
TensorId range(Importer& build, TensorId start, TensorId limit, TensorId step);

// Models that are already quantized.

// One step for the tensor, or one for each channel along the axis (counted from the front). Zero points are
// none, one, or one per channel. A step of 0, as all-zero filters have, is made positive.
Encoding linear_encoding(DataType dtype, std::vector<float> steps, std::vector<int32_t> zero_points = {},
                         int64_t axis = 0);
// Rounds to the encoding and back to F32. Works on weights as well as on activations.
TensorId fake_quantize(Importer& build, TensorId x, const Encoding& encoding);
// The real values of stored codes, which may be held in any type, F32 included.
TensorId dequantized_constant(Importer& build, const Array& codes, const Encoding& encoding);

}  // namespace qport::lower
