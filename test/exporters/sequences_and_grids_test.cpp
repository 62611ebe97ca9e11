// Operators that phones lack are written out for them, and give the reference's answer.
#include <catch2/catch.hpp>

#include "exporters/common/source_text.h"
#include "test/exporters/fixtures.h"

namespace qport::test {
namespace {

void check_on_nnapi(const Graph& graph) {
  for (const Destination& destination : {kNnapi, kOldNnapi}) {
    INFO(destination.label());
    CHECK(agreement(graph, exported_and_read(graph, destination)) > 100);
  }
}

}  // namespace

TEST_CASE("recurrent layers export step by step", "[targets]") {
  using enum RecurrentCell;
  const Recurrent op = GENERATE(Recurrent{Lstm}, Recurrent{Lstm, true, true}, Recurrent{Gru, true},
                                Recurrent{GruResetFirst}, Recurrent{Tanh});
  const Graph graph = make_model([&](Net& net) {
    const int64_t width = op.gates() * 3;
    std::vector operands = {net.reshape(net.conv(net.x, 1), {4, 2, 9}), net.weights({width, 9}),
                            net.weights({width, 3}), net.weights({2 * width}), net.weights({2, 3})};
    if (op.cell == Lstm) operands.push_back(net.weights({2, 3}));
    return std::vector{net.add(op, operands)};
  });
  for (const Destination& destination : kDestinations) {
    INFO(destination.label());
    CHECK(agreement(graph, exported_and_read(graph, destination)) > 100);
    const Graph quantized = quantized_for(graph, destination);
    CHECK(agreement(quantized, exported_and_read(quantized, destination)) > 100);
  }
}

TEST_CASE("a filter that every step reads is stored once") {
  const Array filter = Random(1).floats({64});
  const Array other = Random(2).floats({64});
  WeightFile file;
  const size_t offset = file.add(filter.bytes());
  CHECK(file.add(other.bytes()) != offset);
  CHECK(file.add(filter.bytes()) == offset);
  CHECK(file.content().size() == 2 * filter.bytes().size());
}

TEST_CASE("grid sampling exports as gathers", "[targets]") {
  const GridSample op = {GENERATE(ResizeMode::Linear, ResizeMode::Nearest), GENERATE(false, true),
                         GENERATE(false, true)};
  const Graph graph = make_model([&](Net& net) {
    const TensorId grid = net.binary(BinaryKind::Mul, net.reshape(net.x, {2, 6, 12, 2}), net.scalar(1.5F));
    return std::vector{net.add(op, {net.reshape(net.conv(net.x, 6), {2, 3, 9, 8}), grid})};
  });
  check_on_nnapi(graph);
  CHECK_THROWS_WITH(exported_and_read(graph, kHiai), Catch::Contains("(GridSample)"));
}

TEST_CASE("rankings and computed indices export to NNAPI", "[targets]") {
  const TopK op = GENERATE(TopK{3, 2}, TopK{1, 3, false});
  const Graph graph = make_model([&](Net& net) {
    const TensorId features = net.conv(net.x, 4);
    const TensorId ranks = net.add(op, {net.unary({FunctionKind::Floor}, features)});  // with many ties
    const TensorId either_sign = net.convert(
        net.binary(BinaryKind::Mul, net.reshape(net.x, {288}), net.scalar(3.9F)), {DataType::I64});
    return std::vector{net.add(Gather{0}, {net.weights({8}), ranks}),
                       net.add(Gather{1}, {features, either_sign})};
  });
  check_on_nnapi(graph);
  CHECK_THROWS_WITH(exported_and_read(graph, kHiai),
                    Catch::Contains("(TopK)") && Catch::Contains("indices are computed"));
}

}  // namespace qport::test
