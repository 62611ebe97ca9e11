// Layers and pools.
#include <utility>

#include "exporters/hiai/classes.h"
#include "exporters/hiai/filters.h"
#include "exporters/hiai/reader/call.h"
#include "ir/geometry.h"
#include "ir/shape_rules.h"

namespace qport::hiai {
namespace {

Shape sizes(const Call& call, std::string_view name, const Shape& otherwise) {
  Shape list = call.get<Shape>(name, otherwise);
  require(list.size() == otherwise.size(), "its {} are {}, but must be {} numbers", name, to_string(list),
          otherwise.size());
  return list;
}

Size2 size(const Call& call, std::string_view name) {
  const Shape list = sizes(call, name, {1, 1});
  return {list[0], list[1]};
}

Pads pads(const Call& call, std::string_view name) {
  const Shape list = sizes(call, name, {0, 0, 0, 0});
  return {.top = list[0], .left = list[2], .bottom = list[1], .right = list[3]};
}

Window read_window(const Call& call, const char* default_mode) {
  require(call.word("data_format", "NCHW") == "NCHW", "its data_format must be NCHW");
  const std::string mode = call.word("pad_mode", default_mode);
  const Window window = {size(call, "strides"), size(call, "dilations"),
                         mode == "SAME" ? PadRule::SameUpper : PadRule::Explicit, pads(call, "pads")};
  require(mode == "SPECIFIC" || ((mode == "SAME" || mode == "VALID") && window.pads == Pads{}),
          "its pad_mode is '{}', but must be SPECIFIC, or SAME or VALID with no pads", mode);
  return window;
}

// Codes, with the scales that the op lists in an attribute.
Array scaled_filter(const Array& codes, const std::vector<float>& scales) {
  require(codes.dtype() == DataType::QS8, "its weights are {}, but must be int8", info(codes.dtype()).name);
  require(scales.size() == 1 || std::ssize(scales) == codes.shape()[0],
          "it has {} weight scales for {} channels", scales.size(), codes.shape()[0]);
  return codes.viewed_as(
      {DataType::QS8, codes.shape(),
       scales.size() == 1 ? Quantization{.scale = scales[0]} : Quantization{.factors = scales}});
}

std::optional<Array> read_bias(const Call& call, size_t position) {
  if (!call.has(position)) return std::nullopt;
  const Array bias = call.constant(position);
  return bias.reshaped({bias.elements()});
}

// `weights` is the class's name for its filter.
TensorId add_layer(const Call& call, const Operator& op, TensorId source, Array filter,
                   const std::string& weights) {
  std::optional<Array> bias = read_bias(call, kBias);
  const int64_t source_type = call.integer("x_quant_type", 0);
  const int64_t filter_type = call.integer(weights + "_quant_type", 0);
  if (source_type == 0 && filter_type == 0) return call.build.layer(op, source, filter, bias);

  require(source_type == kLinear8Bit && filter_type == kLinear8Bit,
          "its quantization types are {} and {}, but qport reads only 8 bits for both", source_type,
          filter_type);
  const int64_t offset = call.integer("x_quant_offset", 0);
  require(offset >= 0 && offset <= info(DataType::QU8).highest_code, "its x_quant_offset {} is not a uint8",
          offset);
  const Quantization quant = {call.real("x_quant_scale", 1), {}, {static_cast<int32_t>(offset)}};
  filter = scaled_filter(filter, call.get<std::vector<float>>(weights + "_quant_scales"));
  if (bias) {
    require(bias->dtype() == DataType::I32, "its bias is {}, but must be int32", info(bias->dtype()).name);
    bias = bias->viewed_as({DataType::QS32, bias->shape(), bias_quantization(quant, filter.type().quant)});
  }
  return call.build.layer(op, call.build.convert(source, {DataType::QU8, quant}), filter, bias, Encoding{});
}

// ConvolutionDepthwise gives output channel c * M + m the filter m * C + c.
Array in_grouped_order(const Array& filter, int64_t channels) {
  const Shape& shape = filter.shape();
  require(shape[1] == 1 && channels > 0 && shape[0] % channels == 0, "its filter {} does not fit {} channels",
          to_string(shape), channels);
  return swap_channel_axes(filter.reshaped({shape[0] / channels, channels, shape[2], shape[3]}), 1)
      .reshaped(shape);
}

void require_feature_map(const Call& call, size_t position) {
  require(call.shape(position).size() == 4, "input {} has shape {}, but must have rank 4", position,
          to_string(call.shape(position)));
}

}  // namespace

TensorId translate_convolution(const Call& call) {
  require_feature_map(call, kSource);
  require_feature_map(call, kFilter);
  const Array filter = call.constant(kFilter);
  if (call.type() == "Convolution") {
    const ConvBias conv = {read_window(call, "SPECIFIC"), call.integer("groups", 1)};
    return add_layer(call, conv, call.input(), filter, "filter");
  }
  const int64_t channels = call.shape()[1];
  require(!filter.type().quantized() || channels == 1 || filter.shape()[0] == channels,
          "the order of its weight scales under a channel multiplier is unknown");
  const ConvBias conv = {read_window(call, "SAME"), channels};
  return add_layer(call, conv, call.input(), in_grouped_order(filter, channels), "filter");
}

TensorId translate_transposed_convolution(const Call& call) {
  enum Input : uint8_t { kOutputShape, kWeights, kInput, kOffsets };
  Deconv deconv = {read_window(call, "SPECIFIC"), call.integer("groups", 1)};
  require(deconv.window.pad_rule == PadRule::Explicit,
          "qport does not read its pad_mode SAME; give the pads");
  const Array filter = swap_channel_axes(call.constant(kWeights), deconv.groups);
  const Shape wanted = call.integers(kOutputShape);
  check_type({.shape = wanted});

  const std::vector<TensorType> operands = {
      call.build.type(call.input(kInput)), filter.type(), {.shape = {filter.shape()[0]}}};
  // Without its output padding, the result may have no rows left after cropping.
  const Pads cropped = std::exchange(deconv.window.pads, {});
  const Shape least = infer_shape(deconv, operands);
  deconv.window.pads = cropped;
  require(wanted.size() == 4 && wanted[0] == least[0] && wanted[1] == least[1],
          "its output_shape is {}, but its operands give {}", to_string(wanted), to_string(least));
  deconv.output_padding = {wanted[2] - (least[2] - cropped.top - cropped.bottom),
                           wanted[3] - (least[3] - cropped.left - cropped.right)};
  return call.build.layer(deconv, call.input(kInput), filter, read_bias(call, kOffsets));
}

TensorId translate_fully_connected(const Call& call) {
  require(!call.flag("transpose") && call.integer("axis", 1) == 1, "it must have axis 1 and no transpose");
  const int64_t outputs = call.integer("num_output");
  const Array weights = call.constant(kFilter);
  require(outputs > 0 && !call.shape().empty() && !weights.shape().empty() && weights.shape()[0] == outputs,
          "its weights {} do not fit {} outputs", to_string(weights.shape()), outputs);
  const int64_t rows = call.shape()[0];
  const int64_t depth = weights.elements() / outputs;
  const TensorId product = add_layer(call, Dense{}, call.build.reshape(call.input(), {rows, depth}),
                                     weights.reshaped({outputs, depth}), "w");
  return call.build.reshape(product, {rows, outputs, 1, 1});
}

TensorId translate_pool(const Call& call) {
  const int64_t mode = call.integer("mode", kMaxPooling);
  require(mode == kMaxPooling || mode == kAveragePooling, "qport does not read its mode {}", mode);
  const PoolKind kind = mode == kMaxPooling ? PoolKind::Max : PoolKind::Average;
  if (call.flag("global_pooling")) return call.apply(AdaptivePool{kind});

  const int64_t pad_mode = call.integer("pad_mode", kPoolPadsGiven);
  require(pad_mode == kPoolPadsGiven || pad_mode == kPoolPadsValid || pad_mode == kPoolPadsSame,
          "qport does not read its pad_mode {}", pad_mode);
  Pool pool = {kind, size(call, "window"), {size(call, "stride")}};
  const bool counts = call.integer("data_mode", kPaddingIgnored) == kPaddingCounts;
  pool.count_padding = counts && kind == PoolKind::Average;
  if (pad_mode == kPoolPadsSame) pool.window.pad_rule = PadRule::SameUpper;
  if (pad_mode == kPoolPadsGiven) {
    pool.window.pads = pads(call, "pad");
    // The size is rounded up only under both settings.
    pool.ceil_mode = counts && call.integer("ceil_mode", 0) == 1;
  }
  const TensorId pooled = call.apply(pool);
  const Pads resolved = resolve_pads(pool.window, spatial_size(call.shape()), pool.kernel);
  require(!pool.count_padding || (resolved.top == resolved.bottom && resolved.left == resolved.right),
          "its average counts unequal pads, for which the DDK's divisor is unclear");
  return pooled;
}

}  // namespace qport::hiai
