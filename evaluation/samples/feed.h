// The files that supply one input of a model, seen as a sequence of rows along the input's first axis.
#pragma once

#include <memory>
#include <optional>

#include "evaluation/samples/survey.h"
#include "ir/array.h"
#include "ir/preprocessing.h"

namespace qport {

// Cheap to copy.
class Feed {
 public:
  // Names the faulty files and leaves them out. Refuses when nothing is left.
  Feed(Path root, std::vector<SampleFile> files, TensorType input);

  // Must be called before pictures are loaded. They can be fitted to another size than the first input's.
  void prepare(const TensorType& input, const Preprocessing& chosen);

  const std::vector<SampleFile>& files() const { return *files_; }
  const SampleFile& file_of(int64_t row) const;
  Path path_of(const SampleFile& file) const { return root_ / file.name; }
  bool has_pictures() const { return has_pictures_; }  // in image files, or as bytes in .npy files
  const Preprocessing& preprocessing() const { return preprocessing_; }

  int64_t rows() const { return files().back().first_row + files().back().rows; }
  int64_t batch() const;
  size_t batches() const { return (rows() + batch() - 1) / batch(); }

  // A last batch that is short is filled up with the first rows.
  Array load(size_t batch_index) const;

 private:
  void read_row(int64_t row, int64_t slot, Array& batch) const;

  Path root_;
  std::shared_ptr<const std::vector<SampleFile>> files_;
  TensorType input_;
  bool has_pictures_ = false;
  Preprocessing preprocessing_;
};

}  // namespace qport
