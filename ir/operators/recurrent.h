// A layer that carries a state along a sequence.
#pragma once

#include "ir/operators/facts.h"

namespace qport {

// With x the source's share of a gate and h the state's, each with its bias, and the gates in ONNX's order:
enum class RecurrentCell : uint8_t {
  Lstm,           // i, o, f, g: cell = sigmoid(f) cell + sigmoid(i) tanh(g); state = sigmoid(o) tanh(cell)
  Gru,            // z, r, n: state = sigmoid(z) state + (1 - sigmoid(z)) tanh(x_n + sigmoid(r) h_n)
  GruResetFirst,  // the same, but sigmoid(r) scales the state before the product that gives h_n
  Tanh,           // state = tanh(x + h)
};

// With G gates: source [T, N, I], filters [G * H, I] and [G * H, H], their biases end to end [2 * G * H], the
// first state [N, H] and, for an LSTM, the first cell [N, H]. Filters and biases are constants.
enum RecurrentInput : uint8_t {
  kSequence,
  kSequenceFilter,
  kStateFilter,
  kGateBiases,
  kFirstState,
  kFirstCell
};

// Gives the state after each step, [T, N, H], in the source's order even when it runs backwards.
// It computes in float. Once quantized, its filters are stored in 8 bits.
struct Recurrent {
  RecurrentCell cell = RecurrentCell::Lstm;
  bool backwards = false;
  bool gives_last_cell = false;  // of an LSTM, as [1, N, H], instead of the states

  int64_t gates() const {
    if (cell == RecurrentCell::Lstm) return 4;
    return cell == RecurrentCell::Tanh ? 1 : 3;
  }
  static OperatorFacts facts() {
    return {"Recurrent", Takes::Reals, Gives::Values, Axes::Positional, Flow::Mixed, IntegerForm::None};
  }
  void fields(auto& field) {
    field.choice("cell", cell, RecurrentCell::Tanh);
    field("backwards", backwards);
    field("gives_last_cell", gives_last_cell);
  }
};

}  // namespace qport
