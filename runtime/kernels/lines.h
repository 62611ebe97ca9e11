// Softmax and normalization along rows of floats, with the same operations in the same order as the
// reference.
#pragma once

#include <utility>

#include "runtime/kernels/vectors.h"
#include "runtime/line_sums.h"

namespace qport::kernels {

template <class Isa>
class Lines {
 public:
  static void softmax(const LinesCall& call) { softmax_as<false>(call); }
  static void log_softmax(const LinesCall& call) { softmax_as<true>(call); }

  static void normalize(const LinesCall& shared_call) {
    const LinesCall call = shared_call;  // a copy, which stores cannot alias
    const double share = 1 / static_cast<double>(call.length);
    for (int64_t first = 0; first < call.rows; first += kRowsAtOnce) {
      const int64_t count = smaller(call.rows - first, kRowsAtOnce);
      float means[kRowsAtOnce];
      float scales[kRowsAtOnce];
      for (int64_t i = 0; i < count; ++i) {
        const Row row(call, first + i);
        const auto value = [&](int64_t at, int64_t) QPORT_INLINE_LAMBDA { return row.read(at); };
        means[i] = static_cast<float>(total(call.length, value) * share);
      }
      for (int64_t i = 0; i < count; ++i) {
        const Row row(call, first + i);
        const auto square = [&, mean = means[i]](int64_t at, int64_t) QPORT_INLINE_LAMBDA {
          const Floats centred = row.read(at) - mean;
          return centred * centred;
        };
        const auto variance = static_cast<float>(total(call.length, square) * share);
        scales[i] = 1 / __builtin_sqrtf(variance + call.epsilon);
      }
      for (int64_t i = 0; i < count; ++i) {
        const Row row(call, first + i);
        row.fill(call.length, [&, mean = means[i], scale = scales[i]](int64_t at)
                                  QPORT_INLINE_LAMBDA { return (row.read(at) - mean) * scale; });
      }
    }
  }

 private:
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;
  static constexpr int kLanes = Isa::kLanes;
  static constexpr int kVectors = kPartialSums / kLanes;
  // Each pass ends in a long chain of dependent operations. Over several rows, the CPU overlaps them.
  static constexpr int64_t kRowsAtOnce = 8;

  struct Row {
    QPORT_INLINE Row(const LinesCall& call, int64_t index)
        : source(call.source.data + index * call.source.pitch),
          result(call.result.data + index * call.result.pitch) {}

    QPORT_INLINE Floats read(int64_t at) const { return load<Floats>(source + at * kSumBytes); }
    QPORT_INLINE Floats written(int64_t at) const { return load<Floats>(result + at * kSumBytes); }
    QPORT_INLINE void write(int64_t at, int64_t count, Floats values) const {
      Isa::store_first(result + at * kSumBytes, values, count * kSumBytes);
    }
    template <class Value>
    QPORT_INLINE void fill(int64_t length, Value value) const {
      int64_t at = 0;
      for (; at + kLanes <= length; at += kLanes) write(at, kLanes, value(at));
      if (at < length) write(at, length - at, value(at));
    }

    const std::byte* source;
    std::byte* result;
  };

  QPORT_INLINE static Floats first_lanes(Floats values, int64_t count, float others) {
    Ints lane = {};
    QPORT_UNROLL for (int i = 0; i < kLanes; ++i) lane[i] = i;
    return lane < static_cast<int32_t>(count) ? values : splat<Floats>(others);
  }

  // Joins the upper half of the lanes to the lower, until one is left.
  template <int kDistance = kLanes / 2, class Join>
  QPORT_INLINE static float folded(Floats values, Join join) {
    if constexpr (kDistance == 0) {
      return values[0];
    } else {
      const Floats upper = swapped<kDistance>(values, std::make_integer_sequence<int, kLanes>{});
      return folded<kDistance / 2>(join(values, upper), join);
    }
  }

  template <int kDistance, int... kLane>
  QPORT_INLINE static Floats swapped(Floats values, std::integer_sequence<int, kLane...> /*lanes*/) {
    return __builtin_shufflevector(values, values, (kLane ^ kDistance)...);
  }

  // Adds up term(at, lanes in use) for each vector of a line, in the order of line_sums.h.
  template <class Term>
  QPORT_INLINE static double total(int64_t length, Term term) {
    double all = 0;
    for (int64_t block = 0; block < length; block += kSumBlock) {
      const int64_t end = smaller(block + kSumBlock, length);
      Floats sums[kVectors] = {};
      int64_t at = block;
      while (at + kPartialSums <= end) {
        QPORT_UNROLL for (int v = 0; v < kVectors; ++v, at += kLanes) sums[v] += term(at, kLanes);
      }
      QPORT_UNROLL for (int v = 0; v < kVectors; ++v, at += kLanes) {
        const int64_t count = smaller(end - at, kLanes);
        if (count > 0) sums[v] += first_lanes(term(at, count), count, 0);
      }
      QPORT_UNROLL for (int half = kVectors / 2; half > 0; half /= 2) {
        QPORT_UNROLL for (int v = 0; v < half; ++v) sums[v] += sums[v + half];
      }
      all += folded(sums[0], [](Floats a, Floats b) QPORT_INLINE_LAMBDA { return a + b; });
    }
    return all;
  }

  // A NaN never wins.
  QPORT_INLINE static float largest(const Row& row, int64_t length) {
    Floats most = splat<Floats>(-kInfinity);
    int64_t at = 0;
    for (; at + kLanes <= length; at += kLanes) most = at_least(most, row.read(at));
    if (at < length) most = at_least(most, first_lanes(row.read(at), length - at, -kInfinity));
    return folded(most, [](Floats a, Floats b) QPORT_INLINE_LAMBDA { return at_least(a, b); });
  }

  template <bool kLogarithm>
  QPORT_INTERLEAVE static void softmax_as(const LinesCall call) {
    for (int64_t first = 0; first < call.rows; first += kRowsAtOnce) {
      const int64_t count = smaller(call.rows - first, kRowsAtOnce);
      float peaks[kRowsAtOnce];
      double totals[kRowsAtOnce];
      for (int64_t i = 0; i < count; ++i) peaks[i] = softmax_peak(largest(Row(call, first + i), call.length));
      for (int64_t i = 0; i < count; ++i) {
        const Row row(call, first + i);
        const auto power = [&, peak = peaks[i]](int64_t at, int64_t lanes) QPORT_INLINE_LAMBDA {
          const Floats powers = softmax_power(row.read(at) - peak);
          if constexpr (!kLogarithm) row.write(at, lanes, powers);
          return powers;
        };
        totals[i] = softmax_divisor(total(call.length, power));
      }
      for (int64_t i = 0; i < count; ++i) {
        const Row row(call, first + i);
        if constexpr (kLogarithm) {
          const auto log_total = static_cast<float>(__builtin_log(totals[i]));
          row.fill(call.length, [&, peak = peaks[i]](int64_t at)
                                    QPORT_INLINE_LAMBDA { return row.read(at) - peak - log_total; });
        } else {
          const auto share = static_cast<float>(1 / totals[i]);
          row.fill(call.length, [&](int64_t at) QPORT_INLINE_LAMBDA { return row.written(at) * share; });
        }
      }
    }
  }
};

}  // namespace qport::kernels
