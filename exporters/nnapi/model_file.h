// The tables of model.c once more as JSON, which is how qport reads an export without compiling it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "exporters/common/source_text.h"
#include "exporters/nnapi/model.h"

namespace qport::nnapi {

inline constexpr std::string_view kModelFile = "model.json";

// The model's constants and channel scales in one file, with the offsets of each operand's.
struct PackedValues {
  WeightFile weights;
  std::vector<size_t> value_offsets;
  std::vector<size_t> scale_offsets;
};

PackedValues pack_values(const Model& model);
std::string to_json(const Model& model, const PackedValues& values);

// Makes the checks that Android makes while an app builds the model.
Model read_model(const Path& folder, int api_level);

}  // namespace qport::nnapi
