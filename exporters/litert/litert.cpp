#include "exporters/litert/litert.h"

#include <algorithm>

#include "exporters/litert/rewrites.h"
#include "exporters/litert/writer/model_builder.h"
#include "ir/verifier.h"

namespace qport::litert {
namespace {

TargetRules target_rules(std::optional<int> /*api_level*/) {
  using enum FunctionKind;
  constexpr OperatorRule kAny = {ScaleRule::Any};
  constexpr OperatorRule kKeeps = {ScaleRule::KeepsScale};
  // Softmax, whose step is 1/256 however long the axis, is better left in float. So is DIV, which is far off
  // at some scales. Concat keeps its scale, but the writer rescales the operands that need it.
  return {.name = std::string(kName),
          .activation_types = {DataType::QS8, DataType::QS16},
          .weight_types = {DataType::QS8, DataType::QS4},
          .per_channel_activations = false,
          .float_layer_results = false,
          .integer_last_average = true,  // so that an NPU takes a classifier whole
          .time_for_copies = 0.15,       // a judgement
          .most_depthwise_taps = kMostDepthwiseTaps,
          .operators = {{ConvBias{}, kAny},
                        {Deconv{}, kAny},
                        {Dense{}, kAny},
                        {MatMul{}, kAny},
                        {Pool{PoolKind::Max}, kKeeps},
                        {Pool{PoolKind::Average}, kKeeps},
                        {AdaptivePool{PoolKind::Max}, kKeeps},
                        {AdaptivePool{PoolKind::Average}, kAny},
                        {Reduce{ReduceKind::Mean}, kAny},
                        {Reduce{ReduceKind::Max}, kKeeps},
                        {Reduce{ReduceKind::Min}, kKeeps},
                        {Resize{}, kKeeps},
                        {Binary{BinaryKind::Add}, kAny},
                        {Binary{BinaryKind::Sub}, kAny},
                        {Binary{BinaryKind::Mul}, kAny},
                        {Binary{BinaryKind::PRelu}, kAny},
                        {Binary{BinaryKind::Max}, kKeeps},
                        {Binary{BinaryKind::Min}, kKeeps},
                        {Unary{{Clamp}}, kAny},
                        {Unary{{HardSwish}}, kAny},
                        {Unary{{Leaky}}, kAny},
                        {Unary{{Gelu}}, kAny},
                        {Unary{{GeluTanh}}, kAny},
                        {Unary{{Sigmoid}}, {ScaleRule::Fixed, 1.0F / 256, 0}},
                        {Unary{{Tanh}}, {ScaleRule::Fixed, 1.0F / 128, 128}},
                        {Concat{}, kAny},
                        {Reshape{}, kKeeps},
                        {Transpose{}, kKeeps},
                        {Slice{}, kKeeps},
                        {Pad{}, kKeeps},
                        {Gather{}, kKeeps},
                        {Tile{}, kKeeps},
                        {DepthToSpace{}, kKeeps},
                        {SpaceToDepth{}, kKeeps},
                        {ChannelShuffle{}, kKeeps}},
          .unlisted_operators = ScaleRule::FloatOnly};
}

std::vector<Rule> early_rewrites(const TargetRules& rules) {
  using enum CoordinateRule;
  const std::vector resizes = {Asymmetric, HalfPixel, AlignCorners};
  return {passes::fold_constants,
          passes::remove_identities,
          rewrites::unfuse_layers,
          simplify_transposed_convolutions,
          rewrites::peel_depthwise_filters(rules.most_depthwise_taps),
          rewrites::reorder_pixel_shuffles,
          rewrites::expand_functions({FunctionKind::Silu, FunctionKind::HardSigmoid}),
          rewrites::simplify_pools,
          correct_padded_averages,
          rewrites::simplify_resizes(resizes, resizes),
          rewrites::simplify_reductions,
          rewrites::simplify_indexing({PadMode::Constant, PadMode::Reflect}),
          flatten_high_matmuls,
          rewrites::limit_rank};
}

std::vector<Rule> float_rewrites(const TargetRules& /*rules*/) {
  using enum FunctionKind;
  // SIGN is too new for many of the runtimes in use.
  return {expand_integer_arithmetic,
          rewrites::expand_functions({Mish, Softplus, Erf, Reciprocal, Sign}),
          expand_sloped_elus,
          shuffle_tiling_deconvolutions,
          rewrites::expand_statistics,
          rewrites::unroll_recurrences(/*keeps_codes=*/true),
          rewrites::expand_grid_samples,
          rewrites::simplify_rankings};
}

Export write(const Graph& graph, const TargetRules& rules) {
  Graph fitted = graph;
  absorb_channel_orders(fitted);
  if (rewrite(fitted, fit_integer_forms)) {
    std::vector<Rule> all = early_rewrites(rules);
    std::ranges::copy(float_rewrites(rules), std::back_inserter(all));
    rewrites::apply(fitted, all);
    verify(fitted);
  }
  const Model model = from_graph(fitted);
  return {{{.content = serialize(model, fitted)}}, delegate_notes(model)};
}

std::string name_of_codes(const Node& node) { return node.name + std::string(kResultEnding); }

}  // namespace

Target target() {
  return {.name = kName,
          .rules = target_rules,
          .integer_ports = true,
          .rewrites = early_rewrites,
          .float_rewrites = float_rewrites,
          .write = write,
          .name_of_codes = name_of_codes};
}

}  // namespace qport::litert
