// Brings the folders of a model's several inputs into step.
#pragma once

#include <vector>

#include "evaluation/samples/survey.h"

namespace qport {

// Puts the files of each folder in the order of the first one's. They pair by name without the extension;
// where no names agree, by the numbers in them ("left_07", "right_07"); and where none of those agree either,
// in order. Refuses folders that agree only in part.
void pair_by_name(std::vector<FolderListing>& listings);

// A faulty file takes its partners out with it.
void skip_partners(std::vector<std::vector<SampleFile>>& surveys, const std::vector<FolderListing>& listings);

}  // namespace qport
