// 8-bit products on x86 without VNNI. vpmaddubsw adds each two neighbouring products in 16 bits, and
// saturates. So each panel gets its own order of the source channels, in which no two neighbours can reach
// that limit.
#pragma once

#include <optional>
#include <vector>

#include "runtime/layers/filter.h"

namespace qport::runtime {

// How one panel wants a source row.
struct Pairing {
  std::vector<uint8_t> order;  // for each staged byte, its place in the same 16 source bytes
  std::vector<uint8_t>
      flips;  // makes a code unsigned, or that subtracted from 255 where the weights are negated
  std::vector<int64_t> loners;  // channels that found no partner, and follow with a zero weight beside each
};

struct PairedMatrix {
  std::vector<Pairing> pairings;  // one for each panel
  int64_t paired_depth = 0;
  uint8_t to_unsigned = 0;
  std::vector<int64_t> row_offsets;  // of the staged rows
  int64_t staged_bytes = 0;
};

struct PairedFilter {
  PairedMatrix pairs;
  PackedMatrix matrix;
  std::vector<double> bias;
};

// For a 1 x 1 filter. Gives nothing if so many channels stay alone that 16-bit products are faster.
std::optional<PairedFilter> pair_filter(const kernels::KernelSet& kernels, const Filter& filter,
                                        const TensorType& source);

// Does the call, whose source is still in its own order, through `staged`.
void multiply_paired(const kernels::KernelSet& kernels, const PairedMatrix& pairs, int64_t panel,
                     const kernels::GemmCall& whole, std::byte* staged);

}  // namespace qport::runtime
