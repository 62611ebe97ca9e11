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

void copy_grid(const Grid& grid) {
  constexpr int64_t kShortCell = 32;

  if (grid.cell_bytes <= 2 * kShortCell) return copy_cells<kShortCell>(grid);
  for_each_cell(grid, [&](std::byte* to, const std::byte* from) { std::memcpy(to, from, grid.cell_bytes); });
}

Axis axis_of(const LoopNest::Loop& loop) { return {loop.count, loop.pitches[kFrom], loop.pitches[kTo]}; }

struct Offsets {
  int64_t from = 0;
  int64_t to = 0;
};

// Unrolls the innermost loops, while they are too short to be worth entering, into a list of their cells.
std::vector<Offsets> unroll_short_loops(LoopNest& nest) {
  constexpr int64_t kShortLoop = 8;
  constexpr int64_t kMostCells = 64;
  std::vector<Offsets> cells(1);
  while (nest.counts.size() > 1 && nest.counts.back() < kShortLoop &&
         nest.counts.back() * std::ssize(cells) <= kMostCells) {
    const Axis axis = axis_of(nest.take_innermost());
    const int64_t known = std::ssize(cells);
    for (int64_t i = known; i < known * axis.count; ++i) {
      cells.push_back({cells[i - known].from + axis.from_pitch, cells[i - known].to + axis.to_pitch});
    }
  }
  return cells;
}

class CopyStep {
 public:
  CopyStep(const kernels::KernelSet* kernels, const View& from, const View& to)
      : from_(from.address),
        to_(to.address),
        nest_(to.shape(), to.order(), std::array{from.pitches, to.pitches}),
        cell_bytes_(to.element_bytes()) {
    if (!nest_.counts.empty() && nest_.pitches[kFrom].back() == cell_bytes_ &&
        nest_.pitches[kTo].back() == cell_bytes_) {
      cell_bytes_ *= nest_.take_innermost().count;
    }
    cells_ = unroll_short_loops(nest_);
    // The grid spans the axes along which each side moves least, so that both use whole cache lines.
    inner_ = axis_of(nest_.take_innermost());
    const Shape& reads = nest_.pitches[kFrom];
    const auto nearest = std::ranges::min_element(reads, {}, [](int64_t pitch) { return std::abs(pitch); });
    outer_ = axis_of(nest_.take(nearest - reads.begin()));

    const int64_t task_cells = ceil_div(kTaskBytes, cell_bytes_ * std::ssize(cells_));
    constexpr int64_t kLongEnough = 256;
    inner_size_ = std::min(inner_.count, std::max(task_cells / outer_.count, kLongEnough));
    outer_size_ = std::min(outer_.count, ceil_div(task_cells, inner_size_));
    if (kernels != nullptr && makes_pixels_of_three_planes()) interleave_ = kernels->interleave;
  }

  int64_t tasks() const { return nest_.iterations() * pieces(); }
  static int64_t workspace_bytes() { return 0; }

  void run(int64_t task, std::byte* /*workspace*/) const {
    Grid grid = {from_.get() + nest_.offset(kFrom, task / pieces()),
                 to_.get() + nest_.offset(kTo, task / pieces()), outer_, inner_, cell_bytes_};
    const auto narrow = [&](Axis& axis, int64_t piece, int64_t size) {
      grid.from += piece * size * axis.from_pitch;
      grid.to += piece * size * axis.to_pitch;
      axis.count = std::min(size, axis.count - piece * size);
    };
    narrow(grid.outer, task % pieces() / inner_pieces(), outer_size_);
    narrow(grid.inner, task % inner_pieces(), inner_size_);
    if (interleave_ != nullptr)
      return interleave_({cell_bytes_, {grid.from, cells_[1].from}, grid.to, grid.inner.count});
    for (const Offsets& cell : cells_)
      copy_grid({grid.from + cell.from, grid.to + cell.to, grid.outer, grid.inner, cell_bytes_});
  }

 private:
  int64_t inner_pieces() const { return ceil_div(inner_.count, inner_size_); }
  int64_t pieces() const { return ceil_div(outer_.count, outer_size_) * inner_pieces(); }

  bool makes_pixels_of_three_planes() const {
    return (cell_bytes_ == 1 || cell_bytes_ == sizeof(float)) && cells_.size() == 3 &&
           cells_[1].to == cell_bytes_ && inner_.from_pitch == cell_bytes_ &&
           inner_.to_pitch == 3 * cell_bytes_ && outer_size_ == 1;
  }

  Address from_;
  Address to_;
  LoopNest nest_;
  int64_t cell_bytes_;
  std::vector<Offsets> cells_;
  Axis inner_ = {};
  Axis outer_ = {};
  int64_t inner_size_ = 0;
  int64_t outer_size_ = 0;
  void (*interleave_)(const kernels::InterleaveCall&) = nullptr;
};

}  // namespace

void copy(Planner& planner, const View& from, const View& to) {
  if (to.type.elements() == 0) return;
  planner.add(make_step("COPY", CopyStep(planner.options().kernels, from, to)), {from, to});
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
