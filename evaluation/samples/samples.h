// Inputs to run a model on, read one at a time so that memory does not grow with their number.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "ir/array.h"

namespace qport {

class Samples {
 public:
  virtual ~Samples() = default;

  // How many runs of the model they make. Files that cannot be used were named and left out on opening.
  virtual size_t size() const = 0;

  // One plain array for each input of the model, in its type. Callable from several threads at once.
  // A .npy sample keeps its own height and width, which may differ from the model's.
  virtual std::vector<Array> load(size_t index) const = 0;

  virtual std::string name(size_t index) const = 0;
};

}  // namespace qport
