// Layers and pools: the operations whose padding is either four sizes or one scheme.
#include <algorithm>

#include "exporters/common/axes.h"
#include "exporters/nnapi/reader/call.h"
#include "ir/geometry.h"
#include "support/messages.h"

namespace qport::nnapi {
namespace {

// Reads the settings in order. Width always comes before height.
class Settings {
 public:
  // `explicit_count` is how many INT32 settings the form with four pads has before its layout flag.
  Settings(const Call& call, size_t first, size_t explicit_count) : call_(call), next_(first) {
    size_t end = first;
    while (end < call.count() && call.operand(end).type == ANEURALNETWORKS_INT32) ++end;
    has_four_pads_ = end - first == explicit_count;
  }

  bool has_four_pads() const { return has_four_pads_; }
  bool more() const { return next_ < call_.count(); }
  int64_t integer() { return call_.integer(next_++); }
  std::vector<int64_t> integers() { return call_.integers(next_++); }
  bool flag() { return call_.flag(next_++); }
  Function activation() { return call_.activation(next_++); }

  Size2 size() {
    const int64_t width = integer();
    const int64_t height = integer();
    require(width > 0 && height > 0, "a stride, dilation or window of {} by {} is not positive", height,
            width);
    return {height, width};
  }

  // The padding, and the strides after it.
  Window window() {
    Window window;
    if (has_four_pads_) {
      Pads& pads = window.pads;
      for (int64_t* side : {&pads.left, &pads.right, &pads.top, &pads.bottom}) *side = integer();
    } else {
      const int64_t scheme = integer();
      require(scheme == ANEURALNETWORKS_PADDING_SAME || scheme == ANEURALNETWORKS_PADDING_VALID,
              "there is no padding scheme {}", scheme);
      if (scheme == ANEURALNETWORKS_PADDING_SAME) window.pad_rule = PadRule::SameUpper;
    }
    window.strides = size();
    return window;
  }

 private:
  const Call& call_;
  size_t next_;
  bool has_four_pads_;
};

// As the IR's [O, I, H, W].
TensorId read_filter(Call& call, const Layout& layout) {
  const Shape stored = call.shape(kFilter);
  require(stored.size() == 4, "the filter has shape {}, but must have rank 4", to_string(stored));
  AxisOrder order(4);
  for (int64_t place = 0; place < 4; ++place) order[layout.order[place]] = place;

  const TensorId filter = call.plain(kFilter);
  const std::optional<Array> constant = call.build.value(filter);
  if (!constant) return call.build.transpose(filter, order);
  TensorType type = constant->type();
  type.shape = permuted(stored, order);
  type.quant.axis = 0;
  type.layout = layout;
  return call.build.constant(constant->viewed_as(type).in_layout({}));
}

TensorId add_layer(Call& call, const Operator& op, TensorId source, TensorId filter) {
  Builder& build = call.build;
  TensorId bias = call.plain(kBias);
  const Shape channels = {build.shape(filter)[0]};
  require(build.shape(bias) == channels, "the bias has shape {}, but the filter needs {}",
          to_string(build.shape(bias)), to_string(channels));
  if (build.type(source).quantized()) {
    const Quantization quant = bias_quantization(build.type(source).quant, build.type(filter).quant);
    bias = build.constant(Array::integers({DataType::QS32, channels, quant}, call.integers(kBias)));
  }
  return build.add(op, {source, filter, bias}, call.result());
}

// The pads under which a convolution would take the wanted output back to the input.
Pads transposed_pads(const Window& window, Size2 output, Size2 kernel) {
  if (window.pad_rule == PadRule::Explicit) return {};
  const auto surplus = [](int64_t size, int64_t stride, int64_t extent) {
    return (ceil_div(size, stride) - 1) * stride + extent - size;
  };
  const int64_t rows = surplus(output.height, window.strides.height, kernel.height);
  const int64_t columns = surplus(output.width, window.strides.width, kernel.width);
  const int64_t top = std::max<int64_t>(rows / 2, 0);
  const int64_t left = std::max<int64_t>(columns / 2, 0);
  return {top, left, rows - top, columns - left};
}

}  // namespace

Value translate_convolution(Call& call) {
  const bool depthwise = call.code() == ANEURALNETWORKS_DEPTHWISE_CONV_2D;
  const bool has_count = call.code() != ANEURALNETWORKS_CONV_2D;
  Settings settings(call, 3, has_count ? 8 : 7);
  ConvBias conv = {.window = settings.window()};
  const int64_t groups_or_multiplier = has_count ? settings.integer() : 1;
  conv.activation = settings.activation();
  const bool nchw = settings.flag();
  if (settings.more()) conv.window.dilations = settings.size();

  const TensorId source = call.feature_map(kSource, nchw);
  const TensorId filter = read_filter(call, depthwise ? kDepthwiseFilterLayout : kFilterLayout);
  const int64_t inputs = call.build.shape(source)[1];
  const Shape filter_shape = call.build.shape(filter);
  require(!depthwise || inputs * groups_or_multiplier == filter_shape[0],
          "{} channels with multiplier {} do not give the filter's {}", inputs, groups_or_multiplier,
          filter_shape[0]);
  conv.groups = depthwise ? inputs : groups_or_multiplier;
  require_pads_fit_window(conv.window.pads, spatial_size(filter_shape), conv.window.dilations);
  return {add_layer(call, conv, source, filter), !nchw};
}

Value translate_transposed_convolution(Call& call) {
  Settings settings(call, 3, 7);
  const Shape wanted = settings.has_four_pads() ? Shape{} : settings.integers();
  Deconv deconv = {.window = settings.window()};
  deconv.activation = settings.activation();
  const bool nchw = settings.flag();
  const TensorId source = call.feature_map(kSource, nchw);
  const TensorId filter = read_filter(call, kFilterLayout);

  Pads& pads = deconv.window.pads;
  if (!settings.has_four_pads()) {
    require(wanted.size() == 4, "the output shape {} must have four sizes", to_string(wanted));
    const Size2 output = spatial_size(nchw ? wanted : permuted(wanted, kToNchw));
    pads = transposed_pads(deconv.window, output, spatial_size(call.build.shape(filter)));
    deconv.window.pad_rule = PadRule::Explicit;
    deconv.output_padding = {std::max<int64_t>(-pads.bottom, 0), std::max<int64_t>(-pads.right, 0)};
    pads.bottom += deconv.output_padding.height;
    pads.right += deconv.output_padding.width;
  }
  return {add_layer(call, deconv, source, filter), !nchw};
}

Value translate_fully_connected(Call& call) {
  const Shape weights = call.shape(kFilter);
  require(call.shape(kSource).size() >= 2 && weights.size() == 2,
          "the input {} must have rank 2 or more, and the weights {} rank 2", to_string(call.shape(kSource)),
          to_string(weights));
  const TensorId rows = call.values.reshaped(call.value(kSource), {Reshape::kRemaining, weights[1]}).id;
  const TensorId filter = call.plain(kFilter);
  Builder& build = call.build;
  if (build.value(filter) || build.type(filter).quantized()) {
    return {add_layer(call, Dense{call.activation(3)}, rows, filter)};
  }
  const TensorId product = build.add(MatMul{}, {rows, build.transpose(filter, {1, 0})});
  return {build.add(Binary{BinaryKind::Add, call.activation(3)}, {product, call.plain(kBias)})};
}

Value translate_pool(Call& call, PoolKind kind) {
  Settings settings(call, 1, 9);
  Pool pool = {.kind = kind, .window = settings.window()};
  pool.kernel = settings.size();
  const Function activation = settings.activation();
  const bool nchw = settings.flag();
  require_pads_fit_window(pool.window.pads, pool.kernel);

  const TensorId source = call.feature_map(0, nchw);
  const Size2 input = spatial_size(call.build.shape(source));
  const bool global = pool.kernel == input && resolve_pads(pool.window, input, pool.kernel) == Pads{};
  const TensorId pooled =
      call.build.add(global ? Operator(AdaptivePool{kind}) : pool, {source}, call.result());
  if (activation.is_identity()) return {pooled, !nchw};
  return {call.build.add(Unary{activation}, {pooled}, call.result()), !nchw};
}

}  // namespace qport::nnapi
