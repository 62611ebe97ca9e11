#include "exporters/common/read_back.h"

#include <algorithm>
#include <cmath>

#include "runtime/session.h"
#include "support/messages.h"

namespace qport {
namespace {

constexpr double kLeastSqnr = 60;
// An output that is itself only rounding error, such as the mean of centred values, has no signal to speak
// of.
constexpr double kNegligibleError = 1e-6;
// Rounding may turn a near tie the other way.
constexpr double kMostChangedIntegers = 0.01;

// Noise in the range of a preprocessed picture. Integer inputs get 0 and 1, which any axis can take.
Array seeded_input(const TensorType& type, const Preprocessing& steps) {
  uint32_t state = 1;
  const auto next_pixel = [&] {
    state = state * 1664525U + 1013904223U;
    return static_cast<float>(state >> 8) / (1 << 16);
  };
  if (type.dtype != DataType::F32) {
    std::vector<int64_t> bits(type.elements());
    for (int64_t& bit : bits) bit = next_pixel() < 128 ? 0 : 1;
    return Array::integers(type, bits);
  }
  const float mean = steps.mean.empty() ? 0 : steps.mean[0];
  const float deviation = steps.deviation.empty() ? 255 : steps.deviation[0];
  Array values(type);
  for (float& value : values.mutable_values<float>()) value = (next_pixel() - mean) / deviation;
  return values;
}

struct Difference {
  double signal = 0;
  double noise = 0;
  double changed = 0;
  double count = 0;

  double sqnr() const { return noise == 0 ? kInfinity : 10 * std::log10(signal / noise); }
};

Difference difference(const Array& expected_values, const Array& actual_values) {
  const Array expected = dequantize(expected_values);
  const Array actual = dequantize(actual_values);
  Difference sum = {.count = static_cast<double>(expected.elements())};
  for (size_t i = 0; i < expected.values<float>().size(); ++i) {
    const double wanted = expected.values<float>()[i];
    const double found = actual.values<float>()[i];
    // The seeded input may lie outside the domain of a root or a logarithm.
    if (!std::isfinite(wanted)) continue;
    sum.signal += wanted * wanted;
    sum.noise += std::isfinite(found) ? (wanted - found) * (wanted - found) : kInfinity;
    sum.changed += wanted == found ? 0 : 1;
  }
  return sum;
}

// One for each output.
std::vector<Difference> differences(const Graph& model, const Graph& read_back) {
  const std::vector<Array> inputs = seeded_inputs(model);
  const std::vector<Array> expected = Session(model).run(inputs);
  const std::vector<Array> actual = Session(read_back).run(inputs);
  std::vector<Difference> found;
  for (size_t i = 0; i < expected.size(); ++i) found.push_back(difference(expected[i], actual[i]));
  return found;
}

double worst_sqnr(const std::vector<Difference>& outputs) {
  return std::ranges::min(outputs, {}, &Difference::sqnr).sqnr();
}

}  // namespace

std::vector<Array> seeded_inputs(const Graph& model) {
  std::vector<Array> inputs;
  for (const Port& port : model.inputs) {
    inputs.push_back(seeded_input(model.type(port.tensor), model.preprocessing));
  }
  return inputs;
}

double measure_read_back(const Graph& model, const Graph& read_back) {
  return worst_sqnr(differences(model, read_back));
}

double check_read_back(const Graph& model, const Graph& read_back) {
  const std::vector<Difference> outputs = differences(model, read_back);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Difference& found = outputs[i];
    const bool agrees =
        model.type(model.outputs[i].tensor).dtype == DataType::F32
            ? found.sqnr() >= kLeastSqnr || std::sqrt(found.noise / found.count) <= kNegligibleError
            : found.changed <= kMostChangedIntegers * found.count;
    require(agrees,
            "when the export is read back, output '{}' agrees with the model to only {:.1f} dB, where {} are "
            "required; cut the model with --outputs to find the node at which they part",
            model.outputs[i].name, found.sqnr(), kLeastSqnr);
  }
  return worst_sqnr(outputs);
}

}  // namespace qport
