#include "quantizer/weights/tuning.h"

#include <cmath>

#include "evaluation/running/session_pool.h"
#include "ir/geometry.h"
#include "quantizer/weights/frontier.h"
#include "quantizer/weights/patches.h"
#include "quantizer/weights/refit.h"
#include "runtime/functions.h"
#include "support/messages.h"
#include "support/parallel.h"

namespace qport::quantizer {
namespace {

// Judgements that bound time and memory; none was tuned for accuracy.
constexpr size_t kActivationBudget = size_t{256} << 20;  // bytes, for the subset's live tensors
constexpr size_t kMostSamples = 128;
constexpr size_t kFewestSamples = 8;  // with fewer, too little can be held out to judge a refit
constexpr size_t kHeldOutEvery = 4;
constexpr int64_t kLargestRefit = 2400;  // fan-in; the work grows with its cube

// The samples to work on. Those that are held out of the fit come last.
struct Subset {
  std::vector<std::vector<Array>> inputs;
  size_t training = 0;
};

// Each sample runs through both networks once more, which in a large model is most of the time.
size_t samples_worth_running(const Graph& graph) {
  // Judgements: the work is about a second for each network.
  constexpr int64_t kWorkBudget = 48'000'000'000;  // multiply-accumulates
  constexpr int64_t kAlwaysWorthIt = 40;
  int64_t work = 1;
  for (const Node& node : graph.nodes) work += multiply_accumulates(graph, node);
  return static_cast<size_t>(std::clamp<int64_t>(kWorkBudget / work, kAlwaysWorthIt, kMostSamples));
}

Subset load_subset(const Graph& graph, const UsedSamples& samples, size_t bytes_per_sample) {
  const size_t that_fit = std::max(kActivationBudget / std::max<size_t>(bytes_per_sample, 1), kFewestSamples);
  const std::vector<size_t> indices = samples.spread(std::min(that_fit, samples_worth_running(graph)));
  std::vector<std::vector<Array>> loaded(indices.size());
  parallel_for(indices.size(),
               [&](size_t i, size_t /*worker*/) { loaded[i] = samples.source.load(indices[i]); });
  std::erase_if(loaded, [&](const std::vector<Array>& inputs) { return !fits_inputs(graph, inputs); });
  Subset subset;
  for (const bool held_out : {false, true}) {
    subset.training = subset.inputs.size();
    for (size_t i = 0; i < loaded.size(); ++i) {
      if (((i + 1) % kHeldOutEvery == 0) == held_out) subset.inputs.push_back(std::move(loaded[i]));
    }
  }
  return subset;
}

// Judgements too: a least-squares fit needs many more rows than unknowns, and each row costs time.
int64_t places_wanted(const FilterShape& shape) {
  constexpr int64_t kPlacesPerUnknown = 32;
  constexpr int64_t kMostValues = 1 << 23;  // in one matrix of patches
  const int64_t fewest = shape.group_inputs == 1 ? 2048 : 4096;
  const int64_t places = std::clamp<int64_t>(kPlacesPerUnknown * shape.fan_in(), fewest, 16384);
  return std::min(places, ceil_div(kMostValues, std::max(shape.fan_in(), shape.group_outputs())));
}

// Replaces pre-activations with the squared slope of the activation there.
void turn_into_relevance(const Function& activation, std::vector<float>& values) {
  // A place that is shut off in the float network can open in the integer one, so it still counts a little.
  // A judgement.
  constexpr float kFloor = 0.05F;
  const float steepest = activation.facts().slope;
  for (float& value : values) {
    const float nudge = 1e-3F * (1 + std::abs(value));
    const float slope =
        (activate(activation, value + nudge) - activate(activation, value - nudge)) / (2 * nudge * steepest);
    value = slope * slope + kFloor;
  }
}

// One layer, with both networks standing just before it.
class LayerTuner {
 public:
  LayerTuner(const Calibration& calibration, const Assembly& assembly, const Assembly::Layer& layer,
             const Frontier& floats, const Frontier& integers, size_t samples)
      : calibration_(calibration),
        node_(calibration.graph.nodes[layer.float_node]),
        weights_(assembly.weights_of(calibration.graph, layer)),
        patches_(calibration.graph, node_, samples, places_wanted(weights_.shape())) {
    const Node& twin = assembly.graph.nodes[layer.node];
    float_sources_ = floats.values(node_.inputs[kSource], patches_.layout());
    integer_sources_ = integers.values(twin.inputs[kSource], patches_.layout());
    if (node_.has_residual()) {
      float_residuals_ = floats.values(node_.inputs[kResidual], patches_.layout());
      integer_residuals_ = integers.values(twin.inputs[kResidual], patches_.layout());
    }
    const Quantization& source = assembly.graph.type(twin.inputs[kSource]).quant;
    for (int64_t c = 0; c < weights_.shape().groups * weights_.shape().group_inputs; ++c) {
      float_units_.zero_points.push_back(0);
      float_units_.factors.push_back(1 / source.step(c));
      integer_units_.zero_points.push_back(static_cast<float>(source.zero_point(c)));
      integer_units_.factors.push_back(1);
    }
  }

  // Returns the weights, and whether any group kept its refit.
  std::pair<IntegerWeights, bool> fit(size_t training_samples, bool refit,
                                      const QuantizeOptions& options) const {
    const FilterShape& shape = weights_.shape();
    // Neighbouring groups share cache lines, so they are gathered together.
    const int64_t together = std::max<int64_t>(16 / shape.group_inputs, 1);
    std::vector<FittedGroup> fitted(shape.groups);
    parallel_for(ceil_div(shape.groups, together), [&](size_t task, size_t /*worker*/) {
      const int64_t first = static_cast<int64_t>(task) * together;
      const int64_t count = std::min(together, shape.groups - first);
      std::vector<Matrix> floats = patches_.sources(float_sources_, float_units_, first, count);
      std::vector<Matrix> codes = patches_.sources(integer_sources_, integer_units_, first, count);
      for (int64_t i = 0; i < count; ++i) {
        GroupEvidence evidence = weigh(first + i, std::move(floats[i]), std::move(codes[i]), options.isa);
        evidence.training_rows = static_cast<int64_t>(training_samples) * patches_.places_per_sample();
        fitted[first + i] = fit_group(weights_, first + i, evidence, refit && shape.fan_in() <= kLargestRefit,
                                      options.correct_bias, options.isa);
      }
    });
    RoundedRows all;
    const auto append = [](std::vector<float>& to, const std::vector<float>& more) {
      to.insert(to.end(), more.begin(), more.end());
    };
    for (const FittedGroup& group : fitted) {
      append(all.codes.values, group.rows.codes.values);
      append(all.steps, group.rows.steps);
      append(all.bias_shifts, group.rows.bias_shifts);
    }
    return {weights_.pack(all), std::ranges::any_of(fitted, &FittedGroup::refitted)};
  }

 private:
  // The layer's own activation, or the clamp that stands for one that follows it.
  Function effective_activation() const {
    const Range useful = calibration_.useful[node_.output];
    return activation_of(node_.op)->is_identity() ? Function::clamp(useful.low, useful.high)
                                                  : *activation_of(node_.op);
  }

  GroupEvidence weigh(int64_t group, Matrix floats, Matrix codes, const std::string& isa) const {
    const int64_t outputs = weights_.shape().group_outputs();
    const Matrix rows = weights_.rows().row_block(group * outputs, outputs);
    const Function activation = effective_activation();
    const bool is_linear = activation == Function::clamp(-kInfinity, kInfinity);
    const Matrix residual = node_.has_residual() ? patches_.results(float_residuals_, group) : Matrix();
    Matrix relevance = is_linear ? Matrix(floats.rows, outputs) : times_transposed(floats, rows, isa);
    if (is_linear) {
      std::ranges::fill(relevance.values, 1.0F);
    } else {
      if (node_.has_residual()) relevance += residual;
      for (int64_t place = 0; place < relevance.rows; ++place) {
        for (int64_t o = 0; o < outputs; ++o) relevance(place, o) += weights_.mean_bias(group * outputs + o);
      }
      turn_into_relevance(activation, relevance.values);
    }
    floats -= codes;
    GroupEvidence evidence = {.codes = std::move(codes),
                              .shortfall = times_transposed(floats, rows, isa),
                              .relevance = std::move(relevance),
                              .is_linear = is_linear};
    if (node_.has_residual()) {
      evidence.shortfall += residual;
      evidence.shortfall -= patches_.results(integer_residuals_, group);
    }

    std::vector<double> importance(outputs);
    for (int64_t o = 0; o < outputs; ++o) {
      importance[o] = calibration_.importance[calibration_.channels.id(node_.output, group * outputs + o)];
    }
    const double highest = std::ranges::max(importance);
    for (const double value : importance) evidence.importance.push_back(static_cast<float>(value / highest));
    return evidence;
  }

  const Calibration& calibration_;
  const Node& node_;
  LayerWeights weights_;
  Patches patches_;
  std::vector<Array> float_sources_;
  std::vector<Array> integer_sources_;
  std::vector<Array> float_residuals_;
  std::vector<Array> integer_residuals_;
  Patches::Units float_units_;
  Patches::Units integer_units_;
};

}  // namespace

void tune_layers(const Calibration& calibration, const Settings& settings, const UsedSamples& samples,
                 Assembly& assembly) {
  const QuantizeOptions& options = settings.options;
  if (options.fast || (!options.correct_bias && !options.refit)) return;
  Subset subset = load_subset(calibration.graph, samples,
                              Frontier::peak_bytes(calibration.graph) + Frontier::peak_bytes(assembly.graph));
  const size_t count = subset.inputs.size();
  if (count == 0) {
    warn("no calibration sample has the model's own input size, so the layer-by-layer steps are skipped");
    return;
  }
  Frontier floats(calibration.graph, subset.inputs, samples.isa);
  Frontier integers(assembly.graph, subset.inputs, samples.isa);
  subset.inputs.clear();

  Progress progress("tuning layers", assembly.layers.size());
  for (Assembly::Layer& layer : assembly.layers) {
    Frontier::advance_together(floats, layer.float_node, integers, layer.node);
    if (assembly.graph.type(assembly.graph.nodes[layer.node].output).elements() > 0) {
      const auto [weights, refitted] =
          LayerTuner(calibration, assembly, layer, floats, integers, count)
              .fit(subset.training, options.refit && count >= kFewestSamples, options);
      assembly.set_weights(layer, weights);
      layer.refitted = refitted;
    }
    progress.advance();
  }
}

}  // namespace qport::quantizer
