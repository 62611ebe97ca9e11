// A picture's edges can stretch the first SiLU's range until one step is deeper than its negative lobe, where
// the smooth parts lie. Copies of a channel all lose the lobe alike. But a linear reader can take two parts:
//
//   layer(x) = layer(min(x, limit)) + layer(max(x - limit, 0))
//
// The first has a product of its own with a fine step, and the second is exactly zero where the picture is
// smooth. Only a depthwise layer is cheap enough to run twice.
#include <utility>

#include "ir/rewriter.h"
#include "quantizer/calibration/gates.h"
#include "quantizer/reshaping/added_layers.h"
#include "quantizer/reshaping/bundles.h"
#include "quantizer/reshaping/reshaping.h"

namespace qport::quantizer {
namespace {

// Of the highest value. On calibration images, a quarter lost what this gained on a person detector.
constexpr float kFineShare = 1.0F / 8;

// Of the tensor's importance. On calibration images, two detectors' first SiLUs had more, and their next had
// 0.
constexpr double kLosingShare = 0.25;

bool loses_its_lobe(const Calibration& calibration, const Plan& plan, TensorId product) {
  const DataTypeInfo& codes = info(plan.tensors[product].dtype);
  const float step =
      calibration.tensor_range(product).width() / static_cast<float>(codes.highest_code - codes.lowest_code);
  double of_all = 0;
  double of_losers = 0;
  for (const ChannelId channel : calibration.channels.of(product)) {
    const Range range = calibration.statistics[channel].range;
    const float depth = std::min(-range.low, range.high);  // a negative gain turns the lobe over
    of_all += calibration.importance[channel];
    if (depth > 0 && depth < step) of_losers += calibration.importance[channel];
  }
  return of_losers > kLosingShare * of_all;
}

// The product that the layer reads, if it is worth splitting.
const Node* coarse_product(const Calibration& calibration, const Plan& plan, size_t layer) {
  const Graph& graph = calibration.graph;
  if (!plan.nodes[layer].integer || !is_depthwise(graph, graph.nodes[layer])) return nullptr;
  const TensorId source = graph.nodes[layer].inputs[kSource];
  const std::optional<size_t> index = calibration.uses.producer(source);
  if (!index || !plan.nodes[*index].integer || graph.nodes[*index].as<Binary>() == nullptr) return nullptr;
  const std::optional<GatedActivation> gated = gated_activation(graph, calibration.uses, *index);
  return gated && !gated->is_hard && !gated->has_twin && loses_its_lobe(calibration, plan, source)
             ? &graph.nodes[*index]
             : nullptr;
}

TensorId in_two_parts(Rewriter& edit, const Node& layer, const Node& product, float limit) {
  Operator linear = layer.op;
  const Function activation = std::exchange(*activation_of(linear), {});
  edit.set_name(layer.name + "#tail");
  const TensorId tail =
      edit.add(Binary{BinaryKind::Add, Function::relu()}, {layer.inputs[kSource], edit.scalar(-limit)});
  const TensorId of_tail = edit.layer(linear, tail, edit.value(layer.inputs[kFilter]).value());
  edit.set_name(layer.name);
  const TensorId bulk = edit.add(Binary{BinaryKind::Mul, Function::clamp(-kInfinity, limit)}, product.inputs);
  const TensorId of_bulk = edit.add(linear, {bulk, layer.inputs[kFilter], layer.inputs[kBias]});
  return edit.add(Binary{BinaryKind::Add, activation}, {of_bulk, of_tail});
}

}  // namespace

std::optional<Graph> split_first_tail(const Calibration& calibration, const Settings& settings) {
  const Graph& old = calibration.graph;
  const Plan plan(old, settings);
  const double most_work = settings.rules.time_for_copies * work_of(old);
  for (size_t index = 0; index < old.nodes.size(); ++index) {
    const Node& layer = old.nodes[index];
    const Node* product = coarse_product(calibration, plan, index);
    if (product == nullptr || 2 * work_of(old, *product) + work_of(old, layer) > most_work) continue;
    const float limit = calibration.tensor_range(product->output).high * kFineShare;
    Graph graph = old;
    rewrite(graph, [&](Rewriter& edit, const Node& node) {
      return node.output == layer.output ? std::optional(in_two_parts(edit, node, *product, limit))
                                         : std::nullopt;
    });
    return graph;
  }
  return std::nullopt;
}

}  // namespace qport::quantizer
