// Integers of 8 and 16 bits compute as ONNX's do, though qport holds them in wider types.
#include <catch2/catch.hpp>

#include "support/text.h"
#include "test/converter/onnx_text.h"

namespace qport::test {
namespace {

Floats computed(const std::string& type, const std::string& nodes, const Floats& input) {
  return run_on(
      import_text(text("g ({0}[3] x) => (float[3] y) <{0}[1] ten = {{10}}> {{ {1} y = Cast<to = 1>(n) }}",
                       type, nodes),
                  14),
      input);
}

TEST_CASE("narrow integers truncate when they divide, and wrap around") {
  CHECK(computed("uint8", "n = Div(x, ten)", {3, 125, 19}) == Floats{0, 12, 1});
  CHECK(computed("int8", "t = Identity(x) n = Div(t, ten)", {-19, 127, -3}) == Floats{-1, 12, 0});
  CHECK(computed("uint8", "n = Sub(x, ten)", {3, 10, 255}) == Floats{249, 0, 245});
  CHECK(computed("int8", "n = Add(x, ten)", {120, -128, 0}) == Floats{-126, -118, 10});
  CHECK(computed("uint16", "n = Mul(x, x)", {65535, 257, 2}) == Floats{1, 513, 4});
  CHECK(computed("uint8", "f = Cast<to = 1>(x) g = Cast<to = 1>(ten) n = Div(f, g)", {5, 25, 0}) ==
        Floats{0.5, 2.5, 0});
}

TEST_CASE("a map of classes needs no wrapping to become bytes") {
  CHECK(labels(import_text(
            "g (float[1, 21, 2] x) => (uint8[1, 1, 2] y) { c = ArgMax<axis = 1>(x) y = Cast<to = 2>(c) }")) ==
        "ArgMax Convert");
}

}  // namespace
}  // namespace qport::test
