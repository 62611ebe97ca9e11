// Which nodes run on integers, and in which types.
#pragma once

#include <set>
#include <vector>

#include "ir/target_rules.h"
#include "quantizer/options.h"

namespace qport::quantizer {

// The options, with the target's defaults filled in and its limits checked.
struct Settings {
  Settings(const TargetRules& target, const QuantizeOptions& chosen);

  bool per_channel_activations() const { return rules.per_channel_activations && !options.per_tensor; }
  bool per_channel_filter(const Node& layer) const;

  const TargetRules& rules;
  const QuantizeOptions& options;
  DataType weights;
  DataType activations;
};

// What mixed precision has granted.
struct Widening {
  std::set<TensorId> wide_tensors;
  std::set<size_t> float_layers;  // or products
};

struct Plan {
  Plan(const Graph& graph, const Settings& settings, const Widening& widening = {});

  struct NodePlan {
    bool integer = false;
    bool writes_codes = false;    // an integer layer may write F32 instead, and a float softmax codes
    bool rounds_filters = false;  // a Recurrent, which computes in float all the same
    DataType filter_type = DataType::QS8;
  };
  struct TensorPlan {
    bool has_codes = false;  // some node reads or writes it quantized
    bool read_as_codes = false;
    bool in_product = false;  // an integer MatMul reads it, so it has one scale
    bool symmetric = false;
    bool is_shown = false;       // an output is made of its values, only moved
    bool is_normalized = false;  // a normalization reads it, perhaps moved, pooled or added to others
    bool before_layers = true;   // it is the model's input, or made from that without a layer
    DataType dtype = DataType::QS8;
  };

  std::vector<NodePlan> nodes;
  std::vector<TensorPlan> tensors;
};

// Refuses a pattern that matches nothing, since that is most likely a typing error.
void check_keep_float_patterns(const Graph& graph, const std::vector<std::string>& patterns);

}  // namespace qport::quantizer
