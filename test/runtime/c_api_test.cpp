#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <catch2/catch.hpp>
#include <thread>

#include "ir/builder.h"
#include "ir/file/qpm.h"
#include "support/parallel.h"
#include "test/common/helpers.h"
#include "test/runtime/c_api.h"

namespace qport {
namespace {

using namespace test::c_api;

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

Handle open_adder() { return open_graph(adder()); }

void run(const Handle& session, const Floats& a, const Floats& b) {
  REQUIRE(qport_set_input(session.get(), 0, a.data(), a.size()) == QPORT_OK);
  REQUIRE(qport_set_input(session.get(), 1, b.data(), b.size()) == QPORT_OK);
  REQUIRE(qport_run(session.get()) == QPORT_OK);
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

TEST_CASE("The C API lends its outputs") {
  const Handle session = open_adder();
  const float* sum = nullptr;
  const float* best = nullptr;
  check_refused(qport_view_output(session.get(), 0, &sum), "call qport_run");
  for (const float first : {1.0F, 9.0F}) {
    run(session, {first, 2, 3}, {0, 0, 1});
    REQUIRE(qport_view_output(session.get(), 0, &sum) == QPORT_OK);
    REQUIRE(qport_view_output(session.get(), 1, &best) == QPORT_OK);
    CHECK(Floats(sum, sum + 3) == Floats{first, 2, 4});
    CHECK(*best == (first > 4 ? 0 : 2));
  }
}

TEST_CASE("The C API opens a part of a file, at any offset") {
  const int64_t offset = GENERATE(0, 4, 64, 20'001, 20'480);
  std::vector<std::byte> archive = serialize_qpm(adder());
  const int64_t length = std::ssize(archive);
  archive.insert(archive.begin(), offset, std::byte{1});
  archive.resize(archive.size() + 10);
  const test::ScratchFolder folder;
  write_file(folder / "app.apk", archive);
  const int descriptor = ::open((folder / "app.apk").c_str(), O_RDONLY);

  qport_session* opened = nullptr;
  check_refused(qport_open_descriptor(descriptor, offset, length + 11, 1, &opened), "too few");
  check_refused(qport_open_descriptor(descriptor, -1, length, 1, &opened), "too few");
  check_refused(qport_open_descriptor(descriptor, offset + 1, -1, 1, &opened), ".qpm");
  REQUIRE(qport_open_descriptor(descriptor, offset, length, 1, &opened) == QPORT_OK);
  const Handle session(opened, qport_close);
  ::close(descriptor);
  run(session, {1, 2, 3}, {1, 1, 1});
  CHECK(output(session, 0) == Floats{2, 3, 4});
  check_refused(qport_open_descriptor(descriptor, offset, length, 1, &opened), "cannot read");
}

TEST_CASE("The C API runs on any number of threads, its own or the caller's", "[threads]") {
  constexpr int64_t kCount = 100'000;
  Graph graph;
  Builder build(graph);
  build.output("sum", build.binary(BinaryKind::Add, build.input("a", {.shape = {kCount}}),
                                   build.input("b", {.shape = {kCount}})));
  const Handle session = open_graph(graph, 1'000'000);
  run(session, Floats(kCount, 1), Floats(kCount, 2));
  CHECK(output(session, 0) == Floats(kCount, 3));

  const auto on_new_threads = [](void* tasks, void (*task)(void*, size_t), void* work, size_t count) {
    std::vector<std::jthread> threads;
    for (size_t index = 0; index < count; ++index) threads.emplace_back(task, work, index);
    *static_cast<size_t*>(tasks) += count;
  };
  size_t tasks = 0;
  REQUIRE(qport_use_pool(session.get(), on_new_threads, &tasks) == QPORT_OK);
  run(session, Floats(kCount, 3), Floats(kCount, 4));
  CHECK(output(session, 0) == Floats(kCount, 7));
  CHECK((tasks > 1) == (core_count() > 1));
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
