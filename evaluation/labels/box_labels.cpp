#include "evaluation/labels/box_labels.h"

#include "evaluation/labels/listed_files.h"
#include "evaluation/samples/picture.h"
#include "vision/placement.h"

namespace qport {

BoxLabels::BoxLabels(const Path& path, const SampleSet& samples, const ModelClasses& classes)
    : samples_(samples) {
  const auto read = is_folder(path) ? read_yolo_labels : read_coco_labels;
  of_rows_ = spread_over_rows(read(path, samples.listing(), classes), samples.listing(), samples.files());
}

std::optional<std::vector<TrueBox>> BoxLabels::in_input(int64_t row, Extent input) const {
  if (!of_rows_[row]) return std::nullopt;
  PictureBoxes truth = *of_rows_[row];
  // A .npy sample is the input itself.
  Extent size = truth.size.value_or(input);
  Placement placement = {input};
  if (const std::optional<Path> file = samples_.picture_of(row)) {
    const Picture picture = read_picture(*file);
    size = truth.size.value_or(Extent{picture.height, picture.width});
    placement = place_picture({picture.height, picture.width}, input, samples_.preprocessing());
  }
  for (TrueBox& object : truth.boxes) {
    if (truth.in_pixels)
      object.box = object.box.scaled(1 / static_cast<float>(size.width), 1 / static_cast<float>(size.height));
    object.box = placement.to_input(object.box);
  }
  return std::move(truth.boxes);
}

}  // namespace qport
