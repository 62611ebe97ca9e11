#include "quantizer/quantizer.h"
#include "support/messages.h"

namespace qport {

QuantizeResult quantize_graph(Graph, const Samples&, const TargetRules&, const QuantizeOptions&) {
  refuse("this build cannot quantize");
}

}  // namespace qport
