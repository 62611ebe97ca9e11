// Each pass gives the expected nodes, and leaves the float result as it was.
#include "passes/passes.h"

#include <catch2/catch.hpp>
#include <numbers>

#include "ir/builder.h"
#include "ir/verifier.h"
#include "runtime/reference/reference.h"
#include "test/common/helpers.h"
#include "test/converter/onnx_text.h"

namespace qport::test {
namespace {

using enum BinaryKind;
using enum FunctionKind;
using namespace passes;

const Shape kToLast = {0, 2, 3, 1};
const Shape kToFirst = {0, 3, 1, 2};
constexpr Window kPadded = {.pads = {1, 1, 1, 1}};

struct Net {
  Graph graph;
  Builder build{graph};
  Random random;
  TensorId x = build.input("x", {.shape = {2, 4, 6, 6}});

  TensorId with(BinaryKind kind, TensorId a, float value) {
    return build.binary(kind, a, build.scalar(value));
  }
  TensorId with(BinaryKind kind, TensorId a, const Shape& shape) {
    return build.binary(kind, a, build.constant(random.floats(shape, 0.5F, 2)));
  }
  TensorId times(TensorId a, TensorId b) { return build.binary(Mul, a, b); }
  TensorId apply(FunctionKind kind, TensorId a) { return build.unary({kind}, a); }
  TensorId relu(TensorId a) { return build.unary(Function::relu(), a); }
  TensorId conv(TensorId a, const Window& window = kPadded, int64_t groups = 1) {
    const Array filter = random.floats({4, build.shape(a)[1] / groups, 3, 3});
    return build.layer(ConvBias{window, groups}, a, filter, random.floats({4}));
  }
  TensorId pad(TensorId a, float value = 0) {
    return build.add(Pad{{0, 0, 0, 1}, {0, 0, 1, 1}, PadMode::Constant, value}, {a});
  }
  TensorId rearranged(TensorId a, const Shape& split, const Shape& order, const Shape& result) {
    return build.reshape(build.transpose(build.reshape(a, split), order), result);
  }

  // The labels after the passes, or with none, after all of them.
  std::string after_all(std::initializer_list<Rule> rules, const std::vector<TensorId>& outputs) const {
    Graph before = graph;
    for (const TensorId id : outputs) before.outputs.push_back({"y", id});
    remove_dead_code(before);
    Graph changed = before;
    for (const Rule& rule : rules) rewrite(changed, Rule(rule));
    if (rules.size() == 0) simplify(changed);
    verify(changed);
    const std::vector<Array> inputs = random_inputs(before);
    CHECK(sqnr(reference::run(before, inputs), reference::run(changed, inputs)) > 110);
    return labels(changed);
  }
  std::string after(const Rule& rule, TensorId y) const { return after_all({rule}, {y}); }
  std::string simplified(TensorId y) const { return after_all({}, {y}); }
};

}  // namespace

TEST_CASE_METHOD(Net, "Identities go, and repeated reshapes and transposes merge") {
  TensorId y = build.add(Tile{{1, 1, 1, 1}}, {build.slice(build.add(Resize{}, {x}), 1, 0, 99)});
  y = build.add(Concat{1}, {build.add(Pool{}, {y}), build.slice(x, 1, 2, 2)});
  CHECK(after_all({remove_identities, remove_identities}, {relu(y)}) == "Clamp");
  CHECK(after(remove_identities, build.add(Reshape{{0, 0, -1}}, {build.reshape(x, {4, -1, 3, 2})})) ==
        "Reshape");
  CHECK(after(remove_identities, build.transpose(build.transpose(x, kToLast), kToLast)) == "Transpose");
  CHECK(after(remove_identities, build.add(Slice{{1}, {-1}, {-99}, {-1}}, {x})) == "Slice");
  CHECK(after(remove_identities, build.add(Pad{{0, 0, 1, 0}, {0, 0, -1, 0}}, {x})) == "Pad");
}

TEST_CASE_METHOD(Net, "Attention without a mask needs no guard against NaN") {
  const auto guarded = [&](const Array& mask) {
    const TensorId scores = build.binary(Add, build.add(MatMul{}, {x, x}), build.constant(mask));
    const TensorId weights = build.add(Softmax{3}, {scores});
    const TensorId is_nan =
        build.binary(Equal, build.binary(Equal, weights, weights), build.constant(Array({DataType::I32})));
    return simplified(build.add(Select{}, {is_nan, build.scalar(0), weights}));
  };
  CHECK(guarded(Array({.shape = {6, 6}})) == "MatMul Softmax");
  CHECK(guarded(random.floats({6, 6})) == "MatMul Add Softmax Equal Equal Select");
}

TEST_CASE_METHOD(Net, "Hard-swish and hard-sigmoid are recognised in any order of their pieces") {
  const auto relu6 = [&](TensorId a, float shift = 3) {
    return build.unary(Function::relu6(), with(Add, a, shift));
  };
  CHECK(simplified(with(Div, times(x, relu6(x)), 6)) == "HardSwish");
  CHECK(simplified(times(with(Mul, relu6(x), 1.0F / 6), x)) == "HardSwish");
  CHECK(simplified(times(with(Div, x, 6), relu6(x))) == "HardSwish");
  CHECK(simplified(times(x, build.unary(Function::clamp(0, 1), with(Add, with(Div, x, 6), 0.5F)))) ==
        "HardSwish");
  CHECK(after(recognise_functions, with(Div, relu6(x), 6)) == "HardSigmoid");

  const TensorId scaled = with(Add, with(Mul, x, 0.7F), 0.2F);
  CHECK(simplified(with(Div, times(scaled, relu6(scaled)), 6)) == "Mul Add HardSwish");
  CHECK(simplified(times(x, with(Div, relu6(x, 2.9F), 6))) == "HardSigmoid Mul");
  CHECK(simplified(times(x, with(Div, relu6(apply(Neg, x)), 6))) == "Neg HardSigmoid Mul");
}

TEST_CASE_METHOD(Net, "SiLU, GELU, Mish and piecewise functions are recognised") {
  CHECK(after(recognise_functions, times(apply(Sigmoid, x), x)) == "Silu");
  CHECK(after(recognise_functions, times(x, apply(Sigmoid, with(Mul, x, 1.702F)))) == "Mul Sigmoid Mul");
  CHECK(after(recognise_functions, times(x, apply(Tanh, apply(Softplus, x)))) == "Mish");
  const auto erf_gate = [&] { return with(Add, apply(Erf, with(Div, x, std::numbers::sqrt2_v<float>)), 1); };
  CHECK(simplified(with(Mul, times(x, erf_gate()), 0.5F)) == "Gelu");
  CHECK(simplified(times(with(Mul, x, 0.5F), erf_gate())) == "Gelu");
  for (const TensorId cube : {with(Pow, x, 3), times(x, times(x, x))}) {
    const TensorId inner = with(Mul, build.binary(Add, x, with(Mul, cube, 0.044715F)), 0.7978846F);
    CHECK(simplified(times(with(Mul, x, 0.5F), with(Add, apply(Tanh, inner), 1))) == "GeluTanh");
  }
  CHECK(simplified(with(Min, with(Max, x, 0), 2)) == "Clamp");
  CHECK(after(recognise_functions, build.binary(Max, with(Mul, x, 0.1F), x)) == "Leaky");
  CHECK(after(recognise_functions, with(PRelu, x, 0.2F)) == "Leaky");
}

TEST_CASE_METHOD(Net, "Normalization is recognised over the last axes only") {
  const auto normalized = [&](const Shape& axes) {
    const TensorId centred = build.binary(Sub, x, build.add(Reduce{ReduceKind::Mean, axes}, {x}));
    const TensorId variance = build.add(Reduce{ReduceKind::Mean, axes}, {with(Pow, centred, 2)});
    return build.binary(Div, centred, apply(Sqrt, with(Add, variance, 0.1F)));
  };
  CHECK(after(recognise_normalization, normalized({3})) == "Normalize");
  CHECK(simplified(normalized({2, 3})) == "Normalize");
  CHECK(after(recognise_normalization, normalized({1})) == "ReduceMean Sub Pow ReduceMean Add Sqrt Div");
}

TEST_CASE_METHOD(Net, "Shuffles are recognised from transposes, gathers and slices") {
  const auto found = [&](TensorId y) { return after(recognise_shuffles, y); };
  const TensorId six = build.input("six", {.shape = {1, 6, 2, 2}});
  CHECK(found(rearranged(six, {1, 2, 3, 2, 2}, {0, 2, 1, 3, 4}, {1, 6, 2, 2})) == "ChannelShuffle");
  CHECK(found(rearranged(six, {3, 2, 4}, {1, 0, 2}, {1, 6, 2, 2})) == "ChannelShuffle");
  CHECK(found(rearranged(x, {2, 1, 2, 2, 6, 6}, {0, 1, 4, 2, 5, 3}, {2, 1, 12, 12})) == "DepthToSpace");
  const TensorId eight = build.input("eight", {.shape = {1, 8, 3, 2}});
  CHECK(found(rearranged(eight, {1, 2, 2, 2, 3, 2}, {0, 3, 4, 1, 5, 2}, {1, 2, 6, 4})) == "DepthToSpace");
  CHECK(found(rearranged(x, {2, 4, 3, 2, 3, 2}, {0, 3, 5, 1, 2, 4}, {2, 16, 3, 3})) == "SpaceToDepth");
  CHECK(found(rearranged(x, {2, 4, 3, 2, 3, 2}, {0, 1, 3, 5, 2, 4}, {2, 16, 3, 3})) ==
        "SpaceToDepth ChannelShuffle");
  CHECK(found(rearranged(x, {2, 4, 3, 2, 3, 2}, {0, 5, 3, 1, 2, 4}, {2, 16, 3, 3})) ==
        "Reshape Transpose Reshape");

  const TensorId last =
      rearranged(build.transpose(six, kToLast), {1, 2, 2, 2, 3}, {0, 1, 2, 4, 3}, {1, 2, 2, 6});
  CHECK(simplified(build.transpose(last, kToFirst)) == "ChannelShuffle");

  const auto gathered = [&](const Shape& order) {
    return build.add(Gather{1}, {six, build.constant(Array::integers({DataType::I64, {6}}, order))});
  };
  CHECK(found(gathered({0, 3, 1, 4, 2, 5})) == "ChannelShuffle");
  CHECK(found(gathered({0, 3, 1, 4, 5, 2})) == "Gather");

  std::vector<TensorId> parts;
  for (const int64_t part : {0, 1, 2, 3}) {
    const TensorId rows = build.add(Slice{{2}, {part % 2}, {99}, {2}}, {x});
    parts.push_back(build.add(Slice{{3}, {part / 2}, {99}, {2}}, {rows}));
  }
  CHECK(found(build.add(Concat{1}, parts)) == "SpaceToDepth Gather");
  CHECK(simplified(conv(build.add(Concat{1}, parts))) == "SpaceToDepth ConvBias");
}

TEST_CASE_METHOD(Net, "Reductions and pools of a whole map are global pools") {
  const auto mean = [&](TensorId a, const Shape& axes, bool keep) {
    return build.add(Reduce{ReduceKind::Mean, axes, keep}, {a});
  };
  const auto found = [&](TensorId y) { return after(recognise_global_pools, y); };
  CHECK(found(mean(x, {2, 3}, true)) == "AdaptiveAveragePool");
  CHECK(found(mean(mean(x, {3}, false), {2}, false)) == "AdaptiveAveragePool Reshape");
  CHECK(found(mean(mean(x, {2}, true), {3}, true)) == "AdaptiveAveragePool");
  CHECK(found(mean(mean(x, {2}, true), {2}, true)) == "ReduceMean ReduceMean");
  CHECK(found(build.add(Pool{PoolKind::Max, {6, 6}}, {x})) == "AdaptiveMaxPool");
  CHECK(found(build.add(Pool{PoolKind::Average, {6, 6}, kPadded}, {x})) == "AveragePool");
}

TEST_CASE_METHOD(Net, "Layout transposes cancel through the operators between them") {
  const auto on_channels_last = [&](TensorId a) {
    return build.transpose(conv(build.transpose(a, kToFirst)), kToLast);
  };
  const TensorId image = with(Sub, build.input("image", {.shape = {1, 5, 6, 4}}), Shape{4});
  const TensorId a =
      relu(with(Add, on_channels_last(build.add(Pad{{0, 1, 0, 0}, {0, 0, 2, 0}}, {image})), Shape{4}));
  const TensorId pooled = build.add(Reduce{ReduceKind::Mean, {1, 2}, false}, {a});
  const TensorId excited = times(a, build.reshape(apply(Tanh, pooled), {1, 1, 1, 4}));
  const TensorId joined = build.slice(build.add(Concat{3}, {excited, with(Mul, a, Shape{6, 8, 4})}), 3, 1, 7);
  CHECK(simplified(on_channels_last(joined)) ==
        "Transpose Sub ConvBias AdaptiveAveragePool Tanh Mul Mul Concat Slice ConvBias Transpose");
  CHECK(after(cancel_transposes, build.transpose(relu(build.transpose(x, kToLast)), kToFirst)) == "Clamp");
  CHECK(after(replace_trivial_transposes(), build.transpose(build.add(AdaptivePool{}, {x}), kToLast)) ==
        "AdaptiveAveragePool Reshape");
}

TEST_CASE_METHOD(Net, "A transpose stays where the map is 1 x 1 only at this input size") {
  const TensorId cell = conv(x, {.strides = {4, 4}});
  CHECK(after(replace_trivial_transposes(), build.transpose(cell, kToLast)) == "ConvBias Transpose");
}

TEST_CASE_METHOD(Net, "Work on a 1-D map meets its layer") {
  const TensorId row = build.reshape(conv(build.slice(x, 2, 0, 1)), {2, 4, 6});
  const TensorId y = relu(with(Mul, row, Shape{4, 1}));
  CHECK(after(sink_reshapes, y) == "Slice ConvBias Mul Clamp Reshape");
  CHECK(simplified(y) == "Slice ConvBias Reshape");
}

TEST_CASE_METHOD(Net, "A pad folds only where the padding means the same") {
  const auto pool = [&](PoolKind kind, TensorId a) {
    return after(fold_pads, build.add(Pool{kind, {3, 3}}, {a}));
  };
  CHECK(after(fold_pads, conv(pad(x))) == "ConvBias");
  CHECK(after(fold_pads, conv(pad(x, 1))) == "Pad ConvBias");
  CHECK(after(fold_pads, conv(pad(x), {.pad_rule = PadRule::SameUpper})) == "Pad ConvBias");
  CHECK(pool(PoolKind::Average, pad(x)) == "AveragePool");
  CHECK(pool(PoolKind::Max, pad(x)) == "Pad MaxPool");
  CHECK(pool(PoolKind::Max, pad(relu(x))) == "Clamp MaxPool");
  CHECK(pool(PoolKind::Max, pad(x, -kInfinity)) == "MaxPool");
}

TEST_CASE_METHOD(Net, "Steps by constants merge") {
  const Shape channels = {4, 1, 1};
  CHECK(after(merge_affine, with(Sub, with(Div, with(Add, with(Mul, x, 2), channels), channels), 1)) ==
        "Mul Add");
  CHECK(after(merge_affine, relu(with(Div, with(Mul, x, 6), 6))) == "Clamp");
  CHECK(after(merge_affine, with(Mul, with(Mul, x, channels), Shape{6})) == "Mul Mul");
}

TEST_CASE_METHOD(Net, "Steps by constants fold into the layer before them") {
  const Shape channels = {1, 4, 1, 1};
  const auto folded = [&](TensorId y) { return after(fold_into_previous_layer, y); };
  CHECK(folded(build.binary(Sub, build.scalar(1), with(Div, with(Sub, conv(x), channels), channels))) ==
        "ConvBias");
  CHECK(folded(with(Mul, build.layer(Dense{}, x, random.floats({4, 6})), Shape{4})) == "Dense");
  CHECK(folded(with(Mul, build.layer(Dense{}, x, random.floats({4, 6})), channels)) == "Dense Mul");
  CHECK(folded(with(Mul, conv(x), Shape{6})) == "ConvBias Mul");
  CHECK(folded(build.binary(Div, build.scalar(1), conv(x))) == "ConvBias Div");
  const TensorId read_twice = conv(x);
  CHECK(after_all({fold_into_previous_layer}, {read_twice, with(Mul, read_twice, 2)}) == "ConvBias Mul");
}

TEST_CASE_METHOD(Net, "Folding separates weights that layers share") {
  const std::vector<TensorId> operands = {x, build.constant(random.floats({4, 4, 1, 1})),
                                          build.constant(random.floats({4}))};
  const TensorId first = with(Mul, build.add(ConvBias{}, operands), 3);
  const TensorId second = with(Add, build.add(ConvBias{}, operands), 5);
  CHECK(after_all({fold_into_previous_layer}, {first, second}) == "ConvBias ConvBias");
}

TEST_CASE_METHOD(Net, "A shift folds into the next layer only if that has no padding") {
  const auto normalized = [&] { return with(Div, with(Sub, x, Shape{4, 1, 1}), Shape{4, 1, 1}); };
  CHECK(simplified(conv(normalized(), {}, 2)) == "ConvBias");
  CHECK(after(fold_into_next_layer, conv(normalized())) == "Sub ConvBias");
  CHECK(simplified(conv(normalized())) == "Sub ConvBias");
  CHECK(after(fold_into_next_layer, build.layer(Dense{}, with(Add, x, Shape{6}), random.floats({3, 6}))) ==
        "Dense");
}

TEST_CASE_METHOD(Net, "Residuals and activations fuse in their order") {
  CHECK(after_all({fuse_residuals, fuse_activations}, {relu(build.binary(Add, x, conv(x)))}) == "ConvBias");
  CHECK(simplified(build.binary(Add, relu(conv(x)), x)) == "ConvBias Add");
  CHECK(simplified(with(Mul, build.binary(Add, conv(x), x), 2)) == "ConvBias Mul");
  CHECK(after(fuse_residuals, build.binary(Add, conv(x), build.add(AdaptivePool{}, {x}))).ends_with("Add"));
  CHECK(after(fuse_activations, build.unary(Function::clamp(-1, 2), relu(conv(x)))) == "ConvBias");
  CHECK(after(fuse_activations, apply(Silu, relu(conv(x)))) == "ConvBias Silu");
  CHECK(after(fuse_activations, apply(Tanh, conv(x))) == "ConvBias Tanh");
  CHECK(after(fuse_binary_clamps, relu(times(x, apply(Cos, x)))) == "Cos Mul");
}

TEST_CASE_METHOD(Net, "The passes can stop after any number of replacements, and name the last") {
  build.set_name("block");
  const TensorId y = relu(with(Mul, conv(x), 2));
  const auto stopped_after = [&](int64_t count) {
    stop_passes_after(count);
    std::string left = simplified(y);
    stop_passes_after(std::nullopt);
    return left;
  };
  const Warnings warnings;
  CHECK(stopped_after(0) == "ConvBias Mul Clamp");
  CHECK(stopped_after(1) == "ConvBias Clamp");
  CHECK_THAT(warnings.text, Catch::Contains("fold_into_previous_layer on node 'block#2'"));
  CHECK(stopped_after(2) == "ConvBias");
}

TEST_CASE_METHOD(Net, "Operators on constants fold") {
  CHECK(after(fold_constants,
              times(x, apply(Exp, build.transpose(build.constant(random.floats({6, 6})), {1, 0})))) == "Mul");
}

}  // namespace qport::test
