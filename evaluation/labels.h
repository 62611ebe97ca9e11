// The class of each sample, from the names of folders or from a file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "evaluation/samples/feed.h"

namespace qport {

struct Labels {
  std::vector<std::optional<int64_t>> of_rows;  // empty when there are no labels
  std::vector<std::string> class_names;         // empty when the classes are only numbered
};

// Subfolders are classes when their names are class numbers, or in sorted order when there is one for each.
// `files` are those of the listing that can be used.
Labels labels_from_folders(const FolderListing& listing, const std::vector<SampleFile>& files,
                           int64_t classes);

// A table of file names and classes, or just the classes in order, as text or .npy. docs/preprocessing.md
// lists the forms. What is ambiguous is refused by line.
Labels read_labels(const Path& path, const FolderListing& listing, const std::vector<SampleFile>& files,
                   int64_t classes);

}  // namespace qport
