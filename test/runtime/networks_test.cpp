// Two whole networks made with the builder, in float, 8 and 4 bits, at a reduced size.
#include <catch2/catch.hpp>

#include "test/runtime/agreement.h"

namespace qport::test {
namespace {

using enum DataType;

class Network {
 public:
  // The body of the network has this type. Its ends are QS8 unless all is float.
  explicit Network(DataType body) : body_(body), ends_(body == F32 ? F32 : QS8) {}

  // At full size the side is 224, which makes the last pool 7x7, and the first stage's width is 64.
  Graph resnet18(int64_t side, int64_t width) {
    constexpr int64_t kReduction = 32;
    TensorId x = convert(build_.input("image", {.shape = {2, 4, side, side}}), ends_);
    x = convolve(x, width, 7, 2, Function::relu());
    x = build_.add(Pool{PoolKind::Max, {3, 3}, padded(3, 2)}, {x}, encoding_of(build_.type(x)));
    x = convert(x, body_);
    for (const int64_t factor : {1, 2, 4, 8}) x = stage(x, factor * width, 2, factor == 1 ? 1 : 2);
    build_.output("features",
                  build_.add(Pool{PoolKind::Average, {side / kReduction, side / kReduction}}, {x}));
    return graph_;
  }

  // Input Nx3x256x256 at full size.
  Graph detector(int64_t side) {
    const TensorId pixels = build_.input("pixels", {.shape = {1, 3, side, side}});
    TensorId x = build_.add(Binary{BinaryKind::Sub}, {pixels, build_.scalar(128)},
                            Encoding{ends_, ends_ == F32 ? Quantization{} : Quantization{.scale = 1}});
    extent_ = 128;
    x = convolve(x, 16, 3, 2, Function::relu());
    x = convolve(x, 16, 3, 1, Function::relu());
    x = convert(convolve(x, 32, 3, 2, Function::relu()), body_);
    x = stage(x, 32, 3, 1);
    std::vector<TensorId> features;
    for (const auto& [channels, blocks] : {std::pair{64, 6}, {128, 6}, {256, 3}}) {
      x = stage(x, channels, blocks, 2);
      features.insert(features.begin(), convert(x, ends_));
    }
    pyramid(features);
    pyramid(features);
    return graph_;
  }

 private:
  static Window padded(int64_t kernel, int64_t stride) {
    const int64_t pad = (kernel - 1) / 2;
    return {.strides = {stride, stride}, .pads = {pad, pad, pad, pad}};
  }

  Encoding encoding(DataType dtype, int64_t channels) {
    return random_encoding(random_, dtype, channels, 1, extent_);
  }

  TensorId convert(TensorId x, DataType dtype) {
    return build_.type(x).dtype == dtype ? x : build_.convert(x, encoding(dtype, build_.shape(x)[1]));
  }

  TensorId layer(const Operator& op, TensorId x, int64_t channels, int64_t kernel,
                 std::optional<TensorId> residual = {}) {
    const TensorType source = build_.type(x);
    return random_layer(build_, random_, op, x, {channels, source.shape[1], kernel, kernel}, source.dtype,
                        encoding(source.dtype, channels), residual);
  }

  TensorId convolve(TensorId x, int64_t channels, int64_t kernel, int64_t stride, Function activation,
                    std::optional<TensorId> residual = {}) {
    return layer(ConvBias{padded(kernel, stride), 1, activation}, x, channels, kernel, residual);
  }

  TensorId stage(TensorId x, int64_t channels, int blocks, int64_t stride) {
    for (int block = 0; block < blocks; ++block, stride = 1) {
      const TensorId shortcut = block == 0 ? convolve(x, channels, 1, stride, {}) : x;
      x = convolve(convolve(x, channels, 3, stride, Function::relu()), channels, 3, 1, Function::relu(),
                   shortcut);
    }
    return x;
  }

  // The features come coarsest first.
  void pyramid(const std::vector<TensorId>& features) {
    constexpr int64_t kChannels = 16;
    std::optional<TensorId> coarser;
    for (const TensorId feature : features) {
      TensorId level = convolve(feature, kChannels, 1, 1, {});
      if (coarser) {
        const TensorId enlarged = layer(Deconv{padded(4, 2)}, *coarser, kChannels, 4);
        level = build_.add(Binary{BinaryKind::Add}, {level, enlarged}, encoding(ends_, kChannels));
      }
      build_.output(text("level{}", graph_.outputs.size()), level);
      coarser = level;
    }
  }

  DataType body_;
  DataType ends_;
  float extent_ = 1;
  Random random_;
  Graph graph_;
  Builder build_{graph_};
};

void check_network(const Graph& graph, const Array& input) {
  const Match match = has_quantized_tensors(graph) ? Match::Exactly : Match::Closely;
  REQUIRE_THAT(check_against_reference(graph, {&input, 1}, match), !Catch::Contains("REFERENCE"));
}

}  // namespace

TEST_CASE("ResNet-18 equals the reference", "[networks]") {
  constexpr int64_t kSide = 64;
  const DataType dtype = GENERATE(F32, QS8, QS4, QU4);
  check_network(Network(dtype).resnet18(kSide, 16), Random().floats({2, 4, kSide, kSide}));
}

TEST_CASE("a detector with two feature pyramids equals the reference", "[networks]") {
  constexpr int64_t kSide = 32;
  const Graph graph = Network(GENERATE(F32, QS8, QS4, QU4)).detector(kSide);
  REQUIRE(graph.outputs.size() == 6);
  check_network(graph, Random().floats({1, 3, kSide, kSide}, 0, 255));
}

}  // namespace qport::test
