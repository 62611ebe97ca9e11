// The true boxes of each picture, from COCO JSON or a folder of YOLO text files.
#pragma once

#include "evaluation/labels/model_classes.h"
#include "evaluation/measures/average_precision.h"
#include "evaluation/samples/sample_set.h"

namespace qport {

struct PictureBoxes {
  std::vector<TrueBox> boxes;
  bool in_pixels = false;      // otherwise in fractions of the picture's width and height
  std::optional<Extent> size;  // if the labels state it
};

// By listed file; nothing for one that the labels leave out.
using ListedBoxes = std::vector<std::optional<PictureBoxes>>;

ListedBoxes read_coco_labels(const Path& file, const FolderListing& listing, const ModelClasses& classes);
ListedBoxes read_yolo_labels(const Path& folder, const FolderListing& listing, const ModelClasses& classes);

class BoxLabels {
 public:
  BoxLabels(const Path& path, const SampleSet& samples, const ModelClasses& classes);

  // Where the row's boxes lie once its picture is fitted to the input. Nothing for a row without labels.
  std::optional<std::vector<TrueBox>> in_input(int64_t row, Extent input) const;

 private:
  SampleSet samples_;
  std::vector<std::optional<PictureBoxes>> of_rows_;
};

}  // namespace qport
