// What rounding a filter does to a layer's mean, judged from calibration's statistics alone.
#pragma once

#include "quantizer/calibration/calibration.h"
#include "quantizer/weights/layer_weights.h"

namespace qport::quantizer {

// The filter rounded to the nearest codes, with the bias shifts that keep each output's mean. Padding and the
// errors of earlier layers are not counted; the layer-by-layer correction sees those too.
RoundedRows round_keeping_means(const Calibration& calibration, const Node& layer,
                                const LayerWeights& weights, const Quantization& source);

}  // namespace qport::quantizer
