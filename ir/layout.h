// How a rank-4 tensor is stored. A layout is data, so no operator needs a case for each.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace qport {

// The four axes are stored in `order`. A blocked axis is cut into blocks, which take its place in that order,
// and the position inside a block goes innermost: first axis 1's, then axis 0's. The last block is padded
// with zero bytes. The default is plain row-major storage, and is the only layout for other ranks.
struct Layout {
  std::array<uint8_t, 4> order = {0, 1, 2, 3};
  uint8_t channel_block = 1;  // axis 1
  uint8_t output_block = 1;   // axis 0 of a filter

  bool operator==(const Layout&) const = default;
  bool plain() const { return *this == Layout{}; }
};

inline constexpr Layout kNhwc = {.order = {0, 2, 3, 1}};

struct NamedLayout {
  std::string_view name;
  Layout data;
  Layout filter;
};

// NCHW, NHWC, NCHW4, NCHW8, NCHW32, NCHW44, NCHW88, CHWN4 and NHWCD4.
std::span<const NamedLayout> named_layouts();
const NamedLayout& find_layout(std::string_view name);  // in any letter case
std::string to_string(const Layout& layout);

// The row-major shape of the stored bytes, such as [N, C/4, H, W, 4].
std::vector<int64_t> stored_shape(const std::vector<int64_t>& shape, const Layout& layout);

// Where each logical element is stored: the sum over the axes of offsets[axis][index].
std::array<std::vector<int64_t>, 4> stored_offsets(const std::vector<int64_t>& shape, const Layout& layout);

}  // namespace qport
