// What a model's source says about it beside the graph. A .qpm remembers it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace qport {

enum class DeclaredTask : uint8_t {
  Classes,
  Boxes,
  OrientedBoxes,
  BoxesWithMasks,      // instance segmentation
  BoxesWithKeypoints,  // pose
  Mask,                // semantic segmentation, and the text regions of an OCR detector
  Text,                // a line, read by CTC
};

struct Metadata {
  std::optional<DeclaredTask> task;
  std::vector<std::string> class_names;  // by class number
  // CTC symbols as the source lists them. PaddleOCR's classes are the blank, then these, then often a space.
  std::vector<std::string> alphabet;
  // Where the graph's preprocessing came from, such as "inference.yml". Empty when the user chose it.
  std::string preprocessing_source;

  bool operator==(const Metadata&) const = default;
};

}  // namespace qport
