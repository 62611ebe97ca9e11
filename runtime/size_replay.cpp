#include "runtime/size_replay.h"

#include <algorithm>

#include "ir/shape_rules.h"
#include "runtime/reference/reference.h"
#include "support/messages.h"

namespace qport::runtime {
namespace {

class Replay {
 public:
  explicit Replay(std::span<const Shape> inputs) : inputs_(inputs) {}

  void take(const SizeStep& step) {
    Result result = within(text("node '{}'", step.node.name), [&] { return result_of(step); });
    results_.push_back(std::move(result));
  }

  const Shape& shape(uint32_t step) const { return results_[step].shape; }

  // Whether the tie holds here as it does in the replay at the size of the import.
  bool keeps(const SizeTie& tie, const Replay& imported) const {
    const Shape& before = imported.shape(tie.step);
    const Shape& now = shape(tie.step);
    switch (tie.kind) {
      case SizeTie::Kind::Value: return results_[tie.step].value == imported.results_[tie.step].value;
      case SizeTie::Kind::SameShape: return now == shape(tie.other);
      case SizeTie::Kind::Axis: break;
    }
    return tie.other < std::min(before.size(), now.size()) && before[tie.other] == now[tie.other];
  }

 private:
  struct Result {
    Shape shape;
    std::optional<Array> value;
  };

  static Result valued(const Array& value) { return {value.shape(), value}; }

  const Array& value(uint32_t step) const {
    require(results_[step].value.has_value(), "the value of an operand was not recorded");
    return *results_[step].value;
  }

  Result next_input(const SizeStep& step) {
    require(!inputs_.empty() && inputs_.front().size() == step.tensor.type.rank(),
            "the input must have {} axes", step.tensor.type.rank());
    Result result = {inputs_.front()};
    check_type({.dtype = DataType::QS8, .shape = result.shape});
    inputs_ = inputs_.subspan(1);
    return result;
  }

  Result sizes_of(const SizeStep& step) const {
    const Shape& sizes = shape(step.node.inputs[0]);
    const DataType dtype = step.tensor.type.dtype == DataType::I32 ? DataType::I32 : DataType::I64;
    return valued(Array::integers({dtype, {std::ssize(sizes)}}, sizes));
  }

  Result arithmetic(const SizeStep& step) const {
    std::vector<Array> operands;
    std::vector<TensorType> types;
    for (const uint32_t operand : step.node.inputs)
      types.push_back(operands.emplace_back(value(operand)).type());
    TensorType result = infer_type(step.node.op, types);
    if (step.node.as<Convert>()) result.dtype = step.tensor.type.dtype;
    types.push_back(result);
    const auto is_plain = [](const TensorType& type) {
      return !type.quantized() && type.layout.plain() && type.elements() <= kMaxSizeValues;
    };
    require(std::ranges::all_of(types, is_plain), "it is no arithmetic on sizes");
    return valued(reference::evaluate(step.node.op, operands, result));
  }

  Shape operation(const Operator& op, std::span<const uint32_t> operands) const {
    std::vector<TensorType> types;
    for (const uint32_t operand : operands) types.push_back({.shape = shape(operand)});
    return infer_shape(op, types);
  }

  Shape followed(const SizeStep& step) const {
    const Shape sizes = value(step.node.inputs[1]).to_integers();
    const std::span data = std::span(step.node.inputs).first(1);
    if (const auto* reshape = step.node.as<Reshape>())
      return operation(Reshape{sizes, reshape->literal_zero}, data);
    require(sizes.size() >= 2, "it has no height and width to resize to");
    const Shape resized = operation(Resize{.size = Size2{sizes[sizes.size() - 2], sizes.back()}}, data);
    require(sizes.size() == 2 || sizes == resized, "it would resize more than the height and the width");
    return resized;
  }

  Shape regrouped(const SizeStep& step) const {
    std::span<const int64_t> left = shape(step.node.inputs[0]);
    Shape result;
    for (const int64_t count : step.merged) {
      require(count >= 0 && count <= std::ssize(left), "it merges axes that its operand does not have");
      result.push_back(element_count(left.first(count)));
      left = left.subspan(count);
    }
    check_type({.dtype = DataType::QS8, .shape = result});
    return result;
  }

  Result result_of(const SizeStep& step) {
    switch (step.kind) {
      case SizeStep::Kind::Input: return next_input(step);
      case SizeStep::Kind::Constant: return {step.tensor.type.shape, step.tensor.value};
      case SizeStep::Kind::SizesOf: return sizes_of(step);
      case SizeStep::Kind::Arithmetic: return arithmetic(step);
      case SizeStep::Kind::Followed: return {followed(step)};
      case SizeStep::Kind::Regrouped: return {regrouped(step)};
      case SizeStep::Kind::Operation: break;
    }
    return {operation(step.node.op, step.node.inputs)};
  }

  std::span<const Shape> inputs_;  // that no step has taken yet
  std::vector<Result> results_;
};

}  // namespace

std::vector<Shape> replay_sizes(const SizeRecord& record, std::span<const Shape> inputs) {
  std::vector<Shape> imported_inputs;
  for (const SizeStep& step : record.steps) {
    if (step.kind == SizeStep::Kind::Input) imported_inputs.push_back(step.tensor.type.shape);
  }
  Replay imported(imported_inputs);
  Replay wanted(inputs);
  std::vector<Shape> shapes;
  auto tie = record.ties.begin();
  for (uint32_t index = 0; index < record.steps.size(); ++index) {
    imported.take(record.steps[index]);
    wanted.take(record.steps[index]);
    for (; tie != record.ties.end() && tie->step == index; ++tie) {
      require(wanted.keeps(*tie, imported), "node '{}' was converted for the sizes that it had then",
              tie->node);
    }
    shapes.push_back(wanted.shape(index));
  }
  return shapes;
}

}  // namespace qport::runtime
