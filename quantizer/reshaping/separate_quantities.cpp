#include <algorithm>
#include <map>

#include "ir/rewriter.h"
#include "quantizer/reshaping/reshaping.h"
#include "support/text.h"

namespace qport::quantizer {
namespace {

// The channels of one quantity, such as a classifier's logits, have ranges that lie close together when
// sorted. A jump of this much between two neighbours costs the smaller more than a bit and a half.
constexpr float kLeastJump = 3;
constexpr size_t kMostQuantities = 4;

using Quantity = std::vector<int64_t>;  // its channels, in order

std::vector<Quantity> find_quantities(const Calibration& calibration, TensorId tensor) {
  const Channels& channels = calibration.channels;
  const auto width = [&](int64_t c) { return calibration.useful_range(channels.id(tensor, c)).width(); };
  Quantity order(channels.count(tensor));
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, width);

  // A channel that was always zero says nothing of its size, so it goes with the next. Nor does one
  // that was large for a single sample, as a class is when its picture comes.
  const auto jump_at = [&](size_t i) {
    const float usual = calibration.statistics[channels.id(tensor, order[i])].runner_up.width();
    return width(order[i - 1]) > 0 ? std::min(width(order[i]), usual) / width(order[i - 1]) : 1;
  };
  std::vector<size_t> starts;
  for (size_t i = 1; i < order.size(); ++i) {
    if (jump_at(i) >= kLeastJump) starts.push_back(i);
  }
  std::ranges::stable_sort(starts, std::greater{}, jump_at);
  starts.resize(std::min(starts.size(), kMostQuantities - 1));

  std::vector<Quantity> quantities;
  for (size_t i = 0; i < order.size(); ++i) {
    if (i == 0 || std::ranges::count(starts, i) > 0) quantities.emplace_back();
    quantities.back().push_back(order[i]);
  }
  for (Quantity& quantity : quantities) std::ranges::sort(quantity);
  std::ranges::sort(quantities);
  return quantities;
}

// The rows of those outputs. A layer with groups must keep its shape, so there the other rows become zeros.
Array rows_for(const Array& weights, const Quantity& outputs, bool in_place) {
  const int64_t length = split_at(weights.shape(), 0).inner;
  TensorType type = weights.type();
  if (!in_place) type.shape[0] = std::ssize(outputs);
  Array rows(type);
  for (int64_t i = 0; i < std::ssize(outputs); ++i) {
    std::ranges::copy(weights.values<float>().subspan(outputs[i] * length, length),
                      rows.mutable_values<float>().begin() + (in_place ? outputs[i] : i) * length);
  }
  return rows;
}

TensorId one_layer_for_each(Rewriter& edit, const Node& layer, const std::vector<Quantity>& quantities) {
  const Tensor whole = edit.graph().tensors[layer.output];
  const int64_t axis = layer_channel_axis(layer.op, whole.type.rank());
  const bool in_place = layer_groups(layer.op) > 1;
  std::vector<TensorId> parts;
  std::vector<int64_t> places(whole.type.shape[axis]);  // of each channel, once the parts are joined
  int64_t joined = 0;
  for (const Quantity& outputs : quantities) {
    edit.set_name(text("{}#quantity{}", layer.name, parts.size() + 1));
    parts.push_back(edit.layer(layer.op, layer.inputs[kSource],
                               rows_for(*edit.value(layer.inputs[kFilter]), outputs, in_place),
                               rows_for(*edit.value(layer.inputs[kBias]), outputs, in_place)));
    if (!in_place) edit.graph().tensors[parts.back()].origin = {whole.origin.name, {}, outputs, axis};
    for (int64_t i = 0; i < std::ssize(outputs); ++i)
      places[outputs[i]] = joined + (in_place ? outputs[i] : i);
    joined += edit.shape(parts.back())[axis];
  }
  edit.set_name(layer.name);
  const TensorId all = edit.add(Concat{axis}, parts);
  if (!in_place && std::ranges::is_sorted(places)) return all;
  return edit.add(Gather{axis},
                  {all, edit.constant(Array::integers({DataType::I32, {std::ssize(places)}}, places))});
}

}  // namespace

std::optional<Graph> separate_quantities(const Calibration& calibration, const Settings& settings) {
  Graph graph = calibration.graph;
  const Plan plan(graph, settings);
  std::vector<bool> in_tail(graph.tensors.size());  // it reaches an output, and no layer lies between
  for (const Port& port : graph.outputs) in_tail[port.tensor] = true;
  std::map<TensorId, std::vector<Quantity>> by_result;
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    const Node& node = graph.nodes[index];
    if (!in_tail[node.output]) continue;
    if (!is_layer(node.op)) {
      for (const TensorId input : node.inputs) in_tail[input] = true;
      continue;
    }
    const Plan::TensorPlan& result = plan.tensors[node.output];
    const bool is_plain = !node.has_residual() && graph.type(node.inputs[kBias]).rank() == 1;
    if (!plan.nodes[index].writes_codes || !is_plain || (result.read_as_codes && !result.is_shown)) continue;
    std::vector<Quantity> quantities = find_quantities(calibration, node.output);
    if (quantities.size() > 1) by_result[node.output] = std::move(quantities);
  }
  if (by_result.empty()) return std::nullopt;
  rewrite(graph, [&](Rewriter& edit, const Node& node) -> std::optional<TensorId> {
    const auto found = by_result.find(node.output);
    return found == by_result.end() ? std::nullopt
                                    : std::optional(one_layer_for_each(edit, node, found->second));
  });
  return graph;
}

}  // namespace qport::quantizer
