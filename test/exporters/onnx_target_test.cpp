// What ONNX Runtime needs of a file, checked on the file itself. test/vendors/ runs such files there.
#include <algorithm>
#include <catch2/catch.hpp>

#include "ir/product_pairs.h"
#include "test/exporters/fixtures.h"

namespace qport::test {
namespace {

using Catch::Contains;

const Destination kOnnx = {"onnx"};

// The largest sum of two neighbouring weights, with the channels innermost.
int64_t largest_pair(const Array& filter) {
  const std::vector<int64_t> codes =
      (filter.type().rank() == 4 ? filter.in_layout(kNhwc) : filter).to_integers();
  const size_t row = codes.size() / filter.shape()[0];
  int64_t largest = 0;
  for (size_t i = 0; i + 1 < codes.size(); ++i) {
    if (i % row % 2 == 0 && i % row + 1 < row) largest = std::max(largest, std::abs(codes[i] + codes[i + 1]));
  }
  return largest;
}

std::vector<Array> filters_of(const Graph& graph) {
  std::vector<Array> filters;
  for (const Node& node : graph.nodes) {
    if (is_layer(node.op)) filters.push_back(*graph.constant(node.inputs[kFilter]));
  }
  return filters;
}

Graph small_network() {
  const auto body = [](Net& net) {
    const TensorId wide = net.conv(net.x, 8, 3, Net::same_size(Function::clamp(-0.4F, 0.9F)));
    const TensorId mixed = net.conv(net.conv(wide, 8, 3, Net::same_size({FunctionKind::Silu}, 8)), 8);
    const TensorId sum = net.add(Binary{BinaryKind::Add, Function::relu()}, {mixed, wide});
    return std::vector{net.dense(net.reshape(sum, {2, 4, -1}), 10)};
  };
  return make_model(body, {1, 3, 9, 8});
}

TEST_CASE("the ONNX target's weights cannot saturate, and keep more than 7 bits", "[targets]") {
  const Graph graph = small_network();
  const ScratchFolder scratch;
  const ExportResult result = export_for_target(quantized_for(graph, kOnnx), "onnx", {}, scratch / "m.onnx");
  CHECK(result.notes.empty());
  const Graph read = open_model(scratch / "m.onnx").graph;
  CHECK(agreement(graph, read) > 25);

  const std::vector<Array> filters = filters_of(read);
  REQUIRE(filters.size() == 4);
  for (const Array& filter : filters) {
    CHECK(filter.dtype() == DataType::QS8);
    const bool depthwise = filter.shape()[1] == 1;
    CHECK((largest_pair(filter) > kLargestPairSum) == depthwise);
    CHECK(std::ranges::max(filter.to_integers()) > 64);
  }
}

TEST_CASE("operators between the ONNX target's layers stay close to float", "[targets]") {
  const Window padded = {.strides = {2, 2}, .pads = {1, 1, 1, 1}};
  const Operator op = GENERATE_COPY(values<Operator>({
      Unary{{FunctionKind::Silu}},
      Unary{{FunctionKind::Gelu}},
      Unary{Function::leaky(0.1F)},
      Unary{Function::clamp(0.2F, 0.9F)},
      Pool{PoolKind::Average, {3, 3}, padded, true, true},
      Pool{PoolKind::Average, {3, 3}, padded, true, false},
      Pool{PoolKind::Max, {3, 3}, padded, true},
      AdaptivePool{PoolKind::Max, {4, 3}},
      Resize{ResizeMode::Linear, CoordinateRule::HalfPixel, {}, Size2{13, 17}},
      Pad{{0, 0, 1, 0}, {0, 0, 0, 2}, PadMode::Constant, 0.5F},
      DepthToSpace{2, true},
      ChannelShuffle{2},
      Reduce{ReduceKind::Mean, {1}},
      Normalize{2},
      Softmax{1},
      Softmax{3},
  }));
  INFO(operator_label(op));
  const Graph graph =
      make_model([&](Net& net) { return std::vector{net.conv(net.add(op, {net.conv(net.x, 8)}), 4)}; });
  CHECK(agreement(graph, exported_and_read(quantized_for(graph, kOnnx), kOnnx)) > 25);
}

TEST_CASE("weights that would saturate are written as uint8, with the same values", "[targets]") {
  const Graph quantized = quantized_for(small_network(), kNnapi);
  const ScratchFolder scratch;
  const ExportResult result = export_for_target(quantized, "onnx", {}, scratch / "m.onnx");
  CHECK_THAT(join(result.notes), Contains("3 layer(s) have their weights as uint8"));
  const std::vector<Array> before = filters_of(quantized);
  const std::vector<Array> after = filters_of(open_model(scratch / "m.onnx").graph);
  REQUIRE(after.size() == before.size());
  for (size_t i = 0; i < after.size(); ++i) {
    CHECK(after[i].dtype() == (after[i].shape()[1] == 1 ? DataType::QS8 : DataType::QU8));
    CHECK(sqnr(before[i], after[i]) > 120);
  }
}

TEST_CASE("the export of a native model says that it is for checking numbers", "[targets]") {
  const ScratchFolder scratch;
  const Graph native = quantized_for(small_network(), {"native"});
  CHECK_THAT(join(export_for_target(native, "onnx", {}, scratch / "m.onnx").notes),
             Contains("for checking numbers"));
  CHECK_THAT(content_of(scratch / "m.onnx"), Contains("for checking numbers"));
}

TEST_CASE("an ONNX export remembers its preprocessing and class names", "[targets]") {
  const ScratchFolder scratch;
  Graph graph = small_network();
  graph.preprocessing = {
      .fit = ImageFit::Crop, .mean = {1.5F, 2, 3}, .deviation = {58.395F}, .crop_ratio = 0.9F};
  graph.metadata = {.task = DeclaredTask::Classes, .class_names = {"猫", "a \"dog\""}};
  export_for_target(graph, "onnx", {}, scratch / "m.onnx");
  const Graph read = open_model(scratch / "m.onnx").graph;
  CHECK(read.preprocessing == graph.preprocessing);
  CHECK(read.metadata == graph.metadata);
}

}  // namespace
}  // namespace qport::test
