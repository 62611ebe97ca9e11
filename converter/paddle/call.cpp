#include "converter/paddle/call.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "converter/paddle/element_types.h"
#include "support/limits.h"

namespace qport::paddle {
namespace {

// No size is larger, so nothing is lost, and the product of two settings cannot overflow.
constexpr double kLargestSetting = std::numeric_limits<int32_t>::max();
constexpr double kLargestInt64 = 0x1.fffffffffffffp62;

std::vector<int64_t> saturated(std::span<const double> numbers, double largest) {
  std::vector<int64_t> integers;
  integers.reserve(numbers.size());
  for (const double number : numbers) {
    require(!std::isnan(number), "NaN stands where a whole number is expected");
    integers.push_back(static_cast<int64_t>(std::clamp(number, -largest - 1, largest)));
  }
  return integers;
}

void append_values(std::vector<double>& numbers, const Array& array) {
  if (array.dtype() == DataType::F32) {
    numbers.insert(numbers.end(), array.values<float>().begin(), array.values<float>().end());
    return;
  }
  for (const int64_t value : array.to_integers()) numbers.push_back(static_cast<double>(value));
}

}  // namespace

std::vector<std::string> split_words(std::string_view words) {
  std::vector<std::string> list;
  while (!words.empty()) {
    const size_t length = std::min(words.find(' '), words.size());
    list.emplace_back(words.substr(0, length));
    words.remove_prefix(std::min(length + 1, words.size()));
  }
  return list;
}

std::span<const std::string> Call::variables(std::string_view slot) const {
  const auto found = operation_.inputs.find(slot);
  if (found == operation_.inputs.end()) return {};
  return found->second;
}

TensorId Call::as_paddle_holds_it(TensorId id) {
  const TensorType type = build.peek(id);
  if (!type.quantized()) return id;
  std::vector<double> steps(quantization_channels(type).size);
  for (int64_t c = 0; c < std::ssize(steps); ++c) steps[c] = type.quant.step(c);
  TensorId divisor = constant(DataType::F32, {std::ssize(steps)}, steps);
  if (type.quant.per_channel()) divisor = lower::along_axis(build, divisor, type.quant.axis, build.rank(id));
  return build.unary({FunctionKind::Round}, build.binary(BinaryKind::Div, build.convert(id, {}), divisor));
}

TensorId Call::stored_input(std::string_view slot) {
  require(!variables(slot).empty(), "its operand '{}' is missing", slot);
  return build.tensor(variables(slot).front());
}

TensorId Call::input(std::string_view slot) { return as_paddle_holds_it(stored_input(slot)); }

lower::OptionalId Call::optional_input(std::string_view slot) {
  if (variables(slot).empty()) return std::nullopt;
  return input(slot);
}

std::vector<TensorId> Call::inputs(std::string_view slot) {
  require(!variables(slot).empty(), "its operands '{}' are missing", slot);
  std::vector<TensorId> tensors;
  for (const std::string& name : variables(slot)) tensors.push_back(as_paddle_holds_it(build.tensor(name)));
  return tensors;
}

std::vector<double> Call::numbers(std::string_view names) {
  for (const std::string& name : split_words(names)) {
    if (!variables(name).empty()) {
      std::vector<double> values;
      for (const TensorId id : inputs(name)) append_values(values, build.known(id, text("'{}'", name)));
      return values;
    }
    const auto found = operation_.attributes.find(name);
    if (found != operation_.attributes.end() && !found->second.numbers.empty()) return found->second.numbers;
  }
  return {};
}

lower::OptionalId Call::computed_sizes(std::string_view names) {
  for (const std::string& name : split_words(names)) {
    if (variables(name).empty()) continue;
    std::vector<TensorId> parts = inputs(name);
    const auto follows_sizes = [&](TensorId id) { return build.follows_sizes(id); };
    const auto is_constant = [&](TensorId id) { return build.is_constant(id); };
    if (std::ranges::none_of(parts, follows_sizes) || !std::ranges::all_of(parts, is_constant)) break;
    for (TensorId& part : parts)
      part = build.reshape(lower::cast(build, part, DataType::I64), {Reshape::kRemaining});
    const TensorId sizes = build.add(Concat{0}, parts);
    return build.follows_sizes(sizes) ? std::optional(sizes) : std::nullopt;
  }
  return std::nullopt;
}

std::vector<float> Call::reals(std::string_view names) {
  const std::vector<double> values = numbers(names);
  return {values.begin(), values.end()};
}

std::vector<int64_t> Call::integers(std::string_view names) {
  return saturated(numbers(names), kLargestSetting);
}

float Call::real(std::string_view names, float fallback) {
  const std::vector<float> values = reals(names);
  require(values.size() <= 1, "'{}' has {} values where one is expected", names, values.size());
  return values.empty() ? fallback : values.front();
}

int64_t Call::integer(std::string_view names, int64_t fallback) {
  const std::vector<int64_t> values = integers(names);
  require(values.size() <= 1, "'{}' has {} values where one is expected", names, values.size());
  return values.empty() ? fallback : values.front();
}

bool Call::flag(std::string_view names, bool fallback) { return integer(names, fallback ? 1 : 0) != 0; }

std::string Call::word(std::string_view names, std::string_view fallback) const {
  for (const std::string& name : split_words(names)) {
    const auto found = operation_.attributes.find(name);
    if (found != operation_.attributes.end() && !found->second.word.empty()) return found->second.word;
  }
  return std::string(fallback);
}

std::optional<StoredType> Call::element_type(std::string_view names) {
  if (const std::string name = word(names); !name.empty()) {
    if (name.starts_with("Undefined")) return std::nullopt;
    return element_type_named(name);
  }
  const int64_t code = integer(names, -1);
  if (code < 0) return std::nullopt;
  return element_type_of_code(code);
}

int64_t Call::axis_of(TensorId x, std::string_view names, int64_t fallback) {
  return normalize_axis(integer(names, fallback), build.rank(x));
}

Size2 Call::size2(std::string_view names) {
  const std::vector<int64_t> values = integers(names);
  if (values.empty()) return {};
  require(values.size() <= 2 && std::ranges::min(values) > 0 && std::ranges::max(values) <= kMaxWindowValue,
          "'{}' is {}, but must be a height and a width from 1 to {}", names, to_string(values),
          kMaxWindowValue);
  return {values.front(), values.back()};
}

bool Call::channels_last() const {
  const std::string layout = word("data_format data_layout", "NCHW");
  if (layout.starts_with("NC") || layout == "AnyLayout") return false;
  require(layout.starts_with('N') && layout.ends_with('C'), "the data format '{}' is not supported", layout);
  return true;
}

void Call::require_unset(std::string_view names) {
  for (const std::string& name : split_words(names)) {
    const std::vector<double> values = numbers(name);
    require(word(name).empty() && std::ranges::count(values, 0.0) == std::ssize(values),
            "the attribute '{}' is set, which is not supported; export the model before it is optimized",
            name);
  }
}

TensorId Call::constant(DataType dtype, Shape shape, std::span<const double> values) {
  const TensorType type{dtype, std::move(shape)};
  check_type(type);
  require(type.elements() == std::ssize(values), "{} values do not fill the shape {}", values.size(),
          to_string(type.shape));
  if (dtype == DataType::F32) {
    return build.constant(Array::floats(type.shape, std::vector<float>(values.begin(), values.end())));
  }
  const double largest = dtype == DataType::I32 ? kLargestSetting : kLargestInt64;
  return build.constant(Array::integers(type, saturated(values, largest)));
}

}  // namespace qport::paddle
