// Chooses the gains of a whole graph: which channels must share one, and which may take none.
#include <cmath>
#include <map>

#include "quantizer/calibration/gates.h"
#include "quantizer/reshaping/added_layers.h"
#include "quantizer/reshaping/apply_gains.h"
#include "quantizer/reshaping/gain_rules.h"
#include "quantizer/reshaping/reshaping.h"
#include "quantizer/reshaping/shared_scales.h"

namespace qport::quantizer {
namespace {

// A scaled channel stays this far inside a clamp's limit. It is about what margin() gives a large map.
constexpr float kClampMargin = 1.2F;

// Each costs a search of its residual stream. The early ones are those that were seen to gain.
constexpr size_t kMostSkips = 24;

// Two conversions and two multiplications.
constexpr int64_t kPassesOfADetour = 4;

// Copies of one channel need different gains, or their rounding errors would be the same.
Gains factors_of_copies(const Origin& origin) {
  constexpr float kSpread = 0.2F;  // a judgement: one whole step, five steps from zero
  std::map<int64_t, float> copies;
  Gains factors;
  for (const int64_t channel : origin.channels) factors.push_back(copies[channel]++);
  for (size_t c = 0; c < factors.size(); ++c)
    factors[c] = 1 - kSpread * factors[c] / copies[origin.channels[c]];
  return factors;
}

// Channels that must have the same gain form a class. Its limit is the least that any member allows.
class Equalizer {
 public:
  Equalizer(const Calibration& calibration, const Settings& settings)
      : calibration_(calibration),
        graph_(calibration.graph),
        channels_(calibration.channels),
        settings_(settings),
        plan_(graph_, settings),
        problem_(channels_.total()) {
    problem_.scales = shared_scales(calibration, plan_, settings.rules);
    for (const Port& port : graph_.inputs) pin(port.tensor);
    for (const Port& port : graph_.outputs) pin(port.tensor);
    for (TensorId id = 0; id < graph_.tensors.size(); ++id) {
      if (!channels_.axis(id)) pin(id);
    }
    const std::vector<bool> is_gated = link_through_gates();
    for (size_t index = 0; index < graph_.nodes.size(); ++index) {
      if (!is_gated[index]) constrain(index);
    }
    choose_gains();
    choose_multiplies();
  }

  const GainChoice& choice() const { return choice_; }

 private:
  void pin(TensorId id) {
    for (const ChannelId channel : channels_.of(id)) problem_.limits[channel] = GainLimit::pinned();
  }

  // Returns which nodes belong to such activations.
  std::vector<bool> link_through_gates() {
    std::vector<bool> is_gated(graph_.nodes.size());
    // The gate's filter holds the gains' inverses, so it needs a scale for each.
    if (settings_.options.per_tensor) return is_gated;
    const auto set_aside = [&](const std::vector<size_t>& nodes) {
      for (const size_t node : nodes) {
        is_gated[node] = true;
        if (node != nodes.back()) pin(graph_.nodes[node].output);
      }
    };
    for (size_t index = 0; index < graph_.nodes.size(); ++index) {
      if (const std::optional<Detour> detour = find_detour(calibration_, plan_, settings_, index)) {
        set_aside(detour->nodes);
        choice_.detours.emplace(graph_.nodes[index].output, *detour);
      }
      const std::optional<GatedActivation> gated = gated_activation(graph_, calibration_.uses, index);
      const TensorId result = graph_.nodes[index].output;
      if (!gated || gated->has_twin || !plan_.tensors[gated->x].has_codes ||
          !can_have_gate_layer(graph_, channels_, *gated))
        continue;
      set_aside(gated->nodes);
      for (int64_t c = 0; c < channels_.count(result); ++c)
        problem_.classes.unite(channels_.id(gated->x, c), channels_.id(result, c));
      choice_.gates.emplace(result, *gated);
    }
    return is_gated;
  }

  // A feature map that goes around a block to an integer sum. It may take the sum's gains from a layer.
  bool is_skip(size_t index, size_t operand) const {
    const Node& sum = graph_.nodes[index];
    const TensorId input = sum.inputs[operand];
    const auto* binary = sum.as<Binary>();
    const auto is_constant = [&](TensorId id) { return graph_.constant(id) != nullptr; };
    return choice_.skips.size() < kMostSkips && binary != nullptr && binary->kind == BinaryKind::Add &&
           plan_.nodes[index].integer && !settings_.options.per_tensor && graph_.type(input).rank() == 4 &&
           channels_.axis(input) == 1 && calibration_.uses.consumers(input).size() > 1 &&
           std::ranges::none_of(sum.inputs, is_constant) && calibration_.tensor_range(input).width() > 0;
  }

  SkipCandidate as_candidate(passes::Operand skip) const {
    const TensorId input = graph_.nodes[skip.first].inputs[skip.second];
    SkipCandidate candidate = {.ties = channels_.links(skip.first, skip.second),
                               .rescaled = {scale_channels(calibration_, plan_, input)},
                               .elements = graph_.type(input).elements()};
    // It has the operand's values, with the gains and the importance of the sum.
    for (size_t c = 0; c < candidate.ties.size(); ++c) {
      const auto [from, to] = candidate.ties[c];
      candidate.rescaled.channels[c].gain = to;
      candidate.rescaled.channels[c].weight *= calibration_.importance[to] / calibration_.importance[from];
    }
    return candidate;
  }

  void choose_gains() {
    std::vector<SkipCandidate> skips;
    for (const passes::Operand& skip : choice_.skips) skips.push_back(as_candidate(skip));
    const std::vector<bool> is_rescaled = choose_rescaled_skips(graph_, skips, problem_);
    for (size_t k = choice_.skips.size(); k-- > 0;) {
      if (!is_rescaled[k]) choice_.skips.erase(choice_.skips.begin() + static_cast<ptrdiff_t>(k));
    }
    std::vector<GateCandidate> gates;
    for (const auto& [result, gate] : choice_.gates) {
      // CPU runtimes spell a hard-swish out in three passes, and with a layer it takes two.
      if (gate.is_hard) continue;
      if (!is_unity(factors_of_copies(graph_.tensors[result].origin))) continue;  // they need their gains
      gates.push_back({.elements = graph_.type(result).elements()});
      std::ranges::copy(channels_.of(result), std::back_inserter(gates.back().gains));
    }
    for (const auto& [result, detour] : choice_.detours) {
      gates.push_back({.elements = kPassesOfADetour * graph_.type(result).elements(), .is_detour = true});
      for (const TensorId id : {detour.x, result})
        std::ranges::copy(channels_.of(id), std::back_inserter(gates.back().gains));
    }
    shut_idle_gates(graph_, gates, problem_);
    choice_.gains = problem_.solve();
    set_copies_apart();
  }

  void set_copies_apart() {
    Gains of_classes(choice_.gains.size(), 1);
    for (TensorId id = 0; id < graph_.tensors.size(); ++id) {
      if (channels_.axis(id) != graph_.tensors[id].origin.axis) continue;
      const Gains factors = factors_of_copies(graph_.tensors[id].origin);
      for (int64_t c = 0; c < std::ssize(factors); ++c)
        of_classes[problem_.classes.find(channels_.id(id, c))] = factors[c];
    }
    for (ChannelId c = 0; c < choice_.gains.size(); ++c) {
      if (problem_.limits[c].most <= 1) of_classes[problem_.classes.find(c)] = 1;
    }
    for (ChannelId c = 0; c < choice_.gains.size(); ++c)
      choice_.gains[c] *= of_classes[problem_.classes.find(c)];
  }

  // A channel may be scaled until it comes near a clamp's limit. One that reaches it already is left alone.
  void stay_within(const Function& function, TensorId id) {
    for (const ChannelId channel : channels_.of(id)) {
      const Range range = calibration_.statistics[channel].range.times(kClampMargin);
      if (range.high > 0) problem_.limits[channel].tighten({function.high / range.high});
      if (range.low < 0) problem_.limits[channel].tighten({function.low / range.low});
    }
  }

  // With one scale for the whole filter, no row may outgrow the largest.
  void keep_filter_scale(const Node& layer) {
    const FilterShape shape(graph_, layer);
    std::vector<float> peaks(shape.outputs);
    shape.for_each_kernel(graph_.constant(layer.inputs[kFilter])->values<float>(),
                          [&](int64_t output, int64_t channel, std::span<const float> taps) {
                            const TensorId source = layer.inputs[kSource];
                            const float reach =
                                channels_.count(source) == 0 || shape.group_inputs > 1
                                    ? 1
                                    : calibration_.statistics[channels_.id(source, channel)].range.width();
                            for (const float weight : taps)
                              peaks[output] = std::max(peaks[output], std::abs(weight) * reach);
                          });
    const float largest = std::ranges::max(peaks);
    for (int64_t o = 0; o < shape.outputs; ++o) {
      problem_.limits[channels_.id(layer.output, o)].tighten({peaks[o] > 0 ? largest / peaks[o] : 1});
    }
  }

  void constrain(size_t index) {
    const Node& node = graph_.nodes[index];
    std::vector<size_t> sharing = operands_sharing_gain(graph_, node);
    if (const std::optional<int64_t> axis = channels_.axis(node.output))
      std::erase_if(sharing,
                    [&](size_t operand) { return takes_gains_itself(graph_, node, operand, *axis); });
    const auto is_unlinked = [&](size_t operand) { return channels_.links(index, operand).empty(); };
    const bool passes = std::ranges::none_of(sharing, is_unlinked) &&
                        (is_layer(node.op) ? passes_gains(*activation_of(node.op)) : !sharing.empty());
    if (!passes) {
      pin(node.output);
      sharing.clear();
    }
    for (size_t operand = is_layer(node.op) ? kFilter : 0; operand < node.inputs.size(); ++operand) {
      if (std::ranges::count(sharing, operand) == 0) pin(node.inputs[operand]);
    }
    for (const size_t operand : sharing) {
      if (is_skip(index, operand)) {
        choice_.skips.push_back({index, operand});
        continue;
      }
      for (const auto [from, to] : channels_.links(index, operand)) problem_.classes.unite(from, to);
    }
    for (const ChannelId channel : channels_.of(node.output))
      problem_.limits[channel].tighten({.may_negate = passes_signs(node)});
    const Function* function = final_function(node.op);
    if (function != nullptr) stay_within(*function, node.output);
    if (is_layer(node.op) && !settings_.per_channel_filter(node)) keep_filter_scale(node);
  }

  // Where tensors are float between layers, a multiplication can give a source the gains that could not be
  // folded into its producer. It is worth its cost when it halves the noise.
  std::optional<Gains> gains_for_a_multiply(TensorId source) const {
    if (!settings_.rules.float_between_layers || plan_.tensors[source].before_layers) return std::nullopt;
    const auto scale = std::ranges::find(problem_.scales, channels_.id(source, 0),
                                         [](const SharedScale& each) { return each.channels[0].gain; });
    if (scale == problem_.scales.end() || channels_.count(source) < 2) return std::nullopt;
    SharedScale alone = *scale;
    for (size_t c = 0; c < alone.channels.size(); ++c) alone.channels[c].gain = c;
    Gains remaining = search_gains({&alone, 1}, std::vector<GainLimit>(alone.channels.size()));
    if (scale->noise(choice_.gains) <= 2 * alone.noise(remaining)) return std::nullopt;
    for (size_t c = 0; c < remaining.size(); ++c) remaining[c] /= choice_.gains[scale->channels[c].gain];
    return remaining;
  }

  void choose_multiplies() {
    for (size_t index = 0; index < graph_.nodes.size(); ++index) {
      const Node& node = graph_.nodes[index];
      if (!is_layer(node.op) || !plan_.nodes[index].integer) continue;
      if (std::optional<Gains> more = gains_for_a_multiply(node.inputs[kSource]))
        choice_.multiplies.emplace(index, std::move(*more));
    }
  }

  const Calibration& calibration_;
  const Graph& graph_;
  const Channels& channels_;
  const Settings& settings_;
  Plan plan_;
  GainProblem problem_;
  GainChoice choice_;  // until the gains are chosen, with every skip that could get a layer
};

}  // namespace

std::optional<Graph> equalize_ranges(const Calibration& calibration, const Settings& settings) {
  return apply_gains(calibration, Equalizer(calibration, settings).choice());
}

}  // namespace qport::quantizer
