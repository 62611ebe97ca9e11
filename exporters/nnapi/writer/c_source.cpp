#include "exporters/nnapi/writer/c_source.h"

#include "exporters/common/self_check.h"
#include "exporters/nnapi/nnapi.h"
#include "exporters/nnapi/signatures.h"
#include "support/text.h"

namespace qport::nnapi {
namespace {

// Settings are in weights.bin like all constants, so a comment shows them.
std::string shown_value(const Operand& operand) {
  constexpr int64_t kMostShown = 8;
  if (!operand.value || element_count(operand.shape) > kMostShown) return "";
  const Array values = decode(operand, operand.value->bytes());
  return " = " +
         (values.dtype() == DataType::F32 ? join(values.values<float>()) : join(values.to_integers()));
}

std::string operand_row(const Operand& operand, size_t index, const PackedValues& values) {
  std::string row = text("ANEURALNETWORKS_{}", operand_kind(operand.type).name);
  if (!operand.shape.empty()) {
    row += text(", .rank = {}, .shape = {{{}}}", operand.shape.size(), join(operand.shape));
  }
  if (operand.scale != 0) {
    row += text(", .scale = {}, .zero_point = {}", float_literal(operand.scale), operand.zero_point);
  }
  if (operand.value)
    row += text(", .value_at = {}, .bytes = {}", values.value_offsets[index], operand.bytes());
  if (!operand.channel_scales.empty()) {
    row += text(", .channel_axis = {}, .scales_at = {}", operand.channel_axis, values.scale_offsets[index]);
  }
  return text("    {{.type = {}}}, {}", row, block_comment(text("{}{}", index, shown_value(operand))));
}

std::string operation_row(const Operation& operation) {
  return text("    {{ANEURALNETWORKS_{}, {}, (const uint32_t[]){{{}}}, {}}}, {}",
              signature_of(operation.code).name, operation.inputs.size(), join(operation.inputs),
              operation.outputs[0], block_comment(operation.name));
}

}  // namespace

std::vector<ExportedFile> write_c_sources(const Graph& graph, const Model& model, const PackedValues& values,
                                          const Manifest& manifest) {
  std::vector<std::string> operands;
  for (size_t i = 0; i < model.operands.size(); ++i)
    operands.push_back(operand_row(model.operands[i], i, values));
  std::vector<std::string> operations;
  for (const Operation& operation : model.operations) operations.push_back(operation_row(operation));

  Fields fields = {{"API_LEVEL", text("{}", manifest.api_level.value())},
                   {"OPERANDS", join(operands, "\n")},
                   {"OPERATIONS", join(operations, "\n")},
                   {"INPUT_OPERANDS", join(model.inputs)},
                   {"OUTPUT_OPERANDS", join(model.outputs)}};
  fields["CACHE_TOKEN"] =
      string_literal(text("qport-{:08x}{:08x}{:08x}", checksum(fields["OPERANDS"]),
                          checksum(fields["OPERATIONS"]), checksum(values.weights.content())));
  fields["SELF_CHECK"] = self_check_source(graph, "nnapi_model_port");
  fields.merge(interface_fields(manifest));
  fields.merge(values.weights.fields());
  std::vector<ExportedFile> files;
  for (const char* file : {"model.c", "model.h", "main.c", "CMakeLists.txt"}) {
    files.push_back(from_template(kName, file, fields));
  }
  return files;
}

}  // namespace qport::nnapi
