// The pieces that the page is made of. Every function escapes the text that it is given.
#pragma once

#include <string>
#include <string_view>

#include "report/comparison.h"
#include "report/views/figures.h"

namespace qport::html {

// Safe between tags and in a quoted attribute.
std::string escaped(std::string_view text);

std::string_view style_sheet();

std::string table(const Table& table, std::string_view css_class);

// Accumulated and own error of each layer along the network, with the clipped share below it.
std::string layer_chart(const LayerAnalysis& analysis);

std::string histogram_chart(const RangeHistogram& histogram);

// An <img> that holds its own pixels.
std::string thumbnail(const Path& picture);

}  // namespace qport::html
