#include "vision/box_format.h"

#include <algorithm>
#include <cmath>

namespace qport {
namespace {

constexpr int64_t kAnchorsPerCell = 3;  // in YOLOv3 to v7
constexpr int64_t kDecodedWidth = 6;    // four corners, a score and a class
constexpr float kLargestFraction = 2;   // a box may reach past the picture
constexpr float kLargestGridOffset = 20;

// Asks questions about all rows of all examples.
class FormSurvey {
 public:
  FormSurvey(std::span<const std::vector<Array>> examples, Extent input, const DetectorHints& hints)
      : examples_(examples), input_(input), hints_(hints) {}

  std::optional<BoxFormat> recognize() const {
    const std::vector<BoxColumns> tables = list_tables();
    for (const auto form : {&FormSurvey::decoded_rows, &FormSurvey::yolo_head}) {
      for (const BoxColumns& table : tables) {
        if (std::optional<BoxFormat> format = (this->*form)(table)) return format;
      }
    }
    return separate_outputs(tables);
  }

 private:
  // Each way to see an output as a table.
  std::vector<BoxColumns> list_tables() const {
    std::vector<BoxColumns> tables;
    for (size_t output = 0; output < examples_.front().size(); ++output) {
      Shape shape = examples_.front()[output].shape();
      std::erase(shape, 1);
      if (shape.empty() || shape.size() > 2 || element_count(shape) == 0) continue;
      const int64_t width = shape.size() == 1 ? 1 : shape[1];
      tables.push_back({output, width, false, 0, width});
      if (shape.size() == 2) tables.push_back({output, shape[0], true, 0, shape[0]});
    }
    return tables;
  }

  int64_t rows_of(const BoxColumns& columns) const { return BoxTable(examples_.front(), columns).rows(); }

  template <class Test>
  double share_of_rows(const BoxColumns& columns, Test test) const {
    double passed = 0;
    double rows = 0;
    for (const std::vector<Array>& outputs : examples_) {
      const BoxTable table(outputs, columns);
      for (int64_t row = 0; row < table.rows(); ++row, ++rows) passed += test(table, row) ? 1 : 0;
    }
    return passed / rows;
  }

  template <class Test>
  bool all_values(const BoxColumns& columns, Test test) const {
    return share_of_rows(columns, [&](const BoxTable& table, int64_t row) {
             for (int64_t column = 0; column < columns.count; ++column) {
               if (!test(table.at(row, column))) return false;
             }
             return true;
           }) == 1;
  }

  bool lies_within(const BoxColumns& columns, float low, float high) const {
    return all_values(columns, [&](float value) { return value >= low && value <= high; });
  }
  bool holds_scores(const BoxColumns& columns) const { return lies_within(columns, 0, 1); }
  bool holds_labels(const BoxColumns& columns) const {
    // Rows that only pad the list have the class -1.
    return all_values(columns, [](float value) { return value >= -1 && value == std::floor(value); });
  }

  bool holds_corners(const BoxColumns& box) const {
    constexpr double kNearlyAll = 0.98;  // a faint candidate may be inside out
    return share_of_rows(box, [](const BoxTable& table, int64_t row) {
             return table.at(row, 2) >= table.at(row, 0) && table.at(row, 3) >= table.at(row, 1);
           }) > kNearlyAll;
  }

  // As pixels or as fractions.
  std::optional<BoxFormat> with_coordinates(const BoxColumns& box) const {
    const auto reach = static_cast<float>(4 * std::max(input_.height, input_.width));
    const bool corners = holds_corners(box);
    if (!lies_within(box, -reach, reach) || (!corners && !lies_within(box.part(box.first + 2, 2), 0, reach)))
      return std::nullopt;
    return BoxFormat{.box = box,
                     .coding = corners ? BoxCoding::Corners : BoxCoding::CentreAndSize,
                     .fractions = lies_within(box, -1, kLargestFraction)};
  }

  // Corners, score and class, as YOLOv10 gives them; or class, score and corners, as PaddleDetection does.
  std::optional<BoxFormat> decoded_rows(const BoxColumns& table) const {
    if (table.transposed || table.width != kDecodedWidth) return std::nullopt;
    for (const bool corners_first : {true, false}) {
      const BoxColumns label = table.part(corners_first ? 5 : 0, 1);
      const BoxColumns score = table.part(corners_first ? 4 : 1, 1);
      std::optional<BoxFormat> format = with_coordinates(table.part(corners_first ? 0 : 2, 4));
      if (!format || format->coding != BoxCoding::Corners || !holds_labels(label) || !holds_scores(score))
        continue;
      format->scores = score;
      format->label = label;
      return format;
    }
    return std::nullopt;
  }

  // Without objectness every score of the background is near zero. With it, the class scores only say what
  // an object there would be.
  bool has_objectness(const BoxColumns& scores) const {
    constexpr float kBackground = 0.02F;
    constexpr float kClear = 0.25F;
    if (scores.count == 1) return false;
    if (hints_.classes == scores.count || hints_.classes == scores.count - 1)
      return hints_.classes != scores.count;
    if (scores.transposed) return false;
    if (detection_grid(input_, rows_of(scores)).empty()) return has_anchors(scores);
    const auto best = [](const BoxTable& table, int64_t row) {
      return table.at(row, table.best_column(row));
    };
    const double lively = share_of_rows(
        scores, [&](const BoxTable& table, int64_t row) { return best(table, row) > kBackground; });
    const double without_first = share_of_rows(scores, [&](const BoxTable& table, int64_t row) {
      return best(table, row) > kClear && table.at(row, 0) < kBackground;
    });
    return lively > 0.5 || without_first == 0;
  }

  bool has_anchors(const BoxColumns& table) const {
    const int64_t rows = rows_of(table);
    return rows % kAnchorsPerCell == 0 && !detection_grid(input_, rows / kAnchorsPerCell).empty();
  }

  // A box, perhaps objectness, and a score for each class. Mask coefficients or keypoints may follow.
  std::optional<BoxFormat> yolo_head(const BoxColumns& table) const {
    const int64_t rows = rows_of(table);
    const bool on_grid = !detection_grid(input_, rows).empty();
    const bool anchored = has_anchors(table);
    if (table.width < 5 || (!on_grid && !anchored && (!hints_.is_detector || rows < table.width)))
      return std::nullopt;
    BoxColumns scores = table.part(4, 0);
    while (4 + scores.count < table.width && holds_scores(table.part(4 + scores.count, 1))) ++scores.count;
    if (scores.count == 0) return std::nullopt;
    // Keypoints in fractions look like more scores.
    if (hints_.classes && scores.count > *hints_.classes + 1) scores.count = *hints_.classes;

    const BoxColumns box = table.part(0, 4);
    std::optional<BoxFormat> format = with_coordinates(box);
    const bool offsets = on_grid && scores.count > 1 &&
                         lies_within(box, -kLargestGridOffset, kLargestGridOffset) &&
                         !lies_within(box, 0, std::max(kLargestFraction, static_cast<float>(input_.width)));
    if (offsets) format = BoxFormat{.box = box, .coding = BoxCoding::GridOffsets};
    if (!format) return std::nullopt;
    // A map of class scores alone has nothing but near zeros where the centres would be.
    const auto off_the_edge = [](const BoxTable& boxes, int64_t row) {
      return boxes.at(row, 0) > 0.1F && boxes.at(row, 1) > 0.1F;
    };
    if (format->fractions && share_of_rows(box, off_the_edge) < 0.5) return std::nullopt;
    if (offsets || has_objectness(scores)) {
      format->objectness = scores.part(4, 1);
      scores = scores.part(5, scores.count - 1);
    }
    format->scores = scores;
    return format;
  }

  // Boxes in one output, and in others their scores and perhaps their classes.
  std::optional<BoxFormat> separate_outputs(const std::vector<BoxColumns>& tables) const {
    const auto is_boxes = [&](const BoxColumns& table) {
      return table.width == 4 && !table.transposed && rows_of(table) > 4;
    };
    // A detector with a head for each stride leaves the decoding to its user.
    if (std::ranges::count_if(tables, is_boxes) != 1) return std::nullopt;
    const BoxColumns box = *std::ranges::find_if(tables, is_boxes);
    std::optional<BoxFormat> format = with_coordinates(box);
    if (!format || (format->coding != BoxCoding::Corners && !hints_.is_detector)) return std::nullopt;
    std::optional<BoxColumns> scores;
    for (const BoxColumns& table : tables) {
      if (table.output == box.output || rows_of(table) != rows_of(box)) continue;
      if (table.width == 1 && holds_labels(table)) {
        format->label = table;
      } else if (!scores && holds_scores(table)) {
        scores = table;
      }
    }
    if (!scores) return std::nullopt;
    format->scores = *scores;
    return format;
  }

  std::span<const std::vector<Array>> examples_;
  Extent input_;
  DetectorHints hints_;
};

}  // namespace

int64_t BoxTable::best_column(int64_t row) const {
  int64_t best = 0;
  for (int64_t column = 1; column < columns_.count; ++column) {
    if (at(row, column) > at(row, best)) best = column;
  }
  return best;
}

std::string_view BoxFormat::name() const {
  if (coding == BoxCoding::GridOffsets) return "YOLOX";
  if (coding == BoxCoding::Corners || scores.output != box.output) return "decoded";
  return objectness ? "YOLOv5" : "YOLOv8";
}

std::vector<GridLevel> detection_grid(Extent input, int64_t cells) {
  constexpr int64_t kCoarsest = 64;
  for (const int64_t finest : {8, 4, 16}) {
    std::vector<GridLevel> levels;
    int64_t total = 0;
    for (int64_t stride = finest; stride <= kCoarsest; stride *= 2) {
      const Extent map = {(input.height + stride - 1) / stride, (input.width + stride - 1) / stride};
      levels.push_back({stride, map});
      total += map.height * map.width;
      if (total == cells && levels.size() > 1) return levels;
    }
  }
  return {};
}

std::optional<BoxFormat> recognize_box_format(std::span<const std::vector<Array>> examples, Extent input,
                                              const DetectorHints& hints) {
  return examples.empty() ? std::nullopt : FormSurvey(examples, input, hints).recognize();
}

}  // namespace qport
