// Where an integer layer meets a float operator, such as a normalization or a float residual stream, a float
// Mul and Add can give each channel any gain and offset, and the layer's weights undo them. Behind a layer
// normalization this is SmoothQuant with the shift of Outlier Suppression+.
#include <map>

#include "ir/rewriter.h"
#include "quantizer/reshaping/added_layers.h"
#include "quantizer/reshaping/border_maps.h"
#include "quantizer/reshaping/detours.h"
#include "quantizer/reshaping/reshaping.h"

namespace qport::quantizer {
namespace {

using passes::ChannelMap;

// x = clamp(x) + (x - clamp(x)). The first term has a layer of its own, and so a fine step. The second is
// exactly zero for most values.
TensorId add_with_fine_copy(Builder& build, const Node& layer) {
  constexpr Function kUnitClamp = Function::clamp(-1, 1);  // every target's layers can end with it
  Operator clamped = layer.op;
  *activation_of(clamped) = kUnitClamp;
  const TensorId coarse = build.add(layer.op, layer.inputs);
  const TensorId beyond = build.binary(BinaryKind::Sub, coarse, build.unary(kUnitClamp, coarse));
  return build.binary(BinaryKind::Add, build.add(clamped, layer.inputs), beyond);
}

class Borders {
 public:
  Borders(const Calibration& calibration, const Settings& settings)
      : calibration_(calibration), old_(calibration.graph), settings_(settings), plan_(old_, settings) {
    std::vector<bool> reaches_a_layer(old_.tensors.size());
    std::vector<bool> at_a_detour(old_.tensors.size());  // equalization serves those
    for (size_t index = old_.nodes.size(); index-- > 0;) {
      const Node& node = old_.nodes[index];
      for (const TensorId input : node.inputs) {
        if (is_layer(node.op) || reaches_a_layer[node.output]) reaches_a_layer[input] = true;
      }
      if (const std::optional<Detour> detour = find_detour(calibration, plan_, settings, index))
        at_a_detour[detour->x] = at_a_detour[node.output] = true;
      if (!plan_.tensors[node.output].has_codes || calibration.channels.count(node.output) < 2 ||
          at_a_detour[node.output])
        continue;
      if (!plan_.nodes[index].writes_codes) {
        consider_source(node.output);
      } else if (reaches_a_layer[node.output]) {
        consider_result(node);
      }
    }
  }

  std::optional<Graph> apply() {
    if (of_sources_.empty() && of_results_.empty()) return std::nullopt;
    Graph graph = old_;
    rewrite(graph, [&](Rewriter& edit, const Node& node) -> std::optional<TensorId> {
      if (!is_layer(node.op)) return std::nullopt;
      if (!of_sources_.contains(node.inputs[kSource]) && !of_results_.contains(node.output))
        return std::nullopt;
      return with_maps(edit, node);
    });
    return graph;
  }

 private:
  // A float tensor that is quantized for layers only.
  void consider_source(TensorId id) {
    if (plan_.tensors[id].before_layers) return;
    bool may_shift = true;
    for (const size_t index : calibration_.uses.consumers(id)) {
      const Node& reader = old_.nodes[index];
      if (!plan_.nodes[index].integer) continue;
      if (!passes::has_plain_weights(old_, reader) || reader.inputs[kSource] != id) return;
      may_shift = may_shift && passes::reads_no_padding(old_, reader);
    }
    if (auto map = BorderMaps(calibration_, plan_, id).choose(may_shift))
      of_sources_.emplace(id, std::move(*map));
  }

  // A layer's result that is only dequantized.
  void consider_result(const Node& layer) {
    if (plan_.tensors[layer.output].read_as_codes || !passes::has_plain_weights(old_, layer) ||
        layer.has_residual() || !settings_.per_channel_filter(layer))
      return;
    const Function& activation = *activation_of(layer.op);
    if (!activation.is_identity() && activation != Function::relu()) return;
    const BorderMaps maps(calibration_, plan_, layer.output);
    std::optional<ChannelMap> map = wants_fine_copy(layer) ? maps.choose_for_fine_copy() : std::nullopt;
    if (map) {
      copied_.insert(layer.output);
    } else {
      // Behind an offset, the values that its readers shut off would set the range again.
      map = maps.choose(activation.is_identity() && calibration_.useful[layer.output].low == -kInfinity);
    }
    if (map) of_results_.emplace(layer.output, std::move(*map));
  }

  // A picture's smooth patches give the first layer tiny results. A normalization magnifies those, and their
  // rounding errors with them.
  bool wants_fine_copy(const Node& layer) const {
    constexpr double kMostWork = 0.05;  // of the whole graph's; a judgement
    const Plan::TensorPlan& result = plan_.tensors[layer.output];
    return plan_.tensors[layer.inputs[kSource]].before_layers && result.is_normalized &&
           result.dtype != DataType::QS16 && activation_of(layer.op)->is_identity() &&
           work_of(old_, layer) <= kMostWork * work_of(old_);
  }

  void note_origin(Rewriter& edit, TensorId mapped, TensorId original, const ChannelMap& map) const {
    Origin& origin = edit.graph().tensors[mapped].origin = old_.tensors[original].origin;
    record_map(origin, calibration_.channels.axis(original).value(), map);
  }

  TensorId mapped_source(Rewriter& edit, TensorId source, const ChannelMap& map) {
    const auto [known, is_new] = mapped_.try_emplace(source, source);
    if (!is_new) return known->second;
    TensorId& x = known->second;
    edit.set_name(old_.tensors[source].name + "#equalized");
    const int64_t axis = calibration_.channels.axis(source).value();
    if (map.has_offsets()) x = by_channel(edit, BinaryKind::Sub, x, axis, map.offsets);
    x = by_channel(edit, BinaryKind::Mul, x, axis, map.gains);
    note_origin(edit, x, source, map);
    return x;
  }

  TensorId with_maps(Rewriter& edit, Node layer) {
    if (const auto found = of_sources_.find(layer.inputs[kSource]);
        found != of_sources_.end() && plan_.nodes[calibration_.uses.producer(layer.output).value()].integer) {
      passes::map_source(edit.graph(), layer, found->second);
      layer.inputs[kSource] = mapped_source(edit, found->first, found->second);
    }
    edit.set_name(layer.name);
    const auto found = of_results_.find(layer.output);
    if (found == of_results_.end()) return edit.add(layer.op, layer.inputs);

    const ChannelMap& map = found->second;
    passes::map_result(edit.graph(), layer, map);
    TensorId x =
        copied_.contains(layer.output) ? add_with_fine_copy(edit, layer) : edit.add(layer.op, layer.inputs);
    note_origin(edit, x, layer.output, map);
    const int64_t axis = calibration_.channels.axis(layer.output).value();
    x = by_channel(edit, BinaryKind::Mul, x, axis, inverses(map.gains));
    return map.has_offsets() ? by_channel(edit, BinaryKind::Add, x, axis, map.offsets) : x;
  }

  const Calibration& calibration_;
  const Graph& old_;
  const Settings& settings_;
  Plan plan_;
  std::map<TensorId, ChannelMap> of_sources_;
  std::map<TensorId, ChannelMap> of_results_;
  std::set<TensorId> copied_;  // those results that get a fine copy
  std::map<TensorId, TensorId> mapped_;
};

}  // namespace

std::optional<Graph> equalize_at_float_borders(const Calibration& calibration, const Settings& settings) {
  return Borders(calibration, settings).apply();
}

}  // namespace qport::quantizer
