// From a detector's outputs to its boxes.
#pragma once

#include "vision/box_format.h"

namespace qport {

// The defaults are those under which mAP is usually measured. An app wants a higher confidence, such as 0.25.
struct DecodingLimits {
  float least_confidence = 0.001F;
  double most_overlap = 0.7;
  size_t most_boxes = 100;
};

// Each candidate's best class, suppressed within classes. The most confident come first, in the input's
// pixels.
std::vector<Detection> decode_boxes(const BoxFormat& format, DetectorOutputs outputs, Extent input,
                                    const DecodingLimits& limits = {});

}  // namespace qport
