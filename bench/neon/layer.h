// One int8 convolution to be counted. Each library implements prepare() in a file of its own.
#pragma once

#include <functional>

namespace bench {

// Square, in NHWC, padded by half the kernel, with a scale for each output channel and a ReLU.
struct Layer {
  int size;  // of the source
  int inputs;
  int outputs;
  int kernel;
  int stride;
  int groups;
};

// Packs the weights and allocates. The result runs the layer once, on one thread, and returns how it did so.
std::function<const char*()> prepare(const Layer& layer);

}  // namespace bench
