#include "quantizer/probe.h"

#include <cmath>
#include <set>

#include "evaluation/running/session_pool.h"
#include "support/parallel.h"

namespace qport::quantizer {
namespace {

// Those of the graph's own size, if there are any.
std::vector<std::vector<Array>> load_probe_samples(const Graph& graph, const UsedSamples& samples,
                                                   size_t most) {
  std::vector<std::vector<Array>> loaded;
  for (const size_t index : samples.spread(most)) loaded.push_back(samples.source.load(index));
  const auto fits = std::bind_front(fits_inputs, std::cref(graph));
  if (std::ranges::any_of(loaded, fits)) std::erase_if(loaded, std::not_fn(fits));
  return loaded;
}

// The nodes from one on. What they read from earlier nodes becomes their inputs.
struct GraphTail {
  GraphTail(const Graph& whole, size_t first) : graph{.tensors = whole.tensors, .rounding = whole.rounding} {
    graph.nodes.assign(whole.nodes.begin() + static_cast<ptrdiff_t>(first), whole.nodes.end());
    std::set<TensorId> computed;
    for (const Node& node : graph.nodes) {
      for (const TensorId input : node.inputs) {
        if (whole.constant(input) != nullptr || computed.contains(input) ||
            std::ranges::count(fed, input) > 0)
          continue;
        fed.push_back(input);
        graph.inputs.push_back({std::to_string(input), input});
      }
      computed.insert(node.output);
    }
    for (size_t output = 0; output < whole.outputs.size(); ++output) {
      if (!computed.contains(whole.outputs[output].tensor)) continue;
      outputs.push_back(output);
      graph.outputs.push_back(whole.outputs[output]);
    }
  }

  Graph graph;
  std::vector<TensorId> fed;    // its inputs, as the whole graph numbers them
  std::vector<size_t> outputs;  // those of the whole graph that it computes
};

}  // namespace

Probe::Probe(const Graph& graph, const UsedSamples& samples, size_t most_samples)
    : graph_(graph),
      isa_(samples.isa),
      inputs_(load_probe_samples(graph, samples, most_samples)),
      expected_(inputs_.size()),
      frontier_(graph, inputs_, isa_) {
  SessionPool pool(graph, isa_, inputs_.size());
  parallel_for(inputs_.size(),
               [&](size_t sample, size_t worker) { expected_[sample] = pool.run(worker, inputs_[sample]); });
  for (size_t output = 0; output < graph.outputs.size(); ++output) {
    std::vector<Array> examples;
    for (const std::vector<Array>& outputs : expected_) examples.push_back(outputs[output]);
    parts_.push_back(find_parts(examples));
  }
}

double Probe::harm_of(size_t node, const std::function<void(Graph& tail)>& change) {
  frontier_.advance_to(node);
  GraphTail tail(graph_, node);
  if (tail.outputs.empty()) return 0;
  change(tail.graph);
  remove_dead_code(tail.graph);

  std::vector<std::vector<Array>> runs(inputs_.size());  // each sample's inputs, and then its outputs
  for (const TensorId id : tail.fed) {
    const std::vector<Array> values = frontier_.values(id, {});
    for (size_t sample = 0; sample < runs.size(); ++sample) runs[sample].push_back(values[sample]);
  }
  SessionPool pool(tail.graph, isa_, runs.size());
  parallel_for(runs.size(), [&](size_t sample, size_t worker) {
    runs[sample] = pool.run(worker, std::move(runs[sample]));
  });

  double worst_db = kIdenticalDb;
  for (size_t place = 0; place < tail.outputs.size(); ++place) {
    const size_t output = tail.outputs[place];
    OutputDeviation deviation(parts_[output]);
    for (size_t sample = 0; sample < runs.size(); ++sample)
      deviation.add(expected_[sample][output], runs[sample][place]);
    worst_db = std::min(worst_db, deviation.worst_sqnr_db());
  }
  return std::pow(10, -worst_db / 10);
}

}  // namespace qport::quantizer
