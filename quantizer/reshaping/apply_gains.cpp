#include "quantizer/reshaping/apply_gains.h"

#include "ir/rewriter.h"
#include "quantizer/reshaping/bundles.h"
#include "quantizer/reshaping/gain_rules.h"
#include "quantizer/reshaping/spreads.h"

namespace qport::quantizer {
namespace {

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

class GainWriter {
 public:
  GainWriter(const Calibration& calibration, const GainChoice& choice)
      : calibration_(calibration),
        graph_(calibration.graph),
        channels_(calibration.channels),
        choice_(choice) {}

  std::optional<Graph> apply() {
    Graph graph = graph_;
    for (TensorId id = 0; id < graph.tensors.size(); ++id) record(graph.tensors[id].origin, id, gains_of(id));
    const bool changed = rewrite(graph, [&](Rewriter& edit, const Node& node) -> std::optional<TensorId> {
      if (const auto gate = choice_.gates.find(node.output); gate != choice_.gates.end()) {
        const Gains gains = gains_of(node.output);
        if (!is_unity(gains)) return add_with_gains(edit, gate->second, gate->second.x, gains);
      }
      if (const auto detour = choice_.detours.find(node.output); detour != choice_.detours.end()) {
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
  Gains gains_of(TensorId id) const {
    const auto first = choice_.gains.begin() + static_cast<int64_t>(channels_.id(id, 0));
    return {first, first + channels_.count(id)};
  }

  void record(Origin& origin, TensorId id, const Gains& gains) const {
    if (is_unity(gains)) return;
    origin.axis = channels_.axis(id).value_or(origin.axis);
    origin.gains.resize(gains.size(), 1);
    for (size_t c = 0; c < gains.size(); ++c) origin.gains[c] *= gains[c];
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
    for (const auto& [index, operand] : choice_.skips) {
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
    if (const auto more = choice_.multiplies.find(calibration_.uses.producer(layer.output).value());
        more != choice_.multiplies.end()) {
      inputs[kSource] = multiplied(edit, inputs[kSource], more->second);
      for (size_t c = 0; c < incoming.size(); ++c) incoming[c] *= more->second[c];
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
  const GainChoice& choice_;
  std::map<TensorId, TensorId> multiplied_;
};

}  // namespace

bool is_unity(const Gains& gains) {
  return std::ranges::all_of(gains, [](float gain) { return gain == 1; });
}

std::optional<Graph> apply_gains(const Calibration& calibration, const GainChoice& choice) {
  return GainWriter(calibration, choice).apply();
}

}  // namespace qport::quantizer
