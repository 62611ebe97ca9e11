// The box arithmetic of YOLO and SSD heads, written in ordinary operators.
#include <algorithm>
#include <array>
#include <cmath>

#include "converter/paddle/operators.h"
#include "ir/geometry.h"

namespace qport::paddle {
namespace {

constexpr int64_t kBoxFields = 4;

// A YOLO head's output, seen as [batch, anchor, cell, field].
class YoloHead {
 public:
  explicit YoloHead(Call& call) : call_(call), build_(call.build), anchors_(call.numbers("anchors")) {
    const TensorId x = call.input();
    require(build_.rank(x) == 4, "its input {} does not have rank 4", build_.shape_text(x));
    require(!anchors_.empty() && anchors_.size() % 2 == 0, "'anchors' must be pairs of a width and a height");
    grid_ = spatial_size(build_.shape(x));
    // Predicted overlaps, one channel for each anchor, come first.
    const int64_t overlaps = call.flag("iou_aware") ? anchor_count() : 0;
    fields_ = by_cell(build_.slice(x, 1, overlaps, build_.shape(x)[1]));
    const int64_t fields = build_.shape(fields_).back();
    require(fields == kBoxFields + 1 + call.integer("class_num", 1),
            "its input {} does not fit its anchors and 'class_num'", build_.shape_text(x));

    confidence_ = sigmoid(build_.slice(fields_, 3, kBoxFields, kBoxFields + 1));
    if (overlaps > 0) {
      const float share = call.real("iou_aware_factor", 0.5F);
      const TensorId overlap = sigmoid(by_cell(build_.slice(x, 1, 0, overlaps)));
      confidence_ = multiply(build_.binary(BinaryKind::Pow, confidence_, build_.scalar(1 - share)),
                             build_.binary(BinaryKind::Pow, overlap, build_.scalar(share)));
    }
    const TensorId threshold = build_.scalar(call.real("conf_thresh", 0.01F));
    is_weak_ = build_.binary(BinaryKind::Less, confidence_, threshold);
  }

  TensorId boxes() {
    const TensorId centre = centres();
    const TensorId half = half_sizes();
    const TensorId image = image_size();
    TensorId low = multiply(build_.binary(BinaryKind::Sub, centre, half), image);
    TensorId high = multiply(build_.binary(BinaryKind::Add, centre, half), image);
    if (call_.flag("clip_bbox", true)) {
      low = build_.unary(Function::relu(), low);
      high = build_.binary(BinaryKind::Min, high, lower::affine(build_, image, 1, -1));
    }
    return listed(build_.add(Concat{3}, {low, high}));
  }

  TensorId scores() {
    const TensorId classes = build_.slice(fields_, 3, kBoxFields + 1, build_.shape(fields_).back());
    return listed(multiply(sigmoid(classes), confidence_));
  }

 private:
  int64_t anchor_count() const { return std::ssize(anchors_) / 2; }
  int64_t cells() const { return grid_.height * grid_.width; }
  TensorId sigmoid(TensorId x) { return build_.unary({FunctionKind::Sigmoid}, x); }
  TensorId multiply(TensorId a, TensorId b) { return build_.binary(BinaryKind::Mul, a, b); }

  TensorId by_cell(TensorId map) {
    const Reshape by_anchor{{Reshape::kCopy, anchor_count(), Reshape::kRemaining, cells()}};
    return build_.transpose(build_.add(by_anchor, {map}), {0, 1, 3, 2});
  }

  // Centres and sizes are (x, y) pairs, as shares of the image.
  TensorId centres() {
    std::vector<double> corners;
    for (int64_t y = 0; y < grid_.height; ++y) {
      for (int64_t x = 0; x < grid_.width; ++x)
        corners.insert(corners.end(), {static_cast<double>(x), static_cast<double>(y)});
    }
    const float reach = call_.real("scale_x_y", 1);
    const TensorId offsets =
        lower::affine(build_, sigmoid(build_.slice(fields_, 3, 0, 2)), reach, (1 - reach) / 2);
    const TensorId in_cells =
        build_.binary(BinaryKind::Add, offsets, call_.constant(DataType::F32, {cells(), 2}, corners));
    return build_.binary(BinaryKind::Div, in_cells, grid_size());
  }

  TensorId half_sizes() {
    const TensorId anchors = call_.constant(DataType::F32, {anchor_count(), 1, 2}, anchors_);
    const TensorId twice_input =
        lower::affine(build_, grid_size(), 2 * call_.real("downsample_ratio", 32), 0);
    const TensorId growth = build_.unary({FunctionKind::Exp}, build_.slice(fields_, 3, 2, kBoxFields));
    return multiply(growth, build_.binary(BinaryKind::Div, anchors, twice_input));
  }

  TensorId grid_size() {
    return lower::cast(build_, build_.integers({grid_.width, grid_.height}), DataType::F32);
  }

  TensorId image_size() {
    const TensorId height_width = lower::cast(build_, call_.input("ImgSize"), DataType::F32);
    const TensorId pairs = build_.reshape(height_width, {Reshape::kRemaining, 1, 1, 2});
    return build_.add(Concat{3}, {build_.slice(pairs, 3, 1, 2), build_.slice(pairs, 3, 0, 1)});
  }

  // One row for each box, zero where the confidence is under the threshold.
  TensorId listed(TensorId values) {
    return lower::merge_axes(build_, build_.add(Select{}, {is_weak_, build_.scalar(0), values}), 1, 2);
  }

  Call& call_;
  Importer& build_;
  std::vector<double> anchors_;
  Size2 grid_;
  TensorId fields_ = 0;
  TensorId confidence_ = 0;
  TensorId is_weak_ = 0;
};

Results yolo_box(Call& call) {
  YoloHead head(call);
  return {head.boxes(), head.scores()};
}

// Distinct, and beginning with 1.
std::vector<double> aspect_ratios(Call& call) {
  constexpr size_t kMaxRatios = 64;
  constexpr double kSame = 1e-6;
  std::vector<double> ratios = {1};
  for (const double ratio : call.numbers("aspect_ratios")) {
    if (std::ranges::any_of(ratios, [&](double seen) { return std::abs(seen - ratio) < kSame; })) continue;
    ratios.push_back(ratio);
    if (call.flag("flip", true)) ratios.push_back(1 / ratio);
    require(ratios.size() <= kMaxRatios, "more than {} aspect ratios are not supported", kMaxRatios);
  }
  return ratios;
}

// The corners of one cell's boxes, in pixels from its centre.
std::vector<double> prior_corners(Call& call) {
  const std::vector<double> smallest = call.numbers("min_sizes");
  const std::vector<double> largest = call.numbers("max_sizes");
  require(largest.empty() || largest.size() == smallest.size(), "'max_sizes' must be as long as 'min_sizes'");
  const std::vector<double> ratios = aspect_ratios(call);
  const size_t large_after = call.flag("min_max_aspect_ratios_order") ? 0 : ratios.size() - 1;
  std::vector<double> corners;
  const auto add_box = [&](double side, double ratio) {
    const double x = side * std::sqrt(ratio) / 2;
    const double y = side / std::sqrt(ratio) / 2;
    corners.insert(corners.end(), {-x, -y, x, y});
  };
  for (size_t s = 0; s < smallest.size(); ++s) {
    for (size_t r = 0; r < ratios.size(); ++r) {
      add_box(smallest[s], ratios[r]);
      if (r == large_after && !largest.empty()) add_box(std::sqrt(smallest[s] * largest[s]), 1);
    }
  }
  return corners;
}

Results prior_box(Call& call) {
  Importer& build = call.build;
  const Shape map = build.shape(call.input("Input"));
  const Shape image = build.shape(call.input("Image"));
  require(map.size() == 4 && image.size() == 4, "its feature map and its image must have rank 4");
  const bool has_steps = call.real("step_w", 0) != 0 && call.real("step_h", 0) != 0;
  // The cells' centres along one axis, placed in the fields of a box that `fields` marks.
  const auto centres = [&](int64_t axis, std::string_view step_name, std::initializer_list<float> fields) {
    const auto cells = static_cast<float>(map[axis]);
    const float step = has_steps ? call.real(step_name, 0) : static_cast<float>(image[axis]) / cells;
    const TensorId indices = lower::range(build, build.scalar(0), build.scalar(cells), build.scalar(1));
    const TensorId line = lower::affine(build, indices, step, step * call.real("offset", 0.5F));
    return build.binary(BinaryKind::Mul, lower::along_axis(build, line, axis - 2, 4),
                        build.constant(Array::floats({kBoxFields}, fields)));
  };
  const std::vector<double> corners = prior_corners(call);
  TensorId boxes = call.constant(DataType::F32, {std::ssize(corners) / kBoxFields, kBoxFields}, corners);
  boxes = build.binary(BinaryKind::Add, boxes, centres(3, "step_w", {1, 0, 1, 0}));
  boxes = build.binary(BinaryKind::Add, boxes, centres(2, "step_h", {0, 1, 0, 1}));
  const TensorId sides = build.integers({image[3], image[2], image[3], image[2]});
  boxes = build.binary(BinaryKind::Div, boxes, lower::cast(build, sides, DataType::F32));
  if (call.flag("clip", true)) boxes = build.unary(Function::clamp(0, 1), boxes);

  const TensorId variances = call.constant(DataType::F32, {kBoxFields}, call.numbers("variances"));
  return {boxes, lower::expand(build, variances, build.shape(boxes))};
}

// Moves and scales prior boxes by predicted amounts.
Results box_coder(Call& call) {
  const std::string direction = call.word("code_type", "encode_center_size");
  require(direction == "decode_center_size", "the 'code_type' '{}' is not supported", direction);
  Importer& build = call.build;
  const auto aligned = [&](TensorId rows) {
    return call.integer("axis", 0) == 0 ? rows : lower::unsqueeze(build, rows, {1});
  };
  const auto first_pair = [&](TensorId x) { return build.slice(x, normalize_axis(-1, build.rank(x)), 0, 2); };
  const auto last_pair = [&](TensorId x) {
    return build.slice(x, normalize_axis(-1, build.rank(x)), 2, kBoxFields);
  };

  TensorId changes = call.input("TargetBox");
  if (const lower::OptionalId variances = call.optional_input("PriorBoxVar")) {
    changes = build.binary(BinaryKind::Mul, changes, aligned(*variances));
  } else if (const std::vector<double> shared = call.numbers("variance"); !shared.empty()) {
    changes = build.binary(BinaryKind::Mul, changes, call.constant(DataType::F32, {kBoxFields}, shared));
  }
  // A box in pixels includes its last row and column.
  const float last_pixel = call.flag("box_normalized", true) ? 0 : 1;
  const TensorId priors = aligned(call.input("PriorBox"));
  const TensorId size = lower::affine(
      build, build.binary(BinaryKind::Sub, last_pair(priors), first_pair(priors)), 1, last_pixel);
  const TensorId half_size = lower::affine(build, size, 0.5F, 0);
  const TensorId centre =
      build.binary(BinaryKind::Add, build.binary(BinaryKind::Mul, first_pair(changes), size),
                   build.binary(BinaryKind::Add, first_pair(priors), half_size));
  const TensorId half =
      build.binary(BinaryKind::Mul, build.unary({FunctionKind::Exp}, last_pair(changes)), half_size);
  const TensorId low = build.binary(BinaryKind::Sub, centre, half);
  const TensorId high = lower::affine(build, build.binary(BinaryKind::Add, centre, half), 1, -last_pixel);
  return {build.add(Concat{build.rank(low) - 1}, {low, high})};
}

constexpr auto kDetectionRules = std::to_array<OperatorRule>({
    {"box_coder", "PriorBox PriorBoxVar TargetBox", box_coder, "", "OutputBox"},
    {"prior_box", "Input Image", prior_box, "", "Boxes Variances"},
    {"yolo_box", "X ImgSize", yolo_box, "", "Boxes Scores"},
});

}  // namespace

std::span<const OperatorRule> detection_rules() { return kDetectionRules; }

}  // namespace qport::paddle
