#include <algorithm>
#include <numeric>

#include "passes/rewrites/formula.h"
#include "passes/rewrites/rewrites.h"

namespace qport::rewrites {
namespace {

// A target's integer mean may truncate where its average pool rounds, and drivers know pools best.
std::optional<Pool> as_pool(const Reduce& reduce, const TensorType& input) {
  const bool pools = reduce.kind == ReduceKind::Mean || reduce.kind == ReduceKind::Max;
  if (!pools || input.dtype != DataType::F32 || input.rank() != 4) return std::nullopt;
  Pool pool = {.kind = reduce.kind == ReduceKind::Mean ? PoolKind::Average : PoolKind::Max};
  for (const int64_t axis : reduce.axes) {
    if (axis < 2) return std::nullopt;
    (axis == 2 ? pool.kernel.height : pool.kernel.width) = input.shape[axis];
  }
  return pool;
}

Term normalize(const Normalize& op, Term x, size_t rank) {
  Reduce mean = {.axes = std::vector<int64_t>(rank - op.first_axis)};
  std::iota(mean.axes.begin(), mean.axes.end(), op.first_axis);
  const Term centred = x - x.apply(mean);
  return centred / ((centred * centred).apply(mean) + op.epsilon).apply(FunctionKind::Sqrt);
}

Term local_response(Builder& build, const Lrn& op, Term x) {
  const Shape shape = build.shape(x.id());
  Pad margins = {Shape(shape.size()), Shape(shape.size())};
  margins.before[1] = (op.size - 1) / 2;
  margins.after[1] = op.size / 2;
  const TensorId squares = (x * x).apply(margins).id();
  Term sum(build, build.slice(squares, 1, 0, shape[1]));
  for (int64_t i = 1; i < op.size; ++i) sum = sum + Term(build, build.slice(squares, 1, i, i + shape[1]));
  const Term base = sum * (op.alpha / static_cast<float>(op.size)) + op.bias;
  return x * (base.apply(FunctionKind::Log) * -op.beta).apply(FunctionKind::Exp);
}

// The first maximum of the reversed axis, counted from the back.
TensorId last_maximum(Builder& build, const ArgMax& op, TensorId x) {
  std::vector<int64_t> backwards(build.shape(x)[op.axis]);
  std::iota(backwards.rbegin(), backwards.rend(), 0);
  const TensorId first = build.add(ArgMax{op.axis, op.keep_dims}, {gather(build, x, op.axis, backwards)});
  const Term last = Term(build, build.convert(first, {})) * -1.0F + static_cast<float>(backwards[0]);
  return build.convert(last.id(), {DataType::I64});
}

}  // namespace

Replacement simplify_reductions(Rewriter& build, const Node& node) {
  const auto* reduce = node.as<Reduce>();
  if (!reduce) return std::nullopt;
  const TensorId x = node.inputs[0];
  if (!reduce->keep_dims) {
    return build.reshape(build.add(Reduce{reduce->kind, reduce->axes}, {x}), build.shape(node.output));
  }
  if (const std::optional<Pool> pool = as_pool(*reduce, build.type(x))) return build.add(*pool, {x});
  return std::nullopt;
}

Replacement expand_statistics(Rewriter& build, const Node& node) {
  const Term x(build, node.inputs[0]);
  if (const auto* op = node.as<Normalize>()) return normalize(*op, x, build.type(x.id()).rank()).id();
  if (const auto* op = node.as<Lrn>()) return local_response(build, *op, x).id();
  if (const auto* op = node.as<ArgMax>(); op && op->last_of_equals) return last_maximum(build, *op, x.id());
  if (const auto* op = node.as<Reduce>(); op && op->kind == ReduceKind::L2) {
    return (x * x).apply(Reduce{ReduceKind::Sum, op->axes, op->keep_dims}).apply(FunctionKind::Sqrt).id();
  }
  return std::nullopt;
}

}  // namespace qport::rewrites
