#include <cmath>
#include <map>

#include "ir/rewriter.h"
#include "quantizer/calibration/gates.h"
#include "quantizer/reshaping/gate_choice.h"
#include "quantizer/reshaping/reshaping.h"
#include "quantizer/reshaping/shared_scales.h"

namespace qport::quantizer {
namespace {

// A scaled channel stays this far inside a clamp's limit. It is about what margin() gives a large map.
constexpr float kClampMargin = 1.2F;

using Gains = std::vector<float>;

bool is_unity(const Gains& gains) {
  return std::ranges::all_of(gains, [](float gain) { return gain == 1; });
}

void scale_along(Array& array, int64_t axis, const Gains& gains) {
  const AxisSplit split = split_at(array.shape(), axis);
  const std::span<float> values = array.mutable_values<float>();
  for (int64_t run = 0; run < split.outer * split.size; ++run) {
    for (float& value : values.subspan(run * split.inner, split.inner)) value *= gains[run % split.size];
  }
}

// The operands whose gain the node's result takes on; none if it cannot take any.
std::vector<size_t> operands_sharing_gain(const Graph& graph, const Node& node) {
  const Function* function = final_function(node.op);
  if (function != nullptr && !passes_gains(*function)) return {};
  if (is_layer(node.op)) return node.has_residual() ? std::vector<size_t>{kResidual} : std::vector<size_t>{};
  if (facts_of(node.op).flow == Flow::Mixed) return {};
  if (const auto* pad = node.as<Pad>(); pad != nullptr && pad->mode == PadMode::Constant && pad->value != 0)
    return {};
  if (const auto* binary = node.as<Binary>()) {
    using enum BinaryKind;
    const bool second_is_larger =
        graph.type(node.inputs[1]).elements() > graph.type(node.inputs[0]).elements();
    if (binary->kind == Mul) return {second_is_larger ? size_t{1} : size_t{0}};
    if (binary->kind == PRelu) return {0};
    if (binary->kind != Add && binary->kind != Sub && binary->kind != Max && binary->kind != Min) return {};
  }
  std::vector<size_t> all(facts_of(node.op).takes == Takes::NumbersAndIndices ? 1 : node.inputs.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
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
        classes_(channels_.total()),
        allowed_(channels_.total(), kInfinity),
        scales_(shared_scales(calibration, plan_, settings.rules)) {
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
      if (node.as<Concat>() != nullptr) return rescale_joined_constants(edit, node);
      return is_layer(node.op) ? rescale_layer(edit, node) : std::nullopt;
    });
    return changed ? std::optional(std::move(graph)) : std::nullopt;
  }

 private:
  void pin(TensorId id) {
    for (const ChannelId channel : channels_.of(id)) allowed_[channel] = 1;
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
    for (size_t index = 0; index < graph_.nodes.size(); ++index) {
      const std::optional<GatedActivation> gated = gated_activation(graph_, calibration_.uses, index);
      const TensorId result = graph_.nodes[index].output;
      if (!gated || !plan_.tensors[gated->x].has_codes || graph_.type(result).rank() != 4 ||
          channels_.axis(gated->x) != 1 || channels_.axis(result) != 1)
        continue;
      for (const size_t node : gated->nodes) {
        is_gated[node] = true;
        if (node != index) pin(graph_.nodes[node].output);
      }
      for (int64_t c = 0; c < channels_.count(result); ++c)
        classes_.unite(channels_.id(gated->x, c), channels_.id(result, c));
      gates_.emplace(result, *gated);
    }
    return is_gated;
  }

  void choose_gains() {
    Gains limits(channels_.total(), kInfinity);
    for (ChannelId c = 0; c < channels_.total(); ++c)
      limits[classes_.find(c)] = std::min(limits[classes_.find(c)], allowed_[c]);
    std::vector<SharedScale> scales = scales_;
    for (SharedScale& scale : scales) {
      for (SharedScale::Channel& channel : scale.channels) channel.gain = classes_.find(channel.gain);
    }
    std::vector<GateCandidate> candidates;
    for (const TensorId result : std::views::keys(gates_)) {
      GateCandidate& gate =
          candidates.emplace_back(GateCandidate{.elements = graph_.type(result).elements()});
      for (const ChannelId channel : channels_.of(result)) gate.gains.push_back(classes_.find(channel));
    }
    shut_idle_gates(graph_, candidates, scales, limits);
    const Gains of_classes = search_gains(scales, limits);
    for (ChannelId c = 0; c < channels_.total(); ++c) gains_.push_back(of_classes[classes_.find(c)]);
  }

  // A channel may be scaled until it comes near a clamp's limit. One that reaches it already is left alone.
  void stay_within(const Function& function, TensorId id) {
    for (const ChannelId channel : channels_.of(id)) {
      const Range range = calibration_.statistics[channel].range.times(kClampMargin);
      if (range.high > 0) allowed_[channel] = std::min(allowed_[channel], function.high / range.high);
      if (range.low < 0) allowed_[channel] = std::min(allowed_[channel], function.low / range.low);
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
      float& allowed = allowed_[channels_.id(layer.output, o)];
      allowed = std::min(allowed, peaks[o] > 0 ? largest / peaks[o] : 1);
    }
  }

  void constrain(size_t index) {
    const Node& node = graph_.nodes[index];
    std::vector<size_t> sharing = operands_sharing_gain(graph_, node);
    if (node.as<Concat>() != nullptr)
      std::erase_if(sharing,
                    [&](size_t operand) { return graph_.constant(node.inputs[operand]) != nullptr; });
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
      for (const auto [from, to] : channels_.links(index, operand)) classes_.unite(from, to);
    }
    const Function* function = final_function(node.op);
    if (function != nullptr) stay_within(*function, node.output);
    if (is_layer(node.op) && !settings_.per_channel_filter(node)) keep_filter_scale(node);
  }

  // Where tensors are float between layers, a multiplication can give a source the gains that could not be
  // folded into its producer. It is worth its cost when it halves the noise.
  std::optional<Gains> gains_for_a_multiply(TensorId source) const {
    if (!settings_.rules.float_between_layers || plan_.tensors[source].before_layers) return std::nullopt;
    const auto scale = std::ranges::find(scales_, channels_.id(source, 0),
                                         [](const SharedScale& each) { return each.channels[0].gain; });
    if (scale == scales_.end() || channels_.count(source) < 2) return std::nullopt;
    SharedScale alone = *scale;
    for (size_t c = 0; c < alone.channels.size(); ++c) alone.channels[c].gain = c;
    Gains remaining = search_gains({&alone, 1}, Gains(alone.channels.size(), kInfinity));
    if (scale->noise(gains_) <= 2 * alone.noise(remaining)) return std::nullopt;
    for (size_t c = 0; c < remaining.size(); ++c) remaining[c] /= gains_[scale->channels[c].gain];
    return remaining;
  }

  TensorId multiplied(Rewriter& edit, TensorId source, const Gains& gains) {
    const auto [known, is_new] = multiplied_.try_emplace(source);
    if (!is_new) return known->second;
    Shape shape(graph_.type(source).rank(), 1);
    shape[channels_.axis(source).value_or(0)] = std::ssize(gains);
    edit.set_name(graph_.tensors[source].name + "#equalized");
    known->second = edit.binary(BinaryKind::Mul, source, edit.constant(Array::floats(shape, gains)));
    std::vector<Tensor>& tensors = edit.graph().tensors;
    record(tensors[known->second].origin = tensors[source].origin, source, gains);
    return known->second;
  }

  std::optional<TensorId> rescale_joined_constants(Rewriter& edit, Node concat) const {
    const Gains gains = gains_of(concat.output);
    if (is_unity(gains)) return std::nullopt;
    const int64_t axis = channels_.axis(concat.output).value();
    auto first = gains.begin();
    for (TensorId& part : concat.inputs) {
      const int64_t channels = edit.shape(part)[axis];
      if (std::optional<Array> constant = edit.value(part)) {
        scale_along(*constant, axis, {first, first + channels});
        part = edit.constant(*constant);
      }
      if (concat.as<Concat>()->axis == axis) first += channels;
    }
    return edit.add(concat.op, concat.inputs);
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
  DisjointSets classes_;
  Gains allowed_;
  std::vector<SharedScale> scales_;
  std::map<TensorId, GatedActivation> gates_;  // by result
  Gains gains_;
  std::map<TensorId, TensorId> multiplied_;
};

}  // namespace

std::optional<Graph> equalize_ranges(const Calibration& calibration, const Settings& settings) {
  return Equalizer(calibration, settings).apply();
}

}  // namespace qport::quantizer
