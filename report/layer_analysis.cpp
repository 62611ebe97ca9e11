#include "report/layer_analysis.h"

#include <algorithm>
#include <cmath>

#include "evaluation/running/latency.h"
#include "evaluation/running/session_pool.h"
#include "evaluation/running/tensor_match.h"
#include "support/messages.h"
#include "support/parallel.h"

namespace qport {
namespace {

// Budgets decide how many samples and culprits there are, between these counts.
constexpr int64_t kValuesForLayers = 16'000'000;
constexpr int64_t kFewestRuns = 4;
constexpr int64_t kMostRuns = 16;
constexpr int64_t kWorkForCulprits = 20'000'000'000;  // multiply-accumulates
constexpr int64_t kFewestCulprits = 8;
constexpr int64_t kMostCulprits = 64;
constexpr size_t kRunsForCulprits = 4;

// What is kept of one run, to try each layer's error on the outputs later.
struct KeptRun {
  std::vector<Array> inputs;
  std::vector<Array> expected;
  std::vector<Array> alone;  // for each match
};

std::pair<float, float> channel_range(const TensorType& type, int64_t channel) {
  const auto real = [&](int32_t code) {
    return type.quant.step(channel) *
           (static_cast<float>(code) - static_cast<float>(type.quant.zero_point(channel)));
  };
  return {real(info(type.dtype).lowest_code), real(info(type.dtype).highest_code)};
}

float gain_of(const Tensor& tensor, int64_t element) {
  if (tensor.origin.gains.empty()) return 1;
  const AxisSplit split = split_at(tensor.type.shape, tensor.origin.axis);
  return tensor.origin.gains[element / split.inner % split.size];
}

RangeHistogram empty_histogram(const Tensor& tensor) {
  RangeHistogram histogram{.per_channel = tensor.type.quant.per_channel() || !tensor.origin.gains.empty()};
  const AxisSplit split = quantization_channels(tensor.type);
  for (int64_t channel = 0; channel < split.size; ++channel) {
    const auto [lowest, highest] = channel_range(tensor.type, channel);
    histogram.lowest = std::min(histogram.lowest, lowest);
    histogram.highest = std::max(histogram.highest, highest);
  }
  return histogram;
}

// Places the exact values against the range that was chosen for them.
void place_in_range(const Tensor& tensor, std::span<const float> exact, LayerResult& layer) {
  constexpr auto kBins = static_cast<float>(RangeHistogram::kBins);
  const AxisSplit split = quantization_channels(tensor.type);
  std::array<int64_t, RangeHistogram::kBins>& counts = layer.histogram.value().counts;
  layer.clipped.trials += std::ssize(exact);
  for (int64_t run = 0; run < split.outer * split.size; ++run) {
    const auto [lowest, highest] = channel_range(tensor.type, run % split.size);
    const float half_step = tensor.type.quant.step(run % split.size) / 2;
    const float first = lowest - half_step;
    const float bins_per_unit = kBins / 2 / (highest + half_step - first);
    for (int64_t at = run * split.inner; at < (run + 1) * split.inner; ++at) {
      const float bin = (exact[at] - first) * bins_per_unit + kBins / 4;
      ++counts[bin > 0 ? static_cast<size_t>(std::min(bin, kBins - 1)) : 0];
      const float excess = std::max(lowest - exact[at], exact[at] - highest);
      if (excess > half_step && std::isfinite(excess)) {
        ++layer.clipped.hits;
        layer.clipping_noise += std::pow(excess / gain_of(tensor, at), 2);
      }
    }
  }
}

// Copies and conversions back to float add no error, so they would only lengthen the list.
bool can_add_error(const Graph& graph, const Node& node) {
  const TensorType& type = graph.type(node.output);
  if (node.as<Convert>()) return type.quantized();
  const auto keeps_codes = [&](TensorId input) { return same_encoding(graph.type(input), type); };
  return !only_moves_data(node.op) || (type.quantized() && !std::ranges::all_of(node.inputs, keeps_codes));
}

class Analyzer {
 public:
  Analyzer(const ComparedModel& reference, const ComparedModel& other,
           const std::vector<OutputResult>& outputs, std::string isa, std::vector<TensorMatch> matches)
      : reference_(reference), other_(other), isa_(std::move(isa)), matches_(std::move(matches)) {
    for (const OutputResult& output : outputs) blank_outputs_.emplace_back(output.deviation.parts);
    const Uses reference_uses(reference.graph);
    for (const TensorMatch& match : matches_) {
      const Tensor& tensor = other.graph.tensors[match.tensor];
      const bool input = !reference_uses.producer(match.reference);
      LayerResult& layer = layers_.emplace_back(
          LayerResult{.name = tensor.origin.name,
                      .label = input ? "Input" : operator_label(other.graph.nodes[match.node].op),
                      .dtype = tensor.type.dtype,
                      .input = input});
      if (tensor.type.quantized()) layer.histogram = empty_histogram(tensor);
    }
  }

  LayerAnalysis analyze(const Batches& batches) {
    int64_t values = 0;
    for (const TensorMatch& match : matches_) values += other_.graph.type(match.tensor).elements();
    measure_layers(spread_over(batches, std::clamp(kValuesForLayers / values, kFewestRuns, kMostRuns)));
    if (kept_.empty()) return {};

    std::vector<size_t> shown;
    for (size_t index = 0; index < matches_.size(); ++index) {
      if (can_add_error(other_.graph, other_.graph.nodes[matches_[index].node])) shown.push_back(index);
    }
    const int64_t work = std::max<int64_t>(total_multiply_accumulates(reference_.graph), 1);
    measure_culprits(shown,
                     std::clamp(kWorkForCulprits / work / std::ssize(kept_), kFewestCulprits, kMostCulprits));
    for (const size_t index : shown) analysis_.layers.push_back(std::move(layers_[index]));
    return std::move(analysis_);
  }

 private:
  const Tensor& tensor(size_t match) const { return other_.graph.tensors[matches_[match].tensor]; }

  Deviation deviation(size_t match, const Array& exact, const Array& actual) const {
    Deviation result;
    result.add(without_gains(exact, tensor(match).origin), without_gains(actual, tensor(match).origin));
    return result;
  }

  static void add_outputs(std::span<const Array> expected, std::span<const Array> actual,
                          std::vector<OutputDeviation>& sums) {
    for (size_t output = 0; output < sums.size(); ++output)
      sums[output].add(expected[output], actual[output]);
  }

  static double worst_db(const std::vector<OutputDeviation>& sums) {
    double worst = kIdenticalDb;
    for (const OutputDeviation& sum : sums) worst = std::min(worst, sum.worst_sqnr_db());
    return worst;
  }

  // Each sample runs through the reference, the model, and the model cut open at every match.
  void measure_layers(const std::vector<size_t>& samples) {
    std::vector<std::vector<size_t>> matches_of_source(reference_.graph.tensors.size());
    std::vector<std::optional<size_t>> match_of(other_.graph.tensors.size());
    for (size_t index = 0; index < matches_.size(); ++index) {
      matches_of_source[matches_[index].reference].push_back(index);
      match_of[matches_[index].tensor] = index;
    }
    std::vector<Array> exact(matches_.size());
    const Observer keep_exact = [&](TensorId id, const Array& value) {
      for (const size_t match : matches_of_source[id]) {
        const Array reals = dequantize(value);
        exact[match] = from_source(Array::copy_of(reals.type(), reals.bytes()), tensor(match).origin);
      }
    };
    const Observer accumulate = [&](TensorId id, const Array& value) {
      if (const auto match = match_of[id])
        layers_[*match].accumulated.merge(deviation(*match, exact[*match], value));
    };
    Session reference(reference_.graph, {.isa = isa_, .observer = keep_exact});
    Session whole(other_.graph, {.isa = isa_, .observer = accumulate});
    Session cut(cut_at_matches(other_.graph, matches_), {.isa = isa_});

    std::vector<OutputDeviation> outputs = blank_outputs_;
    const size_t keep_every = (samples.size() + kRunsForCulprits - 1) / kRunsForCulprits;
    Progress progress("measuring layers", samples.size());
    for (size_t position = 0; position < samples.size(); ++position, progress.advance()) {
      KeptRun run{.inputs = reference_.samples.load(samples[position])};
      if (!fits_inputs(reference_.graph, run.inputs)) continue;
      run.expected = run_on(reference, run.inputs);
      std::vector<Array> inputs = other_.samples.load(samples[position]);
      const std::vector<Array> actual = run_on(whole, inputs);
      inputs.insert(inputs.end(), exact.begin(), exact.end());
      run.alone = run_on(cut, std::move(inputs));
      add_alone(exact, run.alone);
      analysis_.samples += reference_.samples.rows_in(samples[position]);
      if (position % keep_every != 0) continue;
      add_outputs(run.expected, actual, outputs);
      kept_.push_back(std::move(run));
    }
    analysis_.output_sqnr_db = worst_db(outputs);
  }

  void add_alone(const std::vector<Array>& exact, const std::vector<Array>& alone) {
    for (size_t match = 0; match < matches_.size(); ++match) {
      layers_[match].alone.merge(deviation(match, exact[match], alone[match]));
      if (layers_[match].histogram)
        place_in_range(tensor(match), exact[match].values<float>(), layers_[match]);
    }
  }

  // A layer's own error may fade or grow on its way out, so the largest are put into the reference one by
  // one.
  void measure_culprits(std::vector<size_t> candidates, size_t most) {
    const auto own_db = [&](size_t match) { return layers_[match].alone.sqnr_db(); };
    std::erase_if(candidates, [&](size_t match) { return own_db(match) >= kExactDb; });
    std::ranges::sort(candidates, {}, [&](size_t match) { return std::pair(own_db(match), match); });
    candidates.resize(std::min(candidates.size(), most));
    Progress progress("tracing the error", candidates.size());
    parallel_for(candidates.size(), [&](size_t candidate, size_t /*worker*/) {
      const size_t match = candidates[candidate];
      const TensorId source = matches_[match].reference;
      const Origin& origin = tensor(match).origin;
      Session session(with_replaced_tensor(reference_.graph, source, origin), {.isa = isa_});
      std::vector<OutputDeviation> outputs = blank_outputs_;
      for (const KeptRun& run : kept_) {
        std::vector<Array> inputs = run.inputs;
        inputs.push_back(replacement_values(run.alone[match], origin, reference_.graph.shape(source)));
        add_outputs(run.expected, run_on(session, std::move(inputs)), outputs);
      }
      layers_[match].output_sqnr_db = worst_db(outputs);
      progress.advance();
    });
  }

  const ComparedModel& reference_;
  const ComparedModel& other_;
  std::string isa_;
  std::vector<TensorMatch> matches_;
  std::vector<LayerResult> layers_;  // for each match
  std::vector<OutputDeviation> blank_outputs_;
  std::vector<KeptRun> kept_;
  LayerAnalysis analysis_;
};

}  // namespace

std::vector<size_t> LayerAnalysis::worst(size_t most) const {
  std::vector<size_t> indices;
  for (size_t index = 0; index < layers.size(); ++index) {
    if (layers[index].output_sqnr_db) indices.push_back(index);
  }
  std::ranges::sort(indices, {},
                    [&](size_t index) { return std::pair(*layers[index].output_sqnr_db, index); });
  indices.resize(std::min(indices.size(), most));
  return indices;
}

LayerAnalysis analyze_layers(const ComparedModel& reference, const ComparedModel& other,
                             const std::vector<OutputResult>& outputs, const Batches& batches,
                             const std::string& isa) {
  // Only qport's own files record how their tensors were rescaled. In others, equal names need not mean equal
  // values.
  if (other.form == ModelForm::Source) return {};
  std::vector<TensorMatch> matches = match_tensors(reference.graph, other.graph);
  if (matches.empty()) return {};
  return Analyzer(reference, other, outputs, isa, std::move(matches)).analyze(batches);
}

}  // namespace qport
