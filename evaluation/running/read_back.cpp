#include "evaluation/running/read_back.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "evaluation/measures/deviation.h"
#include "evaluation/running/noise_inputs.h"
#include "evaluation/running/session_pool.h"
#include "evaluation/running/tensor_match.h"
#include "support/messages.h"

namespace qport {
namespace {

constexpr double kLeastExactDb = 60;
constexpr double kLeastApproximateDb = 30;  // an output's own codes may be a step apart
// An output that is itself only rounding error, such as the mean of centred values, has no signal to speak
// of.
constexpr double kNegligibleError = 1e-6;
constexpr double kMostStrayPercent = 1;  // rounding may turn a near tie the other way

std::vector<Array> run_once(Graph graph, std::vector<Array> inputs, const SessionOptions& options) {
  // The copy's port encodes the values in its own way.
  for (Array& input : inputs) {
    if (input.type().quantized()) input = dequantize(input);
  }
  Session session(std::move(graph), options);
  return run_on(session, inputs);
}

bool has_no_number(const Array& output) {
  const auto is_number = [](float value) { return std::isfinite(value); };
  return output.elements() > 0 && std::ranges::none_of(dequantize(output).values<float>(), is_number);
}

// The model's run on noise, with the codes of its quantized tensors if they are wanted.
struct NoiseRun {
  NoiseRun(const Graph& model, const std::string& isa, bool keep_codes) : codes(model.tensors.size()) {
    SessionOptions options = {.isa = isa};
    if (keep_codes) {
      options.observer = [&](TensorId id, const Array& value) {
        if (value.type().quantized()) codes[id] = Array::copy_of(value.type(), value.bytes()).in_layout({});
      };
    }
    Session session(model, options);
    for (const NoiseSign sign : {NoiseSign::Either, NoiseSign::Positive}) {
      inputs = noise_inputs(model, sign);
      outputs = session.run(inputs);
      if (std::ranges::none_of(outputs, has_no_number)) break;
    }
  }

  std::vector<Array> inputs;
  std::vector<Array> outputs;
  std::vector<Array> codes;  // by tensor
};

// Noise may lie outside the domain of a root or a logarithm, where targets may differ.
Deviation deviation_where_defined(const Array& expected, const Array& actual) {
  Array wanted = dequantize(expected);
  Array found = dequantize(actual);
  require(wanted.elements() == found.elements(), "an output is {}, not {}", to_string(actual.shape()),
          to_string(expected.shape()));
  const std::span<float> from_model = wanted.mutable_values<float>();
  const std::span<float> from_copy = found.mutable_values<float>();
  for (size_t at = 0; at < from_model.size(); ++at) {
    if (!std::isfinite(from_model[at])) from_model[at] = from_copy[at] = 0;
  }
  Deviation deviation;
  deviation.add(from_model, from_copy);
  return deviation;
}

double worst_output_db(std::span<const Array> expected, std::span<const Array> actual) {
  require(actual.size() == expected.size(), "it has {} outputs, not {}", actual.size(), expected.size());
  double worst = kIdenticalDb;
  for (size_t output = 0; output < expected.size(); ++output)
    worst = std::min(worst, deviation_where_defined(expected[output], actual[output]).sqnr_db());
  return worst;
}

Proportion values_further_than(float tolerance, const Array& expected, const Array& actual) {
  Proportion stray;
  for (int64_t at = 0; at < expected.elements(); ++at)
    stray.add(std::abs(expected.values<float>()[at] - actual.values<float>()[at]) > tolerance);
  return stray;
}

void require_same_output(const std::string& name, const Array& expected, const Array& actual,
                         double least_db) {
  require(
      !has_no_number(expected),
      "output '{}' is NaN or infinite throughout on noise, so the export cannot be checked; see whether the "
      "model gives numbers with 'qport run', and cut it before that node with --outputs",
      name);
  const Deviation found = deviation_where_defined(expected, actual);
  const bool integers = expected.dtype() != DataType::F32 && !expected.type().quantized();
  const bool negligible = found.broken == 0 && found.noise <= kNegligibleError * kNegligibleError *
                                                                  static_cast<double>(expected.elements());
  const bool agrees = integers ? values_further_than(0, dequantize(expected), dequantize(actual)).percent() <=
                                     kMostStrayPercent
                               : found.sqnr_db() >= least_db || negligible;
  require(agrees,
          "when the export is read back, output '{}' agrees with the model to only {:.1f} dB, where {} are "
          "required; cut the model with --outputs to find the node at which they part",
          name, found.sqnr_db(), least_db);
}

// The quantized tensors that the copy has under the names that the export gave them.
std::vector<TensorMatch> match_codes(const Graph& model, const Graph& copy, const ReadBackOptions& options) {
  if (options.name_of_codes == nullptr) return {};
  std::multimap<std::string, TensorId> by_name;
  for (const Node& node : model.nodes) {
    if (model.type(node.output).quantized()) by_name.emplace(options.name_of_codes(node), node.output);
  }
  std::vector<TensorMatch> matches;
  for (size_t node = 0; node < copy.nodes.size(); ++node) {
    const TensorId id = copy.nodes[node].output;
    const std::string& name = copy.tensors[id].name;
    if (by_name.count(name) != 1) continue;
    const TensorId own = by_name.find(name)->second;
    if (copy.type(id).quantized() && copy.shape(id) == model.shape(own)) matches.push_back({id, own, node});
  }
  return matches;
}

// Within one step, or for 16 bits, within an 8-bit step.
void require_same_codes(const std::string& name, const Array& expected, const Array& actual) {
  const DataType dtype = expected.dtype();
  const auto as_numbers = [&](const Array& codes) {
    return dequantize(codes.viewed_as({dtype, codes.shape()}));
  };
  const Proportion stray =
      values_further_than(std::ldexp(1.0F, std::max(info(dtype).bits - 8, 0)), as_numbers(expected),
                          as_numbers(quantize(dequantize(actual), dtype, expected.type().quant)));
  require(stray.percent() <= kMostStrayPercent, "{:.1f}% of tensor '{}' is off by more than a step",
          stray.percent(), name);
}

// Returns the copy's outputs when each of its layers is given the model's own codes.
std::vector<Array> check_layers(const Graph& model, const Graph& copy,
                                const std::vector<TensorMatch>& matches, const NoiseRun& run,
                                const std::string& isa) {
  std::vector<Array> inputs = run.inputs;
  for (const TensorMatch& match : matches) inputs.push_back(dequantize(run.codes[match.reference]));
  std::vector<Array> results = run_once(cut_at_matches(copy, matches), inputs, {.isa = isa});
  for (size_t index = 0; index < matches.size(); ++index) {
    const TensorId own = matches[index].reference;
    require_same_codes(model.tensors[own].name, run.codes[own], results[index]);
  }
  results.erase(results.begin(), results.begin() + std::ssize(matches));
  return results;
}

}  // namespace

double measure_read_back(const Graph& model, const Graph& copy, const std::string& isa) {
  const NoiseRun run(model, isa, false);
  return worst_output_db(run.outputs, run_once(copy, run.inputs, {.isa = isa}));
}

double check_read_back(const Graph& model, const Graph& copy, const ReadBackOptions& options) {
  const std::vector<TensorMatch> matches = match_codes(model, copy, options);
  const NoiseRun run(model, options.isa, !matches.empty());
  std::vector<Array> actual = run_once(copy, run.inputs, {.isa = options.isa});
  const double whole_db = worst_output_db(run.outputs, actual);
  if (!matches.empty()) actual = check_layers(model, copy, matches, run, options.isa);
  const bool approximate = options.name_of_codes != nullptr && has_quantized_tensors(model);
  for (size_t output = 0; output < actual.size(); ++output) {
    require_same_output(model.outputs[output].name, run.outputs[output], actual[output],
                        approximate ? kLeastApproximateDb : kLeastExactDb);
  }
  return whole_db;
}

}  // namespace qport
