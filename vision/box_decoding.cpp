#include "vision/box_decoding.h"

#include <cmath>

#include "support/messages.h"

namespace qport {
namespace {

Box box_from_cell(const BoxTable& table, int64_t row, std::span<const GridLevel> grid) {
  int64_t cell = row;
  for (; cell >= grid.front().cells.height * grid.front().cells.width; grid = grid.subspan(1))
    cell -= grid.front().cells.height * grid.front().cells.width;
  const int64_t cell_row = cell / grid.front().cells.width;
  const int64_t cell_column = cell % grid.front().cells.width;
  const auto stride = static_cast<float>(grid.front().stride);
  return Box::around(table.at(row, 0) + static_cast<float>(cell_column),
                     table.at(row, 1) + static_cast<float>(cell_row), std::exp(table.at(row, 2)),
                     std::exp(table.at(row, 3)))
      .scaled(stride, stride);
}

Box box_in_row(BoxCoding coding, const BoxTable& table, int64_t row, std::span<const GridLevel> grid) {
  switch (coding) {
    case BoxCoding::GridOffsets: return box_from_cell(table, row, grid);
    case BoxCoding::CentreAndSize:
      return Box::around(table.at(row, 0), table.at(row, 1), table.at(row, 2), table.at(row, 3));
    case BoxCoding::Corners: break;
  }
  return {table.at(row, 0), table.at(row, 1), table.at(row, 2), table.at(row, 3)};
}

}  // namespace

std::vector<Detection> decode_boxes(const BoxFormat& format, DetectorOutputs outputs, Extent input,
                                    const DecodingLimits& limits) {
  const BoxTable boxes(outputs, format.box);
  const BoxTable scores(outputs, format.scores);
  const std::vector<GridLevel> grid = detection_grid(input, boxes.rows());
  require(format.coding != BoxCoding::GridOffsets || !grid.empty(),
          "{} candidate boxes fit no grid of cells over an input of {} x {}", boxes.rows(), input.width,
          input.height);
  std::vector<Detection> candidates;
  for (int64_t row = 0; row < boxes.rows(); ++row) {
    Detection found = {.label = scores.best_column(row)};
    found.confidence = scores.at(row, found.label);
    if (format.objectness) found.confidence *= BoxTable(outputs, *format.objectness).at(row);
    if (format.label) found.label = truncate_to_integer(std::round(BoxTable(outputs, *format.label).at(row)));
    if (std::isnan(found.confidence) || found.confidence < limits.least_confidence || found.label < 0)
      continue;
    found.box = box_in_row(format.coding, boxes, row, grid);
    if (format.fractions)
      found.box = found.box.scaled(static_cast<float>(input.width), static_cast<float>(input.height));
    if (std::isfinite(found.box.left + found.box.top + found.box.right + found.box.bottom))
      candidates.push_back(found);
  }
  constexpr double kAnyOverlap = 1;
  return suppress(std::move(candidates), format.label ? kAnyOverlap : limits.most_overlap, limits.most_boxes);
}

}  // namespace qport
