// Reading codes as real values and writing sums as results, a block of pixels at a time.
//
// When a pixel's channels do not fill whole vectors, several dense pixels are treated as one row.
// The per-channel constants repeat to match.
#pragma once

#include <vector>

#include "ir/rounding.h"
#include "runtime/plan/view.h"
#include "runtime/reference/requantization.h"

namespace qport::runtime {

class Reader {
 public:
  Reader(const kernels::KernelSet& kernels, const TensorType& type, int64_t channels);

  kernels::Decoding decoding() const { return {steps_.as<float>(), zero_points_.as<int32_t>()}; }
  void read(kernels::Input source, int64_t pixels, float* reals) const;

 private:
  const kernels::KernelSet* kernels_;
  kernels::Storage storage_;
  int64_t channels_;
  int64_t period_;
  Bytes steps_;
  Bytes zero_points_;
};

class Writer {
 public:
  // Channel c uses the epilogue's channel c modulo their number.
  Writer(const kernels::KernelSet& kernels, const reference::Requantization& epilogue, bool float_sums,
         const TensorType& result, const TensorType* residual, int64_t channels);

  // For real values, which it rounds as an operator other than a layer does. The type's channels, if it
  // has any, are the block's columns.
  static Writer for_reals(const kernels::KernelSet& kernels, const Function& activation,
                          const TensorType& result, int64_t channels, Rounding rounding);

  // The same without Android's rounding, but it first adds an operand that is stored like the result, or
  // multiplies by it. That is passed as the residual.
  static Writer for_combining(const kernels::KernelSet& kernels, const Function& activation,
                              const TensorType& operand, bool multiplies, const TensorType& result,
                              int64_t channels);

  // The call's epilogue is filled in here.
  void write(kernels::FinishCall call) const;
  // From dense real values, which it may change.
  void write(float* reals, int64_t pixels, kernels::Output result) const;

  // For a float layer, whose activation may then differ from the reference's in its last bits.
  void allow_inexact() { epilogue_.exact = false; }

  // Whether sums with no gap between pixels are written faster than padded ones.
  bool prefers_dense_sums() const { return period_ != channels_; }

 private:
  template <class T, class Value>
  const T* table(const Value& value_of_channel);

  const kernels::KernelSet* kernels_;
  int64_t channels_;
  int64_t period_;
  kernels::Epilogue epilogue_;
  std::vector<Bytes> tables_;
  std::unique_ptr<Writer> activation_;  // a pass before the rounding, when the two cannot be one
};

}  // namespace qport::runtime
