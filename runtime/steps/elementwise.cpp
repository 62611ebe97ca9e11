// Operators on single elements: finds loops that suit all operands, copying those that none does.
#include <algorithm>

#include "runtime/steps/formula.h"
#include "runtime/steps/steps.h"

namespace qport::runtime {
namespace {

// The axis whose channels have scales of their own. The result's comes first.
std::optional<int64_t> scaled_axis(const std::vector<View>& views) {
  for (size_t i = views.size(); i-- > 0;) {
    if (views[i].type.quant.per_channel()) return views[i].type.quant.axis;
  }
  return std::nullopt;
}

// The order of the first operand that is not repeated, with the scaled axis innermost.
AxisOrder working_order(std::vector<View> operands, const TensorType& result) {
  const auto full =
      std::ranges::max_element(operands, {}, [](const View& view) { return view.type.elements(); });
  AxisOrder order = full->type.rank() == result.rank() ? full->order() : plain_order(result.rank());
  if (result.rank() == 4 && full->type.rank() == 4 && full->is_dense(channels_last()))
    order = channels_last();
  for (View& operand : operands) operand = operand.broadcast(result.shape);
  operands.push_back({.type = result});
  const std::optional<int64_t> axis = scaled_axis(operands);
  return axis ? with_innermost(order, *axis) : order;
}

// A copy of an operand that is contiguous along the columns. It still repeats along the other axes.
View with_contiguous_columns(Planner& planner, const View& view, const AxisOrder& order) {
  View once = view;
  for (const int64_t axis : order) {
    if (view.pitches[axis] == 0 && axis != order.back()) once = once.sliced(axis, {0, 1, 1});
  }
  return dense(planner, once, order).broadcast(view.shape());
}

LoopNest loops_over(const std::vector<View>& views, const AxisOrder& order) {
  std::vector<Shape> pitches;
  pitches.reserve(views.size());
  for (const View& view : views) pitches.push_back(view.pitches);
  return {views.back().shape(), order, pitches};
}

// Without per-channel scales, a long run in which each view is contiguous or constant is simply many rows.
std::optional<Blocking> flat_blocking(const std::vector<View>& views, const AxisOrder& order) {
  constexpr int64_t kLongRun = 256;
  LoopNest nest = loops_over(views, order);
  const LoopNest::Loop run = nest.take_innermost();
  for (size_t i = 0; i < views.size(); ++i) {
    if (run.pitches[i] != 0 && run.pitches[i] != views[i].element_bytes()) return std::nullopt;
  }
  if (run.count < kLongRun && !nest.counts.empty()) return std::nullopt;
  return Blocking{nest, run, 1};
}

void compute(Planner& planner, const Formula& formula, std::vector<View> views, const View& result) {
  for (View& view : views) view = view.broadcast(result.shape());
  views.push_back(result);
  const std::optional<int64_t> scaled = scaled_axis(views);
  AxisOrder order = result.order();
  std::optional<Blocking> blocking = scaled ? std::nullopt : flat_blocking(views, order);
  if (!blocking) {
    const auto last_long =
        std::find_if(order.rbegin(), order.rend(), [&](int64_t axis) { return result.shape()[axis] > 1; });
    const int64_t axis = scaled ? *scaled : *last_long;
    order = with_innermost(order, axis);
    std::set<size_t> one_float_to_a_row;
    for (size_t i = 0; i + 1 < views.size(); ++i) {
      View& view = views[i];
      if (view.type.quant.per_channel() && view.type.quant.axis != axis) view = as_floats(planner, view);
      if (view.is_contiguous_along(axis)) continue;
      if (formula.combination && view.pitches[axis] == 0 && !view.type.quantized()) {
        one_float_to_a_row.insert(i);
      } else {
        view = with_contiguous_columns(planner, view, order);
      }
    }
    if (!result.is_contiguous_along(axis)) views.back() = planner.allocate(result.type, order);
    order.pop_back();
    LoopNest nest = loops_over(views, order);
    const LoopNest::Loop rows = nest.take_innermost();
    blocking = Blocking{nest, rows, result.shape()[axis], one_float_to_a_row};
  }
  planner.add(formula_step(planner, formula, views, *blocking), views);
  if (views.back().address != result.address) copy(planner, views.back(), result);
}

View compute_result(Planner& planner, const Formula& formula, const std::vector<View>& operands,
                    TensorId id) {
  View result = planner.result(id, working_order(operands, planner.graph().type(id)));
  compute(planner, formula, operands, result);
  return result;
}

std::vector<View> operands_of(Planner& planner, const Node& node) {
  std::vector<View> operands;
  operands.reserve(node.inputs.size());
  for (const TensorId input : node.inputs) operands.push_back(planner.view(input));
  return operands;
}

std::optional<kernels::Combination> combination_of(BinaryKind kind) {
  using enum kernels::Combination;
  switch (kind) {
    case BinaryKind::Add: return Add;
    case BinaryKind::Sub: return Sub;
    case BinaryKind::Mul: return Mul;
    case BinaryKind::Div: return Div;
    case BinaryKind::Max: return Max;
    case BinaryKind::Min: return Min;
    case BinaryKind::PRelu: return PRelu;
    default: return std::nullopt;
  }
}

// Android adds and multiplies codes in fixed point.
std::optional<FixedPointScales> android_scales(const Graph& graph, const Node& node, const Binary& op) {
  const auto plain_codes = [&](TensorId id) {
    return graph.type(id).quantized() && !graph.type(id).quant.per_channel();
  };
  if (graph.rounding != Rounding::FixedPoint || !op.has_fixed_point_form() || !plain_codes(node.output) ||
      !std::ranges::all_of(node.inputs, plain_codes)) {
    return std::nullopt;
  }
  const auto multiplier = reference::FixedPointMultiplier::from;
  const TensorType& first = graph.type(node.inputs[0]);
  const TensorType& second = graph.type(node.inputs[1]);
  const int32_t headroom =
      first.dtype == DataType::QS16 || second.dtype == DataType::QS16 ? 1 << 14 : 1 << 20;
  const double common = 2.0 * std::max(first.quant.scale, second.quant.scale);
  const double unit = op.kind == BinaryKind::Mul ? first.quant.scale * second.quant.scale : common / headroom;
  return {{headroom, multiplier(first.quant.scale / common), multiplier(second.quant.scale / common),
           multiplier(unit / graph.type(node.output).quant.scale)}};
}

}  // namespace

bool on_real_values(const Graph& graph, const Node& node) {
  const auto real = [&](TensorId id) { return is_real(graph.type(id).dtype); };
  return real(node.output) && std::ranges::all_of(node.inputs, real);
}

void assign(Planner& planner, const View& from, const View& to) {
  if (same_meaning(from.type, to.type)) return copy(planner, from, to);
  compute(planner, {}, {from}, to);
}

View deliver(Planner& planner, const View& view, TensorId result) {
  return same_meaning(view.type, planner.graph().type(result)) ? view
                                                               : compute_result(planner, {}, {view}, result);
}

View as_floats(Planner& planner, const View& view) {
  if (!view.type.quantized()) return view;
  const TensorType type = {.shape = view.shape()};
  View floats = planner.allocate(type, working_order({view}, type));
  compute(planner, {}, {view}, floats);
  return floats;
}

std::optional<View> plan_operator(Planner& planner, const Node& node, const Convert& /*op*/) {
  if (!on_real_values(planner.graph(), node)) return std::nullopt;
  return deliver(planner, planner.view(node.inputs[0]), node.output);
}

std::optional<View> plan_operator(Planner& planner, const Node& node, const Unary& op) {
  if (!on_real_values(planner.graph(), node)) return std::nullopt;
  return compute_result(planner, {op.function}, operands_of(planner, node), node.output);
}

std::optional<View> plan_operator(Planner& planner, const Node& node, const Binary& op) {
  const std::optional<kernels::Combination> combination = combination_of(op.kind);
  if (!combination || !on_real_values(planner.graph(), node)) return std::nullopt;
  return compute_result(planner, {op.activation, combination, android_scales(planner.graph(), node, op)},
                        operands_of(planner, node), node.output);
}

}  // namespace qport::runtime
