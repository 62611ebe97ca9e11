#include "test/exporters/fixtures.h"

#include <catch2/catch.hpp>
#include <cmath>
#include <cstdlib>

#include "evaluation/samples/npy.h"
#include "ir/verifier.h"
#include "quantizer/quantizer.h"
#include "runtime/reference/reference.h"

namespace qport::test {
namespace {

class RandomSamples : public Samples {
 public:
  explicit RandomSamples(const Graph& graph) : graph_(graph) {}

  size_t size() const override { return 48; }
  std::vector<Array> load(size_t index) const override { return random_inputs(graph_, 100 + index); }
  std::string name(size_t index) const override { return text("sample {}", index); }

 private:
  const Graph& graph_;
};

void keep(const Path& file, const Graph& read, const ExportResult& result, const Path& kept) {
  static int count = 0;
  const Path folder = kept / text("{:04}", count++);
  write_file(folder / file.filename(), read_file(file).bytes);
  write_file(folder / "test.txt", Catch::getResultCapture().getCurrentTestName());
  write_file(folder / "notes.txt", join(result.notes, "\n"));
  const auto save = [&](std::string_view kind, const std::vector<Array>& arrays) {
    for (size_t i = 0; i < arrays.size(); ++i)
      write_npy(folder / text("{}_{}.npy", kind, i),
                arrays[i].type().quantized() ? dequantize(arrays[i]) : arrays[i]);
  };
  std::vector<Array> inputs = random_inputs(read);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const TensorType& port = read.type(read.inputs[i].tensor);
    if (port.quantized()) inputs[i] = quantize(inputs[i], port.dtype, port.quant);
  }
  save("input", inputs);
  save("output", reference::run(read, inputs));
}

}  // namespace

Array Net::filter(const Shape& shape) {
  const float limit = std::sqrt(3 * static_cast<float>(shape[0]) / static_cast<float>(element_count(shape)));
  return random_.floats(shape, -limit, limit);
}

TensorId Net::conv(TensorId source, int64_t outputs, int64_t kernel, const ConvBias& op) {
  const Array taps = filter({outputs, shape(source)[1] / op.groups, kernel, kernel});
  return layer(op, source, taps, random_.floats({outputs}, -0.3F, 0.3F));
}

TensorId Net::deconv(int64_t outputs, Size2 kernel, const Deconv& op) {
  const Array taps = filter({outputs, shape(x)[1] / op.groups, kernel.height, kernel.width});
  return layer(op, x, taps, random_.floats({outputs}, -0.3F, 0.3F));
}

TensorId Net::dense(TensorId source, int64_t outputs) {
  const Array taps = filter({outputs, shape(source).back()});
  return layer(Dense{}, source, taps, random_.floats({outputs}, -0.3F, 0.3F));
}

Graph make_model(const std::function<std::vector<TensorId>(Net&)>& body, const Shape& input) {
  Graph graph;
  Net net(graph, input);
  for (const TensorId id : body(net)) net.output(text("result{}", graph.outputs.size()), id);
  verify(graph);
  return graph;
}

std::vector<Array> random_inputs(const Graph& graph, uint64_t seed) {
  Random random(seed);
  std::vector<Array> inputs;
  for (const Port& port : graph.inputs) inputs.push_back(random.floats(graph.shape(port.tensor)));
  return inputs;
}

Graph quantized_for(Graph graph, const Destination& destination, bool per_tensor) {
  return quantized_for(std::move(graph), destination, QuantizeOptions{.per_tensor = per_tensor});
}

Graph quantized_for(Graph graph, const Destination& destination, const QuantizeOptions& options) {
  lower_for_target(graph, destination.rules());
  return quantize_graph(graph, RandomSamples(graph), destination.rules(), options).graph;
}

Graph exported_and_read(const Graph& graph, const Destination& destination) {
  const ScratchFolder scratch;
  const Path path = scratch / text("model{}", format_for_target(destination.target).extension);
  const ExportResult result = export_for_target(graph, destination.target, {destination.api_level}, path);
  Graph read = open_model(path).graph;
  if (const char* kept = std::getenv("QPORT_KEEP_EXPORTS"); kept && is_file(path))
    keep(path, read, result, kept);
  return read;
}

double agreement(const Graph& expected, const Graph& actual) {
  const std::vector<Array> inputs = random_inputs(expected);
  return sqnr(reference::run(expected, inputs), reference::run(actual, inputs));
}

std::string content_of(const Path& file) { return std::string(read_file(file).text()); }

}  // namespace qport::test
