// Operators as a name and a list of named numbers, for the .qpm file and for display.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/operators.h"

namespace qport {

struct Attribute {
  std::string name;
  std::vector<int64_t> integers;
  std::vector<float> reals;
  bool operator==(const Attribute&) const = default;
};

std::vector<Attribute> attributes_of(Operator op);

// The same operator for operands of the given rank whose axis i has moved to places[i]. That is all that a
// change of layout needs where the operator's axes are Ignored or Named, and it keeps its operand's rank.
Operator with_axes_moved(Operator op, const std::vector<int64_t>& places, size_t rank);

// Attributes that are left out keep their defaults. An unknown name or a value out of range is refused.
Operator make_operator(std::string_view name, std::span<const Attribute> attributes);

}  // namespace qport
