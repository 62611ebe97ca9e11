// LSTM, GRU and the plain RNN, which Paddle has as one operator for a whole stack of layers.
#include <array>

#include "converter/paddle/operators.h"

namespace qport::paddle {
namespace {

struct CellForm {
  RecurrentCell cell;
  std::vector<int64_t> gates;  // Paddle's gate for each of the IR's
};

CellForm cell_form(const std::string& mode) {
  if (mode == "LSTM") return {RecurrentCell::Lstm, {0, 3, 1, 2}};
  if (mode == "GRU") return {RecurrentCell::Gru, {1, 0, 2}};
  require(mode == "RNN_TANH", "the mode '{}' is not supported; these are: LSTM, GRU, RNN_TANH", mode);
  return {RecurrentCell::Tanh, {0}};
}

TensorId with_gates_in_order(Importer& build, TensorId weights, const CellForm& form) {
  const TensorId by_gate = build.reshape(weights, {std::ssize(form.gates), Reshape::kRemaining});
  return build.reshape(build.add(Gather{0}, {by_gate, build.integers(form.gates)}), build.shape(weights));
}

Results rnn(Call& call) {
  Importer& build = call.build;
  const CellForm form = cell_form(call.word("mode", "LSTM"));
  const bool has_cell = form.cell == RecurrentCell::Lstm;
  const int64_t directions = call.flag("is_bidirec") ? 2 : 1;
  const int64_t count = call.integer("num_layers", 1) * directions;
  // Two filters for each layer and direction, and after all of them as many biases.
  const std::vector<TensorId> weights = call.inputs("WeightList");
  const std::vector<TensorId> first = call.inputs("PreState");
  require(std::ssize(weights) == 4 * count && first.size() == (has_cell ? 2U : 1U),
          "it has {} weights and {} states for {} layers and directions", weights.size(), first.size(),
          count);
  const auto weight = [&](int64_t index) { return with_gates_in_order(build, weights[index], form); };

  TensorId sequence = call.input("Input");
  lower::require_whole_sequences(build, sequence, call.optional_input("SequenceLength"));
  std::vector<TensorId> states;
  std::vector<TensorId> cells;
  for (int64_t layer_start = 0; layer_start < count; layer_start += directions) {
    std::vector<lower::RecurrentPass> passes;
    for (int64_t index = layer_start; index < layer_start + directions; ++index) {
      const int64_t bias = 2 * (count + index);
      passes.push_back({index > layer_start, weight(2 * index), weight(2 * index + 1),
                        build.add(Concat{0}, {weight(bias), weight(bias + 1)}),
                        lower::entry_at(build, first[0], index)});
      if (has_cell) passes.back().first_cell = lower::entry_at(build, first[1], index);
    }
    const lower::RecurrentResults layer = lower::recurrent(build, form.cell, sequence, passes);
    sequence = layer.sequence;
    states.push_back(layer.last_states);
    if (layer.last_cells) cells.push_back(*layer.last_cells);
  }
  const TensorId dropout_state = build.scalar(0);  // for training
  Results results = {sequence, dropout_state, build.add(Concat{0}, states)};
  if (has_cell) results.push_back(build.add(Concat{0}, cells));
  return results;
}

constexpr auto kRecurrentRules = std::to_array<OperatorRule>({
    {"rnn", "Input PreState WeightList SequenceLength DropoutState", rnn, "", "Out DropoutState State"},
});

}  // namespace

std::span<const OperatorRule> recurrent_rules() { return kRecurrentRules; }

}  // namespace qport::paddle
