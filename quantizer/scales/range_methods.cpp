#include "quantizer/scales/range_methods.h"

#include <cmath>
#include <limits>

namespace qport::quantizer {
namespace {

// Each end of the range is tried in eighths of an octave, down to 1/126 of where it was seen.
constexpr int kEndCandidates = 56;
constexpr float kEndRatio = 0.916F;

float step_of(Range range, const RangeRequest& request) {
  const float width = request.symmetric ? 2 * std::max(-range.low, range.high) : range.width();
  return width / static_cast<float>(request.steps);
}

float bin_centre(Range range, size_t bins, size_t bin) {
  return range.low + range.width() * (static_cast<float>(bin) + 0.5F) / static_cast<float>(bins);
}

// The number of bins whose centres lie below the value.
size_t bins_below(const Histogram& histogram, double value) {
  const auto bins = static_cast<double>(histogram.weights.size());
  return static_cast<size_t>(
      std::clamp((value - histogram.range.low) / histogram.range.width() * bins + 0.5, 0.0, bins));
}

// The squared error of any range, in constant time from running sums.
class SquaredError {
 public:
  SquaredError(const Histogram& histogram, const RangeRequest& request)
      : histogram_(histogram), request_(request), sums_(1) {
    for (size_t bin = 0; bin < histogram.weights.size(); ++bin) {
      const double weight = histogram.weights[bin];
      const double x = bin_centre(histogram.range, histogram.weights.size(), bin);
      const Moments& before = sums_.back();
      sums_.push_back({before.weight + weight, before.first + weight * x, before.second + weight * x * x});
    }
  }

  double operator()(Range range) const {
    // Clipping errors all have one sign and come in patches, so they add up where rounding errors cancel.
    // A judgement, made with the models of docs/accuracy.md in view.
    constexpr double kClippingPenalty = 2;
    const double step = step_of(range, request_);
    const Moments below = between(-kInfinity, range.low);
    const Moments above = between(range.high, kInfinity);
    const Moments lost =
        between(std::max<double>(-step / 2, range.low), std::min<double>(step / 2, range.high));
    const double rounded = sums_.back().weight - below.weight - above.weight - lost.weight;
    return kClippingPenalty * (below.distance_from(range.low) + above.distance_from(range.high)) +
           lost.second + rounded * step * step / 12;
  }

 private:
  struct Moments {
    double weight = 0;
    double first = 0;
    double second = 0;
    double distance_from(double point) const { return second - 2 * point * first + point * point * weight; }
  };

  Moments between(double low, double high) const {
    const Moments& from = sums_[bins_below(histogram_, low)];
    const Moments& to = sums_[bins_below(histogram_, high)];
    return {to.weight - from.weight, to.first - from.first, to.second - from.second};
  }

  const Histogram& histogram_;
  const RangeRequest& request_;
  std::vector<Moments> sums_;
};

// The Kullback-Leibler divergence from the clipped histogram to the one that the codes can express.
double divergence(const Histogram& histogram, Range range, int steps) {
  const std::vector<double>& weights = histogram.weights;
  const auto first = static_cast<int64_t>(bins_below(histogram, range.low));
  const auto end = static_cast<int64_t>(bins_below(histogram, range.high));
  if (end - first <= steps) return std::numeric_limits<double>::infinity();  // too narrow to judge
  const double kept = std::accumulate(weights.begin() + first, weights.begin() + end, 0.0);
  std::vector<double> clipped(weights.begin() + first, weights.begin() + end);
  clipped.front() += std::accumulate(weights.begin(), weights.begin() + first, 0.0);
  clipped.back() += std::accumulate(weights.begin() + end, weights.end(), 0.0);
  const double total = std::accumulate(clipped.begin(), clipped.end(), 0.0);

  constexpr double kLeastShare = 1e-12;  // for a code that only clipped values reach
  double sum = 0;
  for (int64_t code = 0; code <= steps; ++code) {
    const int64_t from = code * (end - first) / (steps + 1);
    const int64_t to = (code + 1) * (end - first) / (steps + 1);
    const auto occupied =
        std::count_if(clipped.begin() + from, clipped.begin() + to, [](double w) { return w > 0; });
    const double of_code = std::accumulate(weights.begin() + first + from, weights.begin() + first + to, 0.0);
    for (int64_t bin = from; bin < to; ++bin) {
      if (clipped[bin] == 0) continue;
      const double share = clipped[bin] / total;
      sum += share * std::log(share / std::max(kLeastShare, of_code / static_cast<double>(occupied) / kept));
    }
  }
  return sum;
}

// Moves one end at a time to where the cost is least.
template <class Cost>
Range descend(Range seen, int rounds, const Cost& cost) {
  Range best = seen;
  double least = cost(best);
  for (int round = 0; round < rounds; ++round) {
    for (float Range::*end : {&Range::high, &Range::low}) {
      Range trial = best;
      trial.*end = seen.*end;
      for (int candidate = 0; candidate < kEndCandidates && trial.*end != 0;
           ++candidate, trial.*end *= kEndRatio) {
        const double trial_cost = cost(trial);
        if (trial_cost >= least) continue;
        least = trial_cost;
        best = trial;
      }
    }
  }
  return best;
}

Range percentile_range(const Histogram& histogram, double percentile) {
  const std::vector<double>& weights = histogram.weights;
  const double allowed = std::accumulate(weights.begin(), weights.end(), 0.0) * (1 - percentile / 100);
  const float bin_width = histogram.range.width() / static_cast<float>(weights.size());
  const auto width_of_tail = [&](const auto& from_the_end) {
    double passed = 0;
    const auto stop =
        std::ranges::find_if(from_the_end, [&](double weight) { return (passed += weight) > allowed; });
    return bin_width * static_cast<float>(stop - from_the_end.begin());
  };
  return Range{}.joined({histogram.range.low + width_of_tail(weights),
                         histogram.range.high - width_of_tail(std::views::reverse(weights))});
}

}  // namespace

void Histogram::add(const ChannelStatistics& channel, Range useful, double weight) {
  if (range.width() == 0) return;
  const auto bins = static_cast<double>(weights.size());
  const double bins_per_unit = bins / range.width();
  const auto position = [&](float value) {
    return std::clamp((std::clamp(value, useful.low, useful.high) - range.low) * bins_per_unit, 0.0, bins);
  };
  for (size_t source = 0; source < channel.bins.size(); ++source) {
    if (channel.bins[source] == 0) continue;
    // The edges differ, so a count is shared among the bins that it overlaps.
    double from = position(channel.bin_range(source).low);
    const double to = position(channel.bin_range(source).high);
    double left = weight * static_cast<double>(channel.bins[source]);
    size_t bin = std::min(static_cast<size_t>(from), weights.size() - 1);
    for (double edge = static_cast<double>(bin + 1); edge < to; from = edge++) {
      const double share = left * (edge - from) / (to - from);
      weights[bin++] += share;
      left -= share;
    }
    weights[bin] += left;
  }
}

Range choose_range(const Histogram& histogram, const RangeRequest& request) {
  if (histogram.range.width() == 0) return histogram.range;
  switch (request.method) {
    case RangeMethod::Mse: return descend(histogram.range, 2, SquaredError(histogram, request));
    case RangeMethod::Percentile: return percentile_range(histogram, request.percentile);
    case RangeMethod::Kl:
      return descend(histogram.range, 1,
                     [&](Range range) { return divergence(histogram, range, request.steps); });
    case RangeMethod::MinMax: break;
  }
  return histogram.range;
}

// The divergence needs several bins to a code.
size_t histogram_bins(RangeMethod method) { return method == RangeMethod::Kl ? 1024 : 256; }

}  // namespace qport::quantizer
