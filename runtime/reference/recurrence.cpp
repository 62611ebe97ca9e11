#include "runtime/reference/recurrence.h"

#include <algorithm>
#include <cstring>

#include "runtime/functions.h"
#include "runtime/reference/parts.h"

namespace qport::reference {
namespace {

// Rows `first` up to `end` of a filter, as columns. A kernel may read a whole vector past the last.
std::vector<float> as_columns(const Array& filter, int64_t first, int64_t end) {
  const Array reals = dequantize(filter);
  const int64_t depth = filter.shape()[1];
  const float* weight = reals.values<float>().data() + first * depth;
  std::vector<float> columns(depth * (end - first) + Array::kAlignment);
  for (int64_t column = 0; column < end - first; ++column) {
    for (int64_t k = 0; k < depth; ++k) columns[k * (end - first) + column] = *weight++;
  }
  return columns;
}

// Four at a time, which every processor has. A lane rounds as a single float does.
template <class Function>
void apply_in_place(float* values, int64_t count, const Function& function) {
  using Four = float __attribute__((vector_size(4 * sizeof(float))));
  int64_t done = 0;
  for (Four four; done + 4 <= count; done += 4) {
    std::memcpy(&four, values + done, sizeof(four));
    four = function(four);
    std::memcpy(values + done, &four, sizeof(four));
  }
  for (; done < count; ++done) values[done] = function(values[done]);
}

void apply_sigmoid(float* values, int64_t count) {
  apply_in_place(values, count, [](auto x) { return sigmoid(x); });
}

void apply_tanh(float* values, int64_t count) {
  apply_in_place(values, count, [](auto x) { return sigmoid(x + x) * 2.0F - 1.0F; });
}

void add_to(float* sums, const float* addends, int64_t count) {
  std::transform(sums, sums + count, addends, sums, std::plus{});
}

bool is_gru(RecurrentCell cell) { return cell == RecurrentCell::Gru || cell == RecurrentCell::GruResetFirst; }

}  // namespace

Recurrence::Recurrence(const Recurrent& op, const Shape& sequence, std::span<const Array> weights,
                       Multiply multiply)
    : op_(op),
      steps_(sequence[0]),
      batch_(sequence[1]),
      features_(sequence[2]),
      hidden_(weights[1].shape()[1]),
      width_(op.gates() * hidden_),
      multiply_(std::move(multiply)),
      sequence_filter_(as_columns(weights[0], 0, width_)),
      state_filter_(as_columns(weights[1], 0, is_gru(op.cell) ? 2 * hidden_ : width_)),
      biases_(dequantize(weights[2])) {
  if (is_gru(op.cell)) candidate_filter_ = as_columns(weights[1], 2 * hidden_, width_);
}

void Recurrence::run(const Buffers& buffers) const {
  const int64_t states = batch_ * hidden_;
  float* const projected = buffers.scratch;
  Step step = {.from_state = projected + steps_ * batch_ * width_};
  step.state = step.from_state + batch_ * width_;
  step.cell = step.state + states;
  step.reset_state = step.cell + states;
  step.candidate = step.reset_state + states;
  std::copy_n(buffers.first_state, states, step.state);
  if (op_.cell == RecurrentCell::Lstm) std::copy_n(buffers.first_cell, states, step.cell);

  multiply_({buffers.sequence, sequence_filter_.data(), projected, steps_ * batch_, features_, width_});
  for (int64_t row = 0; row < steps_ * batch_; ++row) {
    add_to(projected + row * width_, biases_.values<float>().data(), width_);
  }
  for (int64_t count = 0; count < steps_; ++count) {
    const int64_t time = op_.backwards ? steps_ - 1 - count : count;
    step.from_source = projected + time * batch_ * width_;
    switch (op_.cell) {
      case RecurrentCell::Lstm: advance_lstm(step); break;
      case RecurrentCell::Gru:
      case RecurrentCell::GruResetFirst: advance_gru(step); break;
      case RecurrentCell::Tanh: advance_tanh(step); break;
    }
    if (!op_.gives_last_cell) std::copy_n(step.state, states, buffers.result + time * states);
  }
  if (op_.gives_last_cell) std::copy_n(step.cell, states, buffers.result);
}

void Recurrence::multiply_state(const Step& step, int64_t columns) const {
  multiply_({step.state, state_filter_.data(), step.from_state, batch_, hidden_, columns});
  for (int64_t item = 0; item < batch_; ++item) {
    float* const share = step.from_state + item * columns;
    add_to(share, biases_.values<float>().data() + width_, columns);
    add_to(step.from_source + item * width_, share, columns);
  }
}

void Recurrence::advance_lstm(const Step& step) const {
  multiply_state(step, width_);
  for (int64_t item = 0; item < batch_; ++item) {
    float* const input = step.from_source + item * width_;
    const float* const output = input + hidden_;
    const float* const forget = input + 2 * hidden_;
    float* const candidate = input + 3 * hidden_;
    float* const state = step.state + item * hidden_;
    float* const cell = step.cell + item * hidden_;
    apply_sigmoid(input, 3 * hidden_);
    apply_tanh(candidate, hidden_);
    for (int64_t i = 0; i < hidden_; ++i) state[i] = cell[i] = forget[i] * cell[i] + input[i] * candidate[i];
    apply_tanh(state, hidden_);
    for (int64_t i = 0; i < hidden_; ++i) state[i] *= output[i];
  }
}

void Recurrence::advance_gru(const Step& step) const {
  const bool resets_first = op_.cell == RecurrentCell::GruResetFirst;
  multiply_state(step, 2 * hidden_);
  for (int64_t item = 0; item < batch_; ++item) {
    float* const gates = step.from_source + item * width_;
    apply_sigmoid(gates, 2 * hidden_);
    for (int64_t i = 0; resets_first && i < hidden_; ++i) {
      step.reset_state[item * hidden_ + i] = step.state[item * hidden_ + i] * gates[hidden_ + i];
    }
  }
  multiply_({resets_first ? step.reset_state : step.state, candidate_filter_.data(), step.candidate, batch_,
             hidden_, hidden_});
  for (int64_t item = 0; item < batch_; ++item) {
    const float* const update = step.from_source + item * width_;
    const float* const reset = update + hidden_;
    float* const candidate = step.candidate + item * hidden_;
    float* const state = step.state + item * hidden_;
    add_to(candidate, biases_.values<float>().data() + width_ + 2 * hidden_, hidden_);
    for (int64_t i = 0; !resets_first && i < hidden_; ++i) candidate[i] *= reset[i];
    add_to(candidate, update + 2 * hidden_, hidden_);
    apply_tanh(candidate, hidden_);
    for (int64_t i = 0; i < hidden_; ++i) state[i] = candidate[i] + update[i] * (state[i] - candidate[i]);
  }
}

void Recurrence::advance_tanh(const Step& step) const {
  multiply_state(step, width_);
  apply_tanh(step.from_source, batch_ * hidden_);
  std::copy_n(step.from_source, batch_ * hidden_, step.state);
}

Array recurrent(const Recurrent& op, Operands in, const Shape& shape) {
  const auto multiply = [](const Recurrence::Product& product) {
    const auto matrix = [](const float* values, int64_t rows, int64_t columns) {
      return Array::borrow({.shape = {rows, columns}}, std::as_bytes(std::span(values, rows * columns)));
    };
    const Array sums =
        mat_mul(matrix(product.left, product.rows, product.depth),
                matrix(product.right, product.depth, product.columns), {product.rows, product.columns});
    std::ranges::copy(sums.values<float>(), product.result);
  };
  const Recurrence recurrence(op, in[kSequence].shape(), in.subspan(kSequenceFilter, 3), multiply);
  std::vector<float> scratch(recurrence.scratch_floats());
  Array result({.shape = shape});
  recurrence.run({.sequence = in[kSequence].values<float>().data(),
                  .first_state = in[kFirstState].values<float>().data(),
                  .first_cell = in.size() > kFirstCell ? in[kFirstCell].values<float>().data() : nullptr,
                  .result = result.mutable_values<float>().data(),
                  .scratch = scratch.data()});
  return result;
}

}  // namespace qport::reference
