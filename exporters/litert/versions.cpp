#include <algorithm>

#include "exporters/litert/model.h"

namespace qport::litert {
namespace {

// Float and uint8 forms are version 1, as are all forms of operators that are not listed.
struct Versions {
  Builtin code;
  int32_t int8;
  int32_t int16;
};

using enum Builtin;
constexpr Versions kVersions[] = {
    {CONV_2D, 3, 4},
    {DEPTHWISE_CONV_2D, 3, 5},
    {FULLY_CONNECTED, 4, 7},
    {BATCH_MATMUL, 2, 3},
    {AVERAGE_POOL_2D, 2, 3},
    {MAX_POOL_2D, 2, 3},
    {ADD, 2, 3},
    {SUB, 2, 5},
    {MUL, 2, 4},
    {MAXIMUM, 2, 4},
    {MINIMUM, 2, 4},
    {CONCATENATION, 2, 3},
    {RESIZE_BILINEAR, 2, 4},
    {RESIZE_NEAREST_NEIGHBOR, 2, 4},
    {SOFTMAX, 2, 3},
    {LOGISTIC, 2, 3},
    {TANH, 2, 3},
    {LEAKY_RELU, 1, 2},
    {GELU, 2, 2},
    {MEAN, 2, 3},
    {REDUCE_MAX, 2, 3},
    {REDUCE_MIN, 2, 3},
    {PAD, 2, 3},
    {PADV2, 2, 3},
    {MIRROR_PAD, 2, 3},
    {TRANSPOSE, 2, 5},
    {SLICE, 2, 4},
    {STRIDED_SLICE, 2, 2},
    {GATHER, 2, 4},
    {TILE, 3, 3},
    {DEPTH_TO_SPACE, 2, 2},
    {SPACE_TO_DEPTH, 2, 2},
    {ARG_MAX, 2, 2},
    {QUANTIZE, 1, 2},
    {DEQUANTIZE, 2, 3},
};

// What a form needs for reasons other than the type of its data.
int32_t version_for_features(const Model& model, const Operation& operation) {
  const TensorType& data = model.data_type(operation);
  const TensorType& result = model.operands[operation.output].type;
  const TensorType& second = model.operands[operation.inputs[operation.inputs.size() > 1 ? 1 : 0]].type;
  const schema::OptionsUnion& options = operation.options;
  const bool int4 = second.dtype == DataType::QS4;
  switch (operation.code) {
    case CONV_2D: return int4 ? 7 : second.shape[3] != data.shape[3] ? 6 : 1;
    case DEPTHWISE_CONV_2D: {
      const schema::DepthwiseOptionsT& window = *options.AsDepthwiseOptions();
      return int4 ? 7 : window.dilation_h > 1 || window.dilation_w > 1 ? 2 : 1;
    }
    case TRANSPOSE_CONV: return 3;  // it has a bias
    case FULLY_CONNECTED: return second.quant.per_channel() ? 12 : int4 ? 10 : 1;
    case MUL: return data.quantized() && data.quant.scale * second.quant.scale >= result.quant.scale ? 3 : 1;
    case RESIZE_BILINEAR: return options.AsBilinearOptions()->half_pixel ? 3 : 1;
    case RESIZE_NEAREST_NEIGHBOR:
      return options.AsNearestOptions()->half_pixel || options.AsNearestOptions()->align_corners ? 3 : 1;
    case QUANTIZE: return result.dtype == DataType::QS16 ? 2 : 1;
    default: return 1;
  }
}

}  // namespace

int32_t version_of(const Model& model, const Operation& operation) {
  const int32_t least = version_for_features(model, operation);
  const auto* versions = std::ranges::find(kVersions, operation.code, &Versions::code);
  if (versions == std::end(kVersions)) return least;
  const DataType dtype = model.data_type(operation).dtype;
  return std::max(least, dtype == DataType::QS8    ? versions->int8
                         : dtype == DataType::QS16 ? versions->int16
                                                   : 1);
}

}  // namespace qport::litert
