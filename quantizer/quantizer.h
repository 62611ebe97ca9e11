// Turns a float graph into an integer one that obeys a target's rules.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "evaluation/samples/samples.h"
#include "ir/target_rules.h"
#include "quantizer/options.h"

namespace qport {

// A tensor that was given more than the requested bits so that a limit would hold.
struct WidenedTensor {
  std::string name;
  DataType dtype = DataType::QS16;
};

struct QuantizeResult {
  Graph graph;

  bool limits_hold = true;

  int integer_layers = 0;
  int refitted_layers = 0;
  std::vector<std::string> float_layers;
  std::vector<WidenedTensor> widened;
  double wide_mac_share = 0;  // of all multiply-accumulates, those with a 16-bit or float source
};

// Whether a model is accurate enough. How that is measured is the caller's matter.
using LimitCheck = std::function<bool(const Graph& model)>;

// The graph must already use only operators that the target has. While the limits do not hold, tensors are
// widened. The result does not depend on the thread count.
QuantizeResult quantize_graph(Graph graph, const Samples& samples, const TargetRules& rules = {},
                              const QuantizeOptions& options = {}, const LimitCheck& limits_hold = {});

}  // namespace qport
