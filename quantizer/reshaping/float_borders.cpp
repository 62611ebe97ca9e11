// Where an integer layer meets a float operator, such as a normalization or a float residual stream, a float
// Mul and Add can give each channel any gain and offset, and the layer's weights undo them. Behind a layer
// normalization this is SmoothQuant with the shift of Outlier Suppression+.
#include <cmath>
#include <map>

#include "ir/rewriter.h"
#include "quantizer/calibration/headroom.h"
#include "quantizer/reshaping/reshaping.h"
#include "quantizer/reshaping/spreads.h"
#include "quantizer/scales/balance.h"

namespace qport::quantizer {
namespace {

using passes::ChannelMap;

// A judgement: each added operation has to divide the tensor's predicted noise by this.
constexpr double kWorthAnOperation = 1.4;

// A channel's values as the range should cover them, with room for what calibration did not see.
std::vector<Spread> spreads_with_room(const Calibration& calibration, TensorId tensor, int steps) {
  const Range least = least_channel_range(calibration, tensor, steps);
  const Range useful = calibration.useful[tensor].cut_to(calibration.reachable[tensor]);
  std::vector<Spread> spreads = spreads_of(calibration, tensor);
  for (int64_t c = 0; c < std::ssize(spreads); ++c) {
    auto& [low, mean, high] = spreads[c];
    const float margin =
        calibration.margin(calibration.statistics[calibration.channels.id(tensor, c)].nonzero());
    low = std::clamp(mean + std::min((low - mean) * margin, least.low), useful.low, useful.high);
    high = std::clamp(mean + std::max((high - mean) * margin, least.high), useful.low, useful.high);
  }
  return spreads;
}

class BorderMaps {
 public:
  BorderMaps(const Calibration& calibration, const Plan& plan, TensorId tensor)
      : calibration_(calibration),
        plan_(plan),
        tensor_(tensor),
        steps_(static_cast<float>(1 << info(plan.tensors[tensor].dtype).bits)),
        spreads_(spreads_with_room(calibration, tensor, static_cast<int>(steps_))) {
    for (const Spread& spread : spreads_) whole_ = whole_.joined({spread.low, spread.high});
  }

  // With `from_zero`, offsets put each channel's lowest value at zero. Otherwise they centre it.
  std::optional<ChannelMap> choose(bool may_scale, bool may_shift, bool from_zero) const {
    if (whole_.width() == 0) return std::nullopt;
    std::optional<ChannelMap> best;
    double least = noise_of(std::vector(spreads_.size(), whole_.width() / steps_));
    for (const bool shifts : {false, true}) {
      if (shifts ? !may_shift : !may_scale) continue;
      const std::vector<float> steps = balance_steps(calibration_, plan_, tensor_, finest_steps(shifts));
      const double noise = noise_of(steps) * kWorthAnOperation * (shifts ? kWorthAnOperation : 1);
      if (!(noise < least) || std::ranges::min(steps) <= 0) continue;
      least = noise;
      best.emplace(std::ssize(steps));
      const float coarsest = std::ranges::max(steps);
      for (size_t c = 0; c < steps.size(); ++c) {
        best->gains[c] = coarsest / steps[c];
        if (shifts)
          best->offsets[c] = from_zero ? spreads_[c].low : std::midpoint(spreads_[c].low, spreads_[c].high);
      }
    }
    return best;
  }

 private:
  // Without an offset, a channel has to fit on both sides of the tensor's zero point.
  std::vector<float> finest_steps(bool shifted) const {
    std::vector<float> steps;
    for (const Spread& spread : spreads_) {
      const float share = std::max(spread.low < 0 ? spread.low / whole_.low : 0,
                                   spread.high > 0 ? spread.high / whole_.high : 0);
      steps.push_back((shifted ? spread.width() : share * whole_.width()) / steps_);
    }
    return steps;
  }

  double noise_of(const std::vector<float>& steps) const {
    double noise = 0;
    for (int64_t c = 0; c < std::ssize(steps); ++c)
      noise += calibration_.importance[calibration_.channels.id(tensor_, c)] * steps[c] * steps[c];
    return noise;
  }

  const Calibration& calibration_;
  const Plan& plan_;
  TensorId tensor_;
  float steps_;
  std::vector<Spread> spreads_;
  Range whole_;
};

bool has_offsets(const ChannelMap& map) {
  return std::ranges::any_of(map.offsets, [](float offset) { return offset != 0; });
}

class Borders {
 public:
  Borders(const Calibration& calibration, const Settings& settings)
      : calibration_(calibration), old_(calibration.graph), settings_(settings), plan_(old_, settings) {
    std::vector<bool> reaches_a_layer(old_.tensors.size());
    for (size_t index = old_.nodes.size(); index-- > 0;) {
      const Node& node = old_.nodes[index];
      for (const TensorId input : node.inputs) {
        if (is_layer(node.op) || reaches_a_layer[node.output]) reaches_a_layer[input] = true;
      }
      if (!plan_.tensors[node.output].has_codes || calibration.channels.count(node.output) < 2) continue;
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
    if (auto map = BorderMaps(calibration_, plan_, id).choose(true, may_shift, false))
      of_sources_.emplace(id, std::move(*map));
  }

  // A layer's result that is only dequantized.
  void consider_result(const Node& layer) {
    if (plan_.tensors[layer.output].read_as_codes || !passes::has_plain_weights(old_, layer) ||
        layer.has_residual() || !settings_.per_channel_filter(layer))
      return;
    // Gains alone would move the limit below which a GELU needs no codes, to another place for each channel.
    const bool has_floor = has_useless_low_values(layer.output);
    const Function& activation = *activation_of(layer.op);
    if (!activation.is_identity() && (has_floor || activation != Function::relu())) return;
    if (auto map = BorderMaps(calibration_, plan_, layer.output)
                       .choose(!has_floor, activation.is_identity(), has_floor))
      of_results_.emplace(layer.output, std::move(*map));
  }

  bool has_useless_low_values(TensorId id) const { return std::isfinite(calibration_.useful[id].low); }

  TensorId combined(Rewriter& edit, BinaryKind kind, TensorId x, TensorId like,
                    const std::vector<float>& values) const {
    Shape shape(old_.type(like).rank(), 1);
    shape[calibration_.channels.axis(like).value()] = std::ssize(values);
    return edit.binary(kind, x, edit.constant(Array::floats(shape, values)));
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
    if (has_offsets(map)) x = combined(edit, BinaryKind::Sub, x, source, map.offsets);
    x = combined(edit, BinaryKind::Mul, x, source, map.gains);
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
    if (has_useless_low_values(layer.output)) *activation_of(layer.op) = Function::relu();
    TensorId x = edit.add(layer.op, layer.inputs);
    note_origin(edit, x, layer.output, map);
    std::vector<float> inverses;
    for (const float gain : map.gains) inverses.push_back(1 / gain);
    x = combined(edit, BinaryKind::Mul, x, layer.output, inverses);
    return has_offsets(map) ? combined(edit, BinaryKind::Add, x, layer.output, map.offsets) : x;
  }

  const Calibration& calibration_;
  const Graph& old_;
  const Settings& settings_;
  Plan plan_;
  std::map<TensorId, ChannelMap> of_sources_;
  std::map<TensorId, ChannelMap> of_results_;
  std::map<TensorId, TensorId> mapped_;
};

}  // namespace

std::optional<Graph> equalize_at_float_borders(const Calibration& calibration, const Settings& settings) {
  return Borders(calibration, settings).apply();
}

}  // namespace qport::quantizer
