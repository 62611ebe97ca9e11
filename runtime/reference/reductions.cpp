// Operators that look along whole axes. They work in double precision, but for softmax and
// normalization, which are defined in floats so that vector kernels can equal them.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "runtime/functions.h"
#include "runtime/line_sums.h"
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

// Adds up term(value) in the order of line_sums.h.
template <class Term>
double sum_in_floats(const Line& line, const Term& term) {
  double total = 0;
  for (int64_t block = 0; block < std::ssize(line); block += kSumBlock) {
    std::array<float, kPartialSums> sums = {};
    for (int64_t i = block; i < std::min<int64_t>(block + kSumBlock, std::ssize(line)); ++i)
      sums[i % kPartialSums] += term(static_cast<float>(line[i]));
    for (int half = kPartialSums / 2; half > 0; half /= 2) {
      for (int i = 0; i < half; ++i) sums[i] += sums[i + half];
    }
    total += sums[0];
  }
  return total;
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
    float largest = -kInfinity;
    for (const double value : line) largest = at_least(largest, static_cast<float>(value));
    const float peak = softmax_peak(largest);
    const double total =
        softmax_divisor(sum_in_floats(line, [&](float x) { return softmax_power(x - peak); }));
    const auto log_total = static_cast<float>(std::log(total));
    const auto share = static_cast<float>(1 / total);
    for (double& value : line) {
      const float below_peak = static_cast<float>(value) - peak;
      value = op.logarithm ? below_peak - log_total : softmax_power(below_peak) * share;
    }
  });
}

Array normalize(const Normalize& op, const Array& input) {
  const AxisSplit split = split_at(input.shape(), op.first_axis);
  return change_lines(input, {split.outer, split.size * split.inner, 1}, [&](Line& line) {
    const double share = 1 / static_cast<double>(line.size());
    const auto mean = static_cast<float>(sum_in_floats(line, [](float x) { return x; }) * share);
    const auto variance =
        static_cast<float>(sum_in_floats(line, [&](float x) { return (x - mean) * (x - mean); }) * share);
    const float scale = 1 / std::sqrt(variance + op.epsilon);
    for (double& value : line) value = (static_cast<float>(value) - mean) * scale;
  });
}

Array lrn(const Lrn& op, const Array& input) {
  return change_lines(input, split_at(input.shape(), 1), [&](Line& line) {
    const Line original = line;
    for (int64_t channel = 0; channel < std::ssize(line); ++channel) {
      const int64_t first = std::max<int64_t>(channel - (op.size - 1) / 2, 0);
      const int64_t end = std::min<int64_t>(channel + op.size / 2 + 1, std::ssize(line));
      const double energy = sum_of_squares({original.begin() + first, original.begin() + end});
      line[channel] /= std::pow(op.bias + op.alpha * energy / static_cast<double>(op.size), op.beta);
    }
  });
}

}  // namespace qport::reference
