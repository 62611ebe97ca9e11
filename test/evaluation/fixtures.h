// Files and models that the tests of this folder share.
#pragma once

#include "evaluation/samples/picture.h"
#include "ir/builder.h"
#include "test/common/helpers.h"

namespace qport::test {

inline Path fixture(const std::string& name) { return source_path("test/evaluation/fixtures") / name; }

// A 4x4 picture of one colour.
inline void write_plain_picture(const Path& path, uint8_t red, uint8_t green = 0, uint8_t blue = 0) {
  Picture picture{.height = 4, .width = 4};
  for (int pixel = 0; pixel < 16; ++pixel) picture.pixels.insert(picture.pixels.end(), {red, green, blue});
  write_file(path, encode_picture(picture, ".png"));
}

// Its output is the mean of each channel, so it is a classifier with as many classes as channels.
inline Graph channel_means(const Shape& input) {
  Graph graph;
  Builder build(graph);
  build.output("means", build.add(AdaptivePool{}, {build.input("image", {.shape = input})}));
  return graph;
}

inline Preprocessing raw_pixels() { return {.mean = {0}, .deviation = {1}}; }

}  // namespace qport::test
