#include <catch2/catch.hpp>

#include "test/runtime/agreement.h"

namespace qport::test {

TEST_CASE("recurrent layers equal the reference", "[kernels]") {
  for_seeds(40, [](Random& random) {
    using enum RecurrentCell;
    Recurrent op = {pick(random, {Lstm, Gru, GruResetFirst, Tanh}), random.coin()};
    op.gives_last_cell = op.cell == Lstm && random.coin();
    const Shape sequence = {random.integer(1, 6), random.integer(1, 3), random.integer(1, 20)};
    const int64_t hidden = random.integer(1, 19);
    const int64_t width = op.gates() * hidden;
    Graph graph;
    Builder build(graph);
    std::vector<TensorId> operands = {
        random_input(build, random, pick(random, {DataType::F32, DataType::QS8}), sequence, 2)};
    for (const Shape& shape : {Shape{width, sequence[2]}, Shape{width, hidden}, Shape{2 * width}}) {
      operands.push_back(build.constant(random.floats(shape)));
    }
    operands.push_back(random_input(build, random, DataType::F32, {sequence[1], hidden}));
    if (op.cell == Lstm) operands.push_back(build.constant(random.floats({sequence[1], hidden})));
    build.output("y", build.add(op, operands));
    CHECK_THAT(check_against_reference(graph, random_inputs(random, graph), Match::Exactly),
               Catch::Contains("RECURRENT"));
  });
}

TEST_CASE("grid sampling equals the reference", "[kernels]") {
  for_seeds(40, [](Random& random) {
    const GridSample op = {pick(random, {ResizeMode::Linear, ResizeMode::Nearest}), random.coin(),
                           random.coin()};
    const Shape shape = {random.integer(1, 3), random.integer(1, 19), random.integer(1, 6),
                         random.integer(1, 6)};
    Graph graph;
    Builder build(graph);
    const TensorId map = random_input(build, random, pick(random, {DataType::F32, DataType::QS8}), shape);
    const TensorId flow = random_input(build, random, DataType::F32, {shape[0], 2, 3, random.integer(1, 9)});
    const TensorId grid = build.transpose(build.binary(BinaryKind::Mul, flow, build.scalar(2)), {0, 2, 3, 1});
    build.output("y", build.add(op, {map, grid}));
    CHECK_THAT(check_against_reference(graph, random_inputs(random, graph), Match::Exactly),
               Catch::Contains("GRID_SAMPLE"));
  });
}

}  // namespace qport::test
