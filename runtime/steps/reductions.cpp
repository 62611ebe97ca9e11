// Operators that reduce whole axes. They use the reference's double precision, so that a float tail or
// island gives the same bytes on every path.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/steps/steps.h"

namespace qport::runtime {
namespace {

using Line = std::span<double>;

constexpr int64_t kTaskValues = 4096;

// The last axis of a view whose other axes are read as rows.
struct Lines {
  Address address;
  int64_t length;
  int64_t pitch;
};

// The view with the axes last and joined into one, copied if they do not step evenly.
View with_axes_joined(Planner& planner, const View& view, const std::vector<int64_t>& axes) {
  AxisOrder order = plain_order(view.type.rank());
  const auto joined =
      std::ranges::stable_partition(order, [&](int64_t axis) { return std::ranges::count(axes, axis) == 0; });
  const View turned = view.codes().transposed(order);
  Shape shape(turned.shape().begin(), turned.shape().end() - std::ssize(joined));
  shape.push_back(view.type.elements() / element_count(shape));
  const std::optional<View> in_place = turned.reshaped(shape);
  return in_place ? *in_place : dense(planner, turned, plain_order(order.size())).reshaped(shape).value();
}

// Reads each line of `from` as doubles and has `change` work on it. What it leaves at the start is the line
// of `to`.
template <class Change>
void change_lines(Planner& planner, const View& from, const View& to, const Change& change) {
  const Lines source = {from.address, from.shape().back(), from.pitches.back()};
  const Lines result = {to.address, to.shape().back(), to.pitches.back()};
  const LoopNest nest(from.shape(), plain_order(from.type.rank() - 1), std::array{from.pitches, to.pitches});
  const int64_t task_lines = ceil_div(kTaskValues, source.length);
  const auto run = [=, from_type = from.type.dtype, to_type = to.type.dtype](int64_t task,
                                                                             std::byte* workspace) {
    const Line line(reinterpret_cast<double*>(workspace), source.length);
    for (int64_t index = task * task_lines; index < std::min((task + 1) * task_lines, nest.iterations());
         ++index) {
      with_storage_type(from_type, [&]<class T>(T) {
        const std::byte* first = source.address.get() + nest.offset(0, index);
        for (int64_t i = 0; i < source.length; ++i)
          line[i] = static_cast<double>(*reinterpret_cast<const T*>(first + i * source.pitch));
      });
      change(line);
      with_storage_type(to_type, [&]<class T>(T) {
        std::byte* first = result.address.get() + nest.offset(1, index);
        for (int64_t i = 0; i < result.length; ++i)
          *reinterpret_cast<T*>(first + i * result.pitch) = static_cast<T>(line[i]);
      });
    }
  };
  WorkspaceLayout workspace;
  workspace.reserve(source.length * int64_t{sizeof(double)});
  planner.add({"LINES", ceil_div(nest.iterations(), task_lines), workspace.bytes(), run}, {from, to});
}

using LineFunction = std::function<void(Line)>;

// For an operator that gives one value of the given type for each line.
View reduce_lines(Planner& planner, const View& source, const std::vector<int64_t>& axes,
                  const TensorType& type, const LineFunction& reduce) {
  const View lines = with_axes_joined(planner, source, axes);
  View result = planner.allocate(without_layout(type), plain_order(type.rank()));
  Shape shape = lines.shape();
  shape.back() = 1;
  change_lines(planner, lines, result.codes().reshaped(shape).value(), reduce);
  return result;
}

double total(Line line) { return std::accumulate(line.begin(), line.end(), 0.0); }
double mean(Line line) { return total(line) / static_cast<double>(line.size()); }
double energy(Line line) { return std::inner_product(line.begin(), line.end(), line.begin(), 0.0); }

double reduced(ReduceKind kind, Line line) {
  if (kind == ReduceKind::Mean) return mean(line);
  if (kind == ReduceKind::Sum) return total(line);
  if (kind == ReduceKind::L2) return std::sqrt(energy(line));
  if (kind == ReduceKind::Product) return std::accumulate(line.begin(), line.end(), 1.0, std::multiplies{});
  return kind == ReduceKind::Max ? std::ranges::max(line) : std::ranges::min(line);
}

}  // namespace

std::optional<View> plan_operator(Planner& planner, const Node& node, const Reduce& op) {
  const Graph& graph = planner.graph();
  if (!on_real_values(graph, node)) return std::nullopt;
  const View source = planner.view(node.inputs[0]);
  const TensorType& result = graph.type(node.output);
  const LineFunction reduce = [kind = op.kind](Line line) { line[0] = reduced(kind, line); };
  if (op.kind == ReduceKind::Mean && averages_codes(graph, node))
    return reduce_lines(planner, source, op.axes, result, reduce);
  return deliver(planner,
                 reduce_lines(planner, as_floats(planner, source), op.axes, {.shape = result.shape}, reduce),
                 node.output);
}

std::optional<View> plan_operator(Planner& planner, const Node& node, const ArgMax& op) {
  const Graph& graph = planner.graph();
  if (!is_real(graph.type(node.inputs[0]).dtype)) return std::nullopt;
  const View source = as_floats(planner, planner.view(node.inputs[0]));
  return reduce_lines(planner, source, {op.axis}, graph.type(node.output),
                      [last = op.last_of_equals](Line line) {
                        if (last) std::ranges::reverse(line);
                        const int64_t index = std::ranges::max_element(line) - line.begin();
                        line[0] = static_cast<double>(last ? std::ssize(line) - 1 - index : index);
                      });
}

}  // namespace qport::runtime
