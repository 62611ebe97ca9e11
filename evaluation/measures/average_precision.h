// COCO's mean average precision of boxes: over the overlaps 0.5, 0.55, ... 0.95, at 101 levels of recall.
#pragma once

#include <bitset>
#include <map>
#include <span>
#include <vector>

#include "evaluation/measures/estimate.h"
#include "vision/boxes.h"

namespace qport {

struct TrueBox {
  Box box;
  int64_t label = 0;
  bool crowd = false;  // a region of many objects: what is found in it is neither right nor wrong
};

// One picture's detections held against its true boxes.
struct MatchedBoxes {
  static constexpr size_t kOverlaps = 10;

  struct Found {
    int64_t label = 0;
    float confidence = 0;
    std::bitset<kOverlaps> right;  // by the overlap that is asked for
    std::bitset<kOverlaps> in_crowd;
  };

  std::vector<Found> found;
  std::vector<int64_t> true_labels;
};

// The detections must come most confident first.
MatchedBoxes match_boxes(std::span<const TrueBox> truth, std::span<const Detection> detections);

// The detections of many pictures, ranked once so that mAP can be computed for any choice of them.
class RankedBoxes {
 public:
  void add_picture(const MatchedBoxes& matched);
  void rank();  // after the last picture

  size_t pictures() const { return pictures_; }
  int64_t true_boxes() const;
  double mean_ap(const SampleFilter& counts_picture) const;  // in percent

 private:
  struct OfClass {
    std::vector<std::pair<MatchedBoxes::Found, size_t>> found;  // each with its picture
    std::vector<size_t> true_in;                                // the picture of each true box
  };

  static double average_precision(const OfClass& boxes, size_t overlap_step, int64_t wanted,
                                  const SampleFilter& counts_picture);

  std::map<int64_t, OfClass> classes_;
  size_t pictures_ = 0;
};

}  // namespace qport
