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

// One source channel's weights in a panel, which are compared eight at a time as the bytes of a word.
constexpr size_t kWords = kMostColumns / sizeof(uint64_t);
using PanelRow = std::array<uint64_t, kWords>;
constexpr uint64_t kEachByte = 0x0101010101010101;
constexpr uint64_t kSignBits = kSignBit * kEachByte;

std::vector<PanelRow> rows_of(const Filter& filter, const Panel& panel) {
  std::vector<PanelRow> rows(round_up(filter.inputs, kGroup));
  for (int64_t column = 0; column < panel.channels; ++column) {
    auto* to = reinterpret_cast<std::byte*>(rows.data()) + column;
    for (const float weight : filter.channel(panel.first_channel + column)) {
      *to = static_cast<std::byte>(static_cast<int>(weight));
      to += sizeof(PanelRow);
    }
  }
  return rows;
}

// Without -mpopcnt, std::popcount is a library call.
int member_count(Members members) {
  static constexpr auto kCounts = [] {
    std::array<uint8_t, kAllBits + 1> counts = {};
    for (unsigned bits = 0; bits < counts.size(); ++bits) counts[bits] = std::popcount(bits);
    return counts;
  }();
  return kCounts[members & kAllBits] + kCounts[members >> 8];
}

// Which channels of one group may be neighbours in one panel.
class Partners {
 public:
  Partners(const PanelRow* rows, bool can_negate) {
    std::array<PanelRow, kGroup> magnitudes;
    std::array<PanelRow, kGroup> lessened;
    for (int a = 0; a < kGroup; ++a) {
#pragma omp simd
      for (size_t word = 0; word < kWords; ++word) {
        const uint64_t signs = rows[a][word] & kSignBits;
        const uint64_t ones = signs >> 7;
        const uint64_t magnitude = (rows[a][word] ^ (signs | (signs - ones))) + ones;
        magnitudes[a][word] = magnitude;
        // With one taken from each magnitude but 0, a sum above 128 sets the sign bit, and never carries.
        lessened[a][word] = magnitude - (((magnitude + ~kSignBits) & kSignBits) >> 7);
      }
    }
    const Members may_negate = can_negate ? 1 : 0;
    for (int a = 1; a < kGroup; ++a) {
      for (int b = 0; b < a; ++b) {
        // The sign bits of the columns in which their magnitudes add up to too much.
        uint64_t same_signs = 0;
        uint64_t opposite_signs = 0;
#pragma GCC unroll 4
        for (size_t word = 0; word < kWords; ++word) {
          const uint64_t too_large = lessened[a][word] + magnitudes[b][word];
          same_signs |= too_large & ~(rows[a][word] ^ rows[b][word]);
          opposite_signs |= too_large & (rows[a][word] ^ rows[b][word]);
        }
        const Members plain = (same_signs & kSignBits) == 0 ? 1 : 0;
        const Members linked = plain | ((opposite_signs & kSignBits) == 0 ? may_negate : 0);
        as_they_are_[a] |= plain << b;
        either_way_[a] |= linked << b;
        either_way_[b] |= linked << a;
      }
    }
  }

  Members of(int channel) const { return either_way_[channel]; }
  bool needs_negation(int a, int b) const {
    return (as_they_are_[std::max(a, b)] >> std::min(a, b) & 1) == 0;
  }

  // The candidate with the fewest partners left, who is the hardest to place.
  int choosiest(Members candidates, Members free) const {
    int best = kGroup * kGroup;  // the count and then the channel, so that a minimum needs no branch
    for (; candidates != 0; candidates &= candidates - 1) {
      const int channel = std::countr_zero(candidates);
      best = std::min(best, member_count(of(channel) & free) * kGroup + channel);
    }
    return best % kGroup;
  }

 private:
  std::array<Members, kGroup> as_they_are_ = {};  // only with lower channels
  std::array<Members, kGroup> either_way_ = {};
};

Pairing pair_panel(const Filter& filter, const Panel& panel, int64_t depth, uint8_t to_unsigned) {
  const std::vector<PanelRow> rows = rows_of(filter, panel);
  Pairing pairing = {std::vector<uint8_t>(round_up(depth, kCacheLine)),
                     std::vector<uint8_t>(round_up(depth, kCacheLine))};
  int64_t place = 0;
  for (int64_t first = 0; first < depth; first += kGroup) {
    const int count = static_cast<int>(std::min<int64_t>(kGroup, depth - first));
    const Partners partners(&rows[first], filter.lowest > -kLargestPairSum);
    for (Members free = (1U << count) - 1; free != 0;) {
      const int a = partners.choosiest(free, free);
      free &= ~(1U << a);
      const Members suitors = partners.of(a) & free;
      const int b = partners.choosiest(suitors != 0 ? suitors : free, free);
      free &= ~(1U << b);
      if (suitors == 0) pairing.loners.push_back(first + b);
      const bool negated = suitors != 0 && partners.needs_negation(a, b);
      pairing.order[place] = a;
      pairing.flips[place++] = to_unsigned;
      pairing.order[place] = b;
      pairing.flips[place++] = negated ? to_unsigned ^ kAllBits : to_unsigned;
    }
  }
  return pairing;
}

int64_t depth_of(const PairedMatrix& pairs, const Pairing& pairing) {
  return round_up(pairs.paired_depth + 2 * std::ssize(pairing.loners), 4);
}

// Puts a panel's output channels in the staged order.
class Reordering {
 public:
  Reordering(const PairedMatrix& pairs, const Pairing& pairing, int64_t inputs, int64_t depth)
      : sources_(depth), factors_(depth) {
    std::vector<bool> is_paired(inputs, true);
    is_paired.resize(pairs.paired_depth);
    for (size_t i = 0; i < pairing.loners.size(); ++i) {
      if (is_paired[pairing.loners[i]]) take(pairs.paired_depth + 2 * i, pairing.loners[i], 1);
      is_paired[pairing.loners[i]] = false;
    }
    for (int64_t i = 0; i < pairs.paired_depth; ++i) {
      const int64_t source = i / kGroup * kGroup + pairing.order[i];
      if (is_paired[source]) take(i, source, pairing.flips[i] == pairs.to_unsigned ? 1 : -1);
    }
  }

  // Returns what the negated weights add to the channel's bias.
  double apply(const float* weights, float* ordered) const {
    const int32_t* sources = sources_.data();
    const float* factors = factors_.data();
    const int64_t depth = std::ssize(sources_);
    for (int64_t i = 0; i < depth; ++i) ordered[i] = weights[sources[i]] * factors[i];
    int32_t negated = 0;
#pragma omp simd reduction(+ : negated)
    for (int64_t i = 0; i < depth; ++i)
      negated += static_cast<int32_t>(ordered[i]) * (factors[i] < 0 ? -1 : 0);
    return static_cast<double>(kLargestByte) * negated;
  }

 private:
  void take(int64_t place, int64_t source, float factor) {
    sources_[place] = static_cast<int32_t>(source);
    factors_[place] = factor;
  }

  std::vector<int32_t> sources_;
  std::vector<float> factors_;  // 0 for padding, and where a loner was
};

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
  std::optional<Reordering> reordering;
  PackedMatrix matrix = pack_matrix(kernel, kernels.lanes, filter, 1, depth, [&](int64_t output) {
    if (output == 0 || panel_of[output] != panel_of[output - 1])
      reordering.emplace(pairs, pairs.pairings[panel_of[output]], filter.inputs, depth);
    bias[output] += reordering->apply(filter.channel(output).data(), ordered.data());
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
