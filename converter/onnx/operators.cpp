#include "converter/onnx/operators.h"

#include "converter/onnx/node.h"

namespace qport::onnx_import {
namespace {

const std::map<std::string_view, OperatorEntry>& operator_table() {
  static const auto table = [] {
    std::map<std::string_view, OperatorEntry> entries;
    for (const auto part : {core_ml_operators(), dynamic_operators(), fused_operators(), layer_operators(),
                            math_operators(), movement_operators(), quantized_operators(),
                            recurrent_operators(), resize_operators(), value_operators()}) {
      for (const OperatorEntry& entry : part) entries.emplace(entry.type, entry);
    }
    return entries;
  }();
  return table;
}

// The encoding of all operands that are codes, if the first operand is such and there is just one.
// Constants are bare codes, which take any encoding.
std::optional<Encoding> shared_encoding(OnnxNode& node) {
  const TensorType first = node.build.peek(node.input());
  if (!first.quantized() || first.quant.per_channel()) return std::nullopt;
  for (const lower::OptionalId& operand : node.operands) {
    if (!operand || !is_quantized(node.build.dtype(*operand))) continue;
    const TensorType type = node.build.peek(*operand);
    const bool fits =
        node.build.is_constant(*operand) ? type.dtype == first.dtype : same_encoding(type, first);
    if (!fits) return std::nullopt;
  }
  return encoding_of(first);
}

TensorId real_values(Importer& build, TensorId codes, const Encoding& encoding) {
  const std::optional<Array> stored = build.value(codes);
  return stored ? lower::dequantized_constant(build, *stored, encoding) : build.convert(codes, {});
}

std::vector<lower::OptionalId> results_of(const OperatorEntry& entry, OnnxNode& node) {
  Importer& build = node.build;
  const std::optional<Encoding> kept =
      entry.on_codes == OnCodes::Selects ? shared_encoding(node) : std::nullopt;
  // ONNX pads with the code 0, which need not be the real value 0.
  if (kept && entry.type == "Pad" && !node.optional_input(2)) {
    node.operands.resize(std::max<size_t>(node.operands.size(), 3));
    node.operands[2] = build.constant(Array({kept->dtype, {}}));
  }
  for (lower::OptionalId& operand : node.operands) {
    if (entry.on_codes == OnCodes::Knows || !operand || !is_quantized(build.dtype(*operand))) continue;
    operand = kept ? real_values(build, *operand, *kept) : codes_as_numbers(build, *operand);
  }

  std::vector<lower::OptionalId> results = {entry.lower(node)};
  results.insert(results.end(), node.further_results.begin(), node.further_results.end());
  for (lower::OptionalId& result : results) {
    if (kept && result && build.dtype(*result) == DataType::F32) result = build.convert(*result, *kept);
  }
  return results;
}

}  // namespace

bool is_supported(const std::string& type) { return operator_table().contains(type); }

Lowering lowering_of(std::string_view type) { return operator_table().at(type).lower; }

void lower_node(Importer& build, const NodeRecord& record) {
  OnnxNode node(build, record);
  const std::vector<lower::OptionalId> results = results_of(operator_table().at(record.type), node);
  node.refuse_unread_attributes();
  for (size_t index = 0; index < std::min(results.size(), record.outputs.size()); ++index) {
    if (results[index] && !record.outputs[index].empty())
      build.define(record.outputs[index], *results[index]);
  }
}

std::vector<std::string> operator_names() {
  std::vector<std::string> names;
  for (const auto& [type, entry] : operator_table()) names.emplace_back(type);
  return names;
}

}  // namespace qport::onnx_import
