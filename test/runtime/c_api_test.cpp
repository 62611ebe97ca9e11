#include <array>
#include <catch2/catch.hpp>

#include "ir/builder.h"
#include "ir/file/qpm.h"
#include "runtime/c_api/qport.h"
#include "test/common/helpers.h"

namespace qport {
namespace {

using Catch::Contains;
using Handle = std::unique_ptr<qport_session, decltype(&qport_close)>;
using Floats = std::vector<float>;

// sum = a + b, where b is stored in steps of one half, and best = the index of the largest sum.
Graph adder() {
  Graph graph;
  Builder build(graph);
  const TensorId a = build.input("a", {.shape = {1, 3}});
  const TensorId b = build.input("b", {DataType::QS8, {1, 3}, {.scale = 0.5F}});
  const TensorId sum = build.binary(BinaryKind::Add, a, b);
  build.output("sum", sum);
  build.output("best", build.add(ArgMax{.axis = 1}, {sum}));
  return graph;
}

Handle open_adder() {
  const std::vector<std::byte> bytes = serialize_qpm(adder());
  qport_session* session = nullptr;
  REQUIRE(qport_open_memory(bytes.data(), bytes.size(), 1, &session) == QPORT_OK);
  return {session, qport_close};
}

Floats output(const Handle& session, size_t index) {
  Floats values(qport_output(session.get(), index)->elements);
  REQUIRE(qport_get_output(session.get(), index, values.data(), values.size()) == QPORT_OK);
  return values;
}

void run(const Handle& session, const Floats& a, const Floats& b) {
  REQUIRE(qport_set_input(session.get(), 0, a.data(), a.size()) == QPORT_OK);
  REQUIRE(qport_set_input(session.get(), 1, b.data(), b.size()) == QPORT_OK);
  REQUIRE(qport_run(session.get()) == QPORT_OK);
}

void check_refused(qport_status status, const std::string& cause) {
  CHECK(status == QPORT_REFUSED);
  CHECK_THAT(qport_last_error(), Contains(cause));
}

TEST_CASE("The C API describes a model's ports") {
  const test::ScratchFolder folder;
  save_qpm(adder(), folder / "adder.qpm");
  qport_session* opened = nullptr;
  REQUIRE(qport_open_file((folder / "adder.qpm").c_str(), 0, &opened) == QPORT_OK);
  const Handle session(opened, qport_close);

  CHECK(qport_input_count(opened) == 2);
  CHECK(qport_output_count(opened) == 2);
  const qport_port* port = qport_input(opened, 1);
  CHECK(std::string(port->name) == "b");
  CHECK(Shape(port->shape.sizes, port->shape.sizes + port->shape.rank) == Shape{1, 3});
  CHECK(qport_output(opened, 2) == nullptr);
}

TEST_CASE("The C API takes and gives real values, whatever the ports' types") {
  const Handle session = open_adder();
  run(session, {1, 2, 3}, {0.4F, 5.1F, -1});
  CHECK(output(session, 0) == Floats{1.5F, 7, 2});
  CHECK(output(session, 1) == Floats{1});
}

TEST_CASE("The C API resizes a session, and a refused size changes nothing") {
  const Handle session = open_adder();
  const Shape two = {1, 2};
  const Shape five = {1, 5};
  const std::array<qport_shape, 2> unequal = {{{2, two.data()}, {2, five.data()}}};
  CHECK(qport_resize(session.get(), unequal.data(), 2) == QPORT_REFUSED);
  CHECK(qport_input(session.get(), 0)->shape.sizes[1] == 3);

  const std::array equal = {unequal[0], unequal[0]};
  REQUIRE(qport_resize(session.get(), equal.data(), 2) == QPORT_OK);
  run(session, {1, 2}, {3, 4});
  CHECK(output(session, 0) == Floats{4, 6});
}

TEST_CASE("The C API reports misuse") {
  const Handle session = open_adder();
  Floats values(3);
  qport_session* failed = session.get();
  check_refused(qport_open_file("absent.qpm", 0, &failed), "absent.qpm");
  CHECK(failed == nullptr);
  check_refused(qport_open_memory("text", 4, 0, &failed), ".qpm");
  check_refused(qport_run(nullptr), "'session' is NULL");
  check_refused(qport_run(session.get()), "'a' has no values");
  check_refused(qport_get_output(session.get(), 0, values.data(), 3), "call qport_run");
  check_refused(qport_set_input(session.get(), 0, values.data(), 2), "'a' has 3 elements");
  check_refused(qport_set_input(session.get(), 2, values.data(), 3), "the index is 2");
}

}  // namespace
}  // namespace qport
