// What each sample file holds for one input of a model, or why it cannot be used.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "evaluation/samples/folder.h"
#include "ir/preprocessing.h"
#include "ir/types.h"

namespace qport {

// How a .npy file of bytes holds each of its pictures.
struct PixelRows {
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  ImageLayout layout = ImageLayout::ChannelsLast;
};

struct SampleFile {
  std::string name;  // relative to the listing's root
  bool picture = false;
  int64_t rows = 1;
  int64_t first_row = 0;
  Shape other_size;                 // a row's shape, where it is not the input's
  std::optional<PixelRows> pixels;  // for a .npy file that is preprocessed as pictures are
  std::string fault;                // why it cannot be used; empty when it can

  bool is_preprocessed() const { return picture || pixels; }
};

struct SurveyRules {
  bool exact = false;  // a .npy file of tensors must hold whole batches of the input's own size
  bool bytes_are_pixels = false;
  std::optional<ImageLayout> layout;  // of the input, if it was chosen
};

// Some formats pad every shape to four axes, so axes of size 1 may come and go.
bool same_but_for_unit_axes(Shape first, Shape second);

int64_t batch_of(const Shape& input);

// Reads every file of the listing.
std::vector<SampleFile> survey_files(const FolderListing& listing, const Shape& input,
                                     const SurveyRules& rules);

}  // namespace qport
