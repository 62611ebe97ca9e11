// Convolutions and matrix products.
#include <array>

#include "converter/paddle/operators.h"
#include "converter/paddle/operators/window.h"

namespace qport::paddle {
namespace {

// Paddle's optimizers have fused an activation into a layer under several attributes over the years.
Function fused_activation(Call& call) {
  if (call.flag("fuse_relu")) return Function::relu();
  if (call.flag("fuse_brelu")) return Function::clamp(0, call.real("fuse_brelu_threshold", 6));
  const std::string name = call.word("fuse_activation activation_type act_type activation", "none");
  if (name == "none" || name == "identity") return {};
  if (name == "relu") return Function::relu();
  if (name == "relu6") return Function::relu6();
  if (name == "leaky_relu") return Function::leaky(call.real("leaky_relu_alpha fuse_alpha", 0));
  if (name == "sigmoid") return {FunctionKind::Sigmoid};
  if (name == "hard_swish") return {FunctionKind::HardSwish};
  refuse("the fused activation '{}' is not supported; export the model before it is optimized", name);
}

// Adds what an optimizer has fused into a layer. The passes fuse it again.
Results finish(Call& call, TensorId result, lower::OptionalId addend = {}) {
  call.require_unset("enable_int8");
  if (addend) result = call.build.binary(BinaryKind::Add, result, *addend);
  const Function activation = fused_activation(call);
  return {activation.is_identity() ? result : call.build.unary(activation, result)};
}

Results convolution(Call& call) {
  TensorId source = call.input("Input");
  if (call.flag("fuse_relu_before_depthwise_conv")) source = call.build.unary(Function::relu(), source);
  const ConvBias op{.window = window_of(call), .groups = call.integer("groups", 1)};
  const TensorId result = in_nchw(call, source, [&](TensorId x) {
    return lower::convolution(call.build, op, x, call.input("Filter"), call.optional_input("Bias"));
  });
  return finish(call, result, call.optional_input("ResidualData"));
}

Deconv describe_deconvolution(Call& call, TensorId x, Size2 kernel) {
  Deconv op{.window = window_of(call), .groups = call.integer("groups", 1)};
  Window& window = op.window;
  const bool sized = window.pad_rule != PadRule::Explicit || !call.integers("output_size").empty();
  const Size2 input = spatial_size(sized ? call.build.shape(x) : call.build.peek(x).shape);
  window.pads = resolve_pads(window, input, kernel);
  window.pad_rule = PadRule::Explicit;
  if (!call.integers("output_size").empty()) {
    const Size2 size = call.size2("output_size");
    op.output_padding = {
        size.height + window.pads.top + window.pads.bottom - (input.height - 1) * window.strides.height -
            dilated_extent(kernel.height, window.dilations.height),
        size.width + window.pads.left + window.pads.right - (input.width - 1) * window.strides.width -
            dilated_extent(kernel.width, window.dilations.width)};
  } else if (const std::vector<int64_t> extra = call.integers("output_padding"); !extra.empty()) {
    op.output_padding = {extra.front(), extra.back()};
  }
  return op;
}

Results deconvolution(Call& call) {
  Importer& build = call.build;
  const TensorId filter = call.input("Filter");
  require(build.rank(filter) == 4, "its filter {} does not have rank 4", build.shape_text(filter));
  return finish(call, in_nchw(call, call.input("Input"), [&](TensorId x) {
                  const Deconv op = describe_deconvolution(call, x, spatial_size(build.shape(filter)));
                  return lower::deconvolution(build, op, x, filter, call.optional_input("Bias"));
                }));
}

Results matmul(Call& call) {
  call.require_unset(
      "fused_reshape_X fused_reshape_Y fused_reshape_Out fused_transpose_X fused_transpose_Y "
      "fused_transpose_Out");
  require(call.integer("head_number", 1) == 1, "a 'head_number' other than 1 is not supported");
  Importer& build = call.build;
  const auto operand = [&](std::string_view slot, std::string_view transposed) {
    const TensorId x = call.input(slot);
    return call.flag(transposed) && build.rank(x) >= 2 ? lower::swap_last_axes(build, x) : x;
  };
  const TensorId x = operand("X", "transpose_X transpose_x trans_x");
  const TensorId y = operand("Y", "transpose_Y transpose_y trans_y transpose_weight");
  const TensorId product = lower::affine(build, lower::matmul(build, x, y), call.real("alpha", 1), 0);
  return finish(call, product, call.optional_input("Bias"));
}

// The source's axes from `axis` on are merged into the columns that meet the matrix's rows.
TensorId flat_product(Importer& build, TensorId x, int64_t axis, TensorId matrix) {
  const int64_t last = build.rank(x) - 1;
  return lower::matmul(build, axis == last ? x : lower::merge_axes(build, x, axis, last), matrix);
}

Results mul(Call& call) {
  Importer& build = call.build;
  const TensorId x = call.input("X");
  const TensorId y = call.input("Y");
  require(build.rank(y) == 2, "a second operand of shape {} is not supported; it must be a matrix",
          build.shape_text(y));
  return finish(call, flat_product(build, x, call.axis_of(x, "x_num_col_dims", 1), y));
}

Results fully_connected(Call& call) {
  call.require_unset("padding_weights");
  const TensorId x = call.input("Input");
  const TensorId product =
      flat_product(call.build, x, call.axis_of(x, "in_num_col_dims", 1), call.input("W"));
  return finish(call, product, call.optional_input("Bias"));
}

Results einsum(Call& call) {
  return {lower::einsum(call.build, call.word("equation"), call.inputs("Operands"))};
}

constexpr auto kLayerRules = std::to_array<OperatorRule>({
    {"conv2d depthwise_conv2d", "Input Filter", convolution, "", "Output"},
    {"conv2d_transpose depthwise_conv2d_transpose", "Input Filter output_size", deconvolution, "", "Output"},
    {"einsum", "Operands", einsum},
    {"fc", "Input W Bias", fully_connected},
    {"matmul matmul_v2 bmm", "X Y Bias", matmul, "linear_v2 fused_gemm_epilogue"},
    {"mul", "X Y", mul, "matmul_with_flatten"},
});

}  // namespace

std::span<const OperatorRule> layer_rules() { return kLayerRules; }

}  // namespace qport::paddle
