#include "quantizer/scales/exact_sums.h"

#include <array>
#include <set>

namespace qport::quantizer {
namespace {

// The noise at the outputs that rounding the tensor brings, for a step of 1. Zeros are exact.
double weight_of(const Calibration& calibration, TensorId tensor) {
  double weight = 0;
  for (const ChannelId channel : calibration.channels.of(tensor))
    weight +=
        calibration.importance[channel] * static_cast<double>(calibration.statistics[channel].nonzero());
  return weight;
}

double share_of_zeros(const Calibration& calibration, TensorId tensor) {
  double values = 0;
  double nonzero = 0;
  for (const ChannelId channel : calibration.channels.of(tensor)) {
    values += static_cast<double>(calibration.statistics[channel].values);
    nonzero += static_cast<double>(calibration.statistics[channel].nonzero());
  }
  return values > 0 ? 1 - nonzero / values : 0;
}

bool adds_codes(const Graph& graph, const Plan& plan, size_t index) {
  const Node& node = graph.nodes[index];
  const auto* binary = node.as<Binary>();
  return binary != nullptr && binary->is_any_of({BinaryKind::Add, BinaryKind::Sub}) &&
         plan.nodes[index].integer &&
         std::ranges::none_of(node.inputs, [&](TensorId id) { return graph.constant(id) != nullptr; });
}

// Sets of groups that have one step.
class SharedSteps {
 public:
  SharedSteps(const Calibration& calibration, const Plan& plan, std::span<const size_t> group_of,
              std::span<const float> steps)
      : calibration_(calibration),
        group_of_(group_of),
        sets_(steps.size()),
        steps_(steps.begin(), steps.end()),
        weights_(steps.size()) {
    for (TensorId id = 0; id < plan.tensors.size(); ++id) {
      if (!plan.tensors[id].has_codes || calibration.channels.count(id) == 0) continue;
      const std::optional<size_t> producer = calibration.uses.producer(id);
      const bool is_copy = producer && passes_values_on(calibration.graph.nodes[*producer].op);
      if (!is_copy) weights_[set_of(id)] += weight_of(calibration, id);
    }
  }

  // With only one operand in step, the sum is still exact wherever the other is zero.
  void align(const Node& sum) {
    const TensorId first = sum.inputs[0];
    const TensorId second = sum.inputs[1];
    const double rounding = weight_of(calibration_, sum.output);
    const std::array choices = {joined({sum.output, first, second}, rounding),
                                joined({sum.output, first}, rounding * share_of_zeros(calibration_, second)),
                                joined({sum.output, second}, rounding * share_of_zeros(calibration_, first))};
    const Union& best = *std::ranges::max_element(choices, {}, &Union::noise_removed);
    if (!(best.noise_removed > 0)) return;
    for (const size_t set : best.sets) sets_.unite(set, set_of(sum.output));
    steps_[set_of(sum.output)] = best.step;
    weights_[set_of(sum.output)] = best.weight;
  }

  float step_of(size_t group) { return steps_[sets_.find(group)]; }

 private:
  struct Union {
    std::set<size_t> sets;
    float step = 0;
    double weight = 0;
    double noise_removed = 0;
  };

  size_t set_of(TensorId tensor) { return sets_.find(group_of_[calibration_.channels.id(tensor, 0)]); }

  Union joined(std::initializer_list<TensorId> tensors, double weight_saved) {
    Union all = {.weight = -weight_saved};
    for (const TensorId tensor : tensors) all.sets.insert(set_of(tensor));
    for (const size_t set : all.sets) {
      all.step = std::max(all.step, steps_[set]);
      all.weight += weights_[set];
      all.noise_removed += weights_[set] * steps_[set] * steps_[set];
    }
    all.noise_removed -= all.weight * all.step * all.step;
    return all;
  }

  const Calibration& calibration_;
  std::span<const size_t> group_of_;
  DisjointSets sets_;
  std::vector<float> steps_;  // these two by the group that stands for a set
  std::vector<double> weights_;
};

}  // namespace

void make_sums_exact(const Calibration& calibration, const Plan& plan, std::span<const size_t> group_of,
                     std::span<float> steps) {
  SharedSteps shared(calibration, plan, group_of, steps);
  for (size_t index = 0; index < calibration.graph.nodes.size(); ++index) {
    if (adds_codes(calibration.graph, plan, index)) shared.align(calibration.graph.nodes[index]);
  }
  for (size_t group = 0; group < steps.size(); ++group) steps[group] = shared.step_of(group);
}

}  // namespace qport::quantizer
