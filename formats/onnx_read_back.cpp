// ONNX does a layer's arithmetic in float, so a few of an integer model's values round the other way, and
// later layers can make much of that. So each layer of the copy is judged on the model's own codes.
#include "formats/onnx_read_back.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "evaluation/metrics.h"
#include "exporters/onnx/onnx.h"
#include "report/runner.h"
#include "report/tensor_match.h"
#include "report/views/figures.h"
#include "support/messages.h"

namespace qport {
namespace {

constexpr double kLeastFloatDb = 60;
constexpr double kLeastIntegerDb = 30;  // an output may be an index, which a near tie changes
constexpr double kMostStrayPercent = 1;

// The quantized tensors that the copy has under the names that the export gave them.
std::vector<TensorMatch> match_codes(const Graph& graph, const Graph& copy) {
  std::multimap<std::string, TensorId> by_name;
  for (const Node& node : graph.nodes) {
    if (graph.type(node.output).quantized()) by_name.emplace(onnx_name_of_codes(node), node.output);
  }
  std::vector<TensorMatch> matches;
  for (size_t node = 0; node < copy.nodes.size(); ++node) {
    const TensorId id = copy.nodes[node].output;
    const std::string& name = copy.tensors[id].name;
    if (by_name.count(name) != 1) continue;
    const TensorId own = by_name.find(name)->second;
    if (copy.type(id).quantized() && copy.shape(id) == graph.shape(own)) matches.push_back({id, own, node});
  }
  return matches;
}

// The values that are off by more than one step, or for 16 bits, by more than an 8-bit step.
Proportion stray_values(const Array& expected, const Array& actual) {
  const DataType dtype = expected.dtype();
  const auto as_numbers = [&](const Array& codes) {
    return dequantize(codes.viewed_as({dtype, codes.shape()}));
  };
  const Array wanted = as_numbers(expected);
  const Array found = as_numbers(quantize(dequantize(actual), dtype, expected.type().quant));
  const float tolerance = std::ldexp(1.0F, std::max(info(dtype).bits - 8, 0));
  Proportion stray;
  for (int64_t at = 0; at < wanted.elements(); ++at)
    stray.add(std::abs(wanted.values<float>()[at] - found.values<float>()[at]) > tolerance);
  return stray;
}

double worst_output_db(std::span<const Array> expected, std::span<const Array> actual) {
  require(actual.size() == expected.size(), "it has {} outputs, not {}", actual.size(), expected.size());
  double worst = kIdenticalDb;
  for (size_t output = 0; output < expected.size(); ++output) {
    Deviation deviation;
    deviation.add(expected[output], actual[output]);
    worst = std::min(worst, deviation.sqnr_db());
  }
  return worst;
}

}  // namespace

double check_onnx_read_back(const Graph& graph, const Graph& copy, const std::string& isa) {
  std::vector<Array> codes(graph.tensors.size());
  const Observer keep_codes = [&](TensorId id, const Array& value) {
    if (value.type().quantized()) codes[id] = Array::copy_of(value.type(), value.bytes()).in_layout({});
  };
  const auto run = [&](Graph model, const std::vector<Array>& inputs, const Observer& observer = {}) {
    Session session(std::move(model), {.isa = isa, .observer = observer});
    return run_on(session, inputs);
  };
  std::vector<Array> inputs = arbitrary_inputs(graph);
  const std::vector<Array> expected = run(graph, inputs, keep_codes);
  const double whole_db = worst_output_db(expected, run(copy, inputs));

  double judged_db = whole_db;
  if (const std::vector<TensorMatch> matches = match_codes(graph, copy); !matches.empty()) {
    for (const TensorMatch& match : matches) inputs.push_back(dequantize(codes[match.reference]));
    const std::vector<Array> results = run(cut_at_matches(copy, matches), inputs);
    for (size_t index = 0; index < matches.size(); ++index) {
      const TensorId own = matches[index].reference;
      const Proportion stray = stray_values(codes[own], results[index]);
      require(stray.hits == 0 || stray.percent() <= kMostStrayPercent,
              "{} of tensor '{}' is off by more than a step", percent_text(stray.percent()),
              graph.tensors[own].name);
    }
    judged_db = worst_output_db(expected, std::span(results).subspan(matches.size()));
  }
  require(judged_db >= (has_quantized_tensors(graph) ? kLeastIntegerDb : kLeastFloatDb),
          "an output matches to only {}", decibel_text(judged_db));
  return whole_db;
}

}  // namespace qport
