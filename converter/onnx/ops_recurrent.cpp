// LSTM, GRU and RNN.
#include "converter/onnx/node.h"

namespace qport::onnx_import {
namespace {

using Words = std::vector<std::string>;

enum RecurrentOperand : uint8_t { kX, kW, kR, kB, kLengths, kInitialH, kInitialC, kPeepholes };

void require_usual_activations(OnnxNode& node, const Words& usual) {
  node.ignore({"activation_alpha", "activation_beta"});  // the usual ones take none
  const Words given = node.find<Words>("activations").value_or(usual);
  for (size_t index = 0; index < given.size(); ++index) {
    require(given[index] == usual[index % usual.size()], "the activations {} are not supported, only {}",
            join(given), join(usual));
  }
}

TensorId recurrent_layer(OnnxNode& node, RecurrentCell cell) {
  Importer& build = node.build;
  node.ignore({"hidden_size", "output_sequence"});  // the weights and the outputs tell
  const bool batch_first = node.flag("layout");
  const auto swapped = [&](TensorId x) { return batch_first ? build.transpose(x, {1, 0, 2}) : x; };
  const TensorId source = swapped(node.input(kX));
  lower::require_whole_sequences(build, source, node.optional_input(kLengths));

  std::vector<lower::RecurrentPass> passes;
  for (const bool backwards : node.choice<std::vector<bool>>(
           "direction", {{"forward", {false}}, {"reverse", {true}}, {"bidirectional", {false, true}}})) {
    const auto own = [&](TensorId x) { return lower::entry_at(build, x, std::ssize(passes)); };
    lower::RecurrentPass pass{backwards, own(node.input(kW)), own(node.input(kR))};
    if (node.optional_input(kB)) pass.biases = own(node.input(kB));
    if (node.optional_input(kInitialH)) pass.first_state = own(swapped(node.input(kInitialH)));
    if (node.optional_input(kInitialC)) pass.first_cell = own(swapped(node.input(kInitialC)));
    passes.push_back(pass);
  }

  const lower::RecurrentResults results = lower::recurrent(build, cell, source, passes);
  node.further_results.emplace_back(swapped(results.last_states));
  if (results.last_cells) node.further_results.emplace_back(swapped(*results.last_cells));
  const Reshape by_direction{{Reshape::kCopy, Reshape::kCopy, std::ssize(passes), Reshape::kRemaining}};
  return build.transpose(build.add(by_direction, {results.sequence}),
                         batch_first ? Integers{1, 0, 2, 3} : Integers{0, 2, 1, 3});
}

TensorId lstm(OnnxNode& node) {
  require_usual_activations(node, {"Sigmoid", "Tanh", "Tanh"});
  node.expect("input_forget", 0);
  if (const lower::OptionalId peepholes = node.optional_input(kPeepholes)) {
    const std::vector<float> weights = node.build.known_floats(*peepholes, "the peepholes");
    require(weights == std::vector<float>(weights.size()), "peepholes are not supported");
  }
  return recurrent_layer(node, RecurrentCell::Lstm);
}

TensorId gru(OnnxNode& node) {
  require_usual_activations(node, {"Sigmoid", "Tanh"});
  return recurrent_layer(
      node, node.flag("linear_before_reset") ? RecurrentCell::Gru : RecurrentCell::GruResetFirst);
}

TensorId plain_rnn(OnnxNode& node) {
  require_usual_activations(node, {"Tanh"});
  return recurrent_layer(node, RecurrentCell::Tanh);
}

constexpr OperatorEntry kRecurrentOperators[] = {
    {"GRU", gru},
    {"LSTM", lstm},
    {"RNN", plain_rnn},
};

}  // namespace

std::span<const OperatorEntry> recurrent_operators() { return kRecurrentOperators; }

}  // namespace qport::onnx_import
