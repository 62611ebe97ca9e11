// The 3 x 3 depthwise convolution on floats, which 8-bit layers use too where there is no dot product.
#include "runtime/neon/depthwise.h"

#include "runtime/neon/tuned.h"

namespace qport::kernels::neon {
namespace {

class FloatTaps {
 public:
  using Element = float;
  static constexpr int64_t kChannels = kLanes;
  static constexpr int64_t kBytes = kFilterSide * kFilterSide * kVectorBytes;
  struct Sums {
    float32x4_t vectors[1];
  };

  QPORT_INLINE explicit FloatTaps(const std::byte* weights) { load_in_pairs(taps_, weights); }

  template <int... kX, class Source, class... Each>
  QPORT_INLINE void add(const Source (&column)[kFilterSide], Each&... sums) const {
    QPORT_UNROLL for (int y = 0; y < kFilterSide; ++y) {
      ((sums.vectors[0] = pinned(vfmaq_f32(sums.vectors[0], column[y], taps_[y * kFilterSide + kX]))), ...);
    }
  }

 private:
  float32x4_t taps_[kFilterSide * kFilterSide];
};

}  // namespace

bool try_float_depthwise(const DepthwiseCall& call) {
  const bool small =
      call.kernel_height == kFilterSide && call.kernel_width == kFilterSide && call.dilation == 1;
  if (!small || call.stride > 2 || call.round_sums) return false;
  (call.limits != nullptr ? depthwise_3x3<FloatTaps, true> : depthwise_3x3<FloatTaps>)(call);
  return true;
}

}  // namespace qport::kernels::neon
