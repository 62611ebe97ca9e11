// From a picture to the values of a model's input. Calibration and the C API share it, and so see one tensor.
#pragma once

#include <optional>
#include <vector>

#include "ir/preprocessing.h"
#include "ir/types.h"
#include "vision/boxes.h"
#include "vision/picture.h"

namespace qport {

// Each field of `chosen`, and where it has none, the fallback's.
Preprocessing overlay(Preprocessing chosen, const Preprocessing& fallback);

// Where an input of this shape has its one or three channels. Nothing if it cannot hold a picture.
std::optional<ImageLayout> image_layout(const Shape& input, std::optional<ImageLayout> chosen = {});

// Fills in the defaults for an input of this shape. Refuses choices that do not fit it.
Preprocessing resolve_preprocessing(Preprocessing chosen, const Shape& input);

// The values of one row of the input's batch. The preprocessing must be resolved.
std::vector<float> preprocess(Picture picture, const Preprocessing& resolved, const Shape& input);

// The size that pictures are brought to.
Extent input_extent(const Preprocessing& resolved, const Shape& input);

}  // namespace qport
