#include "runtime/steps/panels.h"

#include <algorithm>

#include "runtime/plan/view.h"
#include "support/messages.h"

namespace qport::runtime {
namespace {

// Neighbouring columns get a loop with a constant pitch, which lets it use vectors.
template <class From, class To, int64_t kInterleave>
void pack_groups(const PanelSource source, int64_t columns, To* __restrict panel) {
  constexpr int64_t kNext = sizeof(From);
  const auto zero_point = static_cast<From>(source.zero_point);
  const auto pack_group = [&](int64_t first, int64_t count, int64_t depth_pitch, int64_t column_pitch) {
    const std::byte* from = source.data + first * depth_pitch;
    To* to = panel + first * columns;
    for (int64_t column = 0; column < source.columns; ++column) {
      for (int64_t i = 0; i < count; ++i) {
        const From value = *reinterpret_cast<const From*>(from + column * column_pitch + i * depth_pitch);
        to[column * kInterleave + i] = static_cast<To>(value - zero_point);
      }
    }
  };
  const int64_t whole = source.depth / kInterleave * kInterleave;
  for (int64_t first = 0; first < whole; first += kInterleave) {
    if (source.column_pitch == kNext) {
      pack_group(first, kInterleave, source.depth_pitch, kNext);
    } else {
      pack_group(first, kInterleave, source.depth_pitch, source.column_pitch);
    }
  }
  pack_group(whole, source.depth - whole, source.depth_pitch, source.column_pitch);
}

template <class From, class To>
void pack_codes(int64_t interleave, const PanelSource& source, int64_t columns, std::byte* panel) {
  To* to = reinterpret_cast<To*>(panel);
  switch (interleave) {
    case 1: return pack_groups<From, To, 1>(source, columns, to);
    case 2: return pack_groups<From, To, 2>(source, columns, to);
    case 4: return pack_groups<From, To, 4>(source, columns, to);
    case 8: return pack_groups<From, To, 8>(source, columns, to);
    default: refuse("no panel can be packed for a kernel that interleaves {} values", interleave);
  }
}

}  // namespace

void pack_panel(const kernels::GemmKernel& kernel, const PanelSource& source, int64_t columns,
                std::byte* panel) {
  using enum kernels::Storage;
  const int64_t depth = round_up(source.depth, kernel.depth_unit);
  if (source.columns < columns || source.depth < depth)
    std::fill_n(panel, depth * columns * storage_bytes(kernel.source), std::byte{0});
  if (source.storage == F32)
    return pack_groups<float, float, 1>(source, columns, reinterpret_cast<float*>(panel));
  const bool is_signed = source.storage == S8;
  const auto to_words = is_signed ? pack_codes<int8_t, int16_t> : pack_codes<uint8_t, int16_t>;
  const auto to_bytes = is_signed ? pack_codes<int8_t, int8_t> : pack_codes<uint8_t, int8_t>;
  (kernel.source == S16 ? to_words : to_bytes)(kernel.interleave, source, columns, panel);
}

}  // namespace qport::runtime
