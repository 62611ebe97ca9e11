#include "test/common/helpers.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>

namespace qport::test {
namespace {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();

}  // namespace

// The high half of a 64-bit linear congruential generator, with Knuth's constants.
uint64_t Random::next() {
  state_ = state_ * 6364136223846793005U + 1442695040888963407U;
  return state_ >> 32;
}

int64_t Random::integer(int64_t lowest, int64_t highest) {
  return lowest + static_cast<int64_t>((next() * static_cast<uint64_t>(highest - lowest + 1)) >> 32);
}

float Random::real(float lowest, float highest) {
  return lowest + (highest - lowest) * static_cast<float>(next() >> 8) / (1 << 24);
}

Array Random::floats(Shape shape, float lowest, float highest) {
  Array array({.shape = std::move(shape)});
  for (float& value : array.mutable_values<float>()) value = real(lowest, highest);
  return array;
}

Array Random::codes(const TensorType& type) {
  std::vector<int64_t> values(type.elements());
  const DataTypeInfo& limits = info(type.dtype);
  for (int64_t& value : values) value = integer(limits.lowest_code, limits.highest_code);
  return Array::integers({type.dtype, type.shape, type.quant}, values).in_layout(type.layout);
}

std::vector<float> to_floats(const Array& array) {
  const Array real = dequantize(array);
  return {real.values<float>().begin(), real.values<float>().end()};
}

double sqnr(const Array& expected, const Array& actual) {
  if (expected.shape() != actual.shape()) return -kUnbounded;
  const std::vector<float> wanted = to_floats(expected);
  const std::vector<float> found = to_floats(actual);
  double signal = 0;
  double noise = 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    const double error = double{wanted[i]} - found[i];
    signal += double{wanted[i]} * wanted[i];
    noise += error * error;
  }
  if (std::isnan(noise)) return -kUnbounded;
  return noise == 0 ? kUnbounded : 10 * std::log10(signal / noise);
}

double sqnr(std::span<const Array> expected, std::span<const Array> actual) {
  if (expected.size() != actual.size()) return -kUnbounded;
  double worst = kUnbounded;
  for (size_t i = 0; i < expected.size(); ++i) worst = std::min(worst, sqnr(expected[i], actual[i]));
  return worst;
}

ScratchFolder::ScratchFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "qport-test-XXXXXX";
  require(mkdtemp(pattern.data()) != nullptr, "cannot make {}", pattern);
  path_ = pattern;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace qport::test
