// Layers, pools and resizes.
#include <cstring>

#include "converter/common/lowerings.h"
#include "exporters/common/walks.h"
#include "exporters/litert/reader/call.h"
#include "ir/geometry.h"
#include "passes/rewrites/device_resize.h"
#include "support/limits.h"
#include "support/messages.h"

namespace qport::litert {
namespace {

// MediaPipe's transposed convolution, from before the builtin one had a bias.
constexpr std::string_view kMediaPipeDeconv = "Convolution2DTransposeBias";

Size2 positive_size(int64_t height, int64_t width) {
  require(height > 0 && width > 0 && height <= kMaxWindowValue && width <= kMaxWindowValue,
          "a stride, dilation or window of {} by {} must lie within 1 and {}", height, width,
          kMaxWindowValue);
  return {height, width};
}

template <class Options>
Window window_of(const Options& options) {
  require(options.padding == schema::Padding::Same || options.padding == schema::Padding::Valid,
          "there is no padding {}", static_cast<int>(options.padding));
  Window window = {
      .strides = positive_size(options.stride_h, options.stride_w),
      .pad_rule = options.padding == schema::Padding::Same ? PadRule::SameUpper : PadRule::Explicit};
  if constexpr (requires { options.dilation_h; })
    window.dilations = positive_size(options.dilation_h, options.dilation_w);
  return window;
}

// As the IR's [O, I, H, W].
Array read_filter(Call& call, const AxisOrder& order) {
  const Array stored = call.build.known(call.plain(kFilter), "the filter");
  require(stored.type().rank() == order.size() && stored.elements() > 0,
          "the filter has shape {}, but must have {} axes of size 1 or more", to_string(stored.shape()),
          order.size());
  TensorType type = stored.type();
  for (size_t place = 0; place < order.size(); ++place) type.shape[order[place]] = stored.shape()[place];
  if (type.quant.per_channel()) type.quant.axis = order[type.quant.axis];
  if (order.size() == 4) std::ranges::copy(order, type.layout.order.begin());
  return stored.viewed_as(type).in_layout({});
}

// LiteRT's kernels take the bias's scale to be the product, whatever the file states.
TensorId add_layer(Call& call, const Operator& op, TensorId source, const Array& filter,
                   size_t bias_position) {
  Importer& build = call.build;
  std::optional<Array> bias;
  if (call.has(bias_position)) {
    bias = build.known(call.plain(bias_position), "the bias");
    require(bias->elements() == filter.shape()[0], "the bias has shape {}, but the filter has {} channels",
            to_string(bias->shape()), filter.shape()[0]);
    bias = bias->reshaped({bias->elements()});
  }
  if (!is_quantized(build.dtype(source)))
    return build.layer(op, source, dequantize(filter),
                       bias ? std::optional(dequantize(*bias)) : std::nullopt);

  require(filter.type().quantized(), "its input is quantized, but its filter is not");
  if (bias) {
    require(bias->dtype() == DataType::I32 || bias->dtype() == DataType::I64,
            "its bias is {}, but must hold integers", to_string(bias->type()));
    const Quantization quant = bias_quantization(build.peek(source).quant, filter.type().quant);
    bias = as_int32(bias->shape(), bias->to_integers()).viewed_as({DataType::QS32, bias->shape(), quant});
  }
  return build.layer(op, source, filter, bias, call.result());
}

template <class Table>
Value convolution(Call& call) {
  const auto options = call.options<Table>();
  const TensorId source = call.feature_map(kSource);
  const Array filter =
      read_filter(call, call.code() == Builtin::CONV_2D ? kFilterOrder : kDepthwiseFilterOrder);
  const ConvBias conv = {window_of(options), call.build.size(source, 1) / filter.shape()[1],
                         clamp_for(options.activation)};
  return {add_layer(call, conv, source, filter, kBias), true};
}

// The crops are the pads under which a convolution would take the result back to the input.
Value transposed(Call& call, Deconv deconv, TensorId source, Size2 output, size_t bias_position) {
  const Array filter = read_filter(call, kFilterOrder);
  const Size2 input = spatial_size(call.build.shape(source));
  const Size2 kernel = spatial_size(filter.shape());
  Window& window = deconv.window;
  require(window_output_size(window, output, kernel) == input,
          "a result of {} by {} does not come from an input of {} by {}", output.height, output.width,
          input.height, input.width);
  const Pads pads = resolve_pads(window, output, kernel);
  const int64_t rows = (input.height - 1) * window.strides.height + kernel.height - pads.top - output.height;
  const int64_t columns = (input.width - 1) * window.strides.width + kernel.width - pads.left - output.width;
  window.pad_rule = PadRule::Explicit;
  window.pads = {pads.top, pads.left, std::max<int64_t>(rows, 0), std::max<int64_t>(columns, 0)};
  deconv.output_padding = {std::max<int64_t>(-rows, 0), std::max<int64_t>(-columns, 0)};
  return {add_layer(call, deconv, source, filter, bias_position), true};
}

Value transposed_convolution(Call& call) {
  const auto options = call.options<schema::TransposeConvOptions>();
  const Shape wanted = call.integers(0);
  require(wanted.size() == 4, "the output shape {} must have four sizes", to_string(wanted));
  check_type({.shape = wanted});
  const Deconv deconv = {.window = window_of(options), .activation = clamp_for(options.activation)};
  return transposed(call, deconv, call.feature_map(2), {wanted[1], wanted[2]}, 3);
}

Value mediapipe_transposed_convolution(Call& call) {
  struct {
    int32_t padding;  // 1 is SAME
    int32_t stride_w;
    int32_t stride_h;
  } options{};
  const flatbuffers::Vector<uint8_t>* bytes = call.stored().custom_options();
  require(bytes && bytes->size() >= sizeof(options), "its padding and strides are missing");
  std::memcpy(&options, bytes->data(), sizeof(options));
  const bool same = options.padding == 1;
  const Size2 strides = positive_size(options.stride_h, options.stride_w);
  const TensorId source = call.feature_map(kSource);
  const Size2 input = spatial_size(call.build.shape(source));
  const Size2 reach = same ? strides : spatial_size(read_filter(call, kFilterOrder).shape());
  const Size2 output = {(input.height - 1) * strides.height + reach.height,
                        (input.width - 1) * strides.width + reach.width};
  return transposed(call, {{.strides = strides, .pad_rule = same ? PadRule::SameUpper : PadRule::Explicit}},
                    source, output, kBias);
}

Value fully_connected(Call& call) {
  const auto options = call.options<schema::FullyConnectedOptions>();
  require(options.weights_format == 0, "its weights are shuffled for an old kernel");
  require(call.rank(kFilter) == 2, "the weights have shape {}, but must have rank 2",
          to_string(call.shape(kFilter)));
  const Shape matrix = {Reshape::kRemaining, call.shape(kFilter)[1]};
  const bool as_it_is = options.keep_dims || (call.rank(kSource) == 2 && call.shape(kSource)[1] == matrix[1]);
  const TensorId rows = as_it_is ? call.plain(kSource) : call.values.reshaped(call.value(kSource), matrix).id;
  const Function clamp = clamp_for(options.activation);
  Importer& build = call.build;
  if (build.is_constant(call.plain(kFilter)))
    return {add_layer(call, Dense{clamp}, rows, read_filter(call, {0, 1}), kBias)};

  require(!call.has(kBias) || !is_quantized(build.dtype(rows)),
          "quantized weights that the model computes take no bias");
  TensorId product =
      build.add(MatMul{}, {rows, lower::swap_last_axes(build, call.plain(kFilter))}, Encoding{});
  if (call.has(kBias)) product = build.binary(BinaryKind::Add, product, call.plain(kBias));
  return {build.unary(clamp, product)};
}

Value batch_matmul(Call& call) {
  const auto options = call.options<schema::BatchMatMulOptions>();
  Importer& build = call.build;
  const bool integer = is_quantized(build.dtype(call.plain(0)));
  const auto operand = [&](size_t position, bool swapped) {
    const bool as_codes = integer && !build.peek(call.plain(position)).quant.per_channel();
    const TensorId x =
        call.values.arranged(as_codes ? call.value(position) : call.real_value(position), false);
    return swapped ? lower::swap_last_axes(build, x) : x;
  };
  const std::vector<TensorId> operands = {operand(0, options.transpose_first),
                                          operand(1, options.transpose_second)};
  return {integer ? build.add(MatMul{}, operands, call.result())
                  : lower::matmul(build, operands[0], operands[1])};
}

Value pool(Call& call) {
  const auto options = call.options<schema::PoolOptions>();
  Pool op = {call.code() == Builtin::MAX_POOL_2D ? PoolKind::Max : PoolKind::Average,
             positive_size(options.kernel_h, options.kernel_w), window_of(options)};
  const TensorId source = call.feature_map(0);
  const Size2 input = spatial_size(call.build.shape(source));
  op.window = {.strides = op.window.strides, .pads = resolve_pads(op.window, input, op.kernel)};
  const bool global = op.kernel == input && op.window.pads == Pads{};
  const TensorId pooled =
      call.build.add(global ? Operator(AdaptivePool{op.kind}) : op, {source}, call.result());
  const Function clamp = clamp_for(options.activation);
  return {clamp.is_identity() ? pooled : call.build.add(Unary{clamp}, {pooled}, call.result()), true};
}

template <class Table>
Value resize(Call& call) {
  const auto options = call.options<Table>();
  const Shape size = call.integers(1);
  require(size.size() == 2, "the size {} must be a height and a width", to_string(size));
  const ResizeMode mode = call.code() == Builtin::RESIZE_BILINEAR ? ResizeMode::Linear : ResizeMode::Nearest;
  return {DeviceResize::from_flags(mode, options.align_corners, options.half_pixel, {size[0], size[1]})
              .add_to(call.build, call.feature_map(0)),
          true};
}

}  // namespace

Translation window_translation(const FileOperator& op) {
  switch (op.code) {
    case Builtin::CONV_2D: return single(convolution<schema::ConvOptions>);
    case Builtin::DEPTHWISE_CONV_2D: return single(convolution<schema::DepthwiseOptions>);
    case Builtin::TRANSPOSE_CONV: return single(transposed_convolution);
    case Builtin::FULLY_CONNECTED: return single(fully_connected);
    case Builtin::BATCH_MATMUL: return single(batch_matmul);
    case Builtin::AVERAGE_POOL_2D:
    case Builtin::MAX_POOL_2D: return single(pool);
    case Builtin::RESIZE_BILINEAR: return single(resize<schema::BilinearOptions>);
    case Builtin::RESIZE_NEAREST_NEIGHBOR: return single(resize<schema::NearestOptions>);
    case Builtin::CUSTOM:
      return op.type == kMediaPipeDeconv ? single(mediapipe_transposed_convolution) : nullptr;
    default: return nullptr;
  }
}

}  // namespace qport::litert
