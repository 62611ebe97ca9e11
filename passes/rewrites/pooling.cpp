#include <algorithm>
#include <utility>

#include "ir/geometry.h"
#include "passes/rewrites/rewrites.h"

namespace qport::rewrites {
namespace {

constexpr int64_t kRows = 2;
constexpr int64_t kColumns = 3;

Size2 along(int64_t axis, int64_t value) { return axis == kRows ? Size2{value, 1} : Size2{1, value}; }

// The stride of windows that are solid, equal and evenly spaced, and that fill the axis.
std::optional<int64_t> regular_stride(const std::vector<PoolSpan>& spans, int64_t size) {
  const int64_t stride = spans.size() > 1 ? spans[1].first : 1;
  if (stride < 1 || spans.back().first + spans.back().count != size) return std::nullopt;
  for (int64_t i = 0; i < std::ssize(spans); ++i) {
    const PoolSpan& span = spans[i];
    if (span.first != i * stride || span.count != spans[0].count || span.step != 1) return std::nullopt;
  }
  return stride;
}

TensorId pool_along(Builder& build, PoolKind kind, TensorId x, int64_t axis,
                    const std::vector<PoolSpan>& spans) {
  if (const auto stride = regular_stride(spans, build.shape(x)[axis])) {
    return build.add(Pool{kind, along(axis, spans[0].count), {.strides = along(axis, *stride)}}, {x});
  }
  std::vector<TensorId> cells;
  for (const PoolSpan& span : spans) {
    const int64_t end = span.first + (span.count - 1) * span.step + 1;
    const TensorId window = build.add(Slice{{axis}, {span.first}, {end}, {span.step}}, {x});
    cells.push_back(build.add(Pool{kind, along(axis, span.count)}, {window}));
  }
  return build.add(Concat{axis}, cells);
}

// Any windows at all. A maximum or a mean over a rectangle can be taken one axis after the other.
Replacement pool_spans_directly(Builder& build, PoolKind kind, TensorId x, const PoolSpans& spans) {
  const auto is_empty = [](const PoolSpan& span) { return span.count < 1; };
  if (std::ranges::any_of(spans.rows, is_empty) || std::ranges::any_of(spans.columns, is_empty)) {
    return std::nullopt;
  }
  const Size2 size = spatial_size(build.shape(x));
  const auto row_stride = regular_stride(spans.rows, size.height);
  const auto column_stride = regular_stride(spans.columns, size.width);
  if (row_stride && column_stride) {
    const Size2 kernel = {spans.rows[0].count, spans.columns[0].count};
    return build.add(Pool{kind, kernel, {.strides = {*row_stride, *column_stride}}}, {x});
  }
  return pool_along(build, kind, pool_along(build, kind, x, kRows, spans.rows), kColumns, spans.columns);
}

// Ceil mode is the same as more padding that does not count, and padding that counts is a Pad.
TensorId with_plain_padding(Builder& build, const Pool& pool, TensorId x, Size2 output) {
  Window window = {pool.window.strides, pool.window.dilations};
  window.pads = resolve_pads(pool.window, spatial_size(build.shape(x)), pool.kernel);
  if (pool.count_padding && pool.kind == PoolKind::Average) {
    x = pad_with_zeros(build, x, std::exchange(window.pads, {}));
  }
  const Size2 input = spatial_size(build.shape(x));
  const int64_t rows = (output.height - 1) * window.strides.height +
                       dilated_extent(pool.kernel.height, window.dilations.height);
  const int64_t columns =
      (output.width - 1) * window.strides.width + dilated_extent(pool.kernel.width, window.dilations.width);
  window.pads.bottom = std::max(window.pads.bottom, rows - input.height - window.pads.top);
  window.pads.right = std::max(window.pads.right, columns - input.width - window.pads.left);
  return build.add(Pool{pool.kind, pool.kernel, window}, {x});
}

Replacement simplify_pool(Rewriter& build, const Pool& pool, const Node& node) {
  const TensorId x = node.inputs[0];
  const Size2 input = spatial_size(build.shape(x));
  if (pool.ceil_mode || pool.count_padding || pool.window.pad_rule != PadRule::Explicit) {
    return with_plain_padding(build, pool, x, spatial_size(build.shape(node.output)));
  }
  if (pool.window.dilations != Size2{}) {
    return pool_spans_directly(build, pool.kind, x, pool_spans(pool, input));
  }
  if (pool.kernel == input && pool.window.pads == Pads{}) return build.add(AdaptivePool{pool.kind}, {x});
  return std::nullopt;
}

}  // namespace

Replacement simplify_pools(Rewriter& build, const Node& node) {
  if (const auto* pool = node.as<Pool>()) return simplify_pool(build, *pool, node);
  const auto* adaptive = node.as<AdaptivePool>();
  if (!adaptive || adaptive->size == Size2{}) return std::nullopt;
  const TensorId x = node.inputs[0];
  return pool_spans_directly(build, adaptive->kind, x, pool_spans(*adaptive, spatial_size(build.shape(x))));
}

}  // namespace qport::rewrites
