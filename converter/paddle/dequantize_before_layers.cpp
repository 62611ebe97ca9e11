// PaddleSlim's older export runs a layer on bare codes and scales the result afterwards:
//
//   dequantize(layer(quantize(x), codes))   becomes   layer(dequantize(quantize(x)), dequantize(codes))
//
// The two are equal because a layer is linear, and the second is the form that the passes make integer.
#include <algorithm>
#include <array>
#include <cmath>

#include "converter/paddle/program.h"

namespace qport::paddle {
namespace {

struct LayerSlots {
  std::string_view type;
  const char* source;
  const char* weight;
  const char* result;
  double weight_channel_axis;
};

constexpr auto kLayers = std::to_array<LayerSlots>({
    {"conv2d", "Input", "Filter", "Output", 0},
    {"depthwise_conv2d", "Input", "Filter", "Output", 0},
    {"conv2d_transpose", "Input", "Filter", "Output", 1},
    {"mul", "X", "Y", "Out", 1},
    {"matmul", "X", "Y", "Out", 1},
    {"matmul_v2", "X", "Y", "Out", 1},
});

constexpr const char* kPerTensor = "fake_dequantize_max_abs";
constexpr const char* kPerChannel = "fake_channel_wise_dequantize_max_abs";

// Empty when there is none.
std::string variable(const Slots& slots, std::string_view slot, size_t index = 0) {
  const auto found = slots.find(slot);
  return found != slots.end() && index < found->second.size() ? found->second[index] : "";
}

double number(const Operation& operation, std::string_view name, double fallback, size_t index = 0) {
  const auto found = operation.attributes.find(name);
  const bool present = found != operation.attributes.end() && index < found->second.numbers.size();
  return present ? found->second.numbers[index] : fallback;
}

double largest_code(double bits) { return std::exp2(bits - 1) - 1; }

class Mover {
 public:
  std::vector<Operation> run(std::vector<Operation> original) {
    for (Operation& operation : original) {
      if (!try_move(operation)) append(std::move(operation));
    }
    return std::move(operations_);
  }

 private:
  void append(Operation operation) {
    for (const auto& [slot, names] : operation.outputs) {
      for (const std::string& name : names) writers_[name] = operations_.size();
    }
    operations_.push_back(std::move(operation));
  }

  // The last operation so far that wrote the variable.
  const Operation* writer(const std::string& name) const {
    const auto found = writers_.find(name);
    return found == writers_.end() ? nullptr : &operations_[found->second];
  }

  // The layer is copied; import skips the original when nothing else reads it.
  bool try_move(const Operation& dequantize) {
    if (dequantize.type != kPerTensor && dequantize.type != kPerChannel) return false;
    const Operation* layer = writer(variable(dequantize.inputs, "X"));
    if (!layer || layer->inputs.contains("Bias") || layer->inputs.contains("ResidualData")) return false;
    const auto* slots = std::ranges::find(kLayers, layer->type, &LayerSlots::type);
    if (slots == kLayers.end()) return false;
    const Operation* quantize = writer(variable(layer->inputs, slots->source));
    if (!quantize || quantize >= layer || !quantize->type.starts_with("fake_quantize")) return false;

    const bool per_channel = dequantize.type == kPerChannel;
    const std::string scale =
        per_channel ? variable(dequantize.inputs, "Scales", 1) : variable(dequantize.inputs, "Scale");
    if (scale.empty()) return false;
    const double source_range = largest_code(per_channel ? number(dequantize, "quant_bits", 8, 1)
                                                         : number(*quantize, "bit_length", 8));

    const std::string result = variable(dequantize.outputs, "Out");
    const std::string source = result + ".real_source";
    const std::string weight = result + ".real_weight";
    Operation moved = *layer;
    Operation real_source{kPerTensor,
                          {{"X", {variable(layer->inputs, slots->source)}}, {"Scale", {scale}}},
                          {{"Out", {source}}},
                          {{"max_range", {{source_range}}}}};
    Operation real_weight{
        dequantize.type, {{"X", {variable(layer->inputs, slots->weight)}}}, {{"Out", {weight}}}};
    if (per_channel) {
      const bool transposed = number(*layer, "transpose_Y", 0) + number(*layer, "trans_y", 0) != 0;
      real_weight.inputs["Scales"] = {variable(dequantize.inputs, "Scales")};
      real_weight.attributes = {{"quant_bits", {{number(dequantize, "quant_bits", 8)}}},
                                {"quant_axis", {{transposed ? 0 : slots->weight_channel_axis}}}};
    } else {
      // The weight's own threshold is hidden in max_range, which is both largest codes over that threshold.
      const double threshold = source_range * source_range / number(dequantize, "max_range", 1);
      real_weight.attributes = {{"Scale", {{threshold}}}, {"max_range", {{source_range}}}};
    }
    moved.inputs[slots->source] = {source};
    moved.inputs[slots->weight] = {weight};
    moved.outputs[slots->result] = {result};
    append(std::move(real_source));
    append(std::move(real_weight));
    append(std::move(moved));
    return true;
  }

  std::vector<Operation> operations_;
  std::unordered_map<std::string, size_t> writers_;
};

}  // namespace

void dequantize_before_layers(Program& program) {
  program.operations = Mover().run(std::move(program.operations));
}

}  // namespace qport::paddle
