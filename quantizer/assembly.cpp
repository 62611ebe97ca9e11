#include "quantizer/assembly.h"

#include <map>

#include "quantizer/scales/encodings.h"
#include "quantizer/weights/mean_error.h"
#include "quantizer/weights/recurrent.h"
#include "support/text.h"

namespace qport::quantizer {
namespace {

// Tensors keep their numbers, in the type in which their producer writes them. Conversions get new ones.
class Assembler {
 public:
  Assembler(const Calibration& calibration, const Plan& plan, const Settings& settings)
      : calibration_(calibration),
        source_(calibration.graph),
        plan_(plan),
        settings_(settings),
        encodings_(calibration, plan, settings),
        result_{source_} {}

  Assembly run() {
    Graph& graph = result_.graph;
    graph.nodes.clear();
    graph.target = settings_.rules.name;
    graph.api_level = settings_.rules.api_level;
    graph.rounding = settings_.rules.rounding;
    for (size_t index = 0; index < source_.nodes.size(); ++index) add_node(index);
    for (Port& port : graph.outputs) port.tensor = as_float(port.tensor);
    return std::move(result_);
  }

 private:
  TensorId converted(TensorId id, DataType dtype) {
    Graph& graph = result_.graph;
    if (graph.type(id).dtype == dtype) return id;
    const auto [known, is_new] = conversions_.try_emplace({id, dtype});
    if (!is_new) return known->second;
    const Encoding encoding = dtype == DataType::F32 ? Encoding{} : encodings_.of(id, dtype);
    const std::string name = text("{}#{}", graph.tensors[id].name, lower_case(info(dtype).name));
    if (const Array* constant = graph.constant(id)) {
      return known->second = graph.add_constant(quantize(*constant, dtype, encoding.quant), name);
    }
    Builder build(graph);
    build.set_name(name);
    known->second = build.convert(id, encoding);
    graph.tensors[known->second].origin = graph.tensors[id].origin;
    return known->second;
  }

  TensorId as_float(TensorId id) {
    return result_.graph.type(id).quantized() ? converted(id, DataType::F32) : id;
  }

  TensorId as_operand(TensorId id) {
    // Where activations have per-channel scales, a float constant is as cheap as a quantized one.
    const bool stays_float = source_.constant(id) != nullptr && settings_.rules.per_channel_activations;
    return source_.type(id).dtype != DataType::F32 || stays_float ? id
                                                                  : converted(id, plan_.tensors[id].dtype);
  }

  void add_node(size_t index) {
    Graph& graph = result_.graph;
    Node node = source_.nodes[index];
    const Plan::NodePlan& choice = plan_.nodes[index];
    if (choice.writes_codes) {
      const Encoding encoding = encodings_.of(node.output);
      graph.tensors[node.output].type = {encoding.dtype, graph.shape(node.output), encoding.quant};
    }
    if (choice.integer && is_layer(node.op)) {
      add_integer_layer(index, std::move(node));
      return;
    }
    for (TensorId& input : node.inputs) input = choice.integer ? as_operand(input) : as_float(input);
    if (choice.rounds_filters) round_recurrent_filters(graph, node);
    graph.nodes.push_back(std::move(node));
  }

  void add_integer_layer(size_t index, Node node) {
    Graph& graph = result_.graph;
    node.inputs[kSource] = converted(node.inputs[kSource], plan_.tensors[node.inputs[kSource]].dtype);
    if (node.has_residual())
      node.inputs[kResidual] = converted(node.inputs[kResidual], graph.type(node.output).dtype);
    // Weights that layers share in float need different codes for each.
    for (const LayerInput operand : {kFilter, kBias})
      node.inputs[operand] = graph.add_tensor(graph.tensors[node.inputs[operand]]);
    const Assembly::Layer layer = {index, graph.nodes.size(), plan_.nodes[index].filter_type,
                                   settings_.per_channel_filter(node), settings_.rules.paired_products};
    graph.nodes.push_back(std::move(node));
    result_.layers.push_back(layer);
    const LayerWeights weights = result_.weights_of(source_, layer);
    const Quantization& source = graph.type(graph.nodes.back().inputs[kSource]).quant;
    const RoundedRows rounded = settings_.options.correct_bias
                                    ? round_keeping_means(calibration_, source_.nodes[index], weights, source)
                                    : weights.round_to_nearest(weights.rows(), 0);
    result_.set_weights(layer, weights.pack(rounded));
  }

  const Calibration& calibration_;
  const Graph& source_;
  const Plan& plan_;
  const Settings& settings_;
  Encodings encodings_;
  Assembly result_;
  std::map<std::pair<TensorId, DataType>, TensorId> conversions_;
};

}  // namespace

LayerWeights Assembly::weights_of(const Graph& float_graph, const Layer& layer) const {
  const Quantization& source = graph.type(graph.nodes[layer.node].inputs[kSource]).quant;
  return {
      float_graph,          float_graph.nodes[layer.float_node], source, layer.filter_type, layer.per_channel,
      layer.paired_products};
}

void Assembly::set_weights(const Layer& layer, const IntegerWeights& weights) {
  const auto set = [&](LayerInput operand, const Array& value) {
    Tensor& tensor = graph.tensors[graph.nodes[layer.node].inputs[operand]];
    tensor.type = value.type();
    tensor.value = value;
  };
  set(kFilter, weights.filter);
  set(kBias, weights.bias);
}

Assembly assemble(const Calibration& calibration, const Plan& plan, const Settings& settings) {
  return Assembler(calibration, plan, settings).run();
}

}  // namespace qport::quantizer
