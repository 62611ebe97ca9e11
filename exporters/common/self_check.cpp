// A sound driver need not give qport's bits: it may round differently, or compute floats in 16 bits. How far
// that moves an output depends on the model, so it is measured, by nudging the input enough to change the
// roundings everywhere.
#include "exporters/common/self_check.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <set>

#include "evaluation/running/noise_inputs.h"
#include "exporters/common/source_text.h"
#include "runtime/session.h"
#include "support/text.h"

namespace qport {
namespace {

constexpr int64_t kPatternSize = 127;  // a prime, so that a picture's rows and channels differ
constexpr int64_t kSpreadValues = 192;
constexpr int64_t kLargestValues = 64;  // a sparse output, such as a softmax, has its signal in these
constexpr int kNudgedRuns = 3;

// The error that is allowed is the largest of these.
constexpr double kTimesNudgedError = 4;
constexpr double kShareOfSignal = 0.1;
constexpr double kOutputSteps = 3;        // what Android's conformance suite allows a MobileNet
constexpr double kHalfFloatError = 1e-3;  // the spacing of 16-bit floats near 1

// Among fewer class numbers than this, one near tie that the nudges missed would fail the check.
constexpr int64_t kFewestJudgedIntegers = 64;

using Reals = std::vector<float>;

Reals reals_of(const Array& array) {
  const Array plain = dequantize(array);
  return {plain.values<float>().begin(), plain.values<float>().end()};
}

Reals repeated(const Reals& pattern, int64_t count) {
  Reals values(count);
  for (size_t i = 0; i < values.size(); ++i) values[i] = pattern[i % pattern.size()];
  return values;
}

Array as_input(const Reals& values, const TensorType& type) {
  const Array floats = Array::floats(type.shape, values);
  if (type.quantized()) return quantize(floats, type.dtype, type.quant);
  return type.dtype == DataType::F32 ? floats : Array::integers(type, floats.to_integers());
}

// By up to one 8-bit step either way.
void nudge(Reals& values, std::minstd_rand& random) {
  const auto [lowest, highest] = std::ranges::minmax(values);
  const float step = (highest - lowest) / 255;
  for (float& value : values) value += step * static_cast<float>(static_cast<int>(random() % 3) - 1);
}

// The first run is on the patterns as they are.
std::vector<std::vector<Array>> run_on_patterns(const Graph& graph, const std::vector<Reals>& patterns) {
  Session session(graph);
  std::minstd_rand random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): an export must be repeatable
  std::vector<std::vector<Array>> runs;
  for (int run = 0; run <= kNudgedRuns; ++run) {
    std::vector<Array> inputs;
    for (size_t i = 0; i < patterns.size(); ++i) {
      const TensorType& type = graph.type(graph.inputs[i].tensor);
      Reals values = repeated(patterns[i], type.elements());
      if (run > 0 && (type.dtype == DataType::F32 || type.quantized())) nudge(values, random);
      inputs.push_back(as_input(values, type));
    }
    runs.push_back(session.run(inputs));
  }
  return runs;
}

std::set<int64_t> places_to_check(const Reals& values) {
  // The input may lie outside the domain of a root or a logarithm.
  std::vector<int64_t> finite(values.size());
  std::iota(finite.begin(), finite.end(), 0);
  std::erase_if(finite, [&](int64_t at) { return !std::isfinite(values[at]); });

  std::set<int64_t> places;
  const int64_t count = std::ssize(finite);
  // An odd stride does not keep to one column.
  for (int64_t i = 0; i < count; i += count / kSpreadValues | 1) places.insert(finite[i]);
  const auto end = finite.begin() + std::min(count, kLargestValues);
  std::ranges::partial_sort(finite, end, {},
                            [&](int64_t at) { return std::pair(-std::abs(values[at]), at); });
  places.insert(finite.begin(), end);
  return places;
}

// Of the codes that a tensor is a copy of; 0 if it is computed in float.
float step_behind(const Graph& graph, TensorId id) {
  const Uses uses(graph);
  while (!graph.type(id).quantized()) {
    const std::optional<size_t> producer = uses.producer(id);
    if (!producer) return 0;
    const Node& node = graph.nodes[*producer];
    if (!node.as<Convert>() && !only_moves_data(node.op)) return 0;
    id = node.inputs[0];
  }
  return graph.type(id).quant.scale;
}

double squared_error(const Reals& expected, const Reals& found, const std::set<int64_t>& places) {
  double sum = 0;
  for (const int64_t at : places) {
    if (std::isfinite(found[at])) sum += std::pow(double{found[at]} - expected[at], 2);
  }
  return sum;
}

double error_limit(const std::vector<Reals>& runs, const std::set<int64_t>& places, float step) {
  const Reals& expected = runs.front();
  const double for_each = std::max(kOutputSteps * step, kHalfFloatError);
  double limit =
      std::max(std::pow(for_each, 2) * static_cast<double>(places.size()),
               std::pow(kShareOfSignal, 2) * squared_error(expected, Reals(expected.size()), places));
  for (const Reals& nudged : runs) {
    limit = std::max(limit, std::pow(kTimesNudgedError, 2) * squared_error(expected, nudged, places));
  }
  return limit;
}

std::string table_rows(const std::vector<std::string>& entries, size_t per_row) {
  std::vector<std::string> rows;
  for (size_t first = 0; first < entries.size(); first += per_row) {
    rows.push_back(
        text("    {},", join(std::span(entries).subspan(first, std::min(per_row, entries.size() - first)))));
  }
  return join(rows, "\n");
}

std::string pattern_rows(const std::vector<Reals>& patterns) {
  std::vector<std::string> blocks;
  for (const Reals& pattern : patterns) {
    std::vector<std::string> literals(pattern.size());
    std::ranges::transform(pattern, literals.begin(), float_literal);
    blocks.push_back(text("  {{\n{}\n  }},", table_rows(literals, 8)));
  }
  return join(blocks, "\n");
}

}  // namespace

std::string self_check_source(const Graph& graph, std::string_view port_type) {
  std::vector<Reals> patterns;
  for (const Array& input : noise_inputs(graph)) patterns.push_back(repeated(reals_of(input), kPatternSize));
  const std::vector<std::vector<Array>> runs = run_on_patterns(graph, patterns);

  std::vector<std::string> values;
  std::vector<std::string> outputs;
  for (size_t output = 0; output < graph.outputs.size(); ++output) {
    const TensorId id = graph.outputs[output].tensor;
    std::vector<Reals> results;
    results.reserve(runs.size());
    for (const std::vector<Array>& run : runs) results.push_back(reals_of(run[output]));
    const bool judged =
        graph.type(id).dtype == DataType::F32 || graph.type(id).elements() >= kFewestJudgedIntegers;
    const std::set<int64_t> places = judged ? places_to_check(results.front()) : std::set<int64_t>{};
    outputs.push_back(text("{{{}, {}, {:e}}}", values.size(), places.size(),
                           error_limit(results, places, step_behind(graph, id))));
    for (const int64_t at : places)
      values.push_back(text("{{{}, {}}}", at, float_literal(results.front()[at])));
  }
  if (values.empty()) values.emplace_back("{0, 0.0f}");  // C has no empty arrays
  return from_template("common", "self_check",
                       {{"PATTERN_SIZE", text("{}", kPatternSize)},
                        {"PATTERNS", pattern_rows(patterns)},
                        {"VALUES", table_rows(values, 4)},
                        {"OUTPUTS", table_rows(outputs, 1)},
                        {"PORT", std::string(port_type)}})
      .content;
}

}  // namespace qport
