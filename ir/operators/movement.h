// Operators that only rearrange elements.
#pragma once

#include <vector>

#include "ir/operators/facts.h"
#include "ir/types.h"

namespace qport {

// Keeping these two rules, rather than their values, lets a graph take another input size.
struct Reshape {
  static constexpr int64_t kCopy = 0;        // the input's size at the same axis
  static constexpr int64_t kRemaining = -1;  // whatever is left
  Shape shape;
  bool literal_zero = false;  // 0 is a size, not kCopy
  static OperatorFacts facts() { return OperatorFacts::movement("Reshape", Axes::Positional); }
  void fields(auto& field) {
    field("shape", shape);
    field("literal_zero", literal_zero);
  }
};

// Result axis i is input axis order[i].
struct Transpose {
  std::vector<int64_t> order;
  static OperatorFacts facts() { return OperatorFacts::movement("Transpose", Axes::Positional); }
  void fields(auto& field) { field("order", order); }
};

struct Concat {
  int64_t axis = 1;
  static OperatorFacts facts() { return OperatorFacts::movement("Concat", Axes::Named); }
  void fields(auto& field) { field.axis("axis", axis); }
};

// As in Python: a negative start or end counts from the back, and both are clamped. One entry per sliced
// axis.
struct Slice {
  std::vector<int64_t> axes;
  std::vector<int64_t> starts;
  std::vector<int64_t> ends;
  std::vector<int64_t> steps;
  static OperatorFacts facts() { return OperatorFacts::movement("Slice", Axes::Named); }
  void fields(auto& field) {
    field.axis_list("axes", axes);
    field("starts", starts);
    field("ends", ends);
    field("steps", steps);
  }
};

enum class PadMode : uint8_t { Constant, Reflect, Edge, Wrap };

// One entry per axis. A negative entry crops.
struct Pad {
  std::vector<int64_t> before;
  std::vector<int64_t> after;
  PadMode mode = PadMode::Constant;
  float value = 0;
  static OperatorFacts facts() { return OperatorFacts::movement("Pad", Axes::Named); }
  void fields(auto& field) {
    field.per_axis("before", before, 0);
    field.per_axis("after", after, 0);
    field.choice("mode", mode, PadMode::Wrap);
    field("value", value);
  }
};

// Operands: data and integer indices, which may count from the back.
struct Gather {
  int64_t axis = 0;
  static OperatorFacts facts() {
    return OperatorFacts::movement("Gather", Axes::Named, Takes::NumbersAndIndices);
  }
  void fields(auto& field) { field.axis("axis", axis); }
};

// Repeats the input along each axis. Repeating an axis of size 1 is broadcasting.
struct Tile {
  std::vector<int64_t> repeats;
  static OperatorFacts facts() { return OperatorFacts::movement("Tile", Axes::Named); }
  void fields(auto& field) { field.per_axis("repeats", repeats, 1); }
};

// With channels_first (ONNX's CRD, PyTorch's pixel shuffle) the input channel is (c, y, x); otherwise (y, x,
// c).
struct DepthToSpace {
  int64_t block = 2;
  bool channels_first = false;
  static OperatorFacts facts() { return OperatorFacts::movement("DepthToSpace", Axes::FeatureMap); }
  void fields(auto& field) {
    field("block", block);
    field("channels_first", channels_first);
  }
};

// The result's channel is (y, x, c).
struct SpaceToDepth {
  int64_t block = 2;
  static OperatorFacts facts() { return OperatorFacts::movement("SpaceToDepth", Axes::FeatureMap); }
  void fields(auto& field) { field("block", block); }
};

// Axis 1, seen as [groups, C / groups], is transposed.
struct ChannelShuffle {
  int64_t groups = 1;
  static OperatorFacts facts() { return OperatorFacts::movement("ChannelShuffle", Axes::Positional); }
  void fields(auto& field) { field("groups", groups); }
};

// The same values in the result tensor's layout.
struct Relayout {
  static OperatorFacts facts() { return OperatorFacts::movement("Relayout", Axes::Positional); }
};

}  // namespace qport
