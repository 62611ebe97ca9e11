// One elementwise computation, done in blocks that fit the first-level cache: decode, combine, encode.
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "runtime/plan/planner.h"
#include "runtime/reference/fixed_point.h"

namespace qport::runtime {

struct FixedPointScales {
  int32_t headroom;
  reference::FixedPointMultiplier first;
  reference::FixedPointMultiplier second;
  reference::FixedPointMultiplier to_result;
};

// function(first operand), or function(combination(first, second)).
struct Formula {
  Function function;
  std::optional<kernels::Combination> combination;
  std::optional<FixedPointScales> fixed_point;  // for Android's arithmetic on the codes
};

// Rows of contiguous columns, inside outer loops. Where a view has channels, they are the columns.
struct Blocking {
  LoopNest outer;
  LoopNest::Loop rows;
  int64_t columns;
  std::set<size_t> one_float_to_a_row;  // operands that repeat along the columns
};

// The views are the operands, and then the result.
Step formula_step(const Planner& planner, const Formula& formula, const std::vector<View>& views,
                  const Blocking& blocking);

}  // namespace qport::runtime
