// Constants, sizes, casts, and what passes a value through.
#include <algorithm>

#include "converter/onnx/element_types.h"
#include "converter/onnx/node.h"
#include "converter/onnx/operators.h"

namespace qport::onnx_import {
namespace {

TensorId constant(OnnxNode& node) {
  Importer& build = node.build;
  if (const auto tensor = node.find<StoredTensor>("value")) return build.weight((*tensor)());
  if (const auto real = node.find<float>("value_float")) return build.scalar(*real);
  if (const auto integers = node.find<Integers>("value_ints")) return build.integers(*integers);
  if (const auto integer = node.find<int64_t>("value_int"))
    return build.reshape(build.integers({*integer}), {});
  if (const auto reals = node.find<std::vector<float>>("value_floats")) {
    return build.constant(Array::floats({std::ssize(*reals)}, *reals));
  }
  node.refuse_unread_attributes();
  refuse("it has no value");
}

TensorId constant_of_shape(OnnxNode& node) {
  const std::optional<StoredTensor> value = node.find<StoredTensor>("value");
  return lower::filled(node.build, node.build.known_integers(node.input(), "the shape"),
                       value ? (*value)() : Array::scalar(0));
}

TensorId shape(OnnxNode& node) {
  const int64_t start = node.integer("start", 0);
  const int64_t end = node.integer("end", node.build.rank(node.input()));
  return node.build.slice(lower::shape_of(node.build, node.input()), 0, start, end);
}

TensorId size(OnnxNode& node) {
  return node.build.add(Reduce{ReduceKind::Product, {0}, false}, {lower::shape_of(node.build, node.input())});
}

TensorId range(OnnxNode& node) {
  node.ignore({"stash_type"});
  return lower::range(node.build, node.input(0), node.input(1), node.input(2));
}

// Whether whole numbers are known to lie from 0 to `highest`, as a mask's and a map of classes' do.
bool are_small_counts(Importer& build, TensorId x, int64_t highest) {
  for (std::optional<Node> node = build.producer(x); node; node = build.producer(node->inputs[0])) {
    const Gives gives = facts_of(node->op).gives;
    if (gives == Gives::Truth) return true;
    if (const auto* arg_max = node->as<ArgMax>())
      return build.size(node->inputs[0], arg_max->axis) <= highest + 1;
    if (!node->as<Convert>() && !node->as<Reshape>() && !node->as<Transpose>() && !node->as<Slice>()) break;
  }
  return false;
}

// An integer that a narrow type cannot hold wraps around. For a float, ONNX leaves that undefined.
TensorId wrapped(Importer& build, TensorId x, StoredType to) {
  const int64_t values = int64_t{1} << (8 * stored_size(to));
  const int64_t lowest = to == StoredType::I8 || to == StoredType::I16 ? -values / 2 : 0;
  if (build.dtype(x) == DataType::F32 || are_small_counts(build, x, lowest + values - 1)) return x;
  const TensorId modulus = lower::cast(build, build.scalar(static_cast<float>(values)), build.dtype(x));
  const TensorId from_lowest = lower::affine(build, x, 1, static_cast<float>(-lowest));
  return lower::affine(build, build.binary(BinaryKind::Mod, from_lowest, modulus), 1,
                       static_cast<float>(lowest));
}

// Every float type is computed as F32, and every narrow integer as I32.
TensorId cast(OnnxNode& node) {
  node.ignore({"saturate", "round_mode"});  // for 8-bit floats
  Importer& build = node.build;
  const auto number = node.required<int64_t>("to");
  const StoredType to = element_type(number).stored;
  if (to == StoredType::Bool) return lower::logical_not(build, lower::logical_not(build, node.input()));
  return lower::cast(build, is_narrow_integer(number) ? wrapped(build, node.input(), to) : node.input(),
                     widened(to));
}

TensorId cast_like(OnnxNode& node) {
  node.ignore({"saturate", "round_mode"});
  return lower::cast(node.build, node.input(), node.build.dtype(node.input(1)));
}

TensorId identity(OnnxNode& node) { return node.input(); }

TensorId dropout(OnnxNode& node) {
  node.ignore({"ratio", "seed"});
  node.expect("is_test", 1);
  require(node.real_from(2, "training_mode").value_or(0) == 0,
          "training_mode is set; export the model in evaluation mode");
  return node.input();
}

// Exporters write an If for such things as dropping an axis only when its size is 1.
TensorId branch(OnnxNode& node) {
  Importer& build = node.build;
  const Integers condition = build.known_integers(node.input(), "the condition");
  require(condition.size() == 1, "the condition has {} values, but must have one", condition.size());
  node.ignore({"then_branch", "else_branch"});
  const auto body =
      node.required<std::shared_ptr<const Body>>(condition[0] != 0 ? "then_branch" : "else_branch");
  require(body->outputs.size() == node.outputs().size(), "its branch has {} outputs, but it has {}",
          body->outputs.size(), node.outputs().size());
  for (const NodeRecord& inner : body->nodes) {
    within(text("node '{}' ({})", inner.name, inner.type), [&] {
      require(is_supported(inner.type) && !inner.outputs.empty(), "this operator is not supported");
      lower_node(build, inner);
    });
  }
  for (size_t index = 1; index < body->outputs.size(); ++index) {
    node.further_results.push_back(build.tensor(body->outputs[index]));
  }
  return build.tensor(body->outputs.front());
}

constexpr OperatorEntry kValueOperators[] = {
    {"Cast", cast},
    {"CastLike", cast_like},
    {"Constant", constant},
    {"ConstantOfShape", constant_of_shape},
    {"Dropout", dropout},
    {"Identity", identity, OnCodes::Knows},
    {"If", branch},
    {"Range", range},
    {"Shape", shape, OnCodes::Knows},
    {"Size", size, OnCodes::Knows},
};

}  // namespace

std::span<const OperatorEntry> value_operators() { return kValueOperators; }

}  // namespace qport::onnx_import
