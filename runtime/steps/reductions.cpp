// Operators that reduce whole axes. They use the reference's double precision, so that a float tail or
// island gives the same bytes on every path.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "runtime/functions.h"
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

// As in the reference, a NaN wins only in the first place.
float largest_of(const float* values, int64_t count) {
  using Four [[gnu::vector_size(4 * sizeof(float))]] = float;
  Four most[] = {values[0] - Four{}, values[0] - Four{}, values[0] - Four{}, values[0] - Four{}};
  int64_t at = 0;
  while (at + 16 <= count) {
#pragma GCC unroll 4
    for (Four& chain : most) {
      Four next;
      std::memcpy(&next, values + at, sizeof next);
      chain = at_least(chain, next);
      at += 4;
    }
  }
  const Four all = at_least(at_least(most[0], most[1]), at_least(most[2], most[3]));
  float largest = at_least(at_least(all[0], all[1]), at_least(all[2], all[3]));
  for (; at < count; ++at) largest = at_least(largest, values[at]);
  return largest;
}

// The peaks of attention's rows, and other maxima of evenly spaced lines of floats, need no doubles.
std::optional<View> maxima_of_rows(Planner& planner, const View& source, int64_t axis, const Shape& shape) {
  const std::optional<int64_t> pitch = source.row_pitch(axis);
  if (source.type.quantized() || !pitch || !source.is_contiguous_along(axis)) return std::nullopt;
  const View result = planner.allocate({.shape = shape}, plain_order(shape.size()));
  const int64_t length = source.shape()[axis];
  const int64_t rows = element_count(shape);
  const int64_t task_rows = ceil_div(kTaskValues, length);
  const auto run = [=, from = source.address, to = result.address](int64_t task, std::byte*) {
    for (int64_t row = task * task_rows; row < std::min((task + 1) * task_rows, rows); ++row)
      reinterpret_cast<float*>(to.get())[row] =
          largest_of(reinterpret_cast<const float*>(from.get() + row * *pitch), length);
  };
  planner.add({"LINES", ceil_div(rows, task_rows), 0, run}, {source, result});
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
  if (op.kind == ReduceKind::Max && op.axes.size() == 1) {
    if (const std::optional<View> maxima = maxima_of_rows(planner, source, op.axes[0], result.shape))
      return deliver(planner, *maxima, node.output);
  }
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
