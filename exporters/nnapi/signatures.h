// NNAPI's operations as data: their arguments, their types and their rules for scales.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ir/target_rules.h"

namespace qport::nnapi {

// The tensor types that an operation takes, as bits.
enum TypeSet : uint8_t {
  kFloats = 1,
  kCodes = 2,  // 8 bits with a zero point, signed or not
  kIntegers = 4,
  kWeights = 8,  // 8 bits without a zero point
};

// One letter for each argument. A list may end at any '|', and a '*' repeats the letter before it.
//
//   x  a tensor of the operation's type      i  INT32       I  TENSOR_INT32
//   w  the same, or a filter per channel     f  FLOAT32     C  TENSOR_BOOL8
//   m  the same as x, but read as weights    B  BOOL        F  TENSOR_FLOAT32
//   b  a bias                                v  a fill value: FLOAT32, or INT32 for codes
//   q  any tensor of codes                   t  a tensor of floats or integers
struct Signature {
  int32_t code;
  std::string_view name;  // without ANEURALNETWORKS_
  int types;
  std::vector<std::string_view> inputs;  // the alternatives
  std::string_view outputs;
  size_t highest_rank;
  OperatorRule scales = {};
  int since = 27;  // only levels past the oldest that qport writes for are given
};

// Refuses a code that the host does not have.
const Signature& signature_of(int32_t code);

}  // namespace qport::nnapi
