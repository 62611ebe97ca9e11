#include "passes/simplify/patterns.h"

namespace qport::passes {
namespace {

struct Mean {
  TensorId x;
  int64_t first_axis;
  bool operator==(const Mean&) const = default;
};

std::optional<Node> float_producer(const Rewriter& build, TensorId id) {
  const std::optional<Node> node = build.producer(id);
  return node && is_float(build.graph(), *node) ? node : std::nullopt;
}

// A mean over some axis and all after it.
std::optional<Mean> as_mean(const Rewriter& build, TensorId id) {
  const std::optional<Node> node = float_producer(build, id);
  const Reduce* reduce = node ? node->as<Reduce>() : nullptr;
  if (!reduce || reduce->kind != ReduceKind::Mean || !reduce->keep_dims || reduce->axes.empty())
    return std::nullopt;
  const int64_t first = std::ssize(build.shape(id)) - std::ssize(reduce->axes);
  for (int64_t index = 0; index < std::ssize(reduce->axes); ++index) {
    if (reduce->axes[index] != first + index) return std::nullopt;
  }
  return Mean{node->inputs[0], first};
}

// x - mean(x)
std::optional<Mean> as_centred(const Rewriter& build, TensorId id) {
  const std::optional<Node> node = float_producer(build, id);
  if (!node || !is_binary(*node, BinaryKind::Sub)) return std::nullopt;
  const std::optional<Mean> mean = as_mean(build, node->inputs[1]);
  return mean && mean->x == node->inputs[0] ? mean : std::nullopt;
}

std::optional<TensorId> base_of_square(const Rewriter& build, TensorId id) {
  const std::optional<Node> node = float_producer(build, id);
  const bool squares =
      node && ((is_binary(*node, BinaryKind::Mul) && node->inputs[0] == node->inputs[1]) ||
               (is_binary(*node, BinaryKind::Pow) && scalar_constant(build, node->inputs[1]) == 2));
  return squares ? std::optional(node->inputs[0]) : std::nullopt;
}

std::optional<TensorId> operand_of(const Rewriter& build, std::optional<TensorId> id, FunctionKind kind) {
  const std::optional<Node> node = id ? float_producer(build, *id) : std::nullopt;
  const bool matches = node && node->as<Unary>() && node->as<Unary>()->function.kind == kind;
  return matches ? std::optional(node->inputs[0]) : std::nullopt;
}

}  // namespace

// centred / sqrt(mean(centred^2) + epsilon)
Replacement recognise_normalization(Rewriter& build, const Node& node) {
  const bool divides = is_binary(node, BinaryKind::Div);
  if (!(divides || is_binary(node, BinaryKind::Mul)) || !is_float(build.graph(), node)) return std::nullopt;
  const std::optional<Mean> centred = as_centred(build, node.inputs[0]);
  const std::optional<TensorId> deviation =
      divides ? node.inputs[1] : operand_of(build, node.inputs[1], FunctionKind::Reciprocal);
  const std::optional<TensorId> radicand = operand_of(build, deviation, FunctionKind::Sqrt);
  const std::optional<Node> sum = centred && radicand ? build.producer(*radicand) : std::nullopt;
  const std::optional<Affine> guarded = sum ? as_affine(build, *sum) : std::nullopt;
  if (!guarded || guarded->axis || guarded->has_scale()) return std::nullopt;

  const std::optional<Mean> variance = as_mean(build, guarded->x);
  if (!variance || variance->first_axis != centred->first_axis) return std::nullopt;
  const std::optional<TensorId> base = base_of_square(build, variance->x);
  if (!base || as_centred(build, *base) != centred) return std::nullopt;
  return build.add(Normalize{centred->first_axis, static_cast<float>(guarded->shift(0))}, {centred->x});
}

}  // namespace qport::passes
