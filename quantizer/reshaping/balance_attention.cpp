// A product takes one scale for each operand, but its channels can be evened out beforehand, exactly:
//
//   - A query channel takes a gain, and the key channel that it meets takes the inverse.
//   - A key channel loses its mean. That moves all scores of a row alike, which softmax does not see.
//   - A value channel takes a gain, and loses its mean too, since a row's shares add up to 1. The layer that
//     reads the mixed values undoes both. The shares that round to nothing then cost the mean nothing.
//   - A row of shares takes a gain that is computed from its largest, and the mixed row takes the inverse.
#include <cmath>

#include "ir/rewriter.h"
#include "passes/attention.h"
#include "quantizer/reshaping/reshaping.h"
#include "quantizer/reshaping/spreads.h"
#include "quantizer/scales/balance.h"
#include "runtime/reference/reference.h"

namespace qport::quantizer {
namespace {

using passes::Attention;
using passes::ChannelMap;
using passes::Projection;

// No channel is taken to be narrower than this share of the widest, as the pilot may have missed it.
constexpr float kNarrowestShare = 1.0F / 32;

// What each tag of one array stands beside in the other, if that is one to one.
std::optional<std::map<int32_t, int32_t>> partners(const std::optional<Array>& first,
                                                   const std::optional<Array>& second) {
  if (!first || !second || first->shape() != second->shape()) return std::nullopt;
  std::map<int32_t, int32_t> forth;
  std::map<int32_t, int32_t> back;
  for (int64_t i = 0; i < first->elements(); ++i) {
    const int32_t a = first->values<int32_t>()[i];
    const int32_t b = second->values<int32_t>()[i];
    if (forth.try_emplace(a, b).first->second != b || back.try_emplace(b, a).first->second != a)
      return std::nullopt;
  }
  return forth;
}

// A projection with what is known of its layer's channels, and what is to become of them.
struct Side : Projection {
  Side(const Calibration& calibration, Projection projection)
      : Projection(std::move(projection)),
        spreads(spreads_of(calibration, calibration.graph.nodes[layer].output)),
        map(std::ssize(spreads)) {}

  // Measures the channels from their means, or from zero.
  void measure(bool centred) {
    const std::set<int32_t> used(channels.values<int32_t>().begin(), channels.values<int32_t>().end());
    for (const int32_t c : used) {
      map.offsets[c] = centred ? spreads[c].mean : 0;
      widest = std::max(widest, spreads[c].reach_from(map.offsets[c]));
    }
  }
  float reach(int32_t c) const {
    return std::max(spreads[c].reach_from(map.offsets[c]), widest * kNarrowestShare);
  }

  std::vector<Spread> spreads;
  ChannelMap map;
  float widest = 0;
};

class AttentionBalancer {
 public:
  AttentionBalancer(const Calibration& pilot, const Plan& plan, const Settings& settings, Graph& graph)
      : pilot_(pilot), old_(pilot.graph), plan_(plan), settings_(settings), graph_(graph) {}

  void balance(const Attention& attention) {
    const float reach = plan_.nodes[attention.scores].integer ? balance_scores(attention) : 0;
    if (plan_.nodes[attention.mix].integer) balance_values(attention, reach);
  }

 private:
  std::optional<Side> side_of(size_t product, size_t operand) const {
    std::optional<Projection> projection = passes::projection_of(old_, pilot_.uses, {product, operand});
    if (!projection) return std::nullopt;
    const Node& layer = old_.nodes[projection->layer];
    if (!settings_.per_channel_filter(layer) || !pilot_.channels.axis(layer.output)) return std::nullopt;
    return Side(pilot_, std::move(*projection));
  }

  int64_t rank_of(size_t node) const { return std::ssize(old_.shape(old_.nodes[node].output)); }

  // The tags of an operand without its rows (1) or its columns (0).
  static std::optional<Array> collapsed(const Array& tags, int64_t axis_from_last) {
    return passes::without_axis(tags, std::ssize(tags.shape()) - 1 - axis_from_last);
  }

  bool normalizes_rows(const Attention& attention) const {
    return old_.nodes[attention.softmax].as<Softmax>()->axis == rank_of(attention.softmax) - 1;
  }

  // Whether a constant that is added to a row of scores is still one when softmax sees the row.
  bool row_shifts_cancel(const Attention& attention) const {
    const auto keeps_shifts = [&](size_t index) {
      const Node& node = old_.nodes[index];
      if (node.as<Reshape>() != nullptr)
        return old_.shape(node.inputs[0]).back() == old_.shape(node.output).back();
      const auto* binary = node.as<Binary>();
      if (binary == nullptr || !binary->activation.is_identity()) return false;
      return binary->is_any_of({BinaryKind::Add, BinaryKind::Sub}) ||
             (binary->is_any_of({BinaryKind::Mul, BinaryKind::Div}) &&
              old_.type(node.inputs[1]).elements() == 1);
    };
    const auto has_one_reader = [&](size_t index) {
      return pilot_.uses.sole_consumer(old_.nodes[index].output).has_value();
    };
    return normalizes_rows(attention) && has_one_reader(attention.scores) &&
           std::ranges::all_of(attention.before_softmax, keeps_shifts) &&
           std::ranges::all_of(attention.before_softmax, has_one_reader);
  }

  // A mask may shut a whole row, whose shares then add up to nothing.
  bool shares_add_up(const Attention& attention) const {
    const auto is_finite = [&](TensorId id) {
      const Array* constant = old_.constant(id);
      return constant != nullptr && constant->dtype() == DataType::F32 &&
             std::ranges::all_of(constant->values<float>(), [](float value) { return std::isfinite(value); });
    };
    const auto cannot_shut_a_row = [&](size_t index) {
      const std::vector<TensorId>& inputs = old_.nodes[index].inputs;
      return std::ranges::count_if(inputs, is_finite) + 1 == std::ssize(inputs);
    };
    return attention.values_operand == 1 && attention.after_softmax.empty() && normalizes_rows(attention) &&
           std::ranges::all_of(attention.before_softmax, cannot_shut_a_row);
  }

  void apply(const Side& side) {
    Node& layer = graph_.nodes[side.layer];
    passes::map_result(graph_, layer, side.map);
    record_map(graph_.tensors[layer.output].origin, pilot_.channels.axis(layer.output).value(), side.map);
    for (const TensorId id : side.tensors) graph_.tensors[id].origin = {};
  }

  // Returns how far the queries and keys now reach, or 0 if they are left alone.
  float balance_scores(const Attention& attention) {
    std::optional<Side> queries = side_of(attention.scores, 0);
    std::optional<Side> keys = side_of(attention.scores, 1);
    if (!queries || !keys) return 0;
    const auto pairs = partners(collapsed(queries->channels, 1), collapsed(keys->channels, 0));
    queries->measure(false);
    keys->measure(row_shifts_cancel(attention));
    if (!pairs || queries->widest == 0 || keys->widest == 0) return 0;
    float reach = 0;
    for (const auto& [query, key] : *pairs) {
      queries->map.gains[query] = std::sqrt(keys->reach(key) / queries->reach(query));
      keys->map.gains[key] = 1 / queries->map.gains[query];
      reach = std::max(reach, queries->reach(query) * queries->map.gains[query]);
    }
    apply(*queries);
    apply(*keys);
    if (row_shifts_cancel(attention)) {  // the scores have moved, so they stand for no tensor of the source
      graph_.tensors[old_.nodes[attention.scores].output].origin = {};
      for (const size_t index : attention.before_softmax)
        graph_.tensors[old_.nodes[index].output].origin = {};
    }
    return reach;
  }

  // Which value channel each element of the mix is made of.
  std::optional<passes::Trace> trace_mix(const Attention& attention, const Side& values) const {
    const TensorId mixed = old_.nodes[attention.mix].output;
    const int64_t summed = attention.values_operand == 1 ? 1 : 0;  // counted from the last axis
    const std::optional<Array> tags = collapsed(values.channels, summed);
    Shape once = old_.shape(mixed);
    Tile tile = {Shape(once.size(), 1)};
    std::swap(once.rbegin()[summed], tile.repeats.rbegin()[summed]);
    if (!tags || tags->elements() != element_count(once)) return std::nullopt;
    const Array line = tags->reshaped(once);
    return passes::trace_tags(old_, pilot_.uses, mixed,
                              reference::evaluate(tile, {&line, 1}, {DataType::I32, old_.shape(mixed)}));
  }

  // The widths that the value channels are to have, by the reader's channel.
  std::vector<float> widths_for(const Side& values, const std::map<int32_t, int32_t>& value_of,
                                TensorId source) const {
    std::vector<float> reaches;
    for (const auto& [channel, value] : value_of) reaches.push_back(values.reach(value));
    if (settings_.per_channel_activations()) return reaches;
    // The mix keeps these gains, so they also decide how many bits the reader's weights get.
    constexpr float kStepsInReach = 127;
    for (float& reach : reaches) reach /= kStepsInReach;
    reaches = balance_steps(pilot_, plan_, source, std::move(reaches));
    for (float& reach : reaches) reach *= kStepsInReach;
    return reaches;
  }

  // The values are brought to `reach`, since they often share a tensor with the queries and keys.
  void balance_values(const Attention& attention, float reach) {
    std::optional<Side> values = side_of(attention.mix, attention.values_operand);
    const std::optional<passes::Trace> trace = values ? trace_mix(attention, *values) : std::nullopt;
    if (!trace || trace->reaches_an_output || trace->readers.size() != 1) return;
    const auto [index, operand] = *trace->readers.begin();
    const Node& reader = old_.nodes[index];
    const TensorId source = reader.inputs[operand];
    const std::optional<int64_t> axis = pilot_.channels.axis(source);
    if (!passes::has_plain_weights(old_, reader) || operand != kSource || !axis) return;
    const auto value_of = partners(passes::tags_along(old_.shape(source), *axis), trace->tags.at(source));
    values->measure(shares_add_up(attention) && passes::reads_no_padding(old_, reader));
    if (!value_of || values->widest == 0) return;

    const std::vector<float> widths = widths_for(*values, *value_of, source);
    ChannelMap of_source(std::ssize(widths));
    for (const auto& [channel, value] : *value_of) {
      of_source.gains[channel] = values->map.gains[value] =
          (reach > 0 ? reach : values->widest) / widths[channel];
      of_source.offsets[channel] = values->map.offsets[value];
    }
    apply(*values);
    passes::map_source(graph_, graph_.nodes[index], of_source);
    for (const auto& [id, tags] : trace->tags) {
      if (id != source) graph_.tensors[id].origin = {};
    }
    record_map(graph_.tensors[source].origin, *axis, of_source);
  }

  const Calibration& pilot_;
  const Graph& old_;
  const Plan& plan_;
  const Settings& settings_;
  Graph& graph_;  // has the same nodes and activations as the old one
};

// A row that attends to 200 tokens alike has shares of about one step of 8 bits. Divided by its largest, it
// has all the codes. Where the mix is rounded too, such rows would then be far its largest, so the square
// root is taken, which is about how much averaging shrinks them.
TensorId with_lifted_shares(Rewriter& edit, Node mix, size_t shares_operand, bool mix_is_rounded) {
  constexpr float kLeastPeak = 1e-6F;  // only a row that is masked entirely has less
  TensorId& shares = mix.inputs[shares_operand];
  const int64_t summed_axis = std::ssize(edit.shape(shares)) - (shares_operand == 0 ? 1 : 2);
  edit.set_name(mix.name + "#peak");
  TensorId peaks = edit.add(Reduce{ReduceKind::Max, {summed_axis}}, {shares});
  peaks = edit.unary(Function::clamp(kLeastPeak, kInfinity), peaks);
  if (mix_is_rounded) peaks = edit.unary({FunctionKind::Sqrt}, peaks);
  shares = edit.binary(BinaryKind::Div, shares, peaks);
  edit.set_name(mix.name);
  return edit.binary(BinaryKind::Mul, edit.add(mix.op, mix.inputs), peaks);
}

void lift_small_shares(Graph& graph, const std::vector<Attention>& attentions, const Plan& plan,
                       const Settings& settings) {
  std::map<TensorId, size_t> shares_operands;  // by the mix's result
  for (const Attention& attention : attentions) {
    if (plan.nodes[attention.mix].integer)
      shares_operands[graph.nodes[attention.mix].output] = 1 - attention.values_operand;
  }
  rewrite(graph, [&](Rewriter& edit, const Node& node) -> std::optional<TensorId> {
    const auto found = shares_operands.find(node.output);
    if (found == shares_operands.end()) return std::nullopt;
    return with_lifted_shares(edit, node, found->second, !settings.rules.float_layer_results);
  });
}

}  // namespace

void balance_attention(Graph& graph, const Settings& settings, UsedSamples& samples, size_t bins) {
  const std::vector<Attention> attentions = passes::find_attentions(graph, Uses(graph));
  const Plan plan(graph, settings);
  const auto is_integer = [&](const Attention& one) {
    return plan.nodes[one.scores].integer || plan.nodes[one.mix].integer;
  };
  if (std::ranges::none_of(attentions, is_integer)) return;

  // The gains only have to be about right, since the ranges are measured again afterwards, on all samples.
  const Pilot pilot(graph, samples, bins);
  AttentionBalancer balancer(pilot.calibration, plan, settings, graph);
  for (const Attention& attention : attentions) balancer.balance(attention);
  lift_small_shares(graph, attentions, plan, settings);
}

}  // namespace qport::quantizer
