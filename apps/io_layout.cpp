#include "apps/io_layout.h"

#include <algorithm>

#include "evaluation/samples/preprocess.h"
#include "ir/builder.h"
#include "ir/verifier.h"
#include "support/messages.h"

namespace qport {
namespace {

void make_ports_plain(Graph& graph) {
  const Uses uses(graph);
  for (Port& port : graph.outputs) {
    const std::optional<size_t> producer = uses.producer(port.tensor);
    if (producer && graph.nodes[*producer].as<Relayout>())
      port.tensor = graph.nodes[*producer].inputs.front();
  }
  for (Port& port : graph.inputs) {
    const std::vector<size_t>& readers = uses.consumers(port.tensor);
    if (readers.size() == 1 && graph.nodes[readers.front()].as<Relayout>())
      port.tensor = graph.nodes[readers.front()].output;
  }
  std::erase_if(graph.nodes, [&](const Node& node) {
    return std::ranges::count(graph.inputs, node.output, &Port::tensor) > 0;
  });
  remove_dead_code(graph);
}

}  // namespace

Layout io_layout(const Graph& graph) {
  for (const std::vector<Port>* ports : {&graph.inputs, &graph.outputs}) {
    for (const Port& port : *ports) {
      if (!graph.type(port.tensor).layout.plain()) return graph.type(port.tensor).layout;
    }
  }
  return {};
}

void set_io_layout(Graph& graph, const Layout& layout) {
  if (!io_layout(graph).plain()) make_ports_plain(graph);
  if (layout.plain()) return;
  for (Port& port : graph.inputs) {
    TensorType type = graph.type(port.tensor);
    if (type.rank() != 4) continue;
    require(image_layout(type.shape, graph.preprocessing.layout) != ImageLayout::ChannelsLast,
            "the input '{}' {} already has its channels last, and --io-layout rearranges NCHW; leave it out",
            port.name, to_string(type.shape));
    type.layout = layout;
    const TensorId stored = graph.add_tensor({.name = port.name, .type = type});
    graph.nodes.insert(graph.nodes.begin(), {port.name, Relayout{}, {stored}, port.tensor});
    port.tensor = stored;
  }
  Builder build(graph);
  for (Port& port : graph.outputs) {
    build.set_name(port.name);
    if (graph.type(port.tensor).rank() == 4) port.tensor = build.relayout(port.tensor, layout);
  }
  verify(graph);
}

}  // namespace qport
