// Builds the integer graph that a plan describes, with its weights rounded to the nearest codes.
#pragma once

#include "quantizer/calibration/calibration.h"
#include "quantizer/plan.h"
#include "quantizer/weights/layer_weights.h"

namespace qport::quantizer {

struct Assembly {
  struct Layer {
    size_t float_node;
    size_t node;
    DataType filter_type;
    bool per_channel;
    bool paired_products;
    bool refitted = false;
  };

  LayerWeights weights_of(const Graph& float_graph, const Layer& layer) const;
  void set_weights(const Layer& layer, const IntegerWeights& weights);

  Graph graph;                // the float weights are still in it, unused
  std::vector<Layer> layers;  // the integer ones, in order
};

Assembly assemble(const Calibration& calibration, const Plan& plan, const Settings& settings);

}  // namespace qport::quantizer
