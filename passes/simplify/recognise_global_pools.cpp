#include "ir/geometry.h"
#include "passes/simplify/patterns.h"

namespace qport::passes {
namespace {

// The map that a reduction pools, by itself or as the second of one for each spatial axis.
std::optional<TensorId> pooled_map(const Rewriter& build, const Node& node) {
  const Reduce& reduce = *node.as<Reduce>();
  const TensorId x = node.inputs[0];
  const Shape shape = build.shape(x);
  if (shape.size() == 4 && reduce.axes == Shape{2, 3}) return x;

  const std::optional<Node> before = sole_producer(build, x);
  const Reduce* first = before ? before->as<Reduce>() : nullptr;
  if (!first || first->kind != reduce.kind || !is_float(build.graph(), *before)) return std::nullopt;
  if (build.shape(before->inputs[0]).size() != 4 || (first->axes != Shape{2} && first->axes != Shape{3}))
    return std::nullopt;
  const int64_t other_axis = first->keep_dims && first->axes == Shape{2} ? 3 : 2;
  return reduce.axes == Shape{other_axis} ? std::optional(before->inputs[0]) : std::nullopt;
}

Replacement from_reduction(Rewriter& build, const Node& node) {
  const ReduceKind kind = node.as<Reduce>()->kind;
  if (kind != ReduceKind::Mean && kind != ReduceKind::Max) return std::nullopt;
  const std::optional<TensorId> map = pooled_map(build, node);
  if (!map || build.type(*map).elements() == 0) return std::nullopt;
  const TensorId pooled =
      build.add(AdaptivePool{kind == ReduceKind::Max ? PoolKind::Max : PoolKind::Average}, {*map});
  Shape shape = build.shape(node.output);
  if (shape.size() == 4) return pooled;
  shape[0] = shape[1] = Reshape::kCopy;
  return build.add(Reshape{shape}, {pooled});
}

bool covers_whole_map(const Pool& pool, Size2 map) {
  return pool.kernel == map && pool.window.dilations == Size2{} &&
         resolve_pads(pool.window, map, pool.kernel) == Pads{};
}

}  // namespace

Replacement recognise_global_pools(Rewriter& build, const Node& node) {
  if (!is_float(build.graph(), node)) return std::nullopt;
  if (node.as<Reduce>()) return from_reduction(build, node);
  const Pool* pool = node.as<Pool>();
  if (!pool || !covers_whole_map(*pool, spatial_size(build.shape(node.inputs[0])))) return std::nullopt;
  return build.add(AdaptivePool{pool->kind}, node.inputs);
}

}  // namespace qport::passes
