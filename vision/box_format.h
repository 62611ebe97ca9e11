// How a detector's outputs hold its boxes. Every form is a table with a row for each candidate box.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ir/array.h"
#include "vision/boxes.h"

namespace qport {

// The plain F32 outputs of one picture, in the model's order.
using DetectorOutputs = std::span<const Array>;

// Neighbouring columns of one output.
struct BoxColumns {
  size_t output = 0;
  int64_t width = 1;        // of the output's whole table
  bool transposed = false;  // stored as [columns, candidates]
  int64_t first = 0;
  int64_t count = 1;

  BoxColumns part(int64_t from, int64_t columns) const { return {output, width, transposed, from, columns}; }
};

// The values of some columns. It borrows them from the outputs.
class BoxTable {
 public:
  BoxTable(DetectorOutputs outputs, const BoxColumns& columns)
      : values_(outputs[columns.output].values<float>()),
        columns_(columns),
        rows_(std::ssize(values_) / columns.width) {}

  int64_t rows() const { return rows_; }
  float at(int64_t row, int64_t column = 0) const {
    column += columns_.first;
    return values_[columns_.transposed ? column * rows_ + row : row * columns_.width + column];
  }
  // The first of the row's highest.
  int64_t best_column(int64_t row) const;

 private:
  std::span<const float> values_;
  BoxColumns columns_;
  int64_t rows_;
};

enum class BoxCoding : uint8_t {
  Corners,        // left, top, right, bottom
  CentreAndSize,  // x, y, width, height
  GridOffsets,    // YOLOX: the centre from its cell's corner, and the size's logarithm, both in cells
};

struct BoxFormat {
  BoxColumns box;
  BoxCoding coding = BoxCoding::CentreAndSize;
  bool fractions = false;  // of the input's size, and not pixels
  std::optional<BoxColumns> objectness;
  BoxColumns scores;                // one for each class, or beside a label, just one
  std::optional<BoxColumns> label;  // a model that names the class has also done its own suppression

  // "YOLOv8", "YOLOv5", "YOLOX" or "decoded"
  std::string_view name() const;
};

struct GridLevel {
  int64_t stride = 0;
  Extent cells;
};

// The feature maps, finest first, that have this many cells in all. Empty if no usual choice of strides does.
std::vector<GridLevel> detection_grid(Extent input, int64_t cells);

struct DetectorHints {
  bool is_detector = false;  // the model or the user says so, so a less telling form is accepted too
  std::optional<int64_t> classes;
};

// Tells the form from the shapes and the values. Each example is the outputs of one picture.
std::optional<BoxFormat> recognize_box_format(std::span<const std::vector<Array>> examples, Extent input,
                                              const DetectorHints& hints = {});

}  // namespace qport
