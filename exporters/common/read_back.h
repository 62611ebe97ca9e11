// The check that every export passes before it is kept.
#pragma once

#include "ir/graph.h"

namespace qport {

// Runs both graphs on a seeded input and returns the worst output's signal to noise in dB, which is infinite
// when they agree exactly. Refuses more difference than float32 rounding explains.
double compare_read_back(const Graph& model, const Graph& read_back);

}  // namespace qport
