// Importance is a prediction, in closed form. Here it is held against noise that is really injected.
#include <catch2/catch.hpp>
#include <cmath>

#include "ir/rewriter.h"
#include "quantizer/calibration/calibration.h"
#include "runtime/session.h"
#include "test/quantizer/uneven_nets.h"

namespace qport::test {
namespace {

// The graph with a second input, which is added to the tensor.
Graph with_noise_input(Graph graph, TensorId tensor) {
  const TensorId noise = Builder(graph).input("noise", graph.type(tensor));
  rewrite(graph, [&](Rewriter& build, const Node& node) -> std::optional<TensorId> {
    if (node.output != tensor) return std::nullopt;
    return build.binary(BinaryKind::Add, build.add(node.op, node.inputs), noise);
  });
  return graph;
}

// The output's relative squared error, for each unit of squared error in the channel.
double measured_importance(Session& noisy, const Samples& samples, int64_t channel, float amplitude) {
  const Array silence(noisy.graph().type(noisy.graph().inputs[1].tensor));
  const int64_t cells = split_at(silence.shape(), 1).inner;
  Random random(7);
  double injected = 0;
  double error = 0;
  double signal = 0;
  for (size_t index = 0; index < samples.size(); ++index) {
    Array noise = silence;
    for (float& value : noise.mutable_values<float>().subspan(channel * cells, cells)) {
      value = random.coin() ? amplitude : -amplitude;
      injected += value * value / static_cast<double>(samples.size());
    }
    const std::vector<float> clean = to_floats(noisy.run(std::vector{samples.load(index)[0], silence})[0]);
    const std::vector<float> moved = to_floats(noisy.run(std::vector{samples.load(index)[0], noise})[0]);
    for (size_t i = 0; i < clean.size(); ++i) {
      error += std::pow(moved[i] - clean[i], 2);
      signal += std::pow(clean[i], 2);
    }
  }
  return error / signal / injected;
}

TEST_CASE("importance predicts what noise in a channel does to the output") {
  const std::string_view style = GENERATE("mobilenet", "detector", "excited", "convnext");
  const UnevenNet net(style);
  const NoiseSamples samples = net.samples(12);
  quantizer::UsedSamples used = {samples, std::vector<size_t>(samples.size())};
  std::iota(used.indices.begin(), used.indices.end(), 0);
  const quantizer::Calibration calibration(net.graph, used, 256);

  std::vector<double> measured_db;
  std::vector<double> misses_db;
  for (const Node& node : net.graph.nodes) {
    Session noisy(with_noise_input(net.graph, node.output));
    for (int64_t c = 0; c < calibration.channels.count(node.output); c += 3) {
      const quantizer::ChannelId channel = calibration.channels.id(node.output, c);
      const float step = calibration.statistics[channel].range.width() / 255;
      const double measured = step > 0 ? measured_importance(noisy, samples, c, step) : 0;
      if (measured == 0) continue;  // a dead channel, or one that only dead ones read
      measured_db.push_back(10 * std::log10(measured));
      // An average is taken to pass its cells' errors on whole, as it does those of bias and clipping. The
      // independent noise of this test shrinks with their number.
      const int64_t averaged = style == "mobilenet" ? split_at(net.graph.shape(node.output), 1).inner : 1;
      const double predicted = calibration.importance[channel] / static_cast<double>(averaged);
      misses_db.push_back(std::abs(10 * std::log10(predicted / measured)));
    }
  }
  std::ranges::sort(misses_db);
  CAPTURE(style);
  CHECK(std::ranges::max(measured_db) - std::ranges::min(measured_db) > 30);  // there is much to predict
  CHECK(misses_db[misses_db.size() / 2] < 2.5);
  CHECK(misses_db[misses_db.size() * 9 / 10] < 5.5);
}

}  // namespace
}  // namespace qport::test
