#include "quantizer/scales/encodings.h"

#include <cmath>

#include "quantizer/calibration/headroom.h"
#include "quantizer/scales/balance.h"
#include "quantizer/scales/exact_sums.h"
#include "quantizer/scales/range_methods.h"
#include "support/parallel.h"

namespace qport::quantizer {
namespace {

// A tensor that was always zero gets a fine step, so that the next bias keeps its precision. Any would do.
constexpr float kDeadWidth = 1e-3F;
// Keeps products of scales within float32.
constexpr float kFinestStep = 1e-12F;

int step_count(DataType dtype) { return info(dtype).highest_code - info(dtype).lowest_code; }

// Pixels normalized to -1..1 lie midway between the codes of their own range, the worst place for rounding.
// Two more steps of width spread them evenly.
Range off_the_ties(Range range, int steps) {
  const float zero = -range.low / range.width() * static_cast<float>(steps);
  const bool on_ties = std::abs(zero - std::floor(zero) - 0.5F) < 0.01F;
  return on_ties ? range.times(static_cast<float>(steps + 2) / static_cast<float>(steps)) : range;
}

// A producer whose only reader is a Concat writes in the Concat's scale, which saves a rounding.
bool writes_into_concat(const Calibration& calibration, const TargetRules& rules, TensorId tensor) {
  const std::vector<Node>& nodes = calibration.graph.nodes;
  const std::optional<size_t> reader = calibration.uses.sole_consumer(tensor);
  const std::optional<size_t> producer = calibration.uses.producer(tensor);
  if (!reader || !producer || nodes[*reader].as<Concat>() == nullptr || passes_values_on(nodes[*producer].op))
    return false;
  const ScaleRule rule = rules.rule_for(nodes[*producer].op).rule;
  return rule != ScaleRule::Fixed && rule != ScaleRule::KeepsScale;
}

}  // namespace

bool shares_scale(const Calibration& calibration, const TargetRules& rules, const Node& node,
                  TensorId operand) {
  if (rules.rule_for(node.op).rule == ScaleRule::KeepsScale) return true;
  return passes_values_on(node.op) &&
         (node.as<Concat>() == nullptr || writes_into_concat(calibration, rules, operand));
}

Encodings::Encodings(const Calibration& calibration, const Plan& plan, const Settings& settings)
    : calibration_(calibration), plan_(plan), settings_(settings) {
  for (TensorId id = 0; id < plan.tensors.size(); ++id) {
    uint64_t observed = 0;
    for (const ChannelId channel : calibration.channels.of(id))
      observed += calibration.statistics[channel].nonzero();
    const Range widest = calibration.tensor_range(id).times(calibration.margin(observed));
    widest_ranges_.push_back(widest.cut_to(calibration.useful[id]).cut_to(calibration.reachable[id]));
  }
  form_groups();
}

bool Encodings::is_per_channel(TensorId tensor) const {
  return settings_.per_channel_activations() && calibration_.channels.count(tensor) > 1 &&
         !plan_.tensors[tensor].in_product;
}

void Encodings::form_groups() {
  const Graph& graph = calibration_.graph;
  const Channels& channels = calibration_.channels;
  DisjointSets sets(channels.total());
  for (TensorId id = 0; id < graph.tensors.size(); ++id) {
    if (is_per_channel(id)) continue;
    for (const ChannelId channel : channels.of(id)) sets.unite(channel, channels.id(id, 0));
  }
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    const bool must_share = settings_.rules.rule_for(node.op).rule == ScaleRule::KeepsScale;
    if (!plan_.nodes[index].integer || !(must_share || passes_values_on(node.op))) continue;
    for (size_t operand = 0; operand < node.inputs.size(); ++operand) {
      const TensorId input = node.inputs[operand];
      if (channels.count(input) == 0) continue;
      if (is_per_channel(input) || is_per_channel(node.output)) {
        for (const auto [from, to] : channels.links(index, operand)) sets.unite(from, to);
      } else if (shares_scale(calibration_, settings_.rules, node, input)) {
        sets.unite(channels.id(input, 0), channels.id(node.output, 0));
      }
    }
  }
  groups_.resize(channels.total());
  for (TensorId id = 0; id < graph.tensors.size(); ++id) {
    for (const ChannelId channel : channels.of(id)) {
      group_of_.push_back(sets.find(channel));
      if (plan_.tensors[id].has_codes) groups_[group_of_.back()].push_back({id, channel});
    }
  }
}

Range Encodings::choose_group_range(const std::vector<Member>& members, DataType dtype) const {
  Range seen;
  Range of_tensors;
  std::map<TensorId, uint64_t> observed;
  bool is_input = false;
  bool is_result = false;
  for (const auto [tensor, channel] : members) {
    seen = seen.joined(calibration_.useful_range(channel));
    of_tensors = of_tensors.joined(widest_ranges_[tensor]);
    observed[tensor] += calibration_.statistics[channel].nonzero();
    is_input |= plan_.tensors[tensor].before_layers;
    is_result |= !plan_.tensors[tensor].read_as_codes;
  }
  if (dtype == DataType::QS16) {
    // Rounding costs next to nothing here, so clipping must not either. Two bits are a judgement.
    constexpr float kHeadroom = 4;
    return seen.times(kHeadroom);
  }
  if (is_input) return off_the_ties(seen, step_count(dtype));
  const uint64_t values = std::ranges::max(std::views::values(observed));
  // The largest logits are the ones that count.
  if (is_result) return seen.times(calibration_.margin(values)).cut_to(of_tensors);

  constexpr size_t kMostBins = 2048;  // eight to an 8-bit code
  const RangeMethod method = settings_.options.method;
  Histogram histogram(seen, std::min(histogram_bins(method) * members.size(), kMostBins));
  for (const auto [tensor, channel] : members) {
    const double weight = method == RangeMethod::Mse ? calibration_.importance[channel] : 1;
    histogram.add(calibration_.statistics[channel], calibration_.useful_by_channel[channel], weight);
  }
  const Range chosen = choose_range(histogram, {method, settings_.options.percentile, step_count(dtype),
                                                settings_.options.symmetric_activations});
  // Where tensors are float between layers, the smaller margin lost 1 dB on the demo.
  const bool is_shared = !settings_.rules.per_channel_activations && !settings_.rules.float_between_layers;
  const float margin = is_shared ? calibration_.shared_margin(values) : calibration_.margin(values);
  return chosen.times(margin).cut_to(of_tensors);
}

Encodings::Grid Encodings::grid_for(Range range, DataType dtype, bool symmetric) const {
  const DataTypeInfo& limits = info(dtype);
  // A 16-bit code less a zero point would not fit the 16-bit lanes that multiply it.
  if (symmetric || settings_.options.symmetric_activations || dtype == DataType::QS16) {
    const int32_t middle = (limits.lowest_code + limits.highest_code + 1) / 2;
    return {std::max(-range.low, range.high) / static_cast<float>(limits.highest_code - middle), middle};
  }
  const float step = range.width() / static_cast<float>(step_count(dtype));
  const float below_zero = step > 0 ? -range.low / step : 0;
  return {step, round_to_code(below_zero, limits.lowest_code, limits.lowest_code, limits.highest_code)};
}

void Encodings::coarsen_for_filters(Grids& grids) const {
  std::vector<std::vector<float>> balanced(plan_.tensors.size());
  parallel_for(balanced.size(), [&](size_t index, size_t /*worker*/) {
    const auto tensor = static_cast<TensorId>(index);
    if (!plan_.tensors[tensor].has_codes || !is_per_channel(tensor)) return;
    std::vector<float> finest;
    for (const ChannelId channel : calibration_.channels.of(tensor))
      finest.push_back(grids[group_of_[channel]].step);
    balanced[tensor] = balance_steps(calibration_, plan_, tensor, std::move(finest));
  });
  for (TensorId tensor = 0; tensor < balanced.size(); ++tensor) {
    for (int64_t c = 0; c < std::ssize(balanced[tensor]); ++c) {
      float& step = grids[group_of_[calibration_.channels.id(tensor, c)]].step;
      step = std::max(step, balanced[tensor][c]);
    }
  }
}

void Encodings::coarsen_for_sums(Grids& grids) const {
  if (settings_.per_channel_activations()) return;
  std::vector<float> steps;
  for (const Grid& grid : grids) steps.push_back(grid.step);
  make_sums_exact(calibration_, plan_, group_of_, steps);
  for (size_t group = 0; group < grids.size(); ++group) grids[group].step = steps[group];
}

void Encodings::obey_target(Grids& grids, DataType dtype) {
  const Graph& graph = calibration_.graph;
  const auto group_grid = [&](TensorId id) -> Grid& {
    return grids[group_of_[calibration_.channels.id(id, 0)]];
  };
  const auto step_of = [&](TensorId id) {
    return (graph.constant(id) != nullptr ? constant_grid(id, dtype) : group_grid(id)).step;
  };
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    if (!plan_.nodes[index].writes_codes) continue;
    const OperatorRule rule = settings_.rules.rule_for(node.op);
    Grid& result = group_grid(node.output);
    if (rule.rule == ScaleRule::Fixed && dtype == DataType::QS16) {
      result = {0x1p-15F, 0};  // such functions stay within -1..1, and 16-bit codes are symmetric
    } else if (rule.rule == ScaleRule::Fixed) {
      result = {rule.fixed_scale, info(dtype).lowest_code + rule.fixed_zero_above_lowest};
    } else if (rule.rule == ScaleRule::AboveProduct) {
      constexpr float kClearlyAbove = 1.001F;  // far more than float32's rounding
      result.step = std::max(result.step, step_of(node.inputs[0]) * step_of(node.inputs[1]) * kClearlyAbove);
    }
  }
}

Encodings::Grids Encodings::choose_grids(DataType dtype) {
  std::vector<Range> least_ranges(plan_.tensors.size());
  parallel_for(least_ranges.size(), [&](size_t index, size_t /*worker*/) {
    const auto tensor = static_cast<TensorId>(index);
    if (plan_.tensors[tensor].has_codes && is_per_channel(tensor))
      least_ranges[tensor] = least_channel_range(calibration_, tensor, step_count(dtype));
  });
  Grids grids(groups_.size());
  parallel_for(groups_.size(), [&](size_t group, size_t /*worker*/) {
    if (groups_[group].empty()) return;
    Range range = choose_group_range(groups_[group], dtype);
    for (const Member& member : groups_[group]) range = range.joined(least_ranges[member.tensor]);
    const auto is_symmetric = [&](const Member& member) { return plan_.tensors[member.tensor].symmetric; };
    grids[group] = grid_for(range, dtype, std::ranges::any_of(groups_[group], is_symmetric));
  });
  coarsen_for_filters(grids);
  for (Grid& group : grids) {
    group.step = group.step > 0 ? std::max(group.step, kFinestStep)
                                : kDeadWidth / static_cast<float>(step_count(dtype));
  }
  coarsen_for_sums(grids);
  obey_target(grids, dtype);
  return grids;
}

Encodings::Grid Encodings::constant_grid(TensorId tensor, DataType dtype) const {
  Range range;
  for (const float value : calibration_.graph.constant(tensor)->values<float>()) {
    if (std::isfinite(value)) range = range.joined({value, value});
  }
  Grid grid = grid_for(range.width() > 0 ? range : Range{0, kDeadWidth}, dtype);
  grid.step = std::max(grid.step, kFinestStep);
  return grid;
}

Encoding Encodings::of(TensorId tensor, DataType dtype) {
  const auto per_tensor = [&](Grid grid) {
    return Encoding{dtype, {.scale = grid.step, .zero_points = {grid.zero_point}}};
  };
  if (calibration_.graph.constant(tensor) != nullptr) return per_tensor(constant_grid(tensor, dtype));
  if (!chosen_.contains(dtype)) chosen_[dtype] = choose_grids(dtype);
  const Grids& grids = chosen_[dtype];
  const Channels& channels = calibration_.channels;
  const std::optional<int64_t> axis = channels.axis(tensor);
  if (!axis || !is_per_channel(tensor)) return per_tensor(grids[group_of_[channels.id(tensor, 0)]]);

  Quantization quant = {.axis = *axis};
  for (const ChannelId channel : channels.of(tensor)) {
    quant.factors.push_back(grids[group_of_[channel]].step);
    quant.zero_points.push_back(grids[group_of_[channel]].zero_point);
  }
  // With a power of two as the scale, a channel's step is the same float in every tensor that it passes
  // through.
  quant.scale = std::ldexp(1.0F, std::ilogb(std::ranges::max(quant.factors)));
  for (float& factor : quant.factors) factor /= quant.scale;
  if (std::ranges::min(quant.zero_points) == std::ranges::max(quant.zero_points)) quant.zero_points.resize(1);
  return {dtype, quant};
}

}  // namespace qport::quantizer
