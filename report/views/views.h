// Three views of one comparison.
#pragma once

#include "report/comparison.h"
#include "report/views/json.h"

namespace qport {

inline constexpr size_t kLayersWithHistograms = 6;

std::string terminal_view(const Comparison& comparison);

// docs/commands.md lists the fields.
Json json_view(const Comparison& comparison);
Json json_view(const Preprocessing& preprocessing);

// One page that needs no other file, no network and no script. It reads the changed pictures for thumbnails.
std::string html_view(const Comparison& comparison);

}  // namespace qport
