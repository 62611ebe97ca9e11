// Convolution, deconvolution, dense and matrix products. Sums are kept in doubles, which hold every integer
// accumulator exactly, so one set of loops serves both float and integer layers.
#include <algorithm>

#include "runtime/functions.h"
#include "runtime/reference/parts.h"
#include "runtime/reference/requantization.h"

namespace qport::reference {
namespace {

using Sums = std::vector<double>;

// Float values as they are, and codes less their zero points, so that padding adds nothing.
Array centred(const Array& array) {
  if (!array.type().quantized()) return array;
  TensorType unscaled = array.type();
  unscaled.quant.scale = 1;
  unscaled.quant.factors.clear();
  return dequantize(array.viewed_as(unscaled));
}

Sums initial_sums(const Array& bias, const Shape& shape, int64_t channel_axis) {
  Shape bias_shape = bias.shape();
  if (bias_shape.size() == 1) bias_shape.resize(shape.size() - channel_axis, 1);
  const Array spread =
      broadcast(bias.viewed_as({bias.type().quantized() ? DataType::I32 : DataType::F32, bias_shape}), shape);
  return with_storage_type(
      spread.dtype(), [&]<class T>(T) { return Sums(spread.values<T>().begin(), spread.values<T>().end()); });
}

// Under one filter tap, cell (y, x) of the coarse plane meets cell (y * stride + top, x * stride + left) of
// the fine one. A convolution reads the fine plane and writes the coarse; a deconvolution does the opposite.
template <class Visitor>
void for_each_meeting(Size2 coarse, Size2 fine, Size2 strides, int64_t top, int64_t left,
                      const Visitor& visit) {
  const int64_t first_x = std::max<int64_t>(ceil_div(-left, strides.width), 0);
  const int64_t end_x = std::min(ceil_div(fine.width - left, strides.width), coarse.width);
  for (int64_t y = 0; y < coarse.height; ++y) {
    const int64_t fine_y = y * strides.height + top;
    if (fine_y < 0 || fine_y >= fine.height) continue;
    for (int64_t x = first_x; x < end_x; ++x)
      visit(y * coarse.width + x, fine_y * fine.width + x * strides.width + left);
  }
}

struct PlaneFilter {
  Window window;
  bool transposed;
  Size2 input;
  Size2 kernel;
  Size2 output;

  void accumulate(const float* source, const float* weights, double* sums) const {
    const Pads pads = resolve_pads(window, input, kernel);
    for (int64_t tap = 0; tap < kernel.height * kernel.width; ++tap) {
      const double weight = weights[tap];
      const int64_t top = tap / kernel.width * window.dilations.height - pads.top;
      const int64_t left = tap % kernel.width * window.dilations.width - pads.left;
      if (transposed) {
        for_each_meeting(input, output, window.strides, top, left,
                         [&](int64_t from, int64_t to) { sums[to] += source[from] * weight; });
      } else {
        for_each_meeting(output, input, window.strides, top, left,
                         [&](int64_t to, int64_t from) { sums[to] += source[from] * weight; });
      }
    }
  }
};

void convolve(const Operator& op, const Array& source, const Array& filter, const Shape& shape, Sums& sums) {
  const auto* deconv = std::get_if<Deconv>(&op);
  const PlaneFilter planes = {deconv != nullptr ? deconv->window : std::get<ConvBias>(op).window,
                              deconv != nullptr, spatial_size(source.shape()), spatial_size(filter.shape()),
                              spatial_size(shape)};
  const Shape source_strides = row_major_strides(source.shape());
  const Shape filter_strides = row_major_strides(filter.shape());
  const Shape result_strides = row_major_strides(shape);
  const int64_t inputs_per_group = filter.shape()[1];
  const int64_t outputs_per_group = shape[1] / layer_groups(op);
  for (int64_t n = 0; n < shape[0]; ++n) {
    for (int64_t o = 0; o < shape[1]; ++o) {
      for (int64_t i = 0; i < inputs_per_group; ++i) {
        const int64_t channel = o / outputs_per_group * inputs_per_group + i;
        planes.accumulate(&source.values<float>()[n * source_strides[0] + channel * source_strides[1]],
                          &filter.values<float>()[o * filter_strides[0] + i * filter_strides[1]],
                          &sums[n * result_strides[0] + o * result_strides[1]]);
      }
    }
  }
}

void multiply_rows(const Array& source, const Array& filter, Sums& sums) {
  const int64_t outputs = filter.shape()[0];
  const int64_t inputs = filter.shape()[1];
  for (int64_t index = 0; index < std::ssize(sums); ++index) {
    const float* row = &source.values<float>()[index / outputs * inputs];
    const float* weights = &filter.values<float>()[index % outputs * inputs];
    for (int64_t i = 0; i < inputs; ++i) sums[index] += double{row[i]} * weights[i];
  }
}

}  // namespace

Array layer(const Operator& op, Operands in, const TensorType& result, Rounding rounding) {
  const int64_t channel_axis = layer_channel_axis(op, result.rank());
  Sums sums = initial_sums(in[kBias], result.shape, channel_axis);
  if (std::holds_alternative<Dense>(op)) {
    multiply_rows(centred(in[kSource]), centred(in[kFilter]), sums);
  } else {
    convolve(op, centred(in[kSource]), centred(in[kFilter]), result.shape, sums);
  }

  const bool has_residual = in.size() > kResidual;
  const Array residual_array = has_residual ? dequantize(in[kResidual]) : Array({.shape = result.shape});
  const std::span<const float> residual = residual_array.values<float>();
  const Function& activation = *activation_of(op);
  Array output(result);
  if (!in[kSource].type().quantized()) {
    const std::span<float> values = output.mutable_values<float>();
    for (size_t i = 0; i < sums.size(); ++i)
      values[i] = activate(activation, static_cast<float>(sums[i] + residual[i]));
    return output;
  }

  const Requantization requantization =
      make_requantization(activation, in[kSource].type(), in[kFilter].type(), result, has_residual, rounding);
  const AxisSplit split = split_at(result.shape, channel_axis);
  with_storage_type(result.dtype, [&]<class T>(T) {
    const std::span<T> values = output.mutable_values<T>();
    for (int64_t i = 0; i < std::ssize(sums); ++i) {
      const auto accumulator = static_cast<int64_t>(sums[i]);
      const int64_t channel = i / split.inner % split.size;
      if constexpr (std::is_same_v<T, float>) {
        values[i] = requantization.real(accumulator, channel, residual[i]);
      } else {
        values[i] = static_cast<T>(requantization.code(accumulator, channel, residual[i]));
      }
    }
  });
  return output;
}

Array mat_mul(const Array& left, const Array& right, const Shape& shape) {
  const int64_t columns = shape.back();
  const int64_t rows = shape[shape.size() - 2];
  const int64_t depth = left.shape().back();
  const auto batched = [&](const Array& operand, int64_t height, int64_t width) {
    Shape full(shape.begin(), shape.end() - 2);
    full.insert(full.end(), {height, width});
    return broadcast(operand, full);
  };
  const Array lefts = batched(left, rows, depth);
  const Array rights = batched(right, depth, columns);

  Array result({.shape = shape});
  const std::span<float> values = result.mutable_values<float>();
  for (int64_t row = 0; row < result.elements() / columns; ++row) {
    Sums sums(columns);
    for (int64_t k = 0; k < depth; ++k) {
      const double factor = lefts.values<float>()[row * depth + k];
      const float* right_row = &rights.values<float>()[(row / rows * depth + k) * columns];
      for (int64_t column = 0; column < columns; ++column) sums[column] += factor * right_row[column];
    }
    for (int64_t column = 0; column < columns; ++column)
      values[row * columns + column] = static_cast<float>(sums[column]);
  }
  return result;
}

}  // namespace qport::reference
