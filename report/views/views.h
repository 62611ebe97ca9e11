// Three views of one comparison.
#pragma once

#include "report/comparison.h"
#include "report/views/json.h"

namespace qport {

inline constexpr size_t kLayersWithHistograms = 6;

std::string terminal_view(const Comparison& comparison);
std::string findings_text(const std::vector<Finding>& findings);

// docs/commands.md lists the fields.
Json json_view(const Comparison& comparison);
Json json_view(const Preprocessing& preprocessing);
Json json_view(const ChosenTask& task, const TaskFigures& figures);
Json json_view(const std::vector<Finding>& findings);

// One page that needs no other file, no network and no script. It reads the changed pictures for thumbnails.
std::string html_view(const Comparison& comparison);

}  // namespace qport
