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

// Extremes for a row of lanes. Values are taken a row at a time, which vectorizes.
class LaneExtremes {
 public:
  explicit LaneExtremes(size_t lanes) : lows_(lanes), highs_(lanes), poisons_(lanes) {}

  void add(std::span<const float> values) {
    for (size_t first = 0; first < values.size(); first += lows_.size()) {
      add_row(values.data() + first, std::min(lows_.size(), values.size() - first), lows_.data(),
              highs_.data(), poisons_.data());
    }
  }

  // Nothing when a value was not finite.
  std::optional<Range> of_lanes(size_t first, size_t count) const {
    Range range;
    for (size_t lane = first; lane < first + count; ++lane) {
      if (poisons_[lane] != 0) return std::nullopt;
      range = range.joined({lows_[lane], highs_[lane]});
    }
    return std::isfinite(range.width()) ? std::optional(range) : std::nullopt;
  }

 private:
  static void add_row(const float* __restrict values, size_t count, float* __restrict lows,
                      float* __restrict highs, float* __restrict poisons) {
    for (size_t i = 0; i < count; ++i) {
      lows[i] = values[i] < lows[i] ? values[i] : lows[i];
      highs[i] = values[i] > highs[i] ? values[i] : highs[i];
      poisons[i] *= values[i];
    }
  }

  std::vector<float> lows_;
  std::vector<float> highs_;
  std::vector<float> poisons_;  // each stays 0 unless NaN or infinity is multiplied in
};

// Returns false, and writes nothing, when a value is not finite.
bool find_extremes(const Array& array, std::optional<int64_t> axis, std::span<Range> ranges) {
  constexpr int64_t kLanesInRun = 64;
  const auto [outer, size, inner] = stored_split(array, axis);
  const std::span<const float> values = array.values<float>();
  // Short runs of one channel are lanes as they lie. A long one is folded into fewer.
  const bool folds = inner > kLanesInRun;
  LaneExtremes all(folds ? 0 : size * inner);
  if (!folds) all.add(values);
  std::vector<Range> found;
  for (int64_t c = 0; c < size; ++c) {
    LaneExtremes own(folds ? kLanesInRun : 0);
    for (int64_t run = 0; run < outer && folds; ++run)
      own.add(values.subspan((run * size + c) * inner, inner));
    const std::optional<Range> range = folds ? own.of_lanes(0, kLanesInRun) : all.of_lanes(c * inner, inner);
    if (!range) return false;
    found.push_back(*range);
  }
  std::ranges::copy(found, ranges.begin());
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

// Attention moves its tensors many times, and has far more scores than features. Where such a tensor has many
// values to a channel, a part of the samples fills its histograms well enough.
std::vector<bool> find_plentiful_tensors(const Graph& graph, const Channels& channels) {
  constexpr int64_t kPlentyInChannel = 8192;  // 32 for each bin, in every sample
  std::vector<bool> plentiful(graph.tensors.size());
  for (const Node& node : graph.nodes) {
    const bool is_derived = node.as<Reshape>() != nullptr || node.as<Transpose>() != nullptr ||
                            node.as<MatMul>() != nullptr || node.as<Softmax>() != nullptr ||
                            ((node.as<Slice>() != nullptr ||
                              (node.as<Binary>() != nullptr && node.as<Binary>()->kind == BinaryKind::Div)) &&
                             plentiful[node.inputs[0]]);
    plentiful[node.output] =
        is_derived && graph.type(node.output).elements() >= kPlentyInChannel * channels.count(node.output);
  }
  return plentiful;
}

void collect_histograms(const Graph& graph, const Channels& channels, const UsedSamples& samples,
                        Statistics& statistics) {
  constexpr size_t kEnoughForPlenty = 16;
  const size_t period = std::max<size_t>(samples.indices.size() / kEnoughForPlenty, 1);
  const std::vector<bool> plentiful = find_plentiful_tensors(graph, channels);
  std::vector<size_t> positions(thread_count());
  std::vector<std::mutex> mutexes(graph.tensors.size());
  SessionPool sessions(graph, samples.isa, samples.indices.size(),
                       [&](size_t worker, TensorId id, const Array& value) {
                         if (channels.count(id) == 0 || (plentiful[id] && positions[worker] % period != 0))
                           return;
                         const std::lock_guard lock(mutexes[id]);
                         count_values(value, channels.axis(id), part_for(id, channels, statistics));
                       });
  Progress progress("counting values", samples.indices.size());
  parallel_for(samples.indices.size(), [&](size_t position, size_t worker) {
    positions[worker] = position;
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
