#include "passes/rewrites/formula.h"
#include "passes/rewrites/rewrites.h"
#include "runtime/reference/reference.h"

namespace qport::rewrites {
namespace {

// Rows `first` up to `end` of a filter with their biases, which all steps share.
class GateProduct {
 public:
  GateProduct(Builder& build, const Array& filter, const Array& biases, int64_t first, int64_t end)
      : build_(build) {
    const auto rows = [&](const Array& all) {
      Shape shape = all.shape();
      shape[0] = end - first;
      return build.constant(
          reference::evaluate(Slice{{0}, {first}, {end}, {1}}, {&all, 1}, {.shape = shape}));
    };
    filter_ = rows(filter);
    bias_ = rows(biases);
  }

  Term operator()(Term x) const { return {build_, build_.add(Dense{}, {x.id(), filter_, bias_})}; }

 private:
  Builder& build_;
  TensorId filter_;
  TensorId bias_;
};

class Unrolling {
 public:
  Unrolling(Builder& build, const Node& node)
      : build_(build),
        op_(*node.as<Recurrent>()),
        hidden_(build.shape(node.output)[2]),
        state_(build, node.inputs[kFirstState]),
        cell_(build, node.inputs.back()) {}

  TensorId run(const Node& node) {
    const Shape sequence = build_.shape(node.inputs[kSequence]);
    const int64_t steps = sequence[0];
    const int64_t batch = sequence[1];
    const int64_t width = op_.gates() * hidden_;
    const Array biases = dequantize(*build_.value(node.inputs[kGateBiases]));
    const Array state_biases = Array::floats({width}, biases.values<float>().subspan(width));
    const Array state_filter = dequantize(*build_.value(node.inputs[kStateFilter]));
    const bool resets_first = op_.cell == RecurrentCell::GruResetFirst;
    products_.emplace_back(build_, state_filter, state_biases, 0, resets_first ? 2 * hidden_ : width);
    if (resets_first) products_.emplace_back(build_, state_filter, state_biases, 2 * hidden_, width);

    const GateProduct project(build_, dequantize(*build_.value(node.inputs[kSequenceFilter])), biases, 0,
                              width);
    const Term projected =
        project({build_, build_.reshape(node.inputs[kSequence], {steps * batch, sequence[2]})});
    std::vector<TensorId> states(steps);
    for (int64_t count = 0; count < steps; ++count) {
      const int64_t time = op_.backwards ? steps - 1 - count : count;
      advance({build_, build_.slice(projected.id(), 0, time * batch, (time + 1) * batch)});
      states[time] = state_.id();
    }
    const TensorId result = op_.gives_last_cell ? cell_.id() : build_.add(Concat{0}, states);
    return build_.reshape(result, build_.shape(node.output));
  }

 private:
  Term gates(Term all, int64_t first, int64_t count = 1) const {
    return {build_, build_.slice(all.id(), 1, first * hidden_, (first + count) * hidden_)};
  }

  void advance(Term from_source) {
    using enum FunctionKind;
    const Term from_state = products_.front()(state_);
    if (op_.cell == RecurrentCell::Tanh) {
      state_ = (from_source + from_state).apply(Tanh);
    } else if (op_.cell == RecurrentCell::Lstm) {
      const Term sums = from_source + from_state;
      const Term open = sums.apply(Sigmoid);
      cell_ = gates(open, 2) * cell_ + gates(open, 0) * gates(sums, 3).apply(Tanh);
      state_ = gates(open, 1) * cell_.apply(Tanh);
    } else {
      const Term open = (gates(from_source, 0, 2) + gates(from_state, 0, 2)).apply(Sigmoid);
      const Term recalled = op_.cell == RecurrentCell::Gru ? gates(from_state, 2) * gates(open, 1)
                                                           : products_.back()(state_ * gates(open, 1));
      const Term candidate = (gates(from_source, 2) + recalled).apply(Tanh);
      state_ = candidate + gates(open, 0) * (state_ - candidate);
    }
  }

  Builder& build_;
  Recurrent op_;
  int64_t hidden_;
  Term state_;
  Term cell_;  // only an LSTM reads it
  std::vector<GateProduct> products_;
};

}  // namespace

Replacement unroll_recurrences(Rewriter& build, const Node& node) {
  if (!node.as<Recurrent>()) return std::nullopt;
  return Unrolling(build, node).run(node);
}

}  // namespace qport::rewrites
