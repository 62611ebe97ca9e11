// A recurrent layer in one direction or both, as ONNX and Paddle have it.
#include "converter/common/lowerings.h"
#include "support/messages.h"

namespace qport::lower {
namespace {

TensorId joined(Importer& build, int64_t axis, const std::vector<TensorId>& parts) {
  return parts.size() == 1 ? parts.front() : build.add(Concat{axis}, parts);
}

// As a plain constant, even if the file holds it as codes.
TensorId stored_weights(Importer& build, TensorId id) {
  return build.constant(build.known(id, "a weight"), build.graph().tensors[id].name);
}

}  // namespace

RecurrentResults recurrent(Importer& build, RecurrentCell cell, TensorId source,
                           const std::vector<RecurrentPass>& passes) {
  require(build.rank(source) == 3, "the input is {}, but must be [steps, batch, features]",
          build.shape_text(source));
  std::vector<TensorId> sequences;
  std::vector<TensorId> last_states;
  std::vector<TensorId> last_cells;
  for (const RecurrentPass& pass : passes) {
    const Shape sizes = build.shape(pass.state_filter);
    require(sizes.size() == 2, "the state's weights are {}, but must be a matrix", to_string(sizes));
    const auto or_zeros = [&](OptionalId given, Shape shape) {
      return given ? *given : build.constant(Array({.shape = std::move(shape)}));
    };
    const Shape state = {build.size(source, 1), sizes[1]};
    std::vector<TensorId> operands = {
        source, stored_weights(build, pass.source_filter), stored_weights(build, pass.state_filter),
        stored_weights(build, or_zeros(pass.biases, {2 * sizes[0]})), or_zeros(pass.first_state, state)};
    if (cell == RecurrentCell::Lstm) {
      operands.push_back(or_zeros(pass.first_cell, state));
      last_cells.push_back(build.add(Recurrent{cell, pass.backwards, /*gives_last_cell=*/true}, operands));
    }
    sequences.push_back(build.add(Recurrent{cell, pass.backwards}, operands));
    last_states.push_back(pass.backwards
                              ? build.slice(sequences.back(), 0, 0, 1)
                              : build.slice(sequences.back(), 0, -1, std::numeric_limits<int64_t>::max()));
  }
  RecurrentResults results{joined(build, 2, sequences), joined(build, 0, last_states)};
  if (!last_cells.empty()) results.last_cells = joined(build, 0, last_cells);
  return results;
}

void require_whole_sequences(Importer& build, TensorId source, OptionalId lengths) {
  if (!lengths) return;
  const int64_t steps = build.size(source, 0);
  for (const int64_t length : build.known_integers(*lengths, "the sequences' lengths")) {
    if (length != steps) refuse("a sequence has the length {}, but must take all {} steps", length, steps);
  }
}

TensorId entry_at(Importer& build, TensorId x, int64_t index) {
  require(build.rank(x) > 0 && index < build.size(x, 0), "{} has no entry {}", build.shape_text(x), index);
  return squeeze(build, build.slice(x, 0, index, index + 1), {0});
}

}  // namespace qport::lower
