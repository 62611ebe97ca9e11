#include "ir/layout.h"

#include "ir/geometry.h"
#include "support/messages.h"

namespace qport {
namespace {

constexpr Layout kChwn4 = {.order = {1, 2, 3, 0}, .channel_block = 4};
constexpr Layout kNhwcd4 = {.order = {0, 2, 1, 3}, .channel_block = 4};

constexpr std::array<NamedLayout, 9> kLayouts = {{
    {"NCHW", {}, {}},
    {"NHWC", kNhwc, kNhwc},
    {"NCHW4", {.channel_block = 4}, {.channel_block = 4}},
    {"NCHW8", {.channel_block = 8}, {.channel_block = 8}},
    {"NCHW32", {.channel_block = 32}, {.channel_block = 32}},
    {"NCHW44", {.channel_block = 4}, {.channel_block = 4, .output_block = 4}},
    {"NCHW88", {.channel_block = 8}, {.channel_block = 8, .output_block = 8}},
    {"CHWN4", kChwn4, kChwn4},
    {"NHWCD4", kNhwcd4, kNhwcd4},
}};

std::array<int64_t, 4> block_sizes(const Layout& layout) {
  return {layout.output_block, layout.channel_block, 1, 1};
}

}  // namespace

std::span<const NamedLayout> named_layouts() { return kLayouts; }

const NamedLayout& find_layout(std::string_view name) {
  std::vector<std::string_view> names;
  for (const NamedLayout& layout : kLayouts) {
    if (lower_case(layout.name) == lower_case(name)) return layout;
    names.push_back(layout.name);
  }
  refuse("'{}' is not a layout; choose one of {}", name, join(names));
}

std::string to_string(const Layout& layout) {
  for (const NamedLayout& named : kLayouts) {
    if (named.data == layout || named.filter == layout) return std::string(named.name);
  }
  return text("order {} in blocks of {}x{}", join(layout.order, ""), layout.channel_block,
              layout.output_block);
}

Shape stored_shape(const Shape& shape, const Layout& layout) {
  if (layout.plain()) return shape;
  const std::array<int64_t, 4> blocks = block_sizes(layout);
  Shape stored;
  for (const uint8_t axis : layout.order) stored.push_back(ceil_div(shape[axis], blocks[axis]));
  if (layout.channel_block > 1) stored.push_back(layout.channel_block);
  if (layout.output_block > 1) stored.push_back(layout.output_block);
  return stored;
}

std::array<std::vector<int64_t>, 4> stored_offsets(const Shape& shape, const Layout& layout) {
  const std::array<int64_t, 4> blocks = block_sizes(layout);
  const std::array<int64_t, 4> strides_in_block = {1, layout.output_block, 0, 0};
  const Shape block_strides = row_major_strides(stored_shape(shape, layout));
  std::array<std::vector<int64_t>, 4> offsets;
  for (size_t position = 0; position < offsets.size(); ++position) {
    const uint8_t axis = layout.order[position];
    for (int64_t index = 0; index < shape[axis]; ++index) {
      offsets[axis].push_back(index / blocks[axis] * block_strides[position] +
                              index % blocks[axis] * strides_in_block[axis]);
    }
  }
  return offsets;
}

}  // namespace qport
