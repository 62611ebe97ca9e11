// A channel that answers to one kind of object stays low until that object comes, and a hundred images show
// few kinds. Its own range then says little, and the rest of its tensor says more.
#pragma once

#include "quantizer/calibration/calibration.h"

namespace qport::quantizer {

// The range that each channel of the tensor should cover at least, when it has so many steps. It is the share
// of the tensor's range that would have served best had each channel's most extreme sample been left out.
Range least_channel_range(const Calibration& calibration, TensorId tensor, int steps);

}  // namespace qport::quantizer
