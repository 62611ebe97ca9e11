// PaddleSlim's operators. What Paddle calls a scale is a threshold: the real value of the largest code.
#include <algorithm>
#include <array>
#include <cmath>

#include "converter/paddle/operators.h"

namespace qport::paddle {
namespace {

// The symmetric codes that an operator rounds to.
struct Grid {
  std::vector<float> thresholds;  // one, or one for each channel along the axis
  float largest_code;
  int64_t axis = 0;

  std::vector<float> steps() const {
    std::vector<float> steps = thresholds;
    for (float& step : steps) step /= largest_code;
    return steps;
  }
};

float largest_code_of(int64_t bits) {
  require(bits >= 2 && bits <= 16, "codes of {} bits are not supported; they must have 2 to 16", bits);
  return static_cast<float>((1 << (bits - 1)) - 1);
}

float largest_code(Call& call) {
  const float by_bits = largest_code_of(call.integer("bit_length", 8));
  const float largest = call.real("qmax", by_bits);
  require(largest >= 1 && largest <= by_bits, "a 'qmax' of {} is not supported; 8-bit floats are not read",
          largest);
  return largest;
}

DataType type_holding(float largest_code) {
  return largest_code <= static_cast<float>(info(DataType::QS8).highest_code) ? DataType::QS8
                                                                              : DataType::QS16;
}

Grid grid_of(Call& call, std::vector<float> thresholds, float largest_code) {
  require(!thresholds.empty(), "it has no scale");
  const int64_t axis = thresholds.size() == 1 ? 0 : call.axis_of(call.stored_input(), "quant_axis", 0);
  return {std::move(thresholds), largest_code, axis};
}

TensorId per_channel(Importer& build, const std::vector<float>& values, int64_t axis, TensorId x) {
  if (values.size() == 1) return build.scalar(values.front());
  return lower::along_axis(build, build.constant(Array::floats({std::ssize(values)}, values)), axis,
                           build.rank(x));
}

// Gives the codes as a quantized tensor, and the thresholds.
Results quantize(Call& call, const Grid& grid) {
  Importer& build = call.build;
  TensorId x = call.input();
  const DataType dtype = type_holding(grid.largest_code);
  const TensorId thresholds = per_channel(build, grid.thresholds, grid.axis, x);
  if (grid.largest_code < static_cast<float>(info(dtype).highest_code)) {
    // Fewer bits than the type has, so saturation would not clip. Rounding of type 0 has one more code below.
    const bool has_lowest_code = call.integer("round_type", call.optional_input("ZeroPoint") ? 0 : 1) == 0;
    const TensorId lowest =
        lower::affine(build, thresholds, has_lowest_code ? -1 - 1 / grid.largest_code : -1, 0);
    x = build.binary(BinaryKind::Min, build.binary(BinaryKind::Max, x, lowest), thresholds);
  }
  return {build.convert(x, lower::linear_encoding(dtype, grid.steps(), {}, grid.axis)),
          build.constant(Array::floats({std::ssize(grid.thresholds)}, grid.thresholds))};
}

bool are_codes(const Array& array, DataType dtype) {
  const auto fits = [limits = info(dtype)](auto value) {
    return value >= limits.lowest_code && value <= limits.highest_code && value == std::floor(value);
  };
  if (array.dtype() != DataType::F32) return std::ranges::all_of(array.to_integers(), fits);
  return std::ranges::all_of(array.values<float>(), fits);
}

// Multiplies codes by their steps.
TensorId dequantize(Call& call, const Grid& grid) {
  Importer& build = call.build;
  const Encoding encoding =
      lower::linear_encoding(type_holding(grid.largest_code), grid.steps(), {}, grid.axis);
  const TensorId stored = call.stored_input();
  if (build.peek(stored).quantized() && build.peek(stored).quant == encoding.quant)
    return build.convert(stored, {});

  const TensorId x = call.input();
  if (const std::optional<Array> codes = build.value(x); codes && are_codes(*codes, encoding.dtype)) {
    return lower::dequantized_constant(build, *codes, encoding);
  }
  return build.binary(BinaryKind::Mul, lower::cast(build, x, DataType::F32),
                      per_channel(build, grid.steps(), grid.axis, x));
}

Grid stored_grid(Call& call) { return grid_of(call, call.reals("InScale Scale"), largest_code(call)); }

// The thresholds are the largest magnitudes in the tensor, which must therefore be a weight.
template <bool channel_wise>
Grid measured_grid(Call& call) {
  const std::optional<Array> weight = call.build.value(call.input());
  require(weight && weight->dtype() == DataType::F32,
          "it measures a new scale for every input, which is not supported; quantize activations with "
          "'moving_average_abs_max' or 'range_abs_max'");
  const AxisSplit channels = channel_wise
                                 ? split_at(weight->shape(), call.axis_of(call.input(), "quant_axis", 0))
                                 : AxisSplit{1, 1, weight->elements()};
  std::vector<float> thresholds(channels.size, 0);
  const std::span<const float> values = weight->values<float>();
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    float& threshold = thresholds[i / channels.inner % channels.size];
    threshold = std::max(threshold, std::abs(values[i]));
  }
  return grid_of(call, std::move(thresholds), largest_code(call));
}

template <Grid (*find_grid)(Call&)>
Results quantize_only(Call& call) {
  return quantize(call, find_grid(call));
}

template <Grid (*find_grid)(Call&)>
Results quantize_and_back(Call& call) {
  const Results quantized = quantize(call, find_grid(call));
  return {call.build.convert(quantized.front(), {}), quantized.back()};
}

Results quantize_linear(Call& call) {
  return {call.flag("only_observer") ? call.input() : quantize(call, stored_grid(call)).front()};
}

Results dequantize_linear(Call& call) {
  return {call.flag("only_observer") ? call.input() : dequantize(call, stored_grid(call))};
}

Results dequantize_by_range(Call& call) {
  return {dequantize(call, grid_of(call, call.reals("Scale"), call.real("max_range", 1)))};
}

// With two scales it follows a layer. dequantize_before_layers() has moved it wherever it could.
Results dequantize_channels(Call& call) {
  const std::vector<TensorId> scales = call.inputs("Scales");
  const std::vector<int64_t> bits = call.integers("quant_bits");
  require(scales.size() == 1 && !bits.empty(),
          "it does not follow a convolution or matrix product of a quantized input and a weight");
  return {dequantize(call, grid_of(call, call.reals("Scales"), largest_code_of(bits.front())))};
}

// It only records a range during training.
Results observe(Call& call) { return {call.input()}; }

constexpr std::string_view kAndScale = "Out OutScale";

constexpr auto kQuantizationRules = std::to_array<OperatorRule>({
    {"dequantize_linear", "X Scale ZeroPoint", dequantize_linear, "", "Y"},
    {"fake_channel_wise_dequantize_max_abs", "X Scales", dequantize_channels},
    {"fake_channel_wise_quantize_abs_max", "X", quantize_only<measured_grid<true>>, "", kAndScale},
    {"fake_channel_wise_quantize_dequantize_abs_max", "X", quantize_and_back<measured_grid<true>>, "",
     kAndScale},
    {"fake_dequantize_max_abs", "X Scale", dequantize_by_range},
    {"fake_quantize_abs_max", "X", quantize_only<measured_grid<false>>, "", kAndScale},
    {"fake_quantize_dequantize_abs_max", "X", quantize_and_back<measured_grid<false>>, "", kAndScale},
    {"fake_quantize_dequantize_moving_average_abs_max", "X InScale", quantize_and_back<stored_grid>, "",
     kAndScale},
    {"fake_quantize_moving_average_abs_max fake_quantize_range_abs_max", "X InScale",
     quantize_only<stored_grid>, "", kAndScale},
    {"moving_average_abs_max_scale", "X", observe},
    {"quantize_linear", "X Scale ZeroPoint", quantize_linear, "", "Y"},
});

}  // namespace

std::span<const OperatorRule> quantization_rules() { return kQuantizationRules; }

}  // namespace qport::paddle
