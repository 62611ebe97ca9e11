// Which of the forms that qport writes each accelerator declines. The rules are those of LiteRT's
// xnnpack_delegate.cc and gpu_compatibility.cc. test/vendors holds the first against XNNPACK itself.
#include <algorithm>
#include <functional>
#include <map>

#include "exporters/litert/model.h"
#include "support/text.h"

namespace qport::litert {
namespace {

using enum Builtin;

bool is_among(Builtin code, std::initializer_list<Builtin> codes) {
  return std::ranges::count(codes, code) > 0;
}

// Whether the result, or an operand that the model computes, is such.
template <class Test>
bool any_computed(const Model& model, const Operation& operation, const Test& test) {
  const auto holds = [&](OperandId id) { return !model.operands[id].value && test(model.operands[id].type); };
  return holds(operation.output) || std::ranges::any_of(operation.inputs, holds);
}

bool is_no_float_or_byte(const TensorType& type) {
  return type.dtype != DataType::F32 && info(type.dtype).bits != 8;
}

bool xnnpack_declines_codes(const Model& model, const Operation& operation) {
  const TensorType& data = model.data_type(operation);
  const TensorType& result = model.operands[operation.output].type;
  const auto second = [&]() -> const Operand& { return model.operands[operation.inputs[1]]; };
  const float ratio = data.quant.scale / result.quant.scale;
  switch (operation.code) {
    case CONV_2D:
    case DEPTHWISE_CONV_2D: return second().type.dtype == DataType::QS4;
    case FULLY_CONNECTED: return second().type.dtype == DataType::QS4 && second().type.shape[1] % 2 != 0;
    case BATCH_MATMUL: return !second().value;
    case ADD:
    case SUB: return std::min(ratio, second().type.quant.scale / result.quant.scale) < 0x1p-10F;
    case MUL: return ratio * second().type.quant.scale < 0x1p-16F;
    case QUANTIZE: return data.dtype != result.dtype || ratio < 0x1p-8F || ratio > 0x1p7F;
    default:
      return is_among(operation.code, {AVERAGE_POOL_2D, SOFTMAX, HARD_SWISH, PRELU, GELU, MAXIMUM, MINIMUM});
  }
}

bool xnnpack_declines(const Model& model, const Operation& operation) {
  if (any_computed(model, operation, is_no_float_or_byte)) return true;
  if (operation.code == PRELU && !model.operands[operation.inputs[1]].value) return true;
  if (const schema::PoolOptionsT* pool = operation.options.AsPoolOptions()) {
    if (pool->stride_h > pool->kernel_h || pool->stride_w > pool->kernel_w) return true;
  }
  return is_among(operation.code, {RESIZE_NEAREST_NEIGHBOR, GATHER, TILE, PADV2, MIRROR_PAD, STRIDED_SLICE,
                                   POW, LOG_SOFTMAX, REDUCE_PROD}) ||
         (model.data_type(operation).quantized() && xnnpack_declines_codes(model, operation));
}

// It runs such a layer as one convolution for each channel.
bool xnnpack_crawls(const Model& model, const Operation& operation) {
  if (operation.code != DEPTHWISE_CONV_2D || xnnpack_declines(model, operation)) return false;
  const auto cells = [&](OperandId id) {
    return model.operands[id].type.shape[1] * model.operands[id].type.shape[2];
  };
  return cells(operation.inputs[1]) > kMostDepthwiseTaps && cells(operation.output) > 1;
}

int32_t highest_gpu_version(Builtin code) {
  if (is_among(code, {CONV_2D, DEPTHWISE_CONV_2D})) return 6;
  if (code == FULLY_CONNECTED) return 9;
  if (is_among(code, {TRANSPOSE_CONV, MUL, RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR, DEQUANTIZE})) return 3;
  if (is_among(code, {TRANSPOSE, STRIDED_SLICE})) return 4;
  return code == GATHER ? 1 : 2;
}

bool gpu_declines(const Model& model, const Operation& operation) {
  const bool takes_integers = is_among(operation.code, {CAST, GATHER, EQUAL, LESS, LESS_EQUAL, SELECT_V2});
  const auto unfit = [&](const TensorType& type) {
    return type.rank() > kDeviceRank ||
           (is_no_float_or_byte(type) && !(takes_integers && type.dtype == DataType::I32));
  };
  const bool needs_three_axes = is_among(operation.code, {SLICE, STRIDED_SLICE, PAD, PADV2, MIRROR_PAD});
  return any_computed(model, operation, unfit) || is_among(operation.code, {ARG_MAX, TOPK_V2, LOG_SOFTMAX}) ||
         (needs_three_axes && model.data_type(operation).rank() < 3) ||
         version_of(model, operation) > highest_gpu_version(operation.code);
}

// The conversions at a float port are not worth a mention: they are a few microseconds on the CPU.
bool integer_npu_declines(const Model& model, const Operation& operation) {
  const bool at_a_port =
      (operation.code == QUANTIZE && std::ranges::count(model.inputs, operation.inputs[0]) > 0) ||
      (operation.code == DEQUANTIZE && std::ranges::count(model.outputs, operation.output) > 0);
  return !at_a_port &&
         any_computed(model, operation, [](const TensorType& type) { return type.dtype == DataType::F32; });
}

std::string note_for(std::string_view accelerator, const Model& model,
                     bool (*declines)(const Model&, const Operation&)) {
  std::map<std::string_view, int> counts;
  for (const Operation& operation : model.operations) {
    if (declines(model, operation)) ++counts[schema::EnumNameBuiltin(operation.code)];
  }
  std::vector<std::string> items;
  for (const auto& [name, count] : counts) items.push_back(text("{} {}", count, name));
  return text("by its rules, {} leaves behind: {}", accelerator, items.empty() ? "nothing" : join(items));
}

}  // namespace

std::vector<std::string> delegate_notes(const Model& model) {
  const auto holds_codes = [](const Operand& operand) { return operand.value && operand.type.quantized(); };
  std::vector notes = {note_for("XNNPACK", model, xnnpack_declines),
                       note_for("the GPU delegate", model, gpu_declines),
                       std::ranges::any_of(model.operands, holds_codes)
                           ? note_for("an integer-only NPU", model, integer_npu_declines)
                           : "an integer-only NPU takes none of a float model"};
  if (const auto slow =
          std::ranges::count_if(model.operations, std::bind_front(xnnpack_crawls, std::cref(model)))) {
    notes.push_back(text(
        "XNNPACK is far slower than the built-in kernels on {} depthwise layer(s) with more than {} taps",
        slow, kMostDepthwiseTaps));
  }
  return notes;
}

}  // namespace qport::litert
