// Layers with very many channels.
#include <catch2/catch.hpp>

#include "quantizer/reshaping/reshaping.h"
#include "test/quantizer/nets.h"

namespace qport::test {
namespace {

TEST_CASE("more channels than there are places to cut are still split exactly") {
  constexpr int64_t kChannels = 5001;
  Net net;
  Array filter = net.weights({kChannels, 4, 1, 1});
  for (float& weight : filter.mutable_values<float>().last(40)) weight *= 100;
  const TensorId wide = net.conv(net.input, filter, Array({.shape = {kChannels}}), {FunctionKind::Silu});
  Array depthwise = net.weights({kChannels, 1, 1, 1});
  for (float& weight : depthwise.mutable_values<float>().last(10)) weight /= 100;
  net.finish(net.conv(net.build.layer(ConvBias{.groups = kChannels}, wide, depthwise), 4, {}, 1));

  const NoiseSamples samples = net.samples();
  quantizer::UsedSamples some = {samples, {0, 1}};
  const TargetRules rules = per_tensor_rules();
  const QuantizeOptions options;
  const std::optional<Graph> split = quantizer::split_channels({net.graph, some, 256}, {rules, options});
  REQUIRE(split);
  CHECK(net.sqnr_of(*split) > 90);
}

}  // namespace
}  // namespace qport::test
