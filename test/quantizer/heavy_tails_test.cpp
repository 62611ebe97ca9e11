// Tensors whose few large values would leave the many small ones too coarse a step.
#include <catch2/catch.hpp>

#include "quantizer/reshaping/reshaping.h"
#include "test/quantizer/nets.h"

namespace qport::test {
namespace {

constexpr int64_t kStemChannels = 8;

// One pixel reaches 127, and the others lie within 3 of the bias. The weights are whole codes.
TensorId stem_with_a_loud_pixel(Net& net, float bias) {
  Array mask({.shape = {1, 4, 8, 8}});
  std::ranges::fill(mask.mutable_values<float>().first(3 * 64 + 1), 1.0F);
  std::vector<float> weights;
  for (int64_t c = 0; c < kStemChannels; ++c) {
    for (const int64_t bit : {1, 2, 4}) weights.push_back((c & bit) != 0 ? 1 : -1);
    weights.push_back(127);
  }
  return net.conv(net.build.binary(BinaryKind::Mul, net.input, net.build.constant(mask)),
                  Array::floats({kStemChannels, 4, 1, 1}, weights),
                  Array::floats({kStemChannels}, std::vector(kStemChannels, bias)));
}

// It makes the stem a small part of the work.
void finish_with_a_costly_head(Net& net, TensorId x) { net.finish(net.conv(net.conv(x, 64), 64)); }

TEST_CASE("a first layer that a normalization magnifies gets a fine copy") {
  Net net;
  const TensorId tokens = net.build.transpose(stem_with_a_loud_pixel(net, 0), {0, 2, 3, 1});
  const TensorId normalized = net.build.add(Normalize{.first_axis = 3}, {tokens});
  finish_with_a_costly_head(net, net.build.transpose(normalized, {0, 3, 1, 2}));

  const TargetRules rules = per_tensor_rules();
  const QuantizeOptions options = {.fast = true};
  CHECK(net.sqnr_of(quantizer::equalize_at_float_borders(net.calibrated(), {rules, options}).value()) >
        kExactDb);
  CHECK(net.sqnr_of(net.quantized(options, rules).graph) >
        net.sqnr_of(net.quantized({.equalize = false, .fast = true}, rules).graph) + 12);
}

TEST_CASE("a SiLU whose step is deeper than its negative lobe has its tail split off") {
  Net net;
  const TensorId x = stem_with_a_loud_pixel(net, -3);
  const TensorId silu = net.build.binary(BinaryKind::Mul, x, net.build.unary({FunctionKind::Sigmoid}, x));
  finish_with_a_costly_head(net, net.conv(silu, kStemChannels, Function::clamp(-1, 1), 1, kStemChannels));

  const TargetRules rules = per_tensor_rules();
  const QuantizeOptions plain = {.equalize = false, .fast = true};
  const Graph split = quantizer::split_first_tail(net.calibrated(), {rules, plain}).value();
  CHECK(net.sqnr_of(split) > kExactDb);
  CHECK(net.sqnr_of(quantize_graph(split, net.samples(), rules, plain).graph) >
        net.sqnr_of(net.quantized(plain, rules).graph) + 5);
  const auto is_tail = [](const Node& layer) { return layer.name.find("#tail") != std::string::npos; };
  CHECK(std::ranges::any_of(layers_of(net.quantized({}, rules).graph), is_tail));
}

TEST_CASE("an operand of a clamped sum gets no codes for values that the clamp hides") {
  Net net;
  const TensorId large = net.conv(net.input, kStemChannels);
  const TensorId small = net.build.unary(Function::clamp(-0.1F, 0.1F), net.conv(net.input, kStemChannels));
  net.finish(net.build.add(Binary{BinaryKind::Add, Function::relu()}, {large, small}));
  const Range range = net.calibrated().tensor_range(large);
  CHECK(range.high > 2);
  CHECK(range.low < -0.1F);
  CHECK(range.low > -0.2F);
}

}  // namespace
}  // namespace qport::test
