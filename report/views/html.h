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

// An address that holds the bytes themselves.
std::string data_address(std::string_view media_type, std::string_view bytes);

// Thumbnails with the kept, lost and new boxes or pixels drawn on them, and the answers below.
std::string sample_cards(const std::vector<ChangedSample>& samples, const Preprocessing& steps);

}  // namespace qport::html
