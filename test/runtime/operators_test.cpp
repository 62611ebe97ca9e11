// The operators between layers against the reference, alone and in random chains.
#include <algorithm>
#include <catch2/catch.hpp>
#include <numeric>

#include "test/runtime/agreement.h"

namespace qport::test {
namespace {

using enum DataType;

// A graph under construction whose tensors get random encodings.
class RandomGraph {
 public:
  explicit RandomGraph(Random& random) : random_(random) {
    graph_.rounding = random.integer(0, 2) == 0 ? Rounding::FixedPoint : Rounding::NearestEven;
  }

  Shape feature_map(int64_t multiple = 1) {
    return {random_.integer(1, 2), pick<int64_t>(random_, {1, 3, 4, 10, 50}) * multiple,
            random_.integer(2, 4) * multiple, random_.integer(2, 10) * multiple};
  }
  Shape shape(TensorId id) const { return graph_.shape(id); }

  TensorId input(const Shape& shape, std::optional<DataType> dtype = {}) {
    return random_input(build_, random_, dtype.value_or(any_type()), shape, shape.size() > 1 ? 1 : 0);
  }

  // The result keeps the first operand's encoding where that fits, or gets a new one.
  TensorId add(const Operator& op, const std::vector<TensorId>& inputs, std::optional<DataType> dtype = {}) {
    const TensorId id = build_.add(op, inputs);
    const TensorType first = build_.type(inputs[0]);
    TensorType& type = graph_.tensors[id].type;
    const int64_t axis = type.rank() > 1 ? 1 : 0;
    const bool fits =
        !first.quant.per_channel() || (first.quant.axis == axis && first.shape[axis] == type.shape[axis]);
    const Encoding encoding =
        !dtype && fits && random_.coin()
            ? encoding_of(first)
            : random_encoding(random_, dtype.value_or(any_type()), type.shape[axis], axis);
    type = {encoding.dtype, type.shape, encoding.quant,
            type.rank() == 4 && random_.coin() ? kNhwc : Layout{}};
    return id;
  }

  void check(const std::vector<TensorId>& outputs) {
    for (const TensorId id : outputs) build_.output(text("output{}", id), id);
    REQUIRE_THAT(check_against_reference(graph_, random_inputs(random_, graph_), Match::Exactly),
                 !Catch::Contains("REFERENCE"));
  }

  TensorId indices(const Operator& op, TensorId input) { return build_.add(op, {input}); }

 private:
  DataType any_type() { return pick(random_, {F32, F32, QS8, QS8, QU8, QS16, QU4}); }

  Random& random_;
  Graph graph_;
  Builder build_{graph_};
};

Operator random_move(Random& random, const Shape& shape) {
  const auto axis = random.integer(0, std::ssize(shape) - 1);
  std::vector<int64_t> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[axis], order[random.integer(0, std::ssize(shape) - 1)]);
  Shape some(shape.size());
  some[axis] = random.integer(1, 2);
  Shape repeats = some;
  for (int64_t& repeat : repeats) ++repeat;
  return pick<Operator>(
      random, {Transpose{order}, Reshape{{shape[0], shape[1], Reshape::kRemaining}},
               Reshape{{1, Reshape::kRemaining, shape.back(), 1}},
               Slice{{axis}, {random.integer(0, shape[axis] - 1)}, {shape[axis]}, {random.integer(1, 2)}},
               Slice{{axis}, {-1}, {-1000}, {-1}},
               Pad{some, Shape(shape.size(), random.integer(0, 1)), PadMode::Constant, 0.25F}, Tile{repeats},
               Convert{}});
}

}  // namespace

TEST_CASE("functions of one value equal the reference", "[kernels]") {
  using enum FunctionKind;
  for_seeds(120, [](Random& random) {
    RandomGraph graph(random);
    const Function function = pick<Function>(random, {{},
                                                      Function::relu6(),
                                                      {HardSwish},
                                                      {Sigmoid},
                                                      {Silu},
                                                      Function::leaky(0.2F),
                                                      {Tanh},
                                                      {Gelu},
                                                      {GeluTanh},
                                                      {Exp},
                                                      {.kind = HardSigmoid, .slope = 0.7F, .offset = 0.5F}});
    graph.check({graph.add(Unary{function}, {graph.input(graph.feature_map(random.integer(1, 2)))})});
  });
}

TEST_CASE("functions of two values equal the reference under broadcasting", "[kernels]") {
  using enum BinaryKind;
  for_seeds(250, [](Random& random) {
    RandomGraph graph(random);
    const Shape shape = graph.feature_map(random.integer(1, 2));
    Shape other(shape.begin() + pick(random, {0, 0, 0, 1, 3}), shape.end());
    if (random.integer(0, 2) > 0)
      std::ranges::replace_if(
          other, [&](int64_t) { return random.coin(); }, 1);
    std::vector operands = {graph.input(shape), graph.input(other)};
    if (random.coin()) std::swap(operands[0], operands[1]);
    const Binary op = {pick(random, {Add, Add, Sub, Mul, Mul, Max, Min, PRelu}),
                       random.coin() ? Function{} : Function::clamp(-0.5F, 0.7F)};
    graph.check({graph.add(op, operands)});
  });
}

TEST_CASE("sums and products of bytes equal the reference, with a map, a row or one value", "[kernels]") {
  for_seeds(60, [](Random& random) {
    RandomGraph graph(random);
    const Shape shape = {1, pick<int64_t>(random, {8, 16, 24, 55, 144}), random.integer(1, 12), 13};
    const Shape other = pick<Shape>(random, {shape, {1, shape[1], 1, 1}, {1, 1, 1, 1}});
    std::vector operands = {graph.input(shape, QS8), graph.input(other, pick(random, {QS8, F32}))};
    if (random.coin()) std::swap(operands[0], operands[1]);
    graph.check({graph.add(Binary{pick(random, {BinaryKind::Add, BinaryKind::Mul})}, operands, QS8)});
  });
}

TEST_CASE("pools equal the reference", "[kernels]") {
  for_seeds(160, [](Random& random) {
    RandomGraph graph(random);
    const PoolKind kind = pick(random, {PoolKind::Max, PoolKind::Average});
    const Window window = {
        .strides = {random.integer(1, 2), random.integer(1, 3)},
        .pads = {random.integer(0, 1), random.integer(0, 1), random.integer(0, 1), random.integer(0, 1)}};
    const Operator op =
        pick<Operator>(random, {Pool{kind, {2, random.integer(2, 4)}, window, random.coin(), random.coin()},
                                AdaptivePool{kind, {random.integer(1, 3), random.integer(1, 3)}}});
    graph.check({graph.add(op, {graph.input(graph.feature_map(2))})});
  });
}

TEST_CASE("resizing equals the reference", "[kernels]") {
  using enum CoordinateRule;
  for_seeds(100, [](Random& random) {
    RandomGraph graph(random);
    const Resize op = {.mode = pick(random, {ResizeMode::Nearest, ResizeMode::Linear}),
                       .coordinates = pick(random, {HalfPixel, AlignCorners, Asymmetric}),
                       .height_factor = pick(random, {0.5F, 1.7F, 2.0F, 2.0F, 8.0F}),
                       .width_factor = pick(random, {0.6F, 1.0F, 2.0F, 3.0F})};
    graph.check({graph.add(op, {graph.input(graph.feature_map())})});
  });
}

TEST_CASE("operators along axes equal the reference", "[kernels]") {
  using enum ReduceKind;
  for_seeds(150, [](Random& random) {
    RandomGraph graph(random);
    const TensorId x = graph.input(graph.feature_map());
    const int64_t axis = random.integer(0, 3);
    const Reduce reduce = {pick(random, {Mean, Mean, Sum, Max, Min, L2, Product}),
                           pick<Shape>(random, {{axis}, {2, 3}, {1, 3}, {}}), random.coin()};
    const Operator op =
        pick<Operator>(random, {reduce, reduce, Softmax{axis, random.coin()}, Normalize{axis}});
    graph.check({graph.add(op, {x}), graph.indices(ArgMax{axis, random.coin(), random.coin()}, x)});
  });
}

TEST_CASE("every kind of padding equals the reference", "[kernels]") {
  using enum PadMode;
  for_seeds(50, [](Random& random) {
    RandomGraph graph(random);
    const auto pads = [&] { return Shape{0, 0, random.integer(0, 3), random.integer(0, 3)}; };
    graph.check({graph.add(Pad{pads(), pads(), pick(random, {Constant, Reflect, Edge, Wrap}), -0.5F},
                           {graph.input(graph.feature_map(2))})});
  });
}

TEST_CASE("moves between channels and space equal the reference", "[kernels]") {
  for_seeds(80, [](Random& random) {
    RandomGraph graph(random);
    Shape shape = graph.feature_map(2);
    shape[1] *= 2;
    const Operator op = pick<Operator>(
        random, {DepthToSpace{2, false}, DepthToSpace{2, true}, SpaceToDepth{2}, ChannelShuffle{2}});
    graph.check({graph.add(op, {graph.input(shape)})});
  });
}

TEST_CASE("chains of views, copies and concatenations equal the reference", "[kernels]") {
  for_seeds(300, [](Random& random) {
    RandomGraph graph(random);
    std::vector<TensorId> tensors = {graph.input(graph.feature_map())};
    for (int i = 0; i < 4; ++i) {
      const TensorId last = tensors.back();
      if (random.integer(0, 3) > 0) {
        tensors.push_back(graph.add(random_move(random, graph.shape(last)), {last}));
      } else {
        const TensorId other = graph.add(Unary{Function::relu()}, {last});
        tensors.push_back(graph.add(Concat{pick<int64_t>(random, {0, 1, 1, 2})}, {other, last, other}));
      }
    }
    graph.check({tensors.back(), tensors[random.integer(0, 3)]});
  });
}

}  // namespace qport::test
