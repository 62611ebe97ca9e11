#include "quantizer/weights/recurrent.h"

#include <algorithm>
#include <cmath>

namespace qport::quantizer {

void round_recurrent_filters(Graph& graph, Node& node) {
  const auto highest_code = static_cast<float>(info(DataType::QS8).highest_code);
  for (const RecurrentInput operand : {kSequenceFilter, kStateFilter}) {
    const Array filter = *graph.constant(node.inputs[operand]);
    const int64_t length = filter.shape()[1];
    Quantization quant;
    for (int64_t row = 0; row < filter.shape()[0]; ++row) {
      float largest = 0;
      for (const float weight : filter.values<float>().subspan(row * length, length)) {
        largest = std::max(largest, std::abs(weight));
      }
      quant.factors.push_back(std::max(largest / highest_code, std::numeric_limits<float>::min()));
    }
    node.inputs[operand] =
        graph.add_constant(quantize(filter, DataType::QS8, quant), graph.tensors[node.inputs[operand]].name);
  }
}

}  // namespace qport::quantizer
