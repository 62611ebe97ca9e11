#include <xnnpack.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "bench/neon/layer.h"

namespace bench {
namespace {

void check(xnn_status status) {
  if (status != xnn_status_success) throw std::runtime_error("XNNPACK status " + std::to_string(status));
}

}  // namespace

std::function<const char*()> prepare(const Layer& layer) {
  constexpr int8_t kZeroPoint = -5;
  constexpr float kScale = 0.05F;
  const int pad = layer.kernel / 2;
  const int group_inputs = layer.inputs / layer.groups;
  const std::vector<int8_t> filter(layer.outputs * group_inputs * layer.kernel * layer.kernel, 127);
  const std::vector<float> filter_scales(layer.outputs, 0.001F);
  const std::vector<int32_t> bias(layer.outputs);

  check(xnn_initialize(nullptr));
  xnn_operator_t created = nullptr;
  check(xnn_create_convolution2d_nhwc_qc8(
      pad, pad, pad, pad, layer.kernel, layer.kernel, layer.stride, layer.stride, 1, 1, layer.groups,
      group_inputs, layer.outputs / layer.groups, layer.inputs, layer.outputs, kZeroPoint, kScale,
      filter_scales.data(), filter.data(), bias.data(), kZeroPoint, kScale, kZeroPoint, INT8_MAX, 0,
      &created));
  const std::shared_ptr<xnn_operator> op(created, xnn_delete_operator);
  const int pixels = layer.size * layer.size;
  const auto source = std::make_shared<int8_t[]>(pixels * layer.inputs + XNN_EXTRA_BYTES);
  const auto result = std::make_shared<int8_t[]>(pixels * layer.outputs);
  check(xnn_setup_convolution2d_nhwc_qc8(created, 1, layer.size, layer.size, source.get(), result.get(),
                                         nullptr));
  return [op, source, result] {
    check(xnn_run_operator(op.get(), nullptr));
    return "XNNPACK";
  };
}

}  // namespace bench
