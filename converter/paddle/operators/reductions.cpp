// Reductions and normalizations.
#include <algorithm>
#include <array>
#include <numeric>

#include "converter/paddle/operators.h"

namespace qport::paddle {
namespace {

constexpr float kDefaultEpsilon = 1e-5F;

// No axes means all of them.
std::vector<int64_t> reduced_axes(Call& call, int64_t rank) {
  std::vector<int64_t> axes = call.integers("dim axis");
  if (axes.empty() || rank == 0 || call.flag("reduce_all asvector")) {
    axes.resize(rank);
    std::iota(axes.begin(), axes.end(), 0);
  }
  for (int64_t& axis : axes) axis = normalize_axis(axis, rank);
  std::ranges::sort(axes);
  return axes;
}

Results reduce_tensor(Call& call, ReduceKind kind, TensorId x) {
  const Reduce op{kind, reduced_axes(call, call.build.rank(x)), call.flag("keep_dim keepdim")};
  return {call.build.add(op, {x})};
}

template <ReduceKind kind>
Results reduce(Call& call) {
  const std::optional<StoredType> type = call.element_type("out_dtype dtype");
  const TensorId x = call.input();
  return reduce_tensor(call, kind, type ? lower::cast(call.build, x, widened(*type)) : x);
}

Results p_norm(Call& call) {
  const float order = call.real("porder", 2);
  if (order == 2) return reduce_tensor(call, ReduceKind::L2, call.input());
  require(order == 1 || order == kInfinity, "a 'porder' of {} is not supported; it must be 1, 2 or inf",
          order);
  const TensorId magnitudes = call.build.unary({FunctionKind::Abs}, call.input());
  return reduce_tensor(call, order == 1 ? ReduceKind::Sum : ReduceKind::Max, magnitudes);
}

Results index_of_largest(Call& call, TensorId x) {
  Importer& build = call.build;
  const bool keep_dims = call.flag("keepdims");
  TensorId index = 0;
  if (call.flag("flatten")) {
    index = build.add(ArgMax{.axis = 0}, {build.reshape(x, {Reshape::kRemaining})});
    index = build.reshape(index, Shape(keep_dims ? build.rank(x) : 0, 1));
  } else {
    index = build.add(ArgMax{call.axis_of(x, "axis", -1), keep_dims}, {x});
  }
  return {lower::cast(build, index, widened(call.element_type("dtype").value_or(StoredType::I64)))};
}

Results arg_max(Call& call) { return index_of_largest(call, call.input()); }
Results arg_min(Call& call) {
  return index_of_largest(call, call.build.unary({FunctionKind::Neg}, call.input()));
}

Results l2_normalize(Call& call) {
  Importer& build = call.build;
  const TensorId x = call.input();
  const TensorId squares = build.binary(BinaryKind::Mul, x, x);
  const TensorId sum = build.add(Reduce{ReduceKind::Sum, {call.axis_of(x, "axis", 1)}}, {squares});
  const TensorId norm =
      build.unary({FunctionKind::Sqrt}, lower::affine(build, sum, 1, call.real("epsilon", 1e-10F)));
  return {build.binary(BinaryKind::Div, x, norm)};
}

lower::ScaleAndShift learned(Call& call) {
  return {call.optional_input("Scale"), call.optional_input("Bias")};
}

Results batch_norm(Call& call) {
  require(!call.flag("trainable_statistics") || call.flag("use_global_stats"),
          "with 'trainable_statistics' it normalizes by each batch's own mean, which is not supported");
  const TensorId result =
      lower::batch_norm(call.build, call.input(), learned(call), call.input("Mean"), call.input("Variance"),
                        call.real("epsilon", kDefaultEpsilon), call.channels_last() ? -1 : 1);
  return {call.flag("fuse_with_relu") ? call.build.unary(Function::relu(), result) : result};
}

Results affine_channel(Call& call) {
  Importer& build = call.build;
  const TensorId x = call.input();
  const auto per_channel = [&](std::string_view slot) {
    return lower::along_axis(build, call.input(slot), call.channels_last() ? -1 : 1, build.rank(x));
  };
  const TensorId scaled = build.binary(BinaryKind::Mul, x, per_channel("Scale"));
  return {build.binary(BinaryKind::Add, scaled, per_channel("Bias"))};
}

TensorId normalize_groups(Call& call, TensorId x, int64_t groups) {
  return lower::group_norm(call.build, x, learned(call), groups, call.real("epsilon", kDefaultEpsilon));
}

Results group_norm(Call& call) {
  const auto normalize = [&](TensorId x) { return normalize_groups(call, x, call.integer("groups", 1)); };
  return {call.channels_last() ? in_nchw(call, call.input(), normalize) : normalize(call.input())};
}

Results instance_norm(Call& call) {
  const TensorId x = call.input();
  return {normalize_groups(call, x, call.build.size(x, 1))};
}

Results layer_norm(Call& call) {
  const TensorId x = call.input();
  return {lower::layer_norm(call.build, x, learned(call), call.axis_of(x, "begin_norm_axis", 1),
                            call.real("epsilon", kDefaultEpsilon))};
}

constexpr auto kReductionRules = std::to_array<OperatorRule>({
    {"affine_channel", "X Scale Bias", affine_channel},
    {"arg_max", "X axis", arg_max, "argmax"},
    {"arg_min", "X axis", arg_min, "argmin"},
    {"batch_norm sync_batch_norm", "X Mean Variance Scale Bias", batch_norm, "", "Y"},
    {"group_norm", "X Scale Bias", group_norm, "", "Y"},
    {"instance_norm", "X Scale Bias", instance_norm, "", "Y"},
    {"layer_norm", "X Scale Bias", layer_norm, "", "Y"},
    {"norm", "X", l2_normalize},
    {"p_norm", "X", p_norm},
    {"reduce_max", "X dim", reduce<ReduceKind::Max>, "max amax"},
    {"reduce_mean mean", "X dim", reduce<ReduceKind::Mean>},
    {"reduce_min", "X dim", reduce<ReduceKind::Min>, "min amin"},
    {"reduce_prod", "X dim", reduce<ReduceKind::Product>, "prod"},
    {"reduce_sum", "X dim", reduce<ReduceKind::Sum>, "sum"},
});

}  // namespace

std::span<const OperatorRule> reduction_rules() { return kReductionRules; }

}  // namespace qport::paddle
