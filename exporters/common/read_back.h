// The check that every export passes before it is kept.
#pragma once

#include "ir/graph.h"

namespace qport {

std::vector<Array> seeded_inputs(const Graph& model);

// Runs both graphs on a seeded input and returns the worst output's signal to noise in dB, which is infinite
// when they agree exactly.
double measure_read_back(const Graph& model, const Graph& read_back);

// The same, but it refuses more difference than float32 rounding explains.
double check_read_back(const Graph& model, const Graph& read_back);

}  // namespace qport
