#include "test/quantizer/uneven_nets.h"

#include <cmath>

#include "formats/formats.h"
#include "runtime/session.h"

namespace qport::test {

UnevenNet::UnevenNet(std::string_view style) {
  const std::map<std::string_view, TensorId (UnevenNet::*)()> styles = {{"mobilenet", &UnevenNet::mobilenet},
                                                                        {"detector", &UnevenNet::detector},
                                                                        {"excited", &UnevenNet::excited},
                                                                        {"convnext", &UnevenNet::convnext}};
  finish((this->*styles.at(style))());
}

double UnevenNet::unseen_sqnr(const Graph& other) const {
  return sqnr_on(NoiseSamples(graph.shape(input), 64, 9000), graph, other);
}

TensorId UnevenNet::uneven(TensorId x, int64_t outputs, int64_t kernel, Function activation, float spread,
                           int64_t groups) {
  const int64_t inputs = graph.shape(x)[1] / groups;
  Sizes incoming = sizes_[x];
  incoming.resize(graph.shape(x)[1], 1);
  Array filter = weights({outputs, inputs, kernel, kernel});
  Array bias = random.floats({outputs}, -0.3F, 0.3F);
  Sizes outgoing;
  float* weight = filter.mutable_values<float>().data();
  for (int64_t o = 0; o < outputs; ++o) {
    // Most channels are narrow, and a few are wide.
    outgoing.push_back(std::pow(spread, std::pow(random.real(0, 1), 2.0F)));
    bias.mutable_values<float>()[o] *= outgoing[o];
    for (int64_t i = 0; i < inputs * kernel * kernel; ++i)
      *weight++ *= outgoing[o] / incoming[o / (outputs / groups) * inputs + i / (kernel * kernel)];
  }
  const TensorId result = conv(x, filter, bias, activation);
  sizes_[result] = outgoing;
  return result;
}

TensorId UnevenNet::with_sizes_of(TensorId source, TensorId result) {
  sizes_[result] = sizes_[source];
  return result;
}

TensorId UnevenNet::classify(TensorId x) {
  return uneven(with_sizes_of(x, build.add(AdaptivePool{}, {x})), 24, 1, {}, 1);
}

// Inverted residuals under ReLU, and a global average.
TensorId UnevenNet::mobilenet() {
  TensorId x = uneven(input, 8, 3, {}, 1);
  for (int block = 0; block < 2; ++block) {
    const TensorId wide = uneven(uneven(x, 24, 1, Function::relu(), 60), 24, 3, Function::relu(), 60, 24);
    x = build.binary(BinaryKind::Add, x, uneven(wide, 8, 1, {}, 1));
  }
  return classify(uneven(x, 32, 1, Function::relu(), 30));
}

// SiLU before dense and depthwise convolutions, and a block that is sliced and joined again.
TensorId UnevenNet::detector() {
  const Function silu = {FunctionKind::Silu};
  const TensorId stem = uneven(uneven(input, 16, 3, silu, 40), 16, 1, silu, 20);
  const TensorId half = build.slice(stem, 1, 8, 16);
  sizes_[half] = {sizes_[stem].begin() + 8, sizes_[stem].end()};
  const TensorId branch = uneven(uneven(half, 16, 1, silu, 100), 16, 3, silu, 20, 16);
  const TensorId joined = with_sizes_of(stem, build.add(Concat{1}, {stem, branch}));
  sizes_[joined].insert(sizes_[joined].end(), sizes_[branch].begin(), sizes_[branch].end());
  return uneven(uneven(joined, 16, 1, silu, 20), 8, 1, {}, 1);
}

// Hard-swish with a squeeze-and-excite gate.
TensorId UnevenNet::excited() {
  const Function swish = {FunctionKind::HardSwish};
  const TensorId x = uneven(uneven(input, 24, 3, swish, 40), 24, 3, swish, 40, 24);
  const TensorId squeezed =
      uneven(with_sizes_of(x, build.add(AdaptivePool{}, {x})), 8, 1, Function::relu(), 4);
  const TensorId gate = uneven(squeezed, 24, 1, {FunctionKind::Sigmoid}, 1);
  return uneven(with_sizes_of(x, build.binary(BinaryKind::Mul, x, gate)), 8, 1, {}, 1);
}

// GELU between pointwise layers, on an uneven residual stream.
TensorId UnevenNet::convnext() {
  TensorId x = uneven(input, 12, 3, {}, 30);
  for (int block = 0; block < 2; ++block) {
    const TensorId wide = uneven(uneven(x, 12, 3, {}, 10, 12), 32, 1, {}, 20);
    const TensorId bent = with_sizes_of(wide, build.unary({FunctionKind::Gelu}, wide));
    x = with_sizes_of(x, build.binary(BinaryKind::Add, x, uneven(bent, 12, 1, {}, 1)));
  }
  return uneven(x, 8, 1, {}, 1);
}

Graph quantized_for(std::string_view target, Graph graph, const Samples& samples,
                    const QuantizeOptions& options) {
  const TargetRules rules = target_rules(target);
  lower_for_target(graph, rules);
  return quantize_graph(std::move(graph), samples, rules, options).graph;
}

double sqnr_on(const Samples& samples, const Graph& expected, const Graph& actual) {
  const auto outputs_of = [&](const Graph& graph) {
    Session session(graph);
    std::vector<float> all;
    for (size_t index = 0; index < samples.size(); ++index)
      std::ranges::copy(to_floats(session.run(samples.load(index))[0]), std::back_inserter(all));
    return Array::floats({std::ssize(all)}, all);
  };
  return sqnr(outputs_of(expected), outputs_of(actual));
}

}  // namespace qport::test
