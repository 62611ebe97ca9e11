#include <memory>

#include "bench/neon/layer.h"
#include "ir/builder.h"
#include "runtime/session.h"

namespace bench {
namespace {

using namespace qport;

// The values do not change the path through a kernel, but their size can change the choice of kernel.
Array filter_of(const Layer& layer) {
  Array filter({DataType::QS8,
                {layer.outputs, layer.inputs / layer.groups, layer.kernel, layer.kernel},
                {.scale = 0.001F, .factors = std::vector<float>(layer.outputs, 1)}});
  int8_t weight = 127;
  for (int8_t& code : filter.mutable_values<int8_t>()) code = weight = static_cast<int8_t>(-weight);
  return filter;
}

}  // namespace

std::function<const char*()> prepare(const Layer& layer) {
  const Quantization codes = {.scale = 0.05F, .zero_points = {-5}};
  const int64_t pad = layer.kernel / 2;
  const ConvBias op = {{.strides = {layer.stride, layer.stride}, .pads = {pad, pad, pad, pad}},
                       layer.groups,
                       Function::relu()};
  Graph graph;
  Builder build(graph);
  const TensorId source =
      build.input("source", {DataType::QS8, {1, layer.inputs, layer.size, layer.size}, codes, kNhwc});
  const TensorId result = build.layer(op, source, filter_of(layer), {}, Encoding{DataType::QS8, codes});
  build.output("result", build.relayout(result, kNhwc));

  const auto session = std::make_shared<Session>(std::move(graph), SessionOptions{.threads = 1});
  return [session, algorithm = session->profile().front().algorithm] {
    session->run();
    return algorithm.c_str();
  };
}

}  // namespace bench
