// Seeded networks in the styles of real ones, whose channels differ widely in range, as trained ones do.
#pragma once

#include <map>

#include "test/quantizer/nets.h"

namespace qport::test {

class UnevenNet : public Net {
 public:
  // "mobilenet", "detector", "excited" or "convnext".
  explicit UnevenNet(std::string_view style);

  double unseen_sqnr(const Graph& other) const;

 private:
  using Sizes = std::vector<float>;

  // Its channels range from 1 to `spread`, and it weighs those of its source inversely to theirs, so that the
  // narrow ones matter as much as the wide.
  TensorId uneven(TensorId x, int64_t outputs, int64_t kernel, Function activation, float spread,
                  int64_t groups = 1);
  TensorId with_sizes_of(TensorId source, TensorId result);
  TensorId classify(TensorId x);

  TensorId mobilenet();
  TensorId detector();
  TensorId excited();
  TensorId convnext();

  std::map<TensorId, Sizes> sizes_;
};

// As `qport quantize --target` does it.
Graph quantized_for(std::string_view target, Graph graph, const Samples& samples,
                    const QuantizeOptions& options = {});

// Of the first output, over all the samples.
double sqnr_on(const Samples& samples, const Graph& expected, const Graph& actual);

}  // namespace qport::test
