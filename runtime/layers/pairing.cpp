#include "runtime/layers/pairing.h"

#include <algorithm>
#include <array>
#include <bit>

namespace qport::runtime {
namespace {

constexpr int kGroup = 16;  // a byte shuffle reaches this far
constexpr int kMostColumns = 32;
constexpr int kLargestByte = 255;
// Two weights of one sign may add up to this, since 128 * 255 fits 16 bits. Opposite signs always fit.
constexpr int kLargestPairSum = 128;
constexpr uint8_t kSignBit = 0x80;
constexpr uint8_t kAllBits = 0xFF;

using Members = uint32_t;  // a bit for each channel of a group

// Which channels of one group may be neighbours in one panel.
class Partners {
 public:
  Partners(const Filter& filter, const Panel& panel, int64_t first, int count) {
    std::array<std::array<int16_t, kMostColumns>, kGroup> weights = {};
    for (int64_t column = 0; column < panel.channels; ++column) {
      const std::span<const float> channel = filter.channel(panel.first_channel + column);
      for (int i = 0; i < count && first + i < filter.inputs; ++i)
        weights[i][column] = static_cast<int16_t>(channel[first + i]);
    }
    for (int a = 0; a < count; ++a) {
      for (int b = 0; b < a; ++b) {
        int16_t sum = 0;
        int16_t difference = 0;
        for (int column = 0; column < kMostColumns; ++column) {
          sum = std::max(sum, magnitude(weights[a][column] + weights[b][column]));
          difference = std::max(difference, magnitude(weights[a][column] - weights[b][column]));
        }
        if (sum <= kLargestPairSum) link(as_they_are_, a, b);
        if (sum <= kLargestPairSum || (difference <= kLargestPairSum && filter.lowest > -kLargestPairSum))
          link(either_way_, a, b);
      }
    }
  }

  Members of(int channel) const { return either_way_[channel]; }
  bool needs_negation(int a, int b) const { return (as_they_are_[a] >> b & 1) == 0; }

  // The candidate with the fewest partners left, who is the hardest to place.
  int choosiest(Members candidates, Members free) const {
    int best = std::countr_zero(candidates);
    int fewest = kGroup;
    for (; candidates != 0; candidates &= candidates - 1) {
      const int channel = std::countr_zero(candidates);
      const int count = std::popcount(of(channel) & free);
      if (count < fewest) {
        best = channel;
        fewest = count;
      }
    }
    return best;
  }

 private:
  using Links = std::array<Members, kGroup>;

  static int16_t magnitude(int value) {
    return std::max(static_cast<int16_t>(value), static_cast<int16_t>(-value));
  }
  static void link(Links& links, int a, int b) {
    links[a] |= 1U << b;
    links[b] |= 1U << a;
  }

  Links as_they_are_ = {};
  Links either_way_ = {};
};

Pairing pair_panel(const Filter& filter, const Panel& panel, int64_t depth, uint8_t to_unsigned) {
  Pairing pairing;
  for (int64_t first = 0; first < depth; first += kGroup) {
    const int count = static_cast<int>(std::min<int64_t>(kGroup, depth - first));
    const Partners partners(filter, panel, first, count);
    for (Members free = (1U << count) - 1; free != 0;) {
      const int a = partners.choosiest(free, free);
      free &= ~(1U << a);
      const Members suitors = partners.of(a) & free;
      const int b = partners.choosiest(suitors != 0 ? suitors : free, free);
      free &= ~(1U << b);
      if (suitors == 0) pairing.loners.push_back(first + b);
      const bool negated = suitors != 0 && partners.needs_negation(a, b);
      pairing.order.insert(pairing.order.end(), {static_cast<uint8_t>(a), static_cast<uint8_t>(b)});
      pairing.flips.insert(
          pairing.flips.end(),
          {to_unsigned, static_cast<uint8_t>(negated ? to_unsigned ^ kAllBits : to_unsigned)});
    }
  }
  pairing.order.resize(depth + kernels::kSlack);
  pairing.flips.resize(depth + kernels::kSlack);
  return pairing;
}

int64_t depth_of(const PairedMatrix& pairs, const Pairing& pairing) {
  return round_up(pairs.paired_depth + 2 * std::ssize(pairing.loners), 4);
}

// Puts one output channel's weights in the staged order. Returns what the negated ones add to its bias.
double reorder(const PairedMatrix& pairs, const Pairing& pairing, std::span<const float> channel,
               std::span<float> ordered) {
  std::vector<float> weights(channel.begin(), channel.end());
  weights.resize(pairs.paired_depth);
  std::ranges::fill(ordered, 0);
  for (size_t i = 0; i < pairing.loners.size(); ++i)
    std::swap(ordered[pairs.paired_depth + 2 * i], weights[pairing.loners[i]]);
  int64_t negated = 0;
  for (int64_t i = 0; i < pairs.paired_depth; ++i) {
    const auto weight = static_cast<int>(weights[i / kGroup * kGroup + pairing.order[i]]);
    const int negates = pairing.flips[i] != pairs.to_unsigned ? 1 : 0;
    ordered[i] = static_cast<float>(weight - 2 * negates * weight);
    negated += negates * weight;
  }
  return static_cast<double>(kLargestByte * negated);
}

// As many rows as leave room for the panel in the first-level cache, and one to spare a tile of its own.
void lay_out_rows(PairedMatrix& pairs, int64_t depth) {
  constexpr int64_t kStagedBytes = 8 << 10;
  constexpr int64_t kTileRows = 8;
  const int64_t pitch = round_up(depth, kCacheLine);
  const int64_t rows = round_up(ceil_div(kStagedBytes, pitch), kTileRows) + 1;
  for (int64_t row = 0; row < rows; ++row) pairs.row_offsets.push_back(row * pitch);
  pairs.staged_bytes = rows * pitch;
}

}  // namespace

std::optional<PairedFilter> pair_filter(const kernels::KernelSet& kernels, const Filter& filter,
                                        const TensorType& source) {
  // The fewer weights share a scale, the closer they lie to its limit, and the fewer pairs are safe.
  constexpr int64_t kLeastInputs = 64;
  // Pairs save a quarter of the instructions, part of which goes to shuffling.
  constexpr double kMostGrowth = 1.12;
  if (filter.inputs < kLeastInputs || kernels.pair_gemm.max_columns > kMostColumns) return std::nullopt;
  const kernels::GemmKernel& kernel = kernels.pair_gemm;
  PairedMatrix pairs = {
      .paired_depth = round_up(filter.inputs, 2),
      .to_unsigned = storage_of(source.dtype) == kernels::Storage::S8 ? kSignBit : uint8_t{0}};
  std::vector<int64_t> panel_of;
  int64_t total_depth = 0;
  int64_t depth = 0;
  for (const Panel& panel : cut_into_panels(filter, kernels.lanes, kernel.max_columns)) {
    panel_of.insert(panel_of.end(), panel.channels, std::ssize(pairs.pairings));
    pairs.pairings.push_back(pair_panel(filter, panel, pairs.paired_depth, pairs.to_unsigned));
    total_depth += depth_of(pairs, pairs.pairings.back());
    depth = std::max(depth, depth_of(pairs, pairs.pairings.back()));
  }
  if (static_cast<double>(total_depth) >
      kMostGrowth * static_cast<double>(filter.inputs * std::ssize(pairs.pairings)))
    return std::nullopt;
  lay_out_rows(pairs, depth);

  std::vector<double> bias = folded_bias(filter, source, kernels::Storage::U8);
  std::vector<float> ordered(depth);
  PackedMatrix matrix = pack_matrix(kernel, kernels.lanes, filter, 1, depth, [&](int64_t output) {
    bias[output] += reorder(pairs, pairs.pairings[panel_of[output]], filter.channel(output), ordered);
    return std::span<const float>(ordered);
  });
  return PairedFilter{std::move(pairs), std::move(matrix), std::move(bias)};
}

void multiply_paired(const kernels::KernelSet& kernels, const PairedMatrix& pairs, int64_t panel,
                     const kernels::GemmCall& whole, std::byte* staged) {
  const Pairing& pairing = pairs.pairings[panel];
  const int64_t room = std::ssize(pairs.row_offsets);
  const int64_t pitch = pairs.row_offsets[1];
  kernels::GemmCall part = whole;
  part.source = staged;
  part.row_offsets = pairs.row_offsets.data();
  part.depth = depth_of(pairs, pairing);
  if (whole.rows > room) part.upcoming_bytes = whole.upcoming_bytes / ceil_div(whole.rows - 1, room - 1);
  for (int64_t done = 0; done < whole.rows; done += part.rows) {
    part.rows = whole.rows - done <= room ? whole.rows - done : room - 1;
    const int64_t* offsets = whole.row_offsets + done;
    kernels.shuffle({whole.source,
                     offsets,
                     part.rows,
                     pairs.paired_depth,
                     pairing.order.data(),
                     pairing.flips.data(),
                     {staged, pitch}});
    std::byte* place = staged + pairs.paired_depth;
    for (const int64_t loner : pairing.loners) {
      const std::byte* source = whole.source + loner;
      const std::byte flip{pairs.to_unsigned};
      for (int64_t row = 0, rows = part.rows; row < rows; ++row)
        place[row * pitch] = source[offsets[row]] ^ flip;
      place += 2;
    }
    kernels.pair_gemm.run(part);
    part.sums.data += part.rows * part.sums.pitch;
    part.upcoming += part.upcoming_bytes;
  }
}

}  // namespace qport::runtime
