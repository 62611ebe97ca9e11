// The layer-by-layer steps: bias correction, and the least-squares refit with error-compensated rounding.
#pragma once

#include "quantizer/assembly.h"

namespace qport::quantizer {

// Walks the float and the integer network side by side on a bounded subset of the samples, so that each
// layer is fitted to what the layers before it really produce. Marks the layers that kept their refit.
void tune_layers(const Calibration& calibration, const Settings& settings, const UsedSamples& samples,
                 Assembly& assembly);

}  // namespace qport::quantizer
