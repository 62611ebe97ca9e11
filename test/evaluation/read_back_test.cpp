#include "evaluation/running/read_back.h"

#include <catch2/catch.hpp>

#include "ir/builder.h"

namespace qport {
namespace {

using Catch::Contains;

// factor * function(x + shift)
Graph scaled_function(FunctionKind function, float shift, float factor) {
  Graph graph;
  Builder build(graph);
  const TensorId x = build.binary(BinaryKind::Add, build.input("x", {.shape = {1, 64}}), build.scalar(shift));
  build.output("y", build.binary(BinaryKind::Mul, build.unary({function}, x), build.scalar(factor)));
  return graph;
}

TEST_CASE("the read-back check refuses an export that computes something else") {
  const auto scaled = [](float factor) { return scaled_function(FunctionKind::Neg, 0, factor); };
  CHECK(check_read_back(scaled(1), scaled(1)) == 200);
  CHECK(check_read_back(scaled(1), scaled(1.00001F)) == Approx(100).margin(0.5));
  CHECK_THROWS_WITH(check_read_back(scaled(1), scaled(1.01F)), Contains("'y'") && Contains("40.0 dB"));
}

TEST_CASE("a read-back is judged where the model gives numbers, and fails if it gives none") {
  const auto root = [](float shift, float factor) {
    return scaled_function(FunctionKind::Sqrt, shift, factor);
  };
  CHECK(check_read_back(root(0, 1), root(0, 1)) == 200);
  CHECK_THROWS_WITH(check_read_back(root(0, 1), root(0, 2)), Contains("only 0.0 dB"));
  CHECK_THROWS_WITH(check_read_back(root(-5, 1), root(-5, 2)), Contains("NaN"));
}

}  // namespace
}  // namespace qport
