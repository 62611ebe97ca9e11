#include "evaluation/measures/output_parts.h"

#include <algorithm>

#include "support/text.h"

namespace qport {
namespace {

constexpr size_t kMostParts = 4;
constexpr int64_t kLeastValuesPerIndex = 16;  // fewer say nothing about what an index holds
constexpr double kUnlikeEnergyRatio = 100;    // 20 dB

// What one index of an axis holds.
struct IndexProfile {
  double energy = 0;
  int64_t values = 0;
  int64_t positive = 0;
  int64_t outside_unit_range = 0;

  // A sigmoid is hardly ever exactly zero, which tells it from a weak channel after a ReLU.
  bool holds_scores() const { return outside_unit_range == 0 && positive >= values - values / 10; }
};

std::vector<IndexProfile> profile_axis(std::span<const Array> examples, int64_t axis) {
  std::vector<IndexProfile> profiles(examples.front().shape()[axis]);
  for (const Array& example : examples) {
    if (example.shape() != examples.front().shape()) continue;
    const Array reals = dequantize(example);
    const AxisSplit split = split_at(reals.shape(), axis);
    const float* value = reals.values<float>().data();
    for (int64_t row = 0; row < split.outer * split.size; ++row) {
      IndexProfile& profile = profiles[row % split.size];
      profile.values += split.inner;
      for (const float* end = value + split.inner; value != end; ++value) {
        profile.energy += double{*value} * *value;
        profile.positive += *value > 0 ? 1 : 0;
        profile.outside_unit_range += *value < 0 || *value > 1 ? 1 : 0;
      }
    }
  }
  return profiles;
}

std::vector<OutputPart> runs_of_scores(const std::vector<IndexProfile>& profiles, int64_t axis) {
  std::vector<OutputPart> runs;
  for (int64_t index = 0; index < std::ssize(profiles); ++index) {
    const bool scores = profiles[index].holds_scores();
    if (runs.empty() || runs.back().scores != scores) runs.push_back({axis, index, index, scores});
    ++runs.back().end;
  }
  return runs;
}

// Leading indices that all dwarf the rest, as boxes in pixels do beside logits. One alone is more likely a
// background class.
std::vector<OutputPart> cut_at_drop(const std::vector<IndexProfile>& profiles, int64_t axis) {
  const int64_t size = std::ssize(profiles);
  std::vector<double> strongest_from(size + 1);
  for (int64_t index = size - 1; index >= 0; --index) {
    strongest_from[index] = std::max(strongest_from[index + 1], profiles[index].energy);
  }
  double weakest = profiles.front().energy;
  for (int64_t cut = 2; cut < size; ++cut) {
    weakest = std::min(weakest, profiles[cut - 1].energy);
    if (strongest_from[cut] > 0 && weakest > kUnlikeEnergyRatio * strongest_from[cut]) {
      return {{axis, 0, cut}, {axis, cut, size}};
    }
  }
  return {};
}

}  // namespace

std::string OutputPart::label() const {
  std::string whole_axes;
  for (int64_t before = 0; before < axis; ++before) whole_axes += ":, ";
  return text("[{}{}:{}]", whole_axes, begin, end);
}

std::vector<OutputPart> find_parts(std::span<const Array> examples) {
  if (examples.empty() || examples.front().elements() == 0) return {};
  const Shape& shape = examples.front().shape();
  // Quantities are joined on the last axis or the channels. A picture's rows may differ, but are alike in
  // kind.
  for (const int64_t axis : {std::ssize(shape) - 1, int64_t{1}}) {
    if (axis < 1 || axis >= std::ssize(shape)) continue;
    if (shape.size() == 4 && axis == 3 && shape[3] == shape[2]) continue;
    const std::vector<IndexProfile> profiles = profile_axis(examples, axis);
    if (profiles.front().values < kLeastValuesPerIndex) continue;
    std::vector<OutputPart> parts = runs_of_scores(profiles, axis);
    if (parts.size() == 1 && !parts.front().scores) parts = cut_at_drop(profiles, axis);
    if (parts.size() > 1 && parts.size() <= kMostParts) return parts;
  }
  return {};
}

OutputDeviation::OutputDeviation(std::vector<OutputPart> slices)
    : parts(std::move(slices)), of_parts(parts.size()) {}

void OutputDeviation::add(const Array& expected, const Array& actual) {
  const Array wanted = dequantize(expected);
  const Array got = dequantize(actual);
  whole.add(wanted.values<float>(), got.values<float>());
  for (size_t index = 0; index < parts.size(); ++index) {
    const OutputPart& part = parts[index];
    const AxisSplit split = split_at(wanted.shape(), part.axis);
    if (part.end > split.size) continue;  // a sample of another size
    const auto count = static_cast<size_t>((part.end - part.begin) * split.inner);
    for (int64_t outer = 0; outer < split.outer; ++outer) {
      const auto first = static_cast<size_t>((outer * split.size + part.begin) * split.inner);
      of_parts[index].add(wanted.values<float>().subspan(first, count),
                          got.values<float>().subspan(first, count));
    }
  }
}

void OutputDeviation::merge(const OutputDeviation& other) {
  whole.merge(other.whole);
  for (size_t index = 0; index < of_parts.size(); ++index) of_parts[index].merge(other.of_parts[index]);
}

double OutputDeviation::worst_sqnr_db() const {
  double worst = whole.sqnr_db();
  for (const Deviation& part : of_parts) worst = std::min(worst, part.sqnr_db());
  return worst;
}

}  // namespace qport
