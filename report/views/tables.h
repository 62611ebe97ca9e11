// The tables that the terminal and the page share.
#pragma once

#include "report/comparison.h"
#include "report/views/figures.h"

namespace qport {

// A column for each model.
Table summary_table(const Comparison& comparison);
std::string summary_note(const Comparison& comparison);

std::string task_text(const ChosenTask& task);

// A row for each output, and part of one, of each model.
Table outputs_table(const Comparison& comparison);

Table layers_table(const LayerAnalysis& analysis, const std::vector<size_t>& layers);

}  // namespace qport
