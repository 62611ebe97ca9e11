#include <cmath>
#include <map>

#include "ir/rewriter.h"
#include "passes/projections.h"
#include "quantizer/calibration/gates.h"
#include "quantizer/reshaping/added_layers.h"
#include "quantizer/reshaping/bundles.h"
#include "quantizer/reshaping/detours.h"
#include "quantizer/reshaping/gain_rules.h"
#include "quantizer/reshaping/reshaping.h"
#include "quantizer/reshaping/shared_scales.h"
#include "quantizer/reshaping/spreads.h"

namespace qport::quantizer {
namespace {

// A scaled channel stays this far inside a clamp's limit. It is about what margin() gives a large map.
constexpr float kClampMargin = 1.2F;

// Each costs a search of its residual stream. The early ones are those that were seen to gain.
constexpr size_t kMostSkips = 24;

// Two conversions and two multiplications.
constexpr int64_t kPassesOfADetour = 4;

using Gains = std::vector<float>;

bool is_unity(const Gains& gains) {
  return std::ranges::all_of(gains, [](float gain) { return gain == 1; });
}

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

// For a constant that broadcasts to a tensor of that rank, with the channels along that axis.
Array with_gains(Array constant, size_t rank, int64_t axis, const Gains& gains) {
  if (constant.elements() == 1) {
    Shape shape(rank, 1);
    shape[axis] = std::ssize(gains);
    constant = Array::floats(shape, std::vector(gains.size(), constant.values<float>()[0]));
  }
  scale_along(constant, axis - static_cast<int64_t>(rank - constant.type().rank()), gains);
  return constant;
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
  }

  std::optional<Graph> apply() {
    Graph graph = graph_;
    for (TensorId id = 0; id < graph.tensors.size(); ++id) record(graph.tensors[id].origin, id, gains_of(id));
    const bool changed = rewrite(graph, [&](Rewriter& edit, const Node& node) -> std::optional<TensorId> {
      if (const auto gate = gates_.find(node.output); gate != gates_.end()) {
        const Gains gains = gains_of(node.output);
        if (!is_unity(gains)) return add_with_gains(edit, gate->second, gate->second.x, gains);
      }
      if (const auto detour = detours_.find(node.output); detour != detours_.end()) {
        const Gains incoming = gains_of(detour->second.x);
        const Gains outgoing = gains_of(node.output);
        if (!is_unity(incoming) || !is_unity(outgoing))
          return add_detour(edit, calibration_, detour->second, incoming, outgoing);
      }
      if (is_layer(node.op)) return rescale_layer(edit, node);
      const std::optional<TensorId> sum = rescale_skips(edit, node);
      return sum ? sum : rescale_constants(edit, node);
    });
    return changed ? std::optional(std::move(graph)) : std::nullopt;
  }

 private:
  void pin(TensorId id) {
    for (const ChannelId channel : channels_.of(id)) problem_.limits[channel] = GainLimit::pinned();
  }

  Gains gains_of(TensorId id) const {
    const auto first = gains_.begin() + static_cast<int64_t>(channels_.id(id, 0));
    return {first, first + channels_.count(id)};
  }

  void record(Origin& origin, TensorId id, const Gains& gains) const {
    if (is_unity(gains)) return;
    origin.axis = channels_.axis(id).value_or(origin.axis);
    origin.gains.resize(gains.size(), 1);
    for (size_t c = 0; c < gains.size(); ++c) origin.gains[c] *= gains[c];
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
        detours_.emplace(graph_.nodes[index].output, *detour);
      }
      const std::optional<GatedActivation> gated = gated_activation(graph_, calibration_.uses, index);
      const TensorId result = graph_.nodes[index].output;
      if (!gated || gated->has_twin || !plan_.tensors[gated->x].has_codes ||
          !can_have_gate_layer(graph_, channels_, *gated))
        continue;
      set_aside(gated->nodes);
      for (int64_t c = 0; c < channels_.count(result); ++c)
        problem_.classes.unite(channels_.id(gated->x, c), channels_.id(result, c));
      gates_.emplace(result, *gated);
    }
    return is_gated;
  }

  // A feature map that goes around a block to an integer sum. It may take the sum's gains from a layer.
  bool is_skip(size_t index, size_t operand) const {
    const Node& sum = graph_.nodes[index];
    const TensorId input = sum.inputs[operand];
    const auto* binary = sum.as<Binary>();
    const auto is_constant = [&](TensorId id) { return graph_.constant(id) != nullptr; };
    return skips_.size() < kMostSkips && binary != nullptr && binary->kind == BinaryKind::Add &&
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
    for (const passes::Operand& skip : skips_) skips.push_back(as_candidate(skip));
    const std::vector<bool> is_rescaled = choose_rescaled_skips(graph_, skips, problem_);
    for (size_t k = skips_.size(); k-- > 0;) {
      if (!is_rescaled[k]) skips_.erase(skips_.begin() + static_cast<ptrdiff_t>(k));
    }
    std::vector<GateCandidate> gates;
    for (const auto& [result, gate] : gates_) {
      // CPU runtimes spell a hard-swish out in three passes, and with a layer it takes two.
      if (gate.is_hard) continue;
      if (!is_unity(factors_of_copies(graph_.tensors[result].origin))) continue;  // they need their gains
      gates.push_back({.elements = graph_.type(result).elements()});
      std::ranges::copy(channels_.of(result), std::back_inserter(gates.back().gains));
    }
    for (const auto& [result, detour] : detours_) {
      gates.push_back({.elements = kPassesOfADetour * graph_.type(result).elements(), .is_detour = true});
      for (const TensorId id : {detour.x, result})
        std::ranges::copy(channels_.of(id), std::back_inserter(gates.back().gains));
    }
    shut_idle_gates(graph_, gates, problem_);
    gains_ = problem_.solve();
    set_copies_apart();
  }

  void set_copies_apart() {
    Gains of_classes(gains_.size(), 1);
    for (TensorId id = 0; id < graph_.tensors.size(); ++id) {
      if (channels_.axis(id) != graph_.tensors[id].origin.axis) continue;
      const Gains factors = factors_of_copies(graph_.tensors[id].origin);
      for (int64_t c = 0; c < std::ssize(factors); ++c)
        of_classes[problem_.classes.find(channels_.id(id, c))] = factors[c];
    }
    for (ChannelId c = 0; c < gains_.size(); ++c) {
      if (problem_.limits[c].most <= 1) of_classes[problem_.classes.find(c)] = 1;
    }
    for (ChannelId c = 0; c < gains_.size(); ++c) gains_[c] *= of_classes[problem_.classes.find(c)];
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
        skips_.push_back({index, operand});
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
    if (scale->noise(gains_) <= 2 * alone.noise(remaining)) return std::nullopt;
    for (size_t c = 0; c < remaining.size(); ++c) remaining[c] /= gains_[scale->channels[c].gain];
    return remaining;
  }

  TensorId multiplied(Rewriter& edit, TensorId source, const Gains& gains) {
    const auto [known, is_new] = multiplied_.try_emplace(source);
    if (!is_new) return known->second;
    edit.set_name(graph_.tensors[source].name + "#equalized");
    known->second = by_channel(edit, BinaryKind::Mul, source, channels_.axis(source).value(), gains);
    std::vector<Tensor>& tensors = edit.graph().tensors;
    record(tensors[known->second].origin = tensors[source].origin, source, gains);
    return known->second;
  }

  std::optional<TensorId> rescale_skips(Rewriter& edit, Node sum) const {
    bool changed = false;
    for (const auto& [index, operand] : skips_) {
      if (graph_.nodes[index].output != sum.output) continue;
      Gains ratios = gains_of(sum.output);
      std::ranges::transform(ratios, gains_of(graph_.nodes[index].inputs[operand]), ratios.begin(),
                             std::divides());
      edit.set_name(sum.name + "#skip");
      sum.inputs[operand] = add_channel_map(edit, sum.inputs[operand], ratios, Gains(ratios.size()));
      changed = true;
    }
    edit.set_name(sum.name);
    return changed ? std::optional(edit.add(sum.op, sum.inputs)) : std::nullopt;
  }

  std::optional<TensorId> rescale_constants(Rewriter& edit, Node node) const {
    const Gains gains = gains_of(node.output);
    if (is_unity(gains)) return std::nullopt;
    const int64_t axis = channels_.axis(node.output).value();
    const auto* concat = node.as<Concat>();
    const bool joins_channels = concat != nullptr && concat->axis == axis;
    auto first = gains.begin();
    bool changed = false;
    for (const size_t operand : operands_sharing_gain(graph_, node)) {
      TensorId& input = node.inputs[operand];
      const int64_t channels = joins_channels ? edit.shape(input)[axis] : std::ssize(gains);
      if (const std::optional<Array> constant = edit.value(input)) {
        input = edit.constant(
            with_gains(*constant, edit.type(node.output).rank(), axis, {first, first + channels}));
        changed = true;
      }
      if (joins_channels) first += channels;
    }
    return changed ? std::optional(edit.add(node.op, node.inputs)) : std::nullopt;
  }

  std::optional<TensorId> rescale_layer(Rewriter& edit, const Node& layer) {
    std::vector<TensorId> inputs = layer.inputs;
    Gains incoming = gains_of(inputs[kSource]);
    const Gains outgoing = gains_of(layer.output);
    const bool is_integer = plan_.nodes[calibration_.uses.producer(layer.output).value_or(0)].integer;
    if (const std::optional<Gains> more = gains_for_a_multiply(inputs[kSource]); more && is_integer) {
      inputs[kSource] = multiplied(edit, inputs[kSource], *more);
      for (size_t c = 0; c < incoming.size(); ++c) incoming[c] *= (*more)[c];
    }
    if (is_unity(incoming) && is_unity(outgoing)) return std::nullopt;

    Array filter = *graph_.constant(inputs[kFilter]);
    Array bias = *graph_.constant(inputs[kBias]);
    if (!is_unity(incoming)) {
      FilterShape(graph_, layer)
          .for_each_kernel(filter.mutable_values<float>(),
                           [&](int64_t, int64_t channel, std::span<float> taps) {
                             for (float& weight : taps) weight /= incoming[channel];
                           });
    }
    if (!is_unity(outgoing)) {
      scale_along(filter, 0, outgoing);
      scale_along(bias, bias.type().rank() == 1 ? 0 : layer_channel_axis(layer.op, bias.type().rank()),
                  outgoing);
    }
    inputs[kFilter] = edit.constant(filter, graph_.tensors[inputs[kFilter]].name);
    inputs[kBias] = edit.constant(bias, graph_.tensors[inputs[kBias]].name);
    edit.set_name(layer.name);
    return edit.add(layer.op, inputs);
  }

  const Calibration& calibration_;
  const Graph& graph_;
  const Channels& channels_;
  const Settings& settings_;
  Plan plan_;
  GainProblem problem_;
  std::vector<passes::Operand> skips_;         // once the gains are chosen, only those that get a layer
  std::map<TensorId, GatedActivation> gates_;  // these two by result
  std::map<TensorId, Detour> detours_;
  Gains gains_;
  std::map<TensorId, TensorId> multiplied_;
};

}  // namespace

std::optional<Graph> equalize_ranges(const Calibration& calibration, const Settings& settings) {
  return Equalizer(calibration, settings).apply();
}

}  // namespace qport::quantizer
