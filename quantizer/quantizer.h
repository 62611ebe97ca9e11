// Turns a float graph into an integer one that obeys a target's rules, and measures what that cost.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "evaluation/samples.h"
#include "ir/graph.h"
#include "ir/target_rules.h"

namespace qport {

// How an activation's range is chosen from its histogram.
enum class RangeMethod : uint8_t { Mse, MinMax, Percentile, Kl };

struct QuantizeOptions {
  RangeMethod method = RangeMethod::Mse;
  double percentile = 99.999;
  std::optional<DataType> weights;  // both default to the target's own
  std::optional<DataType> activations;
  bool symmetric_activations = false;
  bool per_tensor = false;  // one scale for each filter and each activation

  bool equalize = true;
  bool correct_bias = true;
  bool refit = true;
  bool fast = false;  // nothing goes layer by layer: no refit, and biases are corrected from the statistics

  std::vector<std::string> keep_float;  // shell patterns for node and tensor names
  std::optional<double> min_sqnr;       // dB, of the worst output
  std::optional<double> max_drop;       // points of top-1; the samples need labels

  std::string isa;  // for the sessions that it runs
};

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
