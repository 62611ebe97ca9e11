// The files that supply one input of a model, seen as a sequence of rows along the input's first axis.
#pragma once

#include <memory>
#include <optional>

#include "evaluation/folder.h"
#include "ir/array.h"
#include "ir/preprocessing.h"

namespace qport {

struct SampleFile {
  std::string name;  // relative to the listing's root
  bool picture = false;
  int64_t rows = 1;
  int64_t first_row = 0;
  Shape other_size;   // a row's shape, where it is not the input's
  std::string fault;  // why it cannot be used; empty when it can
};

// Some formats pad every shape to four axes, so axes of size 1 may come and go.
bool same_but_for_unit_axes(Shape first, Shape second);

// Reads every file of the listing, to learn how many rows it holds or what is wrong with it. When exact, a
// .npy file must hold whole batches of the input's own size.
std::vector<SampleFile> survey_files(const FolderListing& listing, const TensorType& input, bool exact);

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
  bool has_pictures() const { return has_pictures_; }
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
