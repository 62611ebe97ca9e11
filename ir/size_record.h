// What lets a graph take another input size and still give its source model's answer.
//
// An import computes everything that depends only on sizes, and then simplifies the graph for the sizes that
// it sees. The record is the source model as it was before that, without its weights: a list of steps that
// gives each source tensor's shape at any input size, and says which sizes the graph was built around.
// runtime/resizing.h replays it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace qport {

// A value that is computed from sizes is followed only while it is this small, as a shape or a scale is.
inline constexpr int64_t kMaxSizeValues = 64;

struct SizeStep {
  enum class Kind : uint8_t {
    Input,       // the model's next input, first imported with `tensor`'s shape
    Constant,    // `tensor`, which has its value only if arithmetic reads it
    SizesOf,     // the operand's shape, as a value of `tensor`'s element type
    Arithmetic,  // the node's operator on the operands' values
    Operation,   // the shape that the node's operator gives
    Followed,    // a Reshape or Resize of the first operand, to the sizes that are the second's value
    Regrouped,   // the operand with its next merged[i] axes made into axis i
  };

  Kind kind = Kind::Input;
  Node node = {.op = Convert{}};  // its inputs are earlier steps
  Tensor tensor;
  std::vector<int64_t> merged;
};

// Something that must stay as it was at the import, since the graph has it built in.
struct SizeTie {
  enum class Kind : uint8_t {
    Axis,       // the step's size along axis `other`
    Value,      // the step's value
    SameShape,  // that the step has the shape of step `other`
  };

  Kind kind = Kind::Axis;
  uint32_t step = 0;
  uint32_t other = 0;
  std::string node;  // that relies on it
};

struct SizeRecord {
  std::vector<SizeStep> steps;  // the inputs first
  std::vector<SizeTie> ties;    // in the order of their steps
  std::vector<Port>
      origins;  // the steps of the source tensors that the graph's tensors name as their origins
  std::vector<Port> outputs;
  // Why nothing but the batch can change, if that is so. The steps are then absent, or do not tell
  // everything.
  std::string fixed_because;
};

// For whoever builds sizes into a graph after its import. The first reason is kept.
void fix_input_sizes(Graph& graph, std::string reason);

// Refuses a record that refers to steps that it does not have, or has not yet taken.
void verify(const SizeRecord& record);

}  // namespace qport
