// A small file cannot ask for a huge job.
#include <catch2/catch.hpp>

#include "runtime/session.h"
#include "support/text.h"
#include "test/converter/onnx_text.h"

namespace qport::test {
namespace {

using Catch::Contains;

// `a` is a matrix of ones, made from the constant `from`, and the input is added to the sum of `b`.
std::string summing(int64_t side, const std::string& from, const std::string& nodes) {
  return text(
      "g (float[1] x) => (float[] y) <float[1] one = {{1.0}}, int64[2] sizes = {{{0}, {0}}}> "
      "{{ a = Expand({1}, sizes) {2} s = ReduceSum(b) y = Add(x, s) }}",
      side, from, nodes);
}

TEST_CASE("an import refuses to compute constants past its limits") {
  CHECK_THROWS_WITH(import_text(summing(16000, "one", "b = Relu(a)")),
                    Contains("Expand") && Contains("limit"));
  CHECK_THROWS_WITH(
      import_text(summing(2, "one",
                          "big = Mul(sizes, sizes) huge = Mul(big, big) vast = Mul(huge, huge) "
                          "more = Mul(vast, huge) most = Mul(more, big) b = ConstantOfShape(most)")),
      Contains("ConstantOfShape") && Contains("limit"));
  CHECK_THROWS_WITH(import_text(summing(900, "one", "b = MatMul(a, a)")),
                    Contains("MatMul") && Contains("limit"));
  CHECK(run_on(import_text(summing(20, "one", "b = MatMul(a, a)")), {1}) == Floats{8001});
}

TEST_CASE("a session refuses a run past the limits of work and memory") {
  const Graph slow = import_text(summing(20000, "x", "b = MatMul(a, a)"));
  CHECK_THROWS_WITH(Session(slow), Contains("MatMul") && Contains("operations"));
  const Graph large =
      import_text(summing(22000, "x", "c = Exp(a) d = Sin(a) e = Cos(a) f = Tanh(a) b = Sum(c, d, e, f, a)"));
  CHECK_THROWS_WITH(Session(large), Contains("bytes") && Contains("limit"));
}

}  // namespace
}  // namespace qport::test
