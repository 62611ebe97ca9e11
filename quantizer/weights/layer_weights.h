// One layer's weights on their way from float to codes.
//
// The filter is kept as a matrix with a row for each output, in units of result per source code. That folds
// the source's per-channel factors in, and makes a row's step the scale of its bias.
#pragma once

#include <vector>

#include "ir/product_pairs.h"
#include "quantizer/calibration/channels.h"
#include "quantizer/weights/matrix.h"

namespace qport::quantizer {

// Rows of codes, each with its step.
struct RoundedRows {
  Matrix codes;
  std::vector<float> steps;
  std::vector<float> bias_shifts;  // added to the float bias

  Matrix values() const;
};

struct IntegerWeights {
  Array filter;
  Array bias;
};

class LayerWeights {
 public:
  LayerWeights(const Graph& graph, const Node& layer, const Quantization& source, DataType filter_type,
               bool per_channel, bool paired_products = false);

  const FilterShape& shape() const { return shape_; }
  const Matrix& rows() const { return rows_; }
  float mean_bias(int64_t output) const { return mean_biases_[output]; }

  // The step for each of some rows that start at `first_output`, coarse enough that no accumulator can
  // overflow. `energy` weighs the columns where a step is searched for; it may be empty.
  std::vector<float> choose_steps(const Matrix& rows, int64_t first_output,
                                  std::span<const float> energy = {}) const;
  float nearest_code(float steps) const;
  RoundedRows round_to_nearest(const Matrix& rows, int64_t first_output,
                               std::span<const float> energy = {}) const;

  // The steps leave room for rounding to the nearest code. Codes that were rounded any other way need this.
  void limit_pairs(Matrix& codes) const;

  // From all the rows.
  IntegerWeights pack(const RoundedRows& rounded) const;

 private:
  float finest_safe_step(std::span<const float> row, int64_t output) const;
  float best_step(std::span<const float> row, std::span<const float> energy) const;

  FilterShape shape_;
  Shape filter_shape_;
  Array bias_;
  int64_t bias_axis_;
  float source_scale_;
  DataType filter_type_;
  float lowest_code_;
  float highest_code_;
  std::vector<ProductPair> pairs_;  // none unless the target limits them
  Matrix rows_;
  std::vector<float> mean_biases_;
  std::vector<float> largest_biases_;
  std::optional<float> shared_step_;  // for a per-tensor filter
};

}  // namespace qport::quantizer
