// Pooling, resizing, and moving values between space and channels.
#include <algorithm>
#include <array>
#include <cmath>

#include "converter/paddle/operators.h"
#include "converter/paddle/operators/window.h"

namespace qport::paddle {

Window window_of(Call& call) {
  Window window{.strides = call.size2("strides")};
  const std::string algorithm = call.word("padding_algorithm", "EXPLICIT");
  if (algorithm == "SAME") {
    window.pad_rule = PadRule::SameUpper;
    return window;  // Paddle drops the dilation here
  }
  window.dilations = call.size2("dilations");
  if (algorithm == "VALID") return window;
  require(algorithm == "EXPLICIT", "the padding algorithm '{}' is not supported", algorithm);

  const std::vector<int64_t> pads = call.integers("paddings");
  if (pads.size() == 4) {
    window.pads = {.top = pads[0], .left = pads[2], .bottom = pads[1], .right = pads[3]};
  } else if (!pads.empty()) {
    require(pads.size() <= 2, "'paddings' is {}, but must have two or four values", to_string(pads));
    window.pads = {.top = pads.front(), .left = pads.back(), .bottom = pads.front(), .right = pads.back()};
  }
  return window;
}

namespace {

// Where padding counts, Paddle takes the far side to be padded as much as the near one. These factors turn
// the IR's averages along one axis into Paddle's.
std::vector<double> divisor_corrections(const std::vector<PoolSpan>& spans, int64_t input, int64_t kernel,
                                        int64_t stride, int64_t near_pad) {
  std::vector<double> factors;
  for (int64_t i = 0; i < std::ssize(spans); ++i) {
    const int64_t divisor = std::min(kernel, input + 2 * near_pad - i * stride);
    factors.push_back(static_cast<double>(spans[i].divisor) / static_cast<double>(divisor));
  }
  return factors;
}

TensorId use_paddle_divisors(Call& call, const Pool& pool, Size2 input, TensorId averages) {
  const Pads pads = resolve_pads(pool.window, input, pool.kernel);
  const PoolSpans spans = pool_spans(pool, input);
  const Size2 strides = pool.window.strides;
  const std::array corrections = {
      divisor_corrections(spans.rows, input.height, pool.kernel.height, strides.height, pads.top),
      divisor_corrections(spans.columns, input.width, pool.kernel.width, strides.width, pads.left)};
  int64_t axis = 2;
  for (const std::vector<double>& factors : corrections) {
    if (std::ranges::count(factors, 1.0) < std::ssize(factors)) {
      const TensorId line = call.constant(DataType::F32, {std::ssize(factors)}, factors);
      averages = call.build.binary(BinaryKind::Mul, averages, lower::along_axis(call.build, line, axis, 4));
    }
    ++axis;
  }
  return averages;
}

// Paddle keeps a last window that starts past the input, and fills it with no meaningful value.
void require_no_empty_window(const Pool& pool, Size2 input, Size2 output) {
  const Pads pads = resolve_pads(pool.window, input, pool.kernel);
  const Size2 strides = pool.window.strides;
  const Size2 kept{ceil_div(input.height + pads.top + pads.bottom - pool.kernel.height, strides.height) + 1,
                   ceil_div(input.width + pads.left + pads.right - pool.kernel.width, strides.width) + 1};
  require(kept == output,
          "with 'ceil_mode', its last window lies outside the {} x {} input; try another size", input.height,
          input.width);
}

bool is_as_in_paddle_at_every_size(const Pool& pool) {
  const Pads& pads = pool.window.pads;
  const Size2 strides = pool.window.strides;
  const bool windows_start_inside = !pool.ceil_mode || (pads.bottom + strides.height <= pool.kernel.height &&
                                                        pads.right + strides.width <= pool.kernel.width);
  const bool same_divisors = !pool.count_padding || (pads.top == pads.bottom && pads.left == pads.right);
  const bool explicit_pads = pool.window.pad_rule == PadRule::Explicit;
  return windows_start_inside && same_divisors && (explicit_pads || (!pool.ceil_mode && !pool.count_padding));
}

TensorId pool_nchw(Call& call, PoolKind kind, TensorId x) {
  Importer& build = call.build;
  if (call.flag("global_pooling")) return build.add(AdaptivePool{kind}, {x});
  const Size2 kernel = call.size2("ksize kernel_size");
  if (call.flag("adaptive")) return build.add(AdaptivePool{kind, kernel}, {x});

  const bool count_padding = kind == PoolKind::Average && !call.flag("exclusive", true);
  const Pool pool{kind, kernel, window_of(call), call.flag("ceil_mode"), count_padding};
  const TensorId result = build.add(pool, {x});
  if (is_as_in_paddle_at_every_size(pool)) return result;
  const Size2 input = {build.size(x, 2), build.size(x, 3)};
  if (pool.ceil_mode) require_no_empty_window(pool, input, spatial_size(build.peek(result).shape));
  return count_padding ? use_paddle_divisors(call, pool, input, result) : result;
}

// The variant with indices names no type; its indices are not computed.
Results pool(Call& call) {
  const std::string type = call.word("pooling_type", "max");
  require(type == "max" || type == "avg", "the pooling type '{}' is not supported", type);
  const PoolKind kind = type == "max" ? PoolKind::Max : PoolKind::Average;
  return {in_nchw(call, call.input(), [&](TensorId x) { return pool_nchw(call, kind, x); })};
}

CoordinateRule coordinate_rule(Call& call, ResizeMode mode) {
  if (call.flag("align_corners", true)) return CoordinateRule::AlignCorners;
  const bool centred = mode == ResizeMode::Linear && call.integer("align_mode", 1) == 0;
  return centred ? CoordinateRule::PytorchHalfPixel : CoordinateRule::Asymmetric;
}

Resize describe_resize(Call& call, ResizeMode mode, lower::OptionalId computed) {
  Resize resize{.mode = mode, .coordinates = coordinate_rule(call, mode)};
  if (resize.coordinates == CoordinateRule::AlignCorners) resize.nearest = NearestRule::RoundPreferCeil;
  const std::vector<float> factors = call.reals("Scale scale");
  if (computed) {
    const Shape sizes = call.build.peek_value(*computed)->to_integers();
    require(sizes.size() == 2, "its size {} is not a height and a width", to_string(sizes));
    resize.size = {sizes[0], sizes[1]};
  } else if (!call.integers("SizeTensor OutSize").empty()) {
    resize.size = call.size2("SizeTensor OutSize");
  } else if (!factors.empty() && factors.front() > 0) {
    resize.height_factor = factors.front();
    resize.width_factor = factors.back();
  } else {
    resize.size = {call.integer("out_h", 0), call.integer("out_w", 0)};
  }
  return resize;
}

// The first version of these operators uses a factor only to find the size, and samples by the ratio of
// sizes.
template <ResizeMode mode, int version>
Results resize(Call& call) {
  return {in_nchw(call, call.input(), [&](TensorId x) {
    const lower::OptionalId computed =
        call.build.is_constant(x) ? std::nullopt : call.computed_sizes("SizeTensor OutSize");
    Resize op = describe_resize(call, mode, computed);
    const bool whole =
        op.height_factor == std::floor(op.height_factor) && op.width_factor == std::floor(op.width_factor);
    if (version == 1 && !whole)
      op.size = resize_output_size(op, {call.build.size(x, 2), call.build.size(x, 3)});
    const TensorId result = call.build.add(op, {x});
    if (computed) call.build.sizes().note_followed(result, *computed);
    return result;
  })};
}

Results apply_in_nchw(Call& call, const Operator& op) {
  return {in_nchw(call, call.input(), [&](TensorId x) { return call.build.add(op, {x}); })};
}

Results pixel_shuffle(Call& call) {
  return apply_in_nchw(call,
                       DepthToSpace{.block = call.integer("upscale_factor", 1), .channels_first = true});
}

Results pixel_unshuffle(Call& call) {
  const int64_t block = call.size2("downscale_factor").height;
  return {in_nchw(call, call.input(), [&](TensorId x) {
    // The IR's channel is (y, x, c), and Paddle's is (c, y, x).
    return call.build.add(ChannelShuffle{block * block}, {call.build.add(SpaceToDepth{block}, {x})});
  })};
}

Results channel_shuffle(Call& call) {
  return apply_in_nchw(call, ChannelShuffle{call.integer("groups group", 1)});
}

Results local_response_norm(Call& call) {
  const int64_t size = call.integer("n", 5);
  // Paddle does not divide alpha by the size.
  return apply_in_nchw(call, Lrn{.size = size,
                                 .alpha = call.real("alpha", 1e-4F) * static_cast<float>(size),
                                 .beta = call.real("beta", 0.75F),
                                 .bias = call.real("k", 2)});
}

constexpr std::string_view kResizeOperands = "X OutSize SizeTensor Scale";

Results grid_sampler(Call& call) {
  const std::string mode = call.word("mode", "bilinear");
  const std::string outside = call.word("padding_mode", "zeros");
  require(mode == "bilinear" || mode == "nearest", "the mode '{}' is not supported", mode);
  require(outside == "zeros" || outside == "border" || outside == "reflection",
          "the padding mode '{}' is not supported", outside);
  const GridSample op{mode == "nearest" ? ResizeMode::Nearest : ResizeMode::Linear,
                      call.flag("align_corners", true), outside == "border"};
  return {lower::grid_sample(call.build, op, call.input(), call.input("Grid"), outside == "reflection")};
}

constexpr auto kSpatialRules = std::to_array<OperatorRule>({
    {"bilinear_interp", "", resize<ResizeMode::Linear, 1>},
    {"bilinear_interp_v2", kResizeOperands, resize<ResizeMode::Linear, 2>, "bilinear_interp"},
    {"channel_shuffle shuffle_channel", "X", channel_shuffle},
    {"grid_sampler", "X Grid", grid_sampler, "grid_sample", "Output"},
    {"lrn", "X", local_response_norm},
    {"nearest_interp", "", resize<ResizeMode::Nearest, 1>},
    {"nearest_interp_v2", kResizeOperands, resize<ResizeMode::Nearest, 2>, "nearest_interp"},
    {"pixel_shuffle", "X", pixel_shuffle},
    {"pixel_unshuffle", "X", pixel_unshuffle},
    {"pool2d max_pool2d_with_index", "X ksize", pool},
});

}  // namespace

std::span<const OperatorRule> spatial_rules() { return kSpatialRules; }

}  // namespace qport::paddle
