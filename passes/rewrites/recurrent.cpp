#include "ir/element_copy.h"
#include "passes/rewrites/formula.h"
#include "passes/rewrites/rewrites.h"

namespace qport::rewrites {
namespace {

// Rows `first` up to `end` of a filter with their biases, which all steps share. A layer in float takes no
// codes, so a filter that stays in codes is dequantized once and goes into a MatMul.
class GateProduct {
 public:
  GateProduct(Builder& build, const Array& filter, const Array& biases, int64_t first, int64_t end)
      : build_(build), has_codes_(filter.type().quantized()) {
    const Array rows = rows_of(filter, first, end);
    bias_ = build.constant(rows_of(biases, first, end));
    filter_ = has_codes_ ? dequantized_columns(rows) : build.constant(rows);
  }

  Term operator()(Term x) const {
    if (has_codes_) return Term(build_, build_.add(MatMul{}, {x.id(), filter_})) + Term(build_, bias_);
    return {build_, build_.add(Dense{}, {x.id(), filter_, bias_})};
  }

 private:
  static Array rows_of(const Array& all, int64_t first, int64_t end) {
    TensorType type = all.type();
    type.shape[0] = end - first;
    std::vector<float>& factors = type.quant.factors;
    if (!factors.empty()) factors = std::vector(factors.begin() + first, factors.begin() + end);
    return Array::copy_of(type,
                          all.bytes().subspan(first * all.bytes().size() / all.shape()[0], type.bytes()));
  }

  // The codes are dequantized with a step of 1, since a scale for each channel is only for a layer's filter.
  TensorId dequantized_columns(const Array& rows) const {
    const int64_t count = rows.shape()[0];
    const int64_t depth = rows.shape()[1];
    const Array codes =
        collect_elements(rows, strided_walk({depth, count}, {1, depth}), {rows.dtype(), {depth, count}});
    std::vector<float> steps;
    for (int64_t row = 0; row < count; ++row) steps.push_back(rows.type().quant.step(row));
    const TensorId numbers = build_.convert(build_.constant(codes), {});
    return build_.binary(BinaryKind::Mul, numbers, build_.constant(Array::floats({count}, steps)));
  }

  Builder& build_;
  bool has_codes_;
  TensorId filter_;
  TensorId bias_;
};

class Unrolling {
 public:
  Unrolling(Builder& build, const Node& node, bool keeps_codes)
      : build_(build),
        keeps_codes_(keeps_codes),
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
    const Array state_filter = filter(node.inputs[kStateFilter]);
    const bool resets_first = op_.cell == RecurrentCell::GruResetFirst;
    products_.emplace_back(build_, state_filter, state_biases, 0, resets_first ? 2 * hidden_ : width);
    if (resets_first) products_.emplace_back(build_, state_filter, state_biases, 2 * hidden_, width);

    const GateProduct project(build_, filter(node.inputs[kSequenceFilter]), biases, 0, width);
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
  Array filter(TensorId id) const {
    const Array stored = build_.value(id)->in_layout({});
    const Quantization& quant = stored.type().quant;
    const bool has_symmetric_rows =
        stored.dtype() == DataType::QS8 && quant.axis == 0 && quant.zero_points.empty();
    return keeps_codes_ && has_symmetric_rows ? stored : dequantize(stored);
  }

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
  bool keeps_codes_;
  Recurrent op_;
  int64_t hidden_;
  Term state_;
  Term cell_;  // only an LSTM reads it
  std::vector<GateProduct> products_;
};

}  // namespace

Rule unroll_recurrences(bool keeps_codes) {
  return [keeps_codes](Rewriter& build, const Node& node) -> Replacement {
    if (!node.as<Recurrent>()) return std::nullopt;
    return Unrolling(build, node, keeps_codes).run(node);
  };
}

}  // namespace qport::rewrites
