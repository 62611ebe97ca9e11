// What a layer reads at some sampled places of its result, as matrices with a row for each place.
#pragma once

#include <optional>
#include <vector>

#include "quantizer/calibration/channels.h"
#include "quantizer/weights/matrix.h"

namespace qport::quantizer {

class Patches {
 public:
  // Takes about `wanted` places, the same number from each sample, in the samples' order.
  Patches(const Graph& graph, const Node& layer, size_t samples, int64_t wanted);

  // The layout in which the arrays must come.
  Layout layout() const { return layout_; }
  int64_t places_per_sample() const { return per_sample_; }

  // The source under the filters of some groups, a matrix each, with the columns in the filter's order.
  // A value of channel c becomes (value - zero_points[c]) * factors[c], and padding becomes 0.
  struct Units {
    std::vector<float> zero_points;
    std::vector<float> factors;
  };
  std::vector<Matrix> sources(const std::vector<Array>& arrays, const Units& units, int64_t first_group,
                              int64_t groups) const;

  // The real values of a tensor of the result's shape, for one group's outputs.
  Matrix results(const std::vector<Array>& arrays, int64_t group) const;

 private:
  FilterShape shape_;
  Layout layout_;
  int64_t per_sample_;
  std::vector<int64_t> result_cells_;                 // by place
  std::vector<std::optional<int32_t>> source_cells_;  // by place and tap; none for padding
};

}  // namespace qport::quantizer
