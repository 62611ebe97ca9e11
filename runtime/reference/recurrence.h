// The definition of a Recurrent. Sessions run it too, with a kernel for its matrix products.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ir/array.h"
#include "ir/operators.h"

namespace qport::reference {

class Recurrence {
 public:
  // Dense floats: result [rows, columns] = left [rows, depth] times right [depth, columns].
  struct Product {
    const float* left;
    const float* right;
    float* result;
    int64_t rows;
    int64_t depth;
    int64_t columns;
  };
  using Multiply = std::function<void(const Product&)>;

  struct Buffers {
    const float* sequence;
    const float* first_state;
    const float* first_cell;  // only for an LSTM
    float* result;
    float* scratch;
  };

  // Takes the operands kSequenceFilter, kStateFilter and kGateBiases.
  Recurrence(const Recurrent& op, const Shape& sequence, std::span<const Array> weights, Multiply multiply);

  int64_t scratch_floats() const { return (steps_ + 1) * batch_ * width_ + 4 * batch_ * hidden_; }
  void run(const Buffers& buffers) const;

 private:
  // Each is [batch, width] or [batch, hidden].
  struct Step {
    float* from_source;
    float* from_state;
    float* state;
    float* cell;
    float* reset_state;
    float* candidate;
  };

  void advance_lstm(const Step& step) const;
  void advance_gru(const Step& step) const;
  void advance_tanh(const Step& step) const;
  // Sets from_state for the gates that state_filter_ has, with rows of that length.
  void multiply_state(const Step& step, int64_t columns) const;

  Recurrent op_;
  int64_t steps_;
  int64_t batch_;
  int64_t features_;
  int64_t hidden_;
  int64_t width_;  // of all gates
  Multiply multiply_;
  // Transposed. A GRU keeps its last gate's part of the state's filter apart.
  std::vector<float> sequence_filter_;
  std::vector<float> state_filter_;
  std::vector<float> candidate_filter_;
  Array biases_;
};

}  // namespace qport::reference
