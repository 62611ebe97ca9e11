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

// By channel, or nothing when a value is not finite.
std::optional<std::vector<Range>> find_extremes(std::span<const float> values, AxisSplit split) {
  constexpr int64_t kLanesInRun = 64;
  const auto [outer, size, inner] = split;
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
    if (!range) return std::nullopt;
    found.push_back(*range);
  }
  return found;
}

// Returns whether there was any.
bool drop_spoiled(const Graph& graph, UsedSamples& samples,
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
  return !causes.empty();
}

// Infinity may be meant elsewhere, as in an attention mask.
std::vector<bool> find_finite_tensors(const Graph& graph) {
  std::vector<bool> finite(graph.tensors.size());
  for (const Port& port : graph.inputs) finite[port.tensor] = true;
  for (const Node& node : graph.nodes) {
    if (is_layer(node.op)) finite[node.inputs[kSource]] = finite[node.output] = true;
  }
  return finite;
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

// Nothing when it had to drop samples, whose values are then among those counted.
std::optional<Statistics> try_to_collect(const Graph& graph, const Channels& channels, UsedSamples& samples,
                                         size_t bins) {
  constexpr size_t kEnoughForPlenty = 16;
  const size_t period = std::max<size_t>(samples.indices.size() / kEnoughForPlenty, 1);
  const std::vector<bool> plentiful = find_plentiful_tensors(graph, channels);
  const std::vector<bool> must_be_finite = find_finite_tensors(graph);

  Statistics statistics(channels.total());
  std::vector<std::mutex> mutexes(graph.tensors.size());
  std::vector<std::optional<TensorId>> spoilers(samples.indices.size());
  std::vector<size_t> positions(thread_count());  // of the sample that each worker runs
  const auto observe = [&](size_t worker, TensorId id, const Array& value) {
    const size_t position = positions[worker];
    if (channels.count(id) == 0 || spoilers[position]) return;
    const AxisSplit split = stored_split(value, channels.axis(id));
    const std::optional<std::vector<Range>> extremes = find_extremes(value.values<float>(), split);
    if (!extremes && must_be_finite[id]) spoilers[position] = id;
    if (!extremes) return;
    const auto own = std::span(statistics).subspan(channels.id(id, 0), channels.count(id));
    const std::lock_guard lock(mutexes[id]);
    for (size_t c = 0; c < own.size(); ++c) own[c].add_sample(extremes->at(c), bins);
    if (!plentiful[id] || position % period == 0) count_values(value.values<float>(), split, own);
  };

  SessionPool sessions(graph, samples.isa, samples.indices.size(), observe);
  Progress progress("calibrating", samples.indices.size());
  parallel_for(samples.indices.size(), [&](size_t position, size_t worker) {
    positions[worker] = position;
    const size_t index = samples.indices[position];
    const std::vector<Array> inputs = samples.source.load(index);
    within(samples.source.name(index), [&] { sessions.run(worker, inputs); });
    progress.advance();
  });
  if (drop_spoiled(graph, samples, spoilers)) return std::nullopt;
  return statistics;
}

}  // namespace

std::vector<size_t> UsedSamples::spread(size_t most) const {
  std::vector<size_t> chosen = spread_indices(indices.size(), most);
  for (size_t& position : chosen) position = indices[position];
  return chosen;
}

Statistics collect_statistics(const Graph& graph, const Channels& channels, UsedSamples& samples,
                              size_t bins) {
  while (true) {
    if (std::optional<Statistics> statistics = try_to_collect(graph, channels, samples, bins))
      return std::move(*statistics);
  }
}

}  // namespace qport::quantizer
