// Samples from folders of images and from .npy files.
#pragma once

#include <memory>

#include "evaluation/samples/feed.h"
#include "evaluation/samples/samples.h"
#include "ir/graph.h"

namespace qport {

struct SampleOptions {
  // Each is "PATH" or "NAME=PATH": a file or folder for each input of the model. One folder also serves a
  // model with several inputs, if it has a subfolder for each, named like the input.
  std::vector<std::string> sources;
  Preprocessing preprocessing;

  // For running the model as it is: a .npy file holds whole batches of the port's size, in its stored layout.
  bool exact = false;
  // Some of the preprocessing was asked for in this command, so samples that it cannot apply to are refused.
  bool preprocessing_demanded = false;
  FileFilter left_out;  // of what a folder holds
};

// Which path supplies each input of the model. Refuses an input that has none.
std::vector<Path> assign_sources(const std::vector<std::string>& sources, const Graph& model);

// Cheap to copy. An input that has one batch, where others have many, gets that batch in every run.
class SampleSet : public Samples {
 public:
  SampleSet(const Graph& model, const SampleOptions& options);

  // The same files, prepared for another model or in another way.
  SampleSet adapted(const Graph& model, const Preprocessing& chosen) const;

  size_t size() const override { return leading_feed().batches(); }
  std::vector<Array> load(size_t index) const override;
  std::string name(size_t index) const override { return row_name(static_cast<int64_t>(index) * batch()); }

  // A row is one picture, or one step along a .npy file's first axis.
  int64_t batch() const { return leading_feed().batch(); }
  int64_t rows() const { return leading_feed().rows(); }
  int64_t rows_in(size_t index) const;  // less than batch() where the last batch had to be filled up
  std::string row_name(int64_t row) const;
  std::optional<Path> picture_of(int64_t row) const;

  // Of the input that has the most samples.
  const FolderListing& listing() const { return *listing_; }
  const std::vector<SampleFile>& files() const { return leading_feed().files(); }

  bool has_pictures() const;

  // What is applied to the pictures, with the defaults filled in. With no pictures, only what was chosen.
  const Preprocessing& preprocessing() const;

 private:
  const Feed& leading_feed() const { return feeds_[leader_]; }
  void open_feeds(const Graph& model, const SampleOptions& options,
                  const std::vector<FolderListing>& listings);
  void prepare(const Graph& model, const Preprocessing& chosen);

  std::vector<Feed> feeds_;
  std::vector<std::optional<TensorType>> stored_as_;  // for inputs whose files are in the port's own layout
  size_t leader_ = 0;                                 // the feed with the most batches
  std::shared_ptr<const FolderListing> listing_;
};

}  // namespace qport
