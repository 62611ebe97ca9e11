#include "converter/common/stored_types.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "support/messages.h"

namespace qport {
namespace {

static_assert(std::endian::native == std::endian::little);

struct Half {
  uint16_t bits;

  explicit operator float() const {
    constexpr int kFractionBits = 10;
    constexpr int kImplicitOne = 1 << kFractionBits;
    constexpr int kTopExponent = 31;
    constexpr int kBias = 15;
    const int exponent = (bits >> kFractionBits) & kTopExponent;
    const int fraction = bits & (kImplicitOne - 1);
    float magnitude = fraction == 0 ? std::numeric_limits<float>::infinity() : std::nanf("");
    if (exponent != kTopExponent) {
      const int significand = exponent == 0 ? 2 * fraction : kImplicitOne + fraction;
      magnitude = std::ldexp(static_cast<float>(significand), exponent - kBias - kFractionBits);
    }
    return std::bit_cast<int16_t>(bits) < 0 ? -magnitude : magnitude;
  }
};

struct BrainFloat {
  uint16_t bits;

  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

// Calls visit(Stored{}, Widened{}).
template <class Visitor>
auto with_types(StoredType type, Visitor&& visit) {
  switch (type) {
    case StoredType::Bool:
    case StoredType::U8: return visit(uint8_t{}, int32_t{});
    case StoredType::I8: return visit(int8_t{}, int32_t{});
    case StoredType::I16: return visit(int16_t{}, int32_t{});
    case StoredType::U16: return visit(uint16_t{}, int32_t{});
    case StoredType::I32: return visit(int32_t{}, int32_t{});
    case StoredType::U32: return visit(uint32_t{}, int64_t{});
    case StoredType::I64:
    case StoredType::U64: return visit(int64_t{}, int64_t{});
    case StoredType::F16: return visit(Half{}, float{});
    case StoredType::BF16: return visit(BrainFloat{}, float{});
    case StoredType::F64: return visit(double{}, float{});
    case StoredType::F32: break;
  }
  return visit(float{}, float{});
}

}  // namespace

size_t stored_size(StoredType type) {
  return with_types(type, [](auto stored, auto) { return sizeof stored; });
}

DataType widened(StoredType type) {
  return with_types(type, []<class Wide>(auto, Wide) {
    if (std::is_same_v<Wide, float>) return DataType::F32;
    return std::is_same_v<Wide, int32_t> ? DataType::I32 : DataType::I64;
  });
}

Array decode(StoredType type, const Shape& shape, std::span<const std::byte> bytes) {
  const TensorType result_type{widened(type), shape};
  check_type(result_type);
  const size_t expected = result_type.elements() * stored_size(type);
  require(bytes.size() == expected, "it holds {} bytes, but its shape {} needs {}", bytes.size(),
          to_string(shape), expected);

  Array result(result_type);
  with_types(type, [&]<class Wide>(auto stored, Wide) {
    const std::byte* next = bytes.data();
    for (Wide& value : result.mutable_values<Wide>()) {
      std::memcpy(&stored, next, sizeof stored);
      value = static_cast<Wide>(stored);
      next += sizeof stored;
    }
  });
  return result;
}

}  // namespace qport
