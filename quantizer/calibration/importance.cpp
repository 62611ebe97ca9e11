// How much each channel's error matters, carried backwards from the outputs in closed form. Errors are
// taken to be independent, so each step multiplies by a mean squared derivative.
#include <cmath>
#include <set>

#include "quantizer/calibration/calibration.h"
#include "quantizer/calibration/gates.h"
#include "runtime/reference/reference.h"

namespace qport::quantizer {
namespace {

// A channel that calibration never saw active may yet be, so no slope counts as zero. A judgement.
constexpr double kLeastSquaredSlope = 1e-3;
// Keeps products along a deep network within the range of a double.
constexpr double kLeastImportance = 1e-100;
constexpr double kMostImportance = 1e100;

double square(double value) { return value * value; }

class Propagation {
 public:
  explicit Propagation(const Calibration& calibration)
      : graph_(calibration.graph),
        uses_(calibration.uses),
        channels_(calibration.channels),
        statistics_(calibration.statistics),
        importance_(channels_.total()),
        mean_squares_(graph_.tensors.size()) {
    for (TensorId id = 0; id < mean_squares_.size(); ++id) {
      for (const ChannelId channel : channels_.of(id))
        mean_squares_[id] += statistics_[channel].mean_square() / static_cast<double>(channels_.count(id));
    }
  }

  std::vector<double> run() {
    for (const Port& port : graph_.outputs) seed(port.tensor);
    for (size_t index = graph_.nodes.size(); index-- > 0;) {
      const Node& node = graph_.nodes[index];
      for (const ChannelId channel : channels_.of(node.output)) bound(importance_[channel]);
      if (const std::optional<GatedActivation> gated = gated_activation(graph_, uses_, index))
        through_gate(*gated, node.output);
      for (size_t operand = 0; operand < node.inputs.size(); ++operand) {
        if (channels_.count(node.inputs[operand]) == 0 || counted_.contains({index, node.inputs[operand]}))
          continue;
        if (is_layer(node.op) && operand == kSource) {
          through_filter(node);
        } else if (node.as<Normalize>() != nullptr) {
          through_normalization(node);
        } else {
          through_operator(index, operand);
        }
      }
    }
    for (double& value : importance_) bound(value);
    return importance_;
  }

 private:
  static void bound(double& value) {
    value = value > kLeastImportance ? std::min(value, kMostImportance) : kLeastImportance;
  }

  double elements_of(TensorId id) const {
    return static_cast<double>(std::max<int64_t>(graph_.type(id).elements(), 1));
  }
  double elements_per_channel(TensorId id) const {
    return elements_of(id) / static_cast<double>(std::max<int64_t>(channels_.count(id), 1));
  }

  void seed(TensorId output) {
    double energy = 0;
    for (const ChannelId channel : channels_.of(output))
      energy += statistics_[channel].mean_square() * elements_per_channel(output);
    for (const ChannelId channel : channels_.of(output)) importance_[channel] += energy > 0 ? 1 / energy : 1;
  }

  double before_activation(const Node& node, ChannelId result) const {
    const Function* activation = activation_of(node.op);
    return importance_[result] *
           (activation != nullptr ? mean_squared_slope(*activation, statistics_[result]) : 1);
  }

  // An error in x takes both ways to the product, so the two derivatives add up before they are squared.
  // Taken apart, they would be off by a factor at every such activation.
  void through_gate(const GatedActivation& gated, TensorId product) {
    if (channels_.axis(gated.x) != channels_.axis(product) ||
        (gated.slopes.size() > 1 && channels_.axis(product) != 1))
      return;
    for (const size_t node : gated.nodes) counted_.emplace(node, gated.x);
    for (int64_t c = 0; c < channels_.count(product); ++c) {
      const ChannelId channel = channels_.id(gated.x, c);
      const double slope =
          statistics_[channel].mean_of([&](float x) { return square(gated.derivative(c, x)); });
      importance_[channel] += importance_[channels_.id(product, c)] * std::max(slope, kLeastSquaredSlope);
    }
  }

  void through_filter(const Node& layer) {
    const TensorId source = layer.inputs[kSource];
    const FilterShape shape(graph_, layer);
    const double uses_of_filter = static_cast<double>(multiply_accumulates(graph_, layer)) /
                                  static_cast<double>(shape.outputs * shape.fan_in()) /
                                  elements_per_channel(source);
    std::vector<double> of_outputs(shape.outputs);
    for (int64_t o = 0; o < shape.outputs; ++o)
      of_outputs[o] = before_activation(layer, channels_.id(layer.output, o));
    shape.for_each_kernel(
        graph_.constant(layer.inputs[kFilter])->values<float>(),
        [&](int64_t output, int64_t channel, std::span<const float> taps) {
          const double energy = std::inner_product(taps.begin(), taps.end(), taps.begin(), 0.0);
          importance_[channels_.id(source, channel)] += of_outputs[output] * energy * uses_of_filter;
        });
  }

  double mean_square(TensorId id, int64_t index, int64_t channels) const {
    const Array* constant = graph_.constant(id);
    if (constant == nullptr)
      return statistics_[channels_.id(id, channels_.count(id) == channels ? index : 0)].mean_square();
    const std::span<const float> values = constant->values<float>();
    if (std::ssize(values) == channels) return square(values[index]);
    return values.empty() ? 0 : square(values[index % std::ssize(values)]);
  }

  double whole_mean_square(TensorId id) const { return channels_.count(id) == 0 ? 1 : mean_squares_[id]; }

  // Each value is divided by its line's deviation, for which that of the channel or the tensor stands in.
  void through_normalization(const Node& node) {
    const TensorId input = node.inputs[0];
    const std::optional<int64_t> axis = channels_.axis(input);
    const bool across_channels = !axis || *axis >= node.as<Normalize>()->first_axis;
    const double mean = mean_importance(node);
    for (int64_t c = 0; c < channels_.count(input); ++c) {
      const ChannelStatistics& values = statistics_[channels_.id(input, c)];
      const double variance =
          across_channels ? whole_mean_square(input) : values.mean_square() - square(values.mean());
      importance_[channels_.id(input, c)] +=
          (axis == channels_.axis(node.output) ? importance_[channels_.id(node.output, c)] : mean) /
          (std::max(variance, 0.0) + node.as<Normalize>()->epsilon);
    }
  }

  double mean_importance(const Node& node) const {
    double mean = channels_.count(node.output) == 0 ? 1 : 0;  // an index has no error to measure
    for (const ChannelId to : channels_.of(node.output))
      mean += before_activation(node, to) / static_cast<double>(channels_.count(node.output));
    return mean;
  }

  double squared_derivative(const Node& node, size_t operand, ChannelId channel) const {
    if (const auto* unary = node.as<Unary>()) {
      const ChannelStatistics& values = statistics_[channel];
      const float nudge = std::max(values.range.width() / 512, 1e-6F);
      const double slope = values.mean_of([&](float x) {
        const float rise =
            reference::evaluate(unary->function, x + nudge) - reference::evaluate(unary->function, x - nudge);
        return std::isfinite(rise) ? square(rise / (2 * nudge)) : 0;
      });
      return std::max(slope, square(kLeastSquaredSlope));
    }
    // An error in one factor meets a whole row or column of the other.
    if (node.as<MatMul>() != nullptr) {
      const double meetings =
          static_cast<double>(multiply_accumulates(graph_, node)) / elements_of(node.inputs[operand]);
      return whole_mean_square(node.inputs[1 - operand]) * meetings;
    }
    if (const auto* softmax = node.as<Softmax>())
      return softmax->logarithm ? 1 : whole_mean_square(node.output);
    const auto* binary = node.as<Binary>();
    if (binary != nullptr && binary->kind == BinaryKind::Div && operand == 0 &&
        whole_mean_square(node.inputs[1]) > 0)
      return 1 / whole_mean_square(node.inputs[1]);
    if (binary == nullptr || binary->kind != BinaryKind::Mul) return 1;
    const TensorId input = node.inputs[operand];
    return mean_square(node.inputs[1 - operand], static_cast<int64_t>(channel - channels_.id(input, 0)),
                       channels_.count(input));
  }

  void through_operator(size_t index, size_t operand) {
    const Node& node = graph_.nodes[index];
    const TensorId input = node.inputs[operand];
    const std::vector<ChannelLink>& links = channels_.links(index, operand);
    const double fan_out = elements_per_channel(node.output) / elements_per_channel(input);
    for (const auto [from, to] : links) {
      importance_[from] += before_activation(node, to) * squared_derivative(node, operand, from) * fan_out;
    }
    if (!links.empty()) return;
    // The values that a reduction reads share its result's importance, as those of a pool do.
    const double share = node.as<Reduce>() == nullptr ? 1 : elements_of(node.output) / elements_of(input);
    const double mean = mean_importance(node) * share;
    for (const ChannelId from : channels_.of(input))
      importance_[from] += mean * squared_derivative(node, operand, from);
  }

  const Graph& graph_;
  const Uses& uses_;
  const Channels& channels_;
  const Statistics& statistics_;
  std::vector<double> importance_;
  std::vector<double> mean_squares_;               // by tensor
  std::set<std::pair<size_t, TensorId>> counted_;  // nodes with an operand that has had its share already
};

}  // namespace

double mean_squared_slope(const Function& activation, const ChannelStatistics& result) {
  constexpr double kSwishSlopeBelowZero = 0.2;  // SiLU's runs from -0.1 to 0.5 there
  if (activation.is_identity()) return 1;
  const double mean = result.mean_of([&](float y) -> double {
    switch (activation.kind) {
      case FunctionKind::Clamp: return y > activation.low && y + result.bin_width < activation.high ? 1 : 0;
      case FunctionKind::Sigmoid: return square(y * (1 - y));
      case FunctionKind::Leaky: return y > 0 ? 1 : square(activation.slope);
      default: return y > 0 ? 1 : square(kSwishSlopeBelowZero);
    }
  });
  return std::max(mean,
                  activation.kind == FunctionKind::Sigmoid ? square(kLeastSquaredSlope) : kLeastSquaredSlope);
}

std::vector<double> estimate_importance(const Calibration& calibration) {
  return Propagation(calibration).run();
}

}  // namespace qport::quantizer
