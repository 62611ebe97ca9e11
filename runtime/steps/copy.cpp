// Strided copies, which carry out every rearrangement that a view alone cannot.
#include <algorithm>
#include <cstring>

#include "runtime/steps/steps.h"

namespace qport::runtime {
namespace {

constexpr int64_t kTaskBytes = 16 << 10;
constexpr size_t kFrom = 0;
constexpr size_t kTo = 1;

struct Axis {
  int64_t count;
  int64_t from_pitch;
  int64_t to_pitch;
};

// A grid of cells, each `cell_bytes` long and contiguous on both sides.
struct Grid {
  const std::byte* from;
  std::byte* to;
  Axis outer;
  Axis inner;
  int64_t cell_bytes;
};

template <class CopyCell>
void for_each_cell(const Grid grid, const CopyCell& copy_cell) {
  for (int64_t i = 0; i < grid.outer.count; ++i) {
    const std::byte* from = grid.from + i * grid.outer.from_pitch;
    std::byte* to = grid.to + i * grid.outer.to_pitch;
#pragma GCC unroll 4
    for (int64_t j = 0; j < grid.inner.count; ++j, from += grid.inner.from_pitch, to += grid.inner.to_pitch) {
      copy_cell(to, from);
    }
  }
}

// A short cell is one or two moves of a fixed size, which may overlap.
template <int64_t kBytes>
void copy_cells(const Grid& grid) {
  const int64_t rest = grid.cell_bytes - kBytes;
  if constexpr (kBytes > 1) {
    if (rest < 0) return copy_cells<kBytes / 2>(grid);
  }
  if (rest == 0)
    return for_each_cell(grid, [](std::byte* to, const std::byte* from) { std::memcpy(to, from, kBytes); });
  for_each_cell(grid, [rest](std::byte* to, const std::byte* from) {
    std::memcpy(to, from, kBytes);
    std::memcpy(to + rest, from + rest, kBytes);
  });
}

void copy_grid(Grid grid) {
  constexpr int64_t kShortCell = 32;
  constexpr int64_t kShortLoop = 8;
  if (grid.inner.count < kShortLoop && grid.cell_bytes < kShortCell) std::swap(grid.inner, grid.outer);
  if (grid.cell_bytes <= 2 * kShortCell) return copy_cells<kShortCell>(grid);
  for_each_cell(grid, [&](std::byte* to, const std::byte* from) { std::memcpy(to, from, grid.cell_bytes); });
}

Axis axis_of(const LoopNest::Loop& loop) { return {loop.count, loop.pitches[kFrom], loop.pitches[kTo]}; }

}  // namespace

void copy(Planner& planner, const View& from, const View& to) {
  if (to.type.elements() == 0) return;
  LoopNest nest(to.shape(), to.order(), std::array{from.pitches, to.pitches});
  int64_t cell_bytes = to.element_bytes();
  if (!nest.counts.empty() && nest.pitches[kFrom].back() == cell_bytes &&
      nest.pitches[kTo].back() == cell_bytes) {
    cell_bytes *= nest.take_innermost().count;
  }
  // The grid spans the axes along which each side moves least, so that both use whole cache lines.
  const Axis inner = axis_of(nest.take_innermost());
  const Shape& reads = nest.pitches[kFrom];
  const auto nearest = std::ranges::min_element(reads, {}, [](int64_t pitch) { return std::abs(pitch); });
  const Axis outer = axis_of(nest.take(nearest - reads.begin()));

  constexpr int64_t kMaxInner = 256;
  const int64_t inner_size = std::min(inner.count, kMaxInner);
  const int64_t outer_size = std::min(outer.count, ceil_div(kTaskBytes, inner_size * cell_bytes));
  const int64_t inner_pieces = ceil_div(inner.count, inner_size);
  const int64_t pieces = ceil_div(outer.count, outer_size) * inner_pieces;
  const auto run = [=, source = from.address, target = to.address](int64_t task, std::byte*) {
    Grid grid = {source.get() + nest.offset(kFrom, task / pieces),
                 target.get() + nest.offset(kTo, task / pieces), outer, inner, cell_bytes};
    const auto narrow = [&](Axis& axis, int64_t piece, int64_t size) {
      grid.from += piece * size * axis.from_pitch;
      grid.to += piece * size * axis.to_pitch;
      axis.count = std::min(size, axis.count - piece * size);
    };
    narrow(grid.outer, task % pieces / inner_pieces, outer_size);
    narrow(grid.inner, task % inner_pieces, inner_size);
    copy_grid(grid);
  };
  planner.add({.algorithm = "COPY", .tasks = nest.iterations() * pieces, .run = run}, {from, to});
}

View dense(Planner& planner, const View& view, const AxisOrder& order) {
  if (view.is_dense(order)) return {view.address, view.type, dense_pitches(view.type, order)};
  View arranged = planner.allocate(view.type, order);
  copy(planner, view, arranged);
  return arranged;
}

View as_rows(Planner& planner, TensorId id, int64_t column_axis) {
  const View view = planner.view(id);
  if (view.is_contiguous_along(column_axis) && view.row_pitch(column_axis)) return view;
  planner.define(id, dense(planner, view, with_innermost(plain_order(view.type.rank()), column_axis)));
  return planner.view(id);
}

}  // namespace qport::runtime
