// Puts the grades and the missed limits into words.
#pragma once

#include <string_view>

#include "report/comparison.h"

namespace qport {

// "model.qpm stays close to the reference: 97.0% of answers agree; lowest SQNR 24.1 dB."
std::string verdict_sentence(std::string_view model, Grade grade, const Measurement& measured);

// Fills in the model's grade, verdict and missed limits.
void judge(ModelResult& model, const Limits& limits);

// Fills in the overall grade and verdict, from those of the models and from the findings.
void conclude(Comparison& comparison);

}  // namespace qport
