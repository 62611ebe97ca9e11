// The target's rules are those under which ONNX Runtime turns each convolution, with the conversions around
// it, into an integer kernel.
#include "exporters/onnx/onnx.h"

#include <algorithm>
#include <set>

#include "ir/product_pairs.h"
#include "ir/recoding.h"
#include "passes/rewrites/rewrites.h"

namespace qport::onnx_export {
namespace {

TargetRules rules(std::optional<int> /*api_level*/) {
  return {.name = std::string(kName),
          .activation_types = {DataType::QU8, DataType::QS8},
          .weight_types = {DataType::QS8},
          .per_channel_activations = false,
          .float_layer_results = false,
          .paired_products = true};
}

// SiLU's two halves have integer kernels. Other functions run in float between two conversions.
std::vector<Rewriter::Rule> early_rewrites(const TargetRules& /*rules*/) {
  return {rewrites::unfuse_layers, rewrites::expand_functions({FunctionKind::Silu}),
          rewrites::simplify_pools};
}

// ONNX Runtime refuses a whole model for an LRN of even size.
std::vector<Rewriter::Rule> float_rewrites(const TargetRules& /*rules*/) {
  return {[](Rewriter& build, const Node& node) {
    const auto* lrn = node.as<Lrn>();
    return lrn != nullptr && lrn->size % 2 == 0 ? rewrites::expand_statistics(build, node) : std::nullopt;
  }};
}

bool is_integer_layer(const Graph& graph, const Node& node) {
  return is_layer(node.op) && graph.type(node.inputs[kSource]).quantized();
}

bool fuses(const Graph& graph, const Node& layer) {
  const TensorType& result = graph.type(layer.output);
  return has_plain_bytes(graph.type(layer.inputs[kSource])) &&
         info(graph.type(layer.inputs[kFilter]).dtype).bits == 8 && !layer.has_residual() &&
         activation_of(layer.op)->is_clamp() && (has_plain_bytes(result) || layer.as<Dense>());
}

void make_unsigned(Tensor& tensor) {
  if (tensor.type.dtype != DataType::QS8) return;
  tensor.type = shifted_to(tensor.type, DataType::QU8);
  if (tensor.value) tensor.value = shifted_to(*tensor.value, DataType::QU8);
}

// Unsigned weights take a slower kernel, which never saturates. Returns how many layers need it.
int avoid_saturation(Graph& graph) {
  std::set<TensorId> filters;
  int count = 0;
  for (const Node& node : graph.nodes) {
    // Two computed matrices meet in the same kernels, and nothing limits their codes.
    if (node.as<MatMul>()) {
      for (const TensorId id : node.inputs) make_unsigned(graph.tensors[id]);
    }
    if (!is_integer_layer(graph, node)) continue;
    filters.insert(node.inputs[kFilter]);
    // The layer reads its source without the factors. No kernel takes several zero points.
    const TensorType& source = graph.type(node.inputs[kSource]);
    if (info(source.dtype).bits != 8 || source.quant.zero_points.size() > 1 || !can_saturate(graph, node))
      continue;
    make_unsigned(graph.tensors[node.inputs[kFilter]]);
    ++count;
  }
  // There is no kernel for signed activations with unsigned weights.
  for (TensorId id = 0; count > 0 && id < graph.tensors.size(); ++id) {
    if (!filters.contains(id)) make_unsigned(graph.tensors[id]);
  }
  return count;
}

Export write(const Graph& graph, const TargetRules& /*rules*/) {
  // A transposed convolution has no integer kernel in any form.
  const auto stays_float = [&](const Node& node) {
    return is_integer_layer(graph, node) && !node.as<Deconv>() && !fuses(graph, node);
  };
  Export result;
  Graph safe = graph;
  const int unsigned_layers = avoid_saturation(safe);
  if (const auto unfused = std::ranges::count_if(graph.nodes, stays_float); unfused > 0) {
    result.notes.push_back(text(
        "this file is for checking numbers, not for speed: ONNX Runtime will run {} of its integer layers "
        "in float. To ship ONNX, quantize the float model with --target {}",
        unfused, kName));
  } else if (unsigned_layers > 0) {
    result.notes.push_back(text(
        "{} layer(s) have their weights as uint8, which is exact but slower: as int8 they would saturate "
        "on x86 without VNNI. Quantizing with --target {} avoids that",
        unsigned_layers, kName));
  }
  result.files = {{.content = serialize_onnx(safe, join(result.notes, "\n"))}};
  return result;
}

}  // namespace

bool has_plain_bytes(const TensorType& type) {
  return type.quantized() && info(type.dtype).bits == 8 && !type.quant.per_channel();
}

Target target() {
  return {.name = kName,
          .rules = rules,
          .takes_any_quantization = true,
          .rewrites = early_rewrites,
          .float_rewrites = float_rewrites,
          .write = write,
          .name_of_codes = onnx_name_of_codes};
}

}  // namespace qport::onnx_export
