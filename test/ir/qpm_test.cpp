#include "ir/file/qpm.h"

#include <catch2/catch.hpp>
#include <set>

#include "ir/attributes.h"
#include "ir/builder.h"
#include "test/common/helpers.h"

namespace qport {
namespace {

using Catch::Contains;

TensorId add_integer_layers(Builder& build, TensorId x, test::Random& random) {
  x = build.convert(x, {DataType::QS8, {0.5, {1, 2, 3, 4}, {-3, 0, 5, 127}, 1}});
  const Window window = {{2, 1}, {1, 2}, PadRule::SameLower};
  x = build.layer(ConvBias{window, 1, Function::relu6()}, x,
                  random.codes({DataType::QS4, {3, 4, 3, 3}, {0.25}}), {},
                  Encoding{DataType::QU4, {0.125, {}, {7}}});
  build.graph().tensors[x].origin = {"source name", {1, 2, 3}, {2, 0, 1}};
  x = build.relayout(x, find_layout("NHWCD4").data);
  return build.layer(Deconv{{.strides = {2, 1}, .pads = {0, 0, 1, 0}}, 3, {1, 0}, Function::leaky(0.125)}, x,
                     random.codes({DataType::QU4, {3, 1, 1, 1}, {1, {1, 2, 4}, {1, 8, 15}}}));
}

// Everything that format version 1 can hold. fixtures/version-1.qpm is this graph, so it must not change.
Graph version_1_graph() {
  Graph graph = {.name = "模型", .target = "nnapi", .api_level = 29, .rounding = Rounding::FixedPoint};
  graph.preprocessing = {ImageFit::Stretch, ColorOrder::Bgr, {}, ImageLayout::ChannelsFirst, {1, 2, 3}, {58}};
  Builder build(graph);
  test::Random random;
  const TensorId input = build.input("image", {.shape = {1, 4, 6, 6}});
  build.output("layers", add_integer_layers(build, input, random));
  build.output("dense", build.layer(Dense{}, input, Array::floats({1, 6}, {1, 2, 3, 4, 5, 6})));
  const TensorId less = build.binary(BinaryKind::Less, input, build.scalar(1));
  build.output("select", build.add(Select{}, {less, input, build.add(MatMul{}, {input, input})}));
  build.output(
      "gather",
      build.add(Gather{2}, {input, build.constant(Array::integers({DataType::I64, {1}}, Shape{-1}))}));
  for (const Operator& op : std::vector<Operator>{
           Pool{PoolKind::Average, {3, 2}, {.pads = {1, 0, 2, 1}}, true, true},
           AdaptivePool{PoolKind::Max, {2, 3}}, Unary{{FunctionKind::HardSigmoid, -1, 1, 0.25, 0.5}},
           Reduce{ReduceKind::L2, {1, 3}, false}, ArgMax{1, false, true}, Softmax{3, true}, Normalize{2, 0.5},
           Lrn{3, 1, 2, 3},
           Resize{ResizeMode::Linear, CoordinateRule::AlignCorners, NearestRule::Ceil, Size2{7, 9}},
           Resize{.height_factor = 2, .width_factor = 3}, Reshape{{0, -1}}, Transpose{{0, 2, 3, 1}},
           Concat{2}, Slice{{2}, {1}, {-1}, {2}}, Pad{{0, 0, 1, 2}, {0, 0, 3, 4}, PadMode::Edge, 5},
           Tile{{1, 1, 2, 1}}, DepthToSpace{2, true}, SpaceToDepth{3}, ChannelShuffle{2}}) {
    build.output(operator_label(op), build.add(op, {input}));
  }
  return graph;
}

void check_same(const Graph& actual, const Graph& expected) {
  CHECK(std::tie(actual.name, actual.target, actual.api_level, actual.rounding, actual.preprocessing) ==
        std::tie(expected.name, expected.target, expected.api_level, expected.rounding,
                 expected.preprocessing));
  const auto all_of = [](const auto& first, const auto& second, const auto& fields) {
    return std::ranges::equal(first, second, {}, fields, fields);
  };
  CHECK(all_of(actual.tensors, expected.tensors, [](const Tensor& tensor) {
    return std::tie(tensor.name, tensor.type, tensor.value, tensor.origin);
  }));
  CHECK(all_of(actual.nodes, expected.nodes, [](const Node& node) {
    return std::tuple(node.name, node.op.index(), attributes_of(node.op), node.inputs, node.output);
  }));
  const auto port_fields = [](const Port& port) { return std::tie(port.name, port.tensor); };
  CHECK(all_of(actual.inputs, expected.inputs, port_fields));
  CHECK(all_of(actual.outputs, expected.outputs, port_fields));
}

TEST_CASE("a graph with every operator survives the file whole") {
  Graph graph = version_1_graph();
  Builder build(graph);
  const auto zeros = [&](Shape shape) { return build.constant(Array({.shape = std::move(shape)})); };
  const TensorId input = graph.inputs[0].tensor;
  build.output("top", build.add(TopK{2, 3, false}, {input}));
  build.output("sampled",
               build.add(GridSample{ResizeMode::Nearest, true, true}, {input, zeros({1, 2, 2, 2})}));
  build.output("states",
               build.add(Recurrent{RecurrentCell::Tanh, true},
                         {zeros({3, 1, 2}), zeros({4, 2}), zeros({4, 4}), zeros({8}), zeros({1, 4})}));
  const test::ScratchFolder scratch;
  save_qpm(graph, scratch / "model.qpm");
  check_same(load_qpm(scratch / "model.qpm"), graph);

  std::set<size_t> operators;
  for (const Node& node : graph.nodes) operators.insert(node.op.index());
  CHECK(operators.size() == std::variant_size_v<Operator>);
}

TEST_CASE("metadata and the newer preprocessing survive the file") {
  Graph graph = version_1_graph();
  graph.metadata = {DeclaredTask::Text, {"cat", "狗"}, {"a", " "}, "inference.yml"};
  graph.preprocessing = {.fit = ImageFit::Line, .crop_ratio = 0.95F, .pixel_input = true};
  const Graph read = parse_qpm({serialize_qpm(graph)});
  CHECK(read.metadata == graph.metadata);
  CHECK(read.preprocessing == graph.preprocessing);
}

TEST_CASE("a file of format version 1 still opens whole") {
  check_same(load_qpm(test::source_path("test/ir/fixtures/version-1.qpm")), version_1_graph());
}

TEST_CASE("4-bit weights take half a byte each, and other weights are mapped in place") {
  const auto with_constant = [](DataType dtype) {
    Graph graph;
    Builder build(graph);
    build.output("w", build.constant(test::Random().codes({dtype, {1 << 14}})));
    return graph;
  };
  const auto saved = std::ssize(serialize_qpm(with_constant(DataType::QS8))) -
                     std::ssize(serialize_qpm(with_constant(DataType::QS4)));
  CHECK(saved == 1 << 13);

  const test::ScratchFolder scratch;
  save_qpm(with_constant(DataType::QS8), scratch / "model.qpm");
  const FileContent content = read_file(scratch / "model.qpm");
  const Graph mapped = parse_qpm(content);
  CHECK(mapped.constant(0)->bytes().data() > content.bytes.data());
  CHECK(mapped.constant(0)->bytes().data() < &content.bytes.back());
}

TEST_CASE("a cut-off or damaged file is refused, never misread") {
  const Graph graph = version_1_graph();
  const std::vector<std::byte> whole = serialize_qpm(graph);
  test::Random random;
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<std::byte> bytes = whole;
    const auto position = static_cast<size_t>(random.integer(0, std::ssize(bytes) - 1));
    CHECK_THROWS_AS(parse_qpm({std::span(bytes).first(position)}), Refusal);
    bytes[position] ^= std::byte{1} << random.integer(0, 7);
    try {
      check_same(parse_qpm({bytes}), graph);  // the bit was in the envelope's padding
    } catch (const Refusal& refusal) {
      CHECK_THAT(refusal.what(), Contains(".qpm") || Contains("version"));
    }
  }
}

TEST_CASE("operators and attributes from a later version are refused by name") {
  CHECK_THROWS_WITH(make_operator("Attention", {}), Contains("'Attention'"));
  CHECK_THROWS_WITH(make_operator("Concat", std::vector<Attribute>{{"gap", {1}}}), Contains("'gap'"));
  CHECK_THROWS_WITH(make_operator("Pool", std::vector<Attribute>{{"kind", {9}}}),
                    Contains("unknown value 9"));
}

}  // namespace
}  // namespace qport
