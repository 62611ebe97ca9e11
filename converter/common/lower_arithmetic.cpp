#include <algorithm>
#include <cmath>

#include "converter/common/lowerings.h"
#include "support/messages.h"

namespace qport::lower {
namespace {

TensorId scale_and_shift(Importer& build, TensorId x, const ScaleAndShift& learned,
                         const std::function<TensorId(TensorId)>& arrange) {
  if (learned.scale) x = build.binary(BinaryKind::Mul, x, arrange(*learned.scale));
  if (learned.shift) x = build.binary(BinaryKind::Add, x, arrange(*learned.shift));
  return x;
}

template <class T>
bool all_alike(const std::vector<T>& values) {
  return std::ranges::adjacent_find(values, std::not_equal_to{}) == values.end();
}

}  // namespace

TensorId affine(Importer& build, TensorId x, float scale, float shift) {
  const auto like_x = [&](float value) { return cast(build, build.scalar(value), build.dtype(x)); };
  if (build.dtype(x) != DataType::F32 && (scale != std::trunc(scale) || shift != std::trunc(shift))) {
    return cast(build, affine(build, cast(build, x, DataType::F32), scale, shift), build.dtype(x));
  }
  if (scale != 1) x = build.binary(BinaryKind::Mul, x, like_x(scale));
  return shift != 0 ? build.binary(BinaryKind::Add, x, like_x(shift)) : x;
}

TensorId along_axis(Importer& build, TensorId values, int64_t axis, int64_t rank) {
  Shape shape(rank, 1);
  shape[normalize_axis(axis, rank)] = build.type(values).elements();
  return build.reshape(values, shape);
}

TensorId logical_not(Importer& build, TensorId x) {
  return build.binary(BinaryKind::Equal, x, cast(build, build.scalar(0), build.dtype(x)));
}

TensorId cast(Importer& build, TensorId x, DataType dtype) {
  return build.dtype(x) == dtype ? x : build.convert(x, {dtype});
}

TensorId batch_norm(Importer& build, TensorId x, const ScaleAndShift& learned, TensorId mean,
                    TensorId variance, float epsilon, int64_t channel_axis) {
  // Everything but the last two steps is constant, and folds.
  const TensorId deviation = build.unary({FunctionKind::Sqrt}, affine(build, variance, 1, epsilon));
  const TensorId scale = build.binary(BinaryKind::Div, learned.scale.value_or(build.scalar(1)), deviation);
  const TensorId scaled_mean = build.binary(BinaryKind::Mul, mean, scale);
  const TensorId shift = build.binary(BinaryKind::Sub, learned.shift.value_or(build.scalar(0)), scaled_mean);

  const Shape shape = build.peek(x).shape;
  if (shape.size() > 2 && build.shape(shift) == Shape(shape.begin() + 1, shape.end())) {
    return scale_and_shift(build, x, {scale, shift}, std::identity{});
  }
  const int64_t channels = shape[normalize_axis(channel_axis, build.rank(x))];
  require(build.type(shift).elements() == channels, "it has statistics for {} channels, but its input has {}",
          build.type(shift).elements(), channels);
  return scale_and_shift(build, x, {scale, shift}, [&](TensorId values) {
    return along_axis(build, values, channel_axis, build.rank(x));
  });
}

TensorId group_norm(Importer& build, TensorId x, const ScaleAndShift& learned, int64_t groups,
                    float epsilon) {
  const Shape shape = build.peek(x).shape;
  require(shape.size() >= 2 && groups > 0 && build.size(x, 1) % groups == 0,
          "{} groups do not divide the channels of {}", groups, to_string(shape));
  const Normalize normalize{.first_axis = 2, .epsilon = epsilon};
  TensorId y = 0;
  if (groups == shape[1] && shape.size() > 2) {
    y = build.add(normalize, {x});
  } else {
    const TensorId grouped = build.add(Reshape{{Reshape::kCopy, groups, Reshape::kRemaining}}, {x});
    y = reshape_like(build, build.add(normalize, {grouped}), x);
  }
  return scale_and_shift(build, y, learned, [&](TensorId values) {
    if (build.type(values).elements() == groups) {
      values = expand(build, build.reshape(values, {groups, 1}), {groups, shape[1] / groups});
    }
    return along_axis(build, values, 1, std::ssize(shape));
  });
}

TensorId layer_norm(Importer& build, TensorId x, const ScaleAndShift& learned, int64_t first_axis,
                    float epsilon) {
  const Shape shape = build.peek(x).shape;
  first_axis = normalize_axis(first_axis, shape.size());
  const Shape normalized(shape.begin() + first_axis, shape.end());
  return scale_and_shift(build, build.add(Normalize{first_axis, epsilon}, {x}), learned,
                         [&](TensorId values) {
                           const bool flattened = build.shape(values) == Shape{element_count(normalized)};
                           return flattened ? build.reshape(values, normalized) : values;
                         });
}

Encoding linear_encoding(DataType dtype, std::vector<float> steps, std::vector<int32_t> zero_points,
                         int64_t axis) {
  constexpr float kNegligibleStep = 1e-12F;
  require(!steps.empty(), "the quantization has no scale");
  for (float& step : steps) {
    require(std::isfinite(step) && step >= 0, "the scale {} is not a finite, positive number", step);
    if (step < std::numeric_limits<float>::min()) step = kNegligibleStep;
  }
  if (!zero_points.empty() && all_alike(zero_points)) zero_points.resize(zero_points[0] == 0 ? 0 : 1);

  Quantization quant{.zero_points = std::move(zero_points)};
  if (all_alike(steps)) {
    quant.scale = steps[0];
  } else {
    quant.factors = std::move(steps);
  }
  if (quant.per_channel()) quant.axis = axis;
  return {dtype, std::move(quant)};
}

TensorId fake_quantize(Importer& build, TensorId x, const Encoding& encoding) {
  return build.convert(build.convert(x, encoding), {});
}

TensorId dequantized_constant(Importer& build, const Array& codes, const Encoding& encoding) {
  const TensorType type{encoding.dtype, codes.shape(), encoding.quant};
  check_type(type);
  if (codes.dtype() == encoding.dtype) return build.convert(build.constant(codes.viewed_as(type)), {});

  const std::vector<int64_t> values = codes.to_integers();
  const DataTypeInfo& limits = info(encoding.dtype);
  for (const int64_t code : values) {
    if (code < limits.lowest_code || code > limits.highest_code) {
      refuse("the stored code {} does not fit {}", code, limits.name);
    }
  }
  return build.convert(build.constant(Array::integers(type, values)), {});
}

}  // namespace qport::lower
