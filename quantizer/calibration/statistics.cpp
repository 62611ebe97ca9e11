#include "quantizer/calibration/statistics.h"

#include <cmath>
#include <mutex>

#include "evaluation/running/session_pool.h"
#include "support/messages.h"
#include "support/parallel.h"

namespace qport::quantizer {
namespace {

// The stored elements around the channel axis.
AxisSplit stored_split(const Array& array, std::optional<int64_t> axis) {
  if (!axis) return {1, 1, array.elements()};
  const Layout& layout = array.type().layout;
  if (layout.plain()) return split_at(array.shape(), *axis);
  return split_at(stored_shape(array.shape(), layout),
                  std::ranges::find(layout.order, *axis) - layout.order.begin());
}

// Calls visit(channel, value) for each element. Channels-last data gets a loop that vectorizes.
template <class Visitor>
void for_each_value(const Array& array, AxisSplit split, const Visitor& visit) {
  const float* value = array.values<float>().data();
  for (int64_t outer = 0; outer < split.outer; ++outer, value += split.size * split.inner) {
    if (split.inner == 1) {
      for (int64_t c = 0; c < split.size; ++c) visit(c, value[c]);
      continue;
    }
    for (int64_t c = 0; c < split.size; ++c) {
      for (int64_t i = 0; i < split.inner; ++i) visit(c, value[c * split.inner + i]);
    }
  }
}

// Returns false, and writes nothing, when a value is not finite.
bool find_extremes(const Array& array, std::optional<int64_t> axis, std::span<Range> ranges) {
  std::vector<float> low(ranges.size());
  std::vector<float> high(ranges.size());
  std::vector<float> poison(ranges.size());  // stays 0 unless NaN or infinity is multiplied in
  for_each_value(array, stored_split(array, axis),
                 [lows = low.data(), highs = high.data(), poisons = poison.data()](int64_t c, float value) {
                   lows[c] = value < lows[c] ? value : lows[c];
                   highs[c] = value > highs[c] ? value : highs[c];
                   poisons[c] *= value;
                 });
  for (size_t c = 0; c < ranges.size(); ++c) {
    if (poison[c] != 0 || !std::isfinite(high[c] - low[c])) return false;
  }
  for (size_t c = 0; c < ranges.size(); ++c) ranges[c] = {low[c], high[c]};
  return true;
}

// Counts values whose channels repeat in a cycle. Finding the bins vectorizes and counting does not, so they
// are two loops over a piece that stays in cache.
class BinCounter {
 public:
  explicit BinCounter(std::span<ChannelStatistics> cycle)
      : last_bin_(static_cast<float>(cycle[0].bins.size() - 1)) {
    constexpr size_t kPiece = 512;
    while (lows_.size() < kPiece) {
      for (ChannelStatistics& channel : cycle) {
        lows_.push_back(channel.range.low);
        bins_per_unit_.push_back((last_bin_ + 1) / channel.range.width());
        counts_.push_back(channel.bins.data());
      }
    }
    found_.resize(lows_.size());
  }

  void count(std::span<const float> values) {
    for (size_t first = 0; first < values.size(); first += found_.size()) {
      count_piece(values.subspan(first, std::min(found_.size(), values.size() - first)));
    }
  }

 private:
  void count_piece(std::span<const float> piece) {
    const float last_bin = last_bin_;
    for (size_t i = 0; i < piece.size(); ++i) {
      float position = (piece[i] - lows_[i]) * bins_per_unit_[i];
      position = position < last_bin ? position : last_bin;  // also catches the NaN of an empty range
      position = position > 0 ? position : 0;
      found_[i] = {static_cast<int32_t>(position), piece[i] != 0 ? 1 : 0};
    }
    for (size_t i = 0; i < piece.size(); ++i) counts_[i][found_[i].bin] += found_[i].amount;
  }

  struct Increment {
    int32_t bin;
    int32_t amount;
  };

  float last_bin_;
  std::vector<float> lows_;
  std::vector<float> bins_per_unit_;
  std::vector<uint64_t*> counts_;
  std::vector<Increment> found_;
};

void count_values(const Array& array, std::optional<int64_t> axis, std::span<ChannelStatistics> channels) {
  const auto [outer, size, inner] = stored_split(array, axis);
  for (ChannelStatistics& channel : channels) channel.values += outer * inner;
  if (inner == 1) {
    BinCounter(channels).count(array.values<float>());
    return;
  }
  for (int64_t c = 0; c < size; ++c) {
    BinCounter counter(channels.subspan(c, 1));
    for (int64_t run = 0; run < outer; ++run)
      counter.count(array.values<float>().subspan((run * size + c) * inner, inner));
  }
}

template <class Item>
std::span<Item> part_for(TensorId tensor, const Channels& channels, std::vector<Item>& all) {
  return std::span(all).subspan(channels.id(tensor, 0), channels.count(tensor));
}

void run_sample(SessionPool& sessions, const UsedSamples& samples, size_t position, size_t worker) {
  const size_t index = samples.indices[position];
  const std::vector<Array> inputs = samples.source.load(index);
  within(samples.source.name(index), [&] { sessions.run(worker, inputs); });
}

void drop_spoiled(const Graph& graph, UsedSamples& samples,
                  const std::vector<std::optional<TensorId>>& spoilers) {
  constexpr size_t kMostNamed = 5;
  std::vector<size_t> usable;
  std::vector<std::string> causes;
  for (size_t position = 0; position < spoilers.size(); ++position) {
    const std::optional<TensorId> spoiler = spoilers[position];
    if (!spoiler) {
      usable.push_back(samples.indices[position]);
    } else if (causes.size() < kMostNamed) {
      causes.push_back(text("{} in tensor '{}'", samples.source.name(samples.indices[position]),
                            graph.tensors[*spoiler].name));
    }
  }
  require(!usable.empty(),
          "every calibration sample gives NaN or infinity ({}); check the samples, their preprocessing and "
          "the weights",
          join(causes));
  if (!causes.empty()) {
    warn("{} calibration sample(s) give NaN or infinity and are left out: {}",
         spoilers.size() - usable.size(), join(causes));
  }
  samples.indices = std::move(usable);
}

void collect_ranges(const Graph& graph, const Channels& channels, UsedSamples& samples,
                    Statistics& statistics) {
  // Infinity may be meant elsewhere, as in an attention mask.
  std::vector<bool> must_be_finite(graph.tensors.size());
  for (const Port& port : graph.inputs) must_be_finite[port.tensor] = true;
  for (const Node& node : graph.nodes) {
    if (is_layer(node.op)) must_be_finite[node.inputs[kSource]] = must_be_finite[node.output] = true;
  }
  struct Findings {
    std::vector<Range> ranges;
    std::optional<TensorId> spoiler;
  };
  std::vector<Findings> of_workers(thread_count());
  SessionPool sessions(graph, samples.isa, samples.indices.size(),
                       [&](size_t worker, TensorId id, const Array& value) {
                         Findings& found = of_workers[worker];
                         if (channels.count(id) == 0 || found.spoiler) return;
                         if (!find_extremes(value, channels.axis(id), part_for(id, channels, found.ranges)) &&
                             must_be_finite[id])
                           found.spoiler = id;
                       });

  std::vector<std::optional<TensorId>> spoilers(samples.indices.size());
  std::mutex mutex;
  Progress progress("finding ranges", spoilers.size());
  parallel_for(spoilers.size(), [&](size_t position, size_t worker) {
    Findings& found = of_workers[worker] = {std::vector<Range>(channels.total())};
    run_sample(sessions, samples, position, worker);
    progress.advance();
    spoilers[position] = found.spoiler;
    if (found.spoiler) return;
    const std::lock_guard lock(mutex);
    for (ChannelId c = 0; c < statistics.size(); ++c) statistics[c].add_sample(found.ranges[c]);
  });
  drop_spoiled(graph, samples, spoilers);
}

void collect_histograms(const Graph& graph, const Channels& channels, const UsedSamples& samples,
                        Statistics& statistics) {
  std::vector<std::mutex> mutexes(graph.tensors.size());
  SessionPool sessions(graph, samples.isa, samples.indices.size(),
                       [&](size_t /*worker*/, TensorId id, const Array& value) {
                         if (channels.count(id) == 0) return;
                         const std::lock_guard lock(mutexes[id]);
                         count_values(value, channels.axis(id), part_for(id, channels, statistics));
                       });
  Progress progress("counting values", samples.indices.size());
  parallel_for(samples.indices.size(), [&](size_t position, size_t worker) {
    run_sample(sessions, samples, position, worker);
    progress.advance();
  });
}

}  // namespace

double ChannelStatistics::mean() const {
  return mean_of([](double value) { return value; });
}

double ChannelStatistics::mean_square() const {
  return mean_of([](double value) { return value * value; });
}

std::vector<size_t> UsedSamples::spread(size_t most) const {
  std::vector<size_t> chosen = spread_indices(indices.size(), most);
  for (size_t& position : chosen) position = indices[position];
  return chosen;
}

Statistics collect_statistics(const Graph& graph, const Channels& channels, UsedSamples& samples,
                              size_t bins) {
  Statistics statistics(channels.total(), {.bins = std::vector<uint64_t>(bins)});
  collect_ranges(graph, channels, samples, statistics);
  collect_histograms(graph, channels, samples, statistics);
  return statistics;
}

}  // namespace qport::quantizer
