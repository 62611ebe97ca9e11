// What the rest of qport needs to know about an operator. Each operator's struct has two members:
//
//   facts()        its OperatorFacts, which may depend on its kind
//   fields(field)  names each attribute once, for the file and for display. Those that refer to axes say so,
//                  which lets with_axes_moved() follow a change of layout. An empty struct needs none.
//
// Nothing here has a default, so an operator that leaves a fact out does not compile.
#pragma once

#include <cstdint>
#include <string_view>

namespace qport {

enum class Takes : uint8_t {
  Reals,                // F32 or quantized
  RealsAndCoordinates,  // the same, but the second says where to read the first
  Numbers,              // all real, or all of one integer type
  NumbersAndIndices,    // the data, then integer indices
  ConditionAndNumbers,  // I32 truth values, then the data
};

enum class Gives : uint8_t {
  Values,   // of the data's sort: real, or its integer type
  Truth,    // I32 0 and 1
  Indices,  // I64
};

enum class Axes : uint8_t {
  Ignored,     // any order of the axes will do, if all operands have it
  Named,       // the same, once the fields that name axes are renumbered
  FeatureMap,  // it works on NCHW
  Positional,  // it depends on the order of the axes in another way
};

// How the operands' channels reach the result.
enum class Flow : uint8_t {
  Layer,        // through a constant filter
  Moved,        // each result element is a copy of an operand's element, or padding
  Elementwise,  // each comes from the operands' elements at its own position
  Pooled,       // each comes from a window of one channel
  Resampled,    // each is picked or blended from neighbours in one channel
  Mixed,        // in any other way
};

// What the quantizer may make of it, where the target agrees.
enum class IntegerForm : uint8_t {
  None,
  OwnScale,       // the result has a range of its own
  SharedScale,    // its values are picked or blended from the operands', so both can use the same codes
  Product,        // it multiplies the codes of two activations, where it is part of attention
  RoundedResult,  // it works in float, but may round its own result
};

struct OperatorFacts {
  constexpr OperatorFacts(std::string_view stored_name, Takes operands, Gives result, Axes use_of_axes,
                          Flow channel_flow, IntegerForm form)
      : name(stored_name),
        takes(operands),
        gives(result),
        axes(use_of_axes),
        flow(channel_flow),
        integer_form(form) {}

  static constexpr OperatorFacts layer(std::string_view name, Axes axes) {
    return {name, Takes::Reals, Gives::Values, axes, Flow::Layer, IntegerForm::OwnScale};
  }
  static constexpr OperatorFacts movement(std::string_view name, Axes axes, Takes takes = Takes::Numbers) {
    return {name, takes, Gives::Values, axes, Flow::Moved, IntegerForm::SharedScale};
  }

  std::string_view name;  // part of the .qpm format
  Takes takes;
  Gives gives;
  Axes axes;
  Flow flow;
  IntegerForm integer_form;
};

}  // namespace qport
