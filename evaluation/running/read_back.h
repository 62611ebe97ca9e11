// The check that every export passes before it is kept: what was written, read back, computes what the model
// does.
#pragma once

#include <string>

#include "ir/graph.h"

namespace qport {

struct ReadBackOptions {
  std::string isa;
  // For a format that only approximates integer arithmetic: what the copy calls a node's quantized result.
  // There a few values round the other way, and later layers can make much of that. So each layer of the copy
  // is judged on the model's own codes.
  std::string (*name_of_codes)(const Node& node) = nullptr;
};

// Runs both on noise, and returns the SQNR of the worst output.
double measure_read_back(const Graph& model, const Graph& copy, const std::string& isa = {});

// The same, but it refuses more difference than rounding explains, and an output that held only NaN.
double check_read_back(const Graph& model, const Graph& copy, const ReadBackOptions& options = {});

}  // namespace qport
