#include "evaluation/running/noise_inputs.h"

#include <cmath>
#include <random>

namespace qport {
namespace {

constexpr float kLevels = 256;

// Above 0 and below 1. The standard fixes the generator's numbers, but not those of its distributions.
float next_fraction(std::mt19937& random) { return (static_cast<float>(random() >> 9) + 0.5F) * 0x1p-23F; }

Array real_noise(const Shape& shape, const Preprocessing& pictures, NoiseSign sign, std::mt19937& random) {
  const bool known = !pictures.mean.empty() || !pictures.deviation.empty();
  const float mean = pictures.mean.empty() ? 0 : pictures.mean.front();
  const float deviation = pictures.deviation.empty() ? 1 : pictures.deviation.front();
  Array values({.shape = shape});
  for (float& value : values.mutable_values<float>()) {
    const float fraction = next_fraction(random);
    value = known ? (kLevels * fraction - mean) / deviation : 2 * fraction - 1;
    if (sign == NoiseSign::Positive) value = std::abs(value);
  }
  return values;
}

Array whole_noise(const TensorType& type, int64_t lowest, int64_t highest, std::mt19937& random) {
  std::vector<int64_t> values(type.elements());
  for (int64_t& value : values) value = lowest + static_cast<int64_t>(random() % (highest - lowest + 1));
  return Array::integers({type.dtype, type.shape, type.quant}, values);
}

Array noise_for(const TensorType& port, const Preprocessing& pictures, NoiseSign sign, std::mt19937& random) {
  if (port.dtype == DataType::F32) return real_noise(port.shape, pictures, sign, random);
  if (!port.quantized()) return whole_noise(port, 0, 1, random);
  const DataTypeInfo& codes = info(port.dtype);
  const int64_t lowest = sign == NoiseSign::Positive ? port.quant.zero_point(0) : codes.lowest_code;
  return whole_noise(port, lowest, codes.highest_code, random);
}

}  // namespace

std::vector<Array> noise_inputs(const Graph& graph, NoiseSign sign) {
  std::mt19937 random;  // NOLINT(cert-msc32-c, cert-msc51-cpp): it is meant to repeat
  std::vector<Array> inputs;
  for (const Port& port : graph.inputs) {
    const TensorType& type = graph.type(port.tensor);
    inputs.push_back(noise_for(type, graph.preprocessing, sign, random).in_layout(type.layout));
  }
  return inputs;
}

}  // namespace qport
