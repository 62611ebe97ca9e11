// Forms that other converters have got wrong, each against a plain loop or a worked answer.
#include <algorithm>
#include <array>
#include <catch2/catch.hpp>
#include <cmath>
#include <numeric>

#include "test/common/helpers.h"
#include "test/converter/onnx_text.h"

namespace qport::test {
namespace {

Floats ramp(size_t count) {
  Floats values(count);
  std::iota(values.begin(), values.end(), 0.0F);
  return values;
}

Floats run(const Array& x, const std::string& weights, const std::string& nodes, int opset = 13) {
  const std::string declared = weights.empty() ? "" : "<" + weights + ">";
  const std::string graph =
      text("g (float{} x) => (float y) {} {{ {} }}", to_string(x.shape()), declared, nodes);
  return run_on(import_text(graph, opset), to_floats(x));
}

auto near(const Floats& expected) { return Catch::Approx(expected).margin(1e-5); }

// On square maps. The filter is [I, O / groups, K, K].
Floats plain_deconvolution(const Array& x, const Array& filter, int64_t groups, int64_t stride, int64_t pad) {
  const auto [inputs, per_group, kernel] =
      std::array{filter.shape()[0], filter.shape()[1], filter.shape()[2]};
  const int64_t side = x.shape()[2];
  const int64_t out_side = (side - 1) * stride + kernel - 2 * pad;
  Floats y(groups * per_group * out_side * out_side);
  for (int64_t tap = 0; tap < filter.elements(); ++tap) {
    const int64_t input = tap / (per_group * kernel * kernel);
    const int64_t output = input / (inputs / groups) * per_group + tap / (kernel * kernel) % per_group;
    for (int64_t cell = 0; cell < side * side; ++cell) {
      const int64_t row = cell / side * stride + tap / kernel % kernel - pad;
      const int64_t column = cell % side * stride + tap % kernel - pad;
      if (row < 0 || column < 0 || row >= out_side || column >= out_side) continue;
      y[(output * out_side + row) * out_side + column] +=
          x.values<float>()[input * side * side + cell] * filter.values<float>()[tap];
    }
  }
  return y;
}

struct BatchNorm {
  BatchNorm(Random& random, int64_t channels)
      : scale(random.floats({channels}, -2, 2)),
        shift(random.floats({channels})),
        mean(random.floats({channels})),
        variance(random.floats({channels}, 0.5F, 2)) {}

  std::string weights() const {
    return join(std::array{weight("scale", scale), weight("shift", shift), weight("mean", mean),
                           weight("variance", variance)});
  }

  Floats operator()(Floats x) const {
    for (size_t index = 0; index < x.size(); ++index) {
      const auto of = [&](const Array& array) {
        return array.values<float>()[index * array.elements() / x.size()];
      };
      x[index] = (x[index] - of(mean)) / std::sqrt(of(variance) + 1e-5F) * of(scale) + of(shift);
    }
    return x;
  }

  Array scale, shift, mean, variance;
};

}  // namespace

TEST_CASE("A depthwise transposed convolution keeps its channel count") {
  Random random;
  const Array x = random.floats({1, 2, 3, 3});
  const Array w = random.floats({2, 1, 4, 4});
  CHECK_THAT(run(x, weight("w", w), "y = ConvTranspose<group=2, strides=[2,2], pads=[1,1,1,1]>(x, w)"),
             near(plain_deconvolution(x, w, 2, 2, 1)));
}

TEST_CASE("Batch norm folds into a grouped transposed convolution") {
  Random random;
  const Array x = random.floats({1, 4, 3, 3});
  const Array w = random.floats({4, 3, 2, 2});
  const BatchNorm norm(random, 6);
  const Graph graph =
      import_text("g (float[1,4,3,3] x) => (float y) <" + weight("w", w) + "," + norm.weights() + R"(> {
      up = ConvTranspose<group=2, strides=[2,2]>(x, w)
      y = BatchNormalization(up, scale, shift, mean, variance) })");
  CHECK(labels(graph) == "Deconv");
  CHECK_THAT(run_on(graph, to_floats(x)), near(norm(plain_deconvolution(x, w, 2, 2, 0))));
}

TEST_CASE("A grouped convolution reads only its own group") {
  const auto [inputs, outputs] =
      GENERATE(std::pair<int64_t, int64_t>{4, 6}, std::pair<int64_t, int64_t>{8, 8});
  constexpr int64_t kCells = 9;
  Random random;
  const Array x = random.floats({1, inputs, 3, 3});
  const Array w = random.floats({outputs, inputs / 2, 3, 3});
  const int64_t taps = inputs / 2 * kCells;
  Floats expected(outputs);
  for (int64_t output = 0; output < outputs; ++output) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      expected[output] +=
          w.values<float>()[output * taps + tap] * x.values<float>()[output / (outputs / 2) * taps + tap];
    }
  }
  CHECK_THAT(run(x, weight("w", w), "y = Conv<group=2>(x, w)"), near(expected));
}

TEST_CASE("Unequal padding stays unequal, in float and with a zero point") {
  const Array x = Array::floats({1, 1, 4, 4}, ramp(16));
  const std::string ones = weight("w", Array::floats({1, 1, 3, 3}, Floats(9, 1)));
  const Floats sums = {45, 39, 66, 50};
  CHECK(run(x, ones, "y = Conv<strides=[2,2], pads=[0,0,1,1]>(x, w)") == sums);
  CHECK(run(x, "", "y = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[0,0,1,1]>(x)") ==
        Floats{10, 11, 14, 15});
  CHECK_THAT(run(x, "", "y = AveragePool<kernel_shape=[3,3], strides=[2,2], pads=[0,0,1,1]>(x)"),
             near({5, 6.5, 11, 12.5}));
  CHECK(run(x, ones + ", float one = {1.0}, int8 zero = {0}, int8 offset = {-100}", R"(
      xq = QuantizeLinear(x, one, offset)
      wq = QuantizeLinear(w, one, zero)
      yq = QLinearConv<strides=[2,2], pads=[0,0,1,1]>(xq, one, offset, wq, one, zero, one, offset)
      y = DequantizeLinear(yq, one, offset))") == sums);
}

TEST_CASE("The last window of an average pool in ceil mode has the right divisor") {
  const auto pooled = [](int64_t length, const std::string& window, int count_padding) {
    return run(Array::floats({1, 1, length}, ramp(length)), "",
               text("y = AveragePool<{}, ceil_mode=1, count_include_pad={}>(x)", window, count_padding), 19);
  };
  const std::string wide = "kernel_shape=[7], strides=[3], pads=[3,3]";
  CHECK_THAT(pooled(9, wide, 0), near({1.5, 3, 5.5, 7}));
  CHECK_THAT(pooled(9, wide, 1), near({6.0F / 7, 3, 33.0F / 7, 21.0F / 6}));
  const std::string narrow = "kernel_shape=[2], strides=[2], pads=[1,1]";
  CHECK_THAT(pooled(3, narrow, 0), near({0, 1.5}));
  CHECK_THAT(pooled(3, narrow, 1), near({0, 1.5}));
}

TEST_CASE("Each resize convention has its own half pixel and tie-breaking") {
  constexpr int kFrom = 26;
  constexpr int kTo = 64;
  using Rule = std::pair<std::string, double (*)(double)>;
  const Rule coordinates =
      GENERATE(Rule{"half_pixel", [](double at) { return (at + 0.5) * kFrom / kTo - 0.5; }},
               Rule{"pytorch_half_pixel", [](double at) { return (at + 0.5) * kFrom / kTo - 0.5; }},
               Rule{"align_corners", [](double at) { return at * (kFrom - 1) / (kTo - 1); }},
               Rule{"asymmetric", [](double at) { return at * kFrom / kTo; }});
  const Rule mode =
      GENERATE(Rule{R"(mode="linear")", [](double at) { return at; }},
               Rule{R"(nearest_mode="floor")", [](double at) { return std::floor(at); }},
               Rule{R"(nearest_mode="ceil")", [](double at) { return std::ceil(at); }},
               Rule{R"(nearest_mode="round_prefer_floor")", [](double at) { return std::ceil(at - 0.5); }},
               Rule{R"(nearest_mode="round_prefer_ceil")", [](double at) { return std::floor(at + 0.5); }});
  Floats expected;
  for (int at = 0; at < kTo; ++at) {
    expected.push_back(static_cast<float>(mode.second(std::clamp(coordinates.second(at), 0.0, kFrom - 1.0))));
  }
  const std::string node = text(R"(y = Resize<{}, coordinate_transformation_mode="{}">(x, , , sizes))",
                                mode.first, coordinates.first);
  INFO(node);
  CHECK_THAT(run(Array::floats({1, 1, 1, kFrom}, ramp(kFrom)), "int64[4] sizes = {1, 1, 1, 64}", node),
             near(expected));
}

TEST_CASE("Batch norm needs no convolution to fold into") {
  Random random;
  const BatchNorm norm(random, 2);
  const std::string weights = norm.weights() + ", float[1,1,1,1] two = {2.0}, float[1,1,1,1] three = {3.0}";
  const Array x = Array::floats({1, 2, 1, 2}, {1, 2, -3, 4});
  CHECK_THAT(run(x, weights, "y = BatchNormalization(x, scale, shift, mean, variance)"),
             near(norm({1, 2, -3, 4})));
  CHECK_THAT(run(x, weights, "r = Relu(x) y = BatchNormalization(r, scale, shift, mean, variance)"),
             near(norm({1, 2, 0, 4})));
  CHECK_THAT(run(Array::floats({1, 1, 1, 2}, {1, -2}), weights, R"(
      a = Conv(x, two) b = Conv(x, three) both = Concat<axis=1>(a, b)
      y = BatchNormalization(both, scale, shift, mean, variance))"),
             near(norm({2, -4, 3, -6})));
}

TEST_CASE("Clip's limits are attributes or inputs, and either may be missing") {
  const Array x = Array::floats({1, 1, 1, 3}, {-2, 1, 5});
  const std::string weights = "float[1,1,1,1] w = {2.0}, float low = {0.0}, float high = {6.0}";
  CHECK(run(x, weights, "c = Conv(x, w) y = Clip<min=0.0, max=6.0>(c)", 6) == Floats{0, 2, 6});
  CHECK(run(x, weights, "c = Conv(x, w) y = Clip(c, low, high)", 11) == Floats{0, 2, 6});
  CHECK(run(x, weights, "c = Conv(x, w) y = Clip(c, low)", 11) == Floats{0, 2, 10});
  CHECK(run(x, weights, "c = Conv(x, w) y = Clip(c, , high)", 11) == Floats{-4, 2, 6});
}

}  // namespace qport::test
