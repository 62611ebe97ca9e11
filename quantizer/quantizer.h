// Turns a float graph into an integer one that obeys a target's rules, and measures what that cost.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "evaluation/samples/samples.h"
#include "ir/target_rules.h"
#include "quantizer/options.h"

namespace qport {

struct OutputQuality {
  std::string name;
  double sqnr_db = 0;
};

// A tensor that was given more than the requested bits so that a limit would hold.
struct WidenedTensor {
  std::string name;
  DataType dtype = DataType::QS16;
};

struct QuantizeResult {
  Graph graph;

  // Against the float graph, on calibration samples.
  std::vector<OutputQuality> outputs;
  size_t measured_samples = 0;
  std::optional<double> top1_drop;  // points; only under max_drop
  bool limits_hold = true;          // min_sqnr and max_drop

  int integer_layers = 0;
  int refitted_layers = 0;
  std::vector<std::string> float_layers;
  std::vector<WidenedTensor> widened;
  double wide_mac_share = 0;  // of all multiply-accumulates, those with a 16-bit or float source
};

// The graph must already use only operators that the target has. The result does not depend on the thread
// count.
QuantizeResult quantize_graph(Graph graph, const Samples& samples, const TargetRules& rules = {},
                              const QuantizeOptions& options = {});

}  // namespace qport
