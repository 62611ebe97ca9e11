#include "exporters/hiai/classes.h"

#include <map>

namespace qport::hiai {

std::vector<std::string_view> input_names(std::string_view type) {
  static const std::map<std::string_view, std::vector<std::string_view>> named = {
      {"ArgMaxExt2", {"x", "axis"}},
      {"BatchMatMul", {"x1", "x2"}},
      {"ClipByValue", {"x", "clip_value_min", "clip_value_max"}},
      {"ConcatD", {}},
      {"Convolution", {"x", "filter", "bias", "offset_w"}},
      {"ConvolutionDepthwise", {"x", "filter", "bias", "offset_w"}},
      {"ConvTranspose", {"output_shape", "filter", "x", "bias", "offset_w"}},
      {"FullyConnection", {"x", "w", "b", "offset_w"}},
      {"GatherV2D", {"x", "indices"}},
      {"MatMul", {"x1", "x2", "bias"}},
      {"MirrorPad", {"x", "paddings"}},
      {"Pad", {"x", "paddings"}},
      {"PadV2", {"x", "paddings", "constant_values"}},
      {"PRelu", {"x", "weight"}},
      {"QuantizedConvolution", {"x", "filter", "bias"}},
      {"QuantizedConvolutionDepthwise", {"x", "filter", "bias"}},
      {"QuantizedFullyConnection", {"x", "w", "b"}},
      {"ReduceProdD", {"x"}},
      {"Reshape", {"x", "shape"}},
      {"ResizeBilinearV2", {"x", "size"}},
      {"ResizeNearestNeighbor", {"x", "size"}},
      {"Select", {"condition", "x1", "x2"}},
      {"Slice", {"x", "offsets", "size"}},
      {"StridedSlice", {"x", "begin", "end", "strides"}},
      {"Tile", {"x", "multiples"}},
  };
  if (const auto found = named.find(type); found != named.end()) return found->second;
  if (kind_for(kBinaries, type)) return {"x1", "x2"};
  if (kind_for(kReductions, type)) return {"x", "axes"};
  return {"x"};
}

std::string_view stored_type(std::string_view type) {
  constexpr std::string_view kQuantized = "Quantized";
  if (type.starts_with(kQuantized)) return type.substr(kQuantized.size());
  return type == "ResizeBilinearV2" ? "ResizeBilinear" : type;
}

}  // namespace qport::hiai
