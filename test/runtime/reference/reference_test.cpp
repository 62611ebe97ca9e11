// The reference against answers worked out by hand or by the plainest loops. ONNX's and Android's own
// cases reach it too, through the converter's and the exporters' tests.
#include "runtime/reference/reference.h"

#include <catch2/catch.hpp>
#include <cmath>

#include "ir/shape_rules.h"
#include "runtime/reference/fixed_point.h"
#include "test/common/helpers.h"

namespace qport {
namespace {

using Floats = std::vector<float>;

Array apply(const Operator& op, const std::vector<Array>& operands) {
  std::vector<TensorType> types(operands.size());
  std::ranges::transform(operands, types.begin(), &Array::type);
  return reference::evaluate(op, operands, infer_type(op, types));
}

Floats values_after(const Operator& op, const std::vector<Array>& operands) {
  return test::to_floats(apply(op, operands));
}

Array ramp(Shape shape) {
  Array array({.shape = std::move(shape)});
  std::iota(array.mutable_values<float>().begin(), array.mutable_values<float>().end(), 0.0F);
  return array;
}

TEST_CASE("reference: convolution with unequal pads, and deconvolution") {
  const Array ones = Array::floats({1, 1, 2, 2}, {1, 1, 1, 1});
  const Window window = {.strides = {2, 2}, .pads = {0, 0, 1, 1}};
  CHECK(values_after(ConvBias{window}, {ramp({1, 1, 3, 3}), ones, Array::floats({1}, {100})}) ==
        Floats{108, 107, 113, 108});
  CHECK(values_after(Deconv{{.strides = {1, 2}}},
                     {Array::floats({1, 1, 1, 2}, {1, 10}), Array::floats({1, 1, 1, 3}, {1, 2, 3}),
                      Array::floats({1}, {0})}) == Floats{1, 2, 13, 20, 30});
}

TEST_CASE("reference: a full-scale accumulator does not saturate") {
  const Array source = Array::integers({DataType::QU8, {1, 2, 1, 1}}, Shape{255, 255});
  const Array filter = Array::integers({DataType::QS8, {1, 2, 1, 1}}, Shape{127, 127});
  CHECK(values_after(ConvBias{}, {source, filter, Array({DataType::QS32, {1}})}) == Floats{64770});
}

TEST_CASE("reference: an integer layer is its float twin rounded, in every layout") {
  test::Random random;
  const Quantization source_quant = {0.02F, {}, {-7, 100, 0, 3, 9, -128}, 1};
  const Array source = random.codes({DataType::QS8, {2, 6, 5, 4}, source_quant});
  const Array filter = random.codes({DataType::QU8, {4, 3, 3, 3}, {1, {1e-3F, 2e-3F, 3e-3F, 1e-3F}, {120}}});
  const Array bias =
      quantize(random.floats({4}), DataType::QS32, bias_quantization(source_quant, filter.type().quant));
  const Array residual = random.codes({DataType::QS8, {2, 4, 5, 4}, {0.01F, {}, {11}}});
  const ConvBias conv = {{.pads = {1, 1, 1, 1}}, 2, {FunctionKind::HardSwish}};
  const Array real =
      apply(conv, {dequantize(source), dequantize(filter), dequantize(bias), dequantize(residual)});

  TensorType result = {DataType::QS8, real.shape(), {0.05F, {1, 2, 3, 1}, {-100, -120, -90, -128}, 1}};
  const std::vector<int64_t> expected = quantize(real, result.dtype, result.quant).to_integers();
  for (const NamedLayout& layout : named_layouts()) {
    result.layout = layout.data;
    const std::vector<Array> operands = {source.in_layout(layout.data), filter.in_layout(layout.filter), bias,
                                         residual.in_layout(layout.data)};
    CHECK(reference::evaluate(conv, operands, result).in_layout({}).to_integers() == expected);
  }
}

TEST_CASE("reference: Android's multiplier rounds twice") {
  using reference::FixedPointMultiplier;
  CHECK(FixedPointMultiplier::from(0.5).apply(-1) == 0);    // ties go up in the product
  CHECK(FixedPointMultiplier::from(0.25).apply(-2) == -1);  // and away from zero in the shift
  CHECK(FixedPointMultiplier::from(0.25).apply(1) == 1);    // 0.25 becomes 0.5, and then 1
  CHECK(FixedPointMultiplier::from(3.0).apply(1000) == 3000);
}

TEST_CASE("reference: an average counts padding only when told to, and never what ceil mode adds") {
  const Array row = Array::floats({1, 1, 1, 4}, {3, 6, 9, 12});
  Pool pool = {PoolKind::Average, {1, 3}, {.strides = {1, 2}, .pads = {0, 1, 0, 1}}, true};
  CHECK(values_after(pool, {row}) == Floats{4.5, 9, 12});
  pool.count_padding = true;
  CHECK(values_after(pool, {row}) == Floats{3, 9, 6});
  CHECK(values_after(AdaptivePool{PoolKind::Max, {1, 3}}, {row}) == Floats{6, 9, 12});
}

TEST_CASE("reference: resize conventions") {
  const Array row = Array::floats({1, 1, 1, 2}, {0, 12});
  const auto to_four = [&](CoordinateRule rule) {
    return values_after(Resize{ResizeMode::Linear, rule, NearestRule::Floor, Size2{1, 4}}, {row});
  };
  CHECK(to_four(CoordinateRule::HalfPixel) == Floats{0, 3, 9, 12});
  CHECK(to_four(CoordinateRule::AlignCorners) == Floats{0, 4, 8, 12});
  CHECK(to_four(CoordinateRule::Asymmetric) == Floats{0, 6, 12, 12});
}

TEST_CASE("reference: operators that move data") {
  const Array row = ramp({3});
  CHECK(values_after(Pad{{2}, {1}, PadMode::Reflect}, {row}) == Floats{2, 1, 0, 1, 2, 1});
  CHECK(values_after(Pad{{-1}, {1}, PadMode::Constant, 7}, {row}) == Floats{1, 2, 7});
  CHECK(values_after(Slice{{0}, {-1}, {INT64_MIN}, {-2}}, {row}) == Floats{2, 0});
  CHECK(values_after(Concat{1}, {ramp({2, 1}), ramp({2, 0}), ramp({2, 2})}) == Floats{0, 0, 1, 1, 2, 3});
  CHECK(values_after(ChannelShuffle{2}, {ramp({1, 6})}) == Floats{0, 3, 1, 4, 2, 5});
  CHECK(values_after(DepthToSpace{2, false}, {ramp({1, 8, 1, 1})}) == Floats{0, 2, 4, 6, 1, 3, 5, 7});
  CHECK(values_after(SpaceToDepth{2}, {ramp({1, 2, 2, 2})}) == Floats{0, 4, 1, 5, 2, 6, 3, 7});
  CHECK(values_after(Reduce{ReduceKind::Sum, {0, 2}}, {ramp({2, 2, 2})}) == Floats{10, 18});
}

TEST_CASE("reference: SiLU agrees with libm") {
  double worst = 0;
  for (int step = -100'000; step <= 100'000; ++step) {
    const float x = static_cast<float>(step) / 1000;
    const double expected = x / (1 + std::exp(-double{x}));
    const double error = std::abs(reference::evaluate({FunctionKind::Silu}, x) - expected);
    worst = std::max(worst, error / std::max(std::abs(expected), 0.1));
  }
  CHECK(worst < 1e-6);
  CHECK(reference::evaluate({FunctionKind::Silu}, 3e38F) == 3e38F);
}

TEST_CASE("reference: the polynomial sigmoid agrees with libm") {
  float worst = 0;
  for (int step = -800; step <= 800; ++step) {
    const float x = static_cast<float>(step) / 10;
    const double expected = 1 / (1 + std::exp(-double{x}));
    worst = std::max<float>(worst, std::abs(reference::evaluate({FunctionKind::Sigmoid}, x) / expected - 1));
  }
  CHECK(worst < 1e-6);
  CHECK(reference::evaluate({FunctionKind::Sigmoid}, kInfinity) == 1);
  CHECK(std::isnan(reference::evaluate({FunctionKind::Silu}, std::nanf(""))));
}

}  // namespace
}  // namespace qport
