// Operators that look along whole axes. They work in double precision.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/reference/parts.h"

namespace qport::reference {
namespace {

using Line = std::vector<double>;

// Calls visit(line, first) with the elements along the middle axis, for each outer and inner position.
template <class Visitor>
void for_each_line(const Array& input, AxisSplit split, const Visitor& visit) {
  Line line(split.size);
  for (int64_t position = 0; position < split.outer * split.inner; ++position) {
    const int64_t first = position / split.inner * split.size * split.inner + position % split.inner;
    with_storage_type(input.dtype(), [&]<class T>(T) {
      for (int64_t i = 0; i < split.size; ++i)
        line[i] = static_cast<double>(input.values<T>()[first + i * split.inner]);
    });
    visit(line, first);
  }
}

template <class Change>
Array change_lines(const Array& input, AxisSplit split, const Change& change) {
  Array result(input.type());
  const std::span<float> values = result.mutable_values<float>();
  for_each_line(input, split, [&](Line& line, int64_t first) {
    change(line);
    for (int64_t i = 0; i < split.size; ++i) values[first + i * split.inner] = static_cast<float>(line[i]);
  });
  return result;
}

double sum(const Line& line) { return std::accumulate(line.begin(), line.end(), 0.0); }
double sum_of_squares(const Line& line) {
  return std::inner_product(line.begin(), line.end(), line.begin(), 0.0);
}

double reduce_line(ReduceKind kind, const Line& line) {
  switch (kind) {
    case ReduceKind::Mean: return sum(line) / static_cast<double>(line.size());
    case ReduceKind::Max: return line.empty() ? -kInfinity : std::ranges::max(line);
    case ReduceKind::Min: return line.empty() ? kInfinity : std::ranges::min(line);
    case ReduceKind::L2: return std::sqrt(sum_of_squares(line));
    case ReduceKind::Product: return std::accumulate(line.begin(), line.end(), 1.0, std::multiplies{});
    case ReduceKind::Sum: break;
  }
  return sum(line);
}

// Moves the reduced axes to the back, where they make one line.
Array reduced_axes_last(const Reduce& op, const Array& input) {
  Transpose transpose = {Shape(input.shape().size())};
  std::iota(transpose.order.begin(), transpose.order.end(), 0);
  std::ranges::stable_partition(transpose.order,
                                [&](int64_t axis) { return std::ranges::count(op.axes, axis) == 0; });
  return move_data(transpose, {&input, 1}, {input.elements()});
}

}  // namespace

Array reduce(const Reduce& op, const Array& input, const Shape& shape) {
  Array result({input.dtype(), shape, input.type().quant});
  const AxisSplit lines = {result.elements(), input.elements() / result.elements(), 1};
  with_storage_type(result.dtype(), [&]<class T>(T) {
    T* next = result.mutable_values<T>().data();
    for_each_line(reduced_axes_last(op, input), lines, [&](const Line& line, int64_t) {
      const double value = reduce_line(op.kind, line);
      *next++ = std::is_same_v<T, float> ? static_cast<T>(value) : static_cast<T>(truncate_to_integer(value));
    });
  });
  return result;
}

// Android divides the sum of the codes and truncates, just as a mean of integers does.
Array android_mean(const Reduce& op, const Array& input, const TensorType& result) {
  return reduce(op, input, result.shape);
}

Array arg_max(const ArgMax& op, const Array& input, const Shape& shape) {
  std::vector<int64_t> indices;
  for_each_line(input, split_at(input.shape(), op.axis), [&](const Line& line, int64_t) {
    indices.push_back(op.last_of_equals ? line.rend() - std::max_element(line.rbegin(), line.rend()) - 1
                                        : std::ranges::max_element(line) - line.begin());
  });
  return Array::integers({DataType::I64, shape}, indices);
}

Array softmax(const Softmax& op, const Array& input) {
  return change_lines(input, split_at(input.shape(), op.axis), [&](Line& line) {
    const double largest = std::ranges::max(line);
    double total = 0;
    for (const double value : line) total += std::exp(value - largest);
    const double log_total = std::log(total);
    for (double& value : line)
      value = op.logarithm ? value - largest - log_total : std::exp(value - largest) / total;
  });
}

Array normalize(const Normalize& op, const Array& input) {
  const AxisSplit split = split_at(input.shape(), op.first_axis);
  return change_lines(input, {split.outer, split.size * split.inner, 1}, [&](Line& line) {
    const double mean = reduce_line(ReduceKind::Mean, line);
    for (double& value : line) value -= mean;
    const double deviation = std::sqrt(sum_of_squares(line) / static_cast<double>(line.size()) + op.epsilon);
    for (double& value : line) value /= deviation;
  });
}

Array lrn(const Lrn& op, const Array& input) {
  return change_lines(input, split_at(input.shape(), 1), [&](Line& line) {
    const Line original = line;
    for (int64_t channel = 0; channel < std::ssize(line); ++channel) {
      const int64_t first = std::max<int64_t>(channel - (op.size - 1) / 2, 0);
      const int64_t end = std::min(channel + op.size / 2 + 1, std::ssize(line));
      const double energy = sum_of_squares({original.begin() + first, original.begin() + end});
      line[channel] /= std::pow(op.bias + op.alpha * energy / static_cast<double>(op.size), op.beta);
    }
  });
}

}  // namespace qport::reference
