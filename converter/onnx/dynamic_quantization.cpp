#include "converter/onnx/dynamic_quantization.h"

#include <algorithm>
#include <unordered_map>

#include "converter/onnx/node.h"

namespace qport::onnx_import {
namespace {

// Set on a product that reads real values in place of codes, so that its sums are no whole numbers.
constexpr char kReadsReals[] = "qport.reads_reals";

// Which of a node's operands are the codes and the zero point of one tensor.
struct CodesOperand {
  std::string_view type;
  size_t codes;
  size_t zero_point;
};

constexpr CodesOperand kCodesOperands[] = {
    {"ConvInteger", 0, 2},
    {"DequantizeLinear", 0, 2},
    {"MatMulInteger", 0, 2},
    {"MatMulInteger", 1, 3},
    {"com.microsoft.MatMulIntegerToFloat", 0, 4},
    {"com.microsoft.MatMulIntegerToFloat", 1, 5},
};

struct CodesReader {
  NodeRecord* node;
  CodesOperand operand;
};

// Returns whether anything was removed.
bool bypass_quantizers(Body& graph) {
  std::unordered_map<std::string, size_t> read_counts;
  std::unordered_map<std::string, std::vector<CodesReader>> readers;  // by the codes' name
  for (const std::string& name : graph.outputs) ++read_counts[name];
  for (NodeRecord& node : graph.nodes) {
    for (const std::string& name : node.inputs) ++read_counts[name];
    for (const CodesOperand& operand : kCodesOperands) {
      if (node.type != operand.type || node.inputs.size() <= operand.zero_point) continue;
      readers[node.inputs[operand.codes]].push_back({&node, operand});
    }
  }

  bool changed = false;
  for (NodeRecord& node : graph.nodes) {
    if (node.type != "DynamicQuantizeLinear" || node.inputs.size() != 1 || node.outputs.size() != 3) continue;
    const std::string codes = node.outputs[0];
    const std::string scale = node.outputs[1];
    const std::string zero_point = node.outputs[2];
    const std::vector<CodesReader>& own = readers[codes];
    const auto subtracts_zero_point = [&](const CodesReader& reader) {
      return reader.node->inputs[reader.operand.zero_point] == zero_point;
    };
    if (own.empty() || read_counts[codes] != own.size() || read_counts[zero_point] != own.size() ||
        !std::ranges::all_of(own, subtracts_zero_point) || std::ranges::count(graph.outputs, scale) > 0) {
      continue;
    }
    for (const auto& [reader, operand] : own) {
      reader->inputs[operand.codes] = node.inputs[0];
      reader->inputs[operand.zero_point].clear();
      if (reader->type.ends_with("Integer")) reader->attributes[kReadsReals] = int64_t{1};
    }
    node = {.name = node.name, .type = "Constant", .outputs = {scale}, .attributes = {{"value_float", 1.0F}}};
    changed = true;
  }
  return changed;
}

// Lowerings. Their operands that are codes arrive as plain numbers.

// (codes - zero point) * scale, where either may be absent, and has one value or one for each cell of the
// axis.
TensorId decoded_operand(OnnxNode& node, size_t codes, std::optional<size_t> scale, size_t zero_point,
                         int64_t axis) {
  Importer& build = node.build;
  TensorId x = node.input(codes);
  const auto spread = [&](TensorId values) {
    const bool is_list = build.rank(values) == 1 && build.type(values).elements() > 1;
    return is_list ? lower::along_axis(build, values, axis, build.rank(x)) : values;
  };
  if (node.optional_input(zero_point)) x = build.binary(BinaryKind::Sub, x, spread(node.input(zero_point)));
  if (scale) x = build.binary(BinaryKind::Mul, x, spread(node.input(*scale)));
  const std::optional<Array> weights = build.value(x);
  return weights ? build.constant(*weights, build.graph().tensors[node.input(codes)].name) : x;
}

TensorId as_sums(OnnxNode& node, TensorId product) {
  return node.flag(kReadsReals) ? product : lower::cast(node.build, product, DataType::I32);
}

TensorId conv_integer(OnnxNode& node) {
  node.operands = {decoded_operand(node, 0, {}, 2, 1), decoded_operand(node, 1, {}, 3, 0)};
  return as_sums(node, lowering_of("Conv")(node));
}

TensorId matmul_integer(OnnxNode& node) {
  const TensorId a = decoded_operand(node, 0, {}, 2, -2);
  return as_sums(node, lower::matmul(node.build, a, decoded_operand(node, 1, {}, 3, -1)));
}

TensorId product_with_bias(OnnxNode& node, TensorId a, TensorId b, size_t bias) {
  const TensorId product = lower::matmul(node.build, a, b);
  return node.optional_input(bias) ? node.build.binary(BinaryKind::Add, product, node.input(bias)) : product;
}

TensorId matmul_integer_to_float(OnnxNode& node) {
  const TensorId a = decoded_operand(node, 0, 2, 4, -2);
  return product_with_bias(node, a, decoded_operand(node, 1, 3, 5, -1), 6);
}

TensorId dynamic_matmul(OnnxNode& node) {
  return product_with_bias(node, node.input(), decoded_operand(node, 1, 2, 3, -1), 4);
}

// Its weights are transposed, with a scale for each direction or for each of a direction's columns.
TensorId dynamic_lstm(OnnxNode& node) {
  constexpr size_t kLstmOperands = 8;  // a scale and a zero point follow for each of the two weights
  Importer& build = node.build;
  for (const size_t weights : {1, 2}) {
    const size_t scale = kLstmOperands + 2 * (weights - 1);
    for (const size_t index : {scale, scale + 1}) {
      const TensorId values = node.input(index);
      if (build.rank(values) == 2) node.operands[index] = lower::unsqueeze(build, values, {1});
    }
    node.operands[weights] =
        lower::swap_last_axes(build, decoded_operand(node, weights, scale, scale + 1, 0));
  }
  return lowering_of("LSTM")(node);
}

constexpr OperatorEntry kDynamicOperators[] = {
    {"ConvInteger", conv_integer},
    {"MatMulInteger", matmul_integer},
    {"com.microsoft.DynamicQuantizeLSTM", dynamic_lstm},
    {"com.microsoft.DynamicQuantizeMatMul", dynamic_matmul},
    {"com.microsoft.MatMulIntegerToFloat", matmul_integer_to_float},
};

}  // namespace

std::span<const OperatorEntry> dynamic_operators() { return kDynamicOperators; }

bool remove_dynamic_quantization(Body& graph) {
  const auto quantizes_inside = [](const NodeRecord& node) {
    return node.type.starts_with("com.microsoft.DynamicQuantize");
  };
  return bypass_quantizers(graph) || std::ranges::any_of(graph.nodes, quantizes_inside);
}

}  // namespace qport::onnx_import
