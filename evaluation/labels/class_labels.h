// The class of each sample, from the names of folders or from a file.
#pragma once

#include "evaluation/labels/model_classes.h"
#include "evaluation/samples/sample_set.h"

namespace qport {

struct ClassLabels {
  std::vector<std::optional<int64_t>> of_rows;  // empty when there are no labels
  std::vector<std::string> names;               // empty when the classes are only numbered
};

// The file is a table of file names and classes, or just the classes in order, as text or .npy; what is
// ambiguous is refused by line. Without one, subfolders are classes when they bear the classes' names or
// numbers, or in sorted order when there is one for each. docs/labels.md lists the forms.
ClassLabels find_class_labels(const SampleSet& samples, const std::optional<Path>& file,
                              const ModelClasses& classes);

}  // namespace qport
