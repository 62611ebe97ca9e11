#include <catch2/catch.hpp>
#include <cmath>

#include "quantizer/scales/range_methods.h"
#include "test/quantizer/nets.h"

namespace qport::test {
namespace {

using quantizer::ChannelStatistics;

constexpr size_t kUsualBins = 64;

// Each sample is a row of channels for every place, or a run of places for every channel.
std::vector<ChannelStatistics> statistics_of(const std::vector<Array>& samples, int64_t axis) {
  const AxisSplit split = split_at(samples[0].shape(), axis);
  std::vector<ChannelStatistics> channels(split.size);
  for (const Array& sample : samples) {
    std::vector<Range> ranges(split.size);
    for (int64_t i = 0; i < sample.elements(); ++i) {
      Range& range = ranges[i / split.inner % split.size];
      range = range.joined(Range::around(sample.values<float>()[i], 0));
    }
    for (int64_t c = 0; c < split.size; ++c) channels[c].add_sample(ranges[c], kUsualBins);
    quantizer::count_values(sample.values<float>(), split, channels);
  }
  return channels;
}

TEST_CASE("each bin holds the values in its range, in whatever order the samples widen it") {
  Random random;
  const int64_t axis = GENERATE(0, 1);
  std::vector<Array> samples;
  for (const float gain : {1e-30F, 0.F, 0.3F, 1.F, 1.1F, 7.F}) {
    Array& sample = samples.emplace_back(random.floats({19, 600}));
    for (float& value : sample.mutable_values<float>()) value = std::max(value, -0.5F) * gain;
  }
  const std::vector<ChannelStatistics> rising = statistics_of(samples, axis);
  std::ranges::reverse(samples);
  const std::vector<ChannelStatistics> falling = statistics_of(samples, axis);
  CHECK(std::ranges::equal(rising, falling, {}, &ChannelStatistics::bins, &ChannelStatistics::bins));

  const ChannelStatistics& last = rising.back();
  REQUIRE(last.bins.size() >= kUsualBins * 3 / 4);
  REQUIRE(last.bins.size() <= kUsualBins * 3 / 2 + 2);
  std::vector<uint64_t> expected(last.bins.size());
  const AxisSplit split = split_at(samples[0].shape(), axis);
  for (const Array& sample : samples) {
    for (int64_t i = 0; i < sample.elements(); ++i) {
      const float value = sample.values<float>()[i];
      if (i / split.inner % split.size != split.size - 1 || value == 0) continue;
      size_t bin = 0;  // an edge belongs to the bin further from zero
      while (bin + 1 < expected.size() && value >= last.bin_range(bin + 1).low &&
             (value > 0 || value > last.bin_range(bin).high))
        ++bin;
      ++expected[bin];
    }
  }
  CHECK(last.bins == expected);
}

TEST_CASE("an even spread stays even in a histogram with other edges") {
  Array ramp({.shape = {1, 30000}});
  for (int64_t i = 0; i < ramp.elements(); ++i)
    ramp.mutable_values<float>()[i] = (static_cast<float>(i) + 0.5F) * 1e-4F - 1;
  const ChannelStatistics channel = statistics_of({ramp}, 0)[0];
  quantizer::Histogram histogram(channel.range, 50);
  histogram.add(channel, Range::unbounded(), 1);
  for (const double weight : histogram.weights) CHECK(weight == Approx(600).margin(2));
}

}  // namespace
}  // namespace qport::test
