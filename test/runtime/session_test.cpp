// What a session promises beyond its numbers: ports, memory, observing, profiling and resizing.
#include "runtime/session.h"

#include <atomic>
#include <catch2/catch.hpp>
#include <cstdlib>
#include <map>

#include "runtime/kernels/kernel_sets.h"
#include "runtime/plan/plan.h"
#include "runtime/reference/reference.h"
#include "test/runtime/agreement.h"

namespace {

std::atomic<int64_t> allocations = 0;

}  // namespace

// Replaced for the whole test program, so that it can count.
[[gnu::noinline]] void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(bytes);
}
[[gnu::noinline]] void* operator new(size_t bytes) {
  void* block = operator new(bytes, std::nothrow);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}
[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, size_t /*bytes*/) noexcept { std::free(block); }

namespace qport::test {
namespace {

using Catch::Contains;
using enum DataType;

// A fully convolutional network with one layer for each algorithm, and the usual operators between them.
Graph small_network(DataType dtype, const Shape& shape = {1, 3, 20, 24}) {
  Random random;
  Graph graph;
  Builder build(graph);
  const auto encoding = [&](int64_t channels) { return random_encoding(random, dtype, channels); };
  const auto layer = [&](const Operator& op, TensorId source, const Shape& filter) {
    return random_layer(build, random, op, source, filter, dtype, encoding(filter[0]));
  };
  const Window same = {.pads = {1, 1, 1, 1}};
  TensorId x = build.convert(build.input("image", {.shape = shape}), encoding(3));
  x = layer(ConvBias{{.strides = {2, 2}, .pads = same.pads}, 1, Function::relu()}, x, {16, 3, 3, 3});
  const Encoding joined = {dtype, dtype == F32 ? Quantization{} : Quantization{.scale = 0.01F}};
  const TensorId left = random_layer(build, random, ConvBias{same}, x, {16, 16, 3, 3}, dtype, joined);
  const TensorId right = random_layer(build, random, ConvBias{same, 16}, x, {16, 1, 3, 3}, dtype, joined);
  x = build.add(Concat{}, {left, right});
  const TensorId gate =
      build.add(Unary{{FunctionKind::Sigmoid}}, {build.add(AdaptivePool{}, {x}, encoding(32))}, encoding(32));
  x = build.add(Binary{BinaryKind::Mul}, {x, gate}, encoding(32));
  x = build.add(Pool{PoolKind::Max, {2, 2}, {.strides = {2, 2}}}, {x}, encoding(32));
  x = layer(Deconv{{.strides = {2, 2}}}, layer(ConvBias{}, x, {8, 32, 1, 1}), {2, 8, 2, 2});
  build.output("map",
               build.add(Resize{.mode = ResizeMode::Linear, .height_factor = 2, .width_factor = 2}, {x}));
  return graph;
}

}  // namespace

TEST_CASE("a run allocates nothing", "[session]") {
  Session session(small_network(GENERATE(F32, QS8)), {.threads = GENERATE(1, 2)});
  const int64_t before = allocations;
  REQUIRE(before > 0);
  session.run();
  REQUIRE(allocations == before);
}

TEST_CASE("every instruction set and thread count gives the reference's bytes", "[session][threads]") {
  const int threads = GENERATE(1, 2, 5);
  Random random;
  const Graph graph = small_network(QS8);
  const std::vector<Array> inputs = random_inputs(random, graph);
  for (const std::string& isa : available_isas()) {
    Session session(graph, {.threads = threads, .isa = isa});
    REQUIRE(session.isa() == isa);
    REQUIRE((session.run(inputs) == reference::run(graph, inputs)));
  }
}

TEST_CASE("any one of an executor's workers can do a whole run", "[session]") {
  struct LastWorkerAlone : Executor {
    void run(int workers, const Job& job) override {
      job(workers - 1);
      ++jobs;
    }
    int jobs = 0;
  };
  Random random;
  const Graph graph = small_network(QS8);
  const std::vector<Array> inputs = random_inputs(random, graph);
  const auto executor = std::make_shared<LastWorkerAlone>();
  REQUIRE(
      (Session(graph, {.threads = 4, .executor = executor}).run(inputs) == reference::run(graph, inputs)));
  REQUIRE(executor->jobs > 0);
}

TEST_CASE("a session names the choices that it does not have", "[session]") {
  const Graph graph = small_network(F32);
  REQUIRE_THROWS_WITH(Session(graph, {.isa = "mmx"}), Contains("'mmx'") && Contains("reference"));
  REQUIRE_THROWS_WITH(Session(graph, {.algorithm = "fft"}), Contains("'fft'") && Contains("winograd"));
  REQUIRE_THROWS_WITH(Session(graph, {.threads = 0}), Contains("at least 1 thread"));
  REQUIRE_THROWS_WITH(Session(graph).run(std::array{Array::scalar(1)}),
                      Contains("input 'image' must be F32[1, 3, 20, 24]"));
}

TEST_CASE("the observer sees every tensor's value", "[session]") {
  Random random;
  Graph graph = small_network(QS8);
  const std::vector<Array> inputs = random_inputs(random, graph);
  std::map<TensorId, Array> seen;
  const auto keep = [&](TensorId id, const Array& value) {
    seen[id] = Array::copy_of(value.type(), value.bytes());
  };
  Session(graph, {.observer = keep}).run(inputs);

  graph.outputs = graph.inputs;
  for (const Node& node : graph.nodes) graph.outputs.push_back({node.name, node.output});
  const std::vector<Array> expected = reference::run(graph, inputs);
  REQUIRE(seen.size() == expected.size());
  for (size_t i = 0; i < expected.size(); ++i)
    REQUIRE((seen[graph.outputs[i].tensor].in_layout({}) == expected[i]));
}

TEST_CASE("the profile names each node's algorithm, and one can be forced", "[session]") {
  const auto algorithms = [](const std::string& forced) {
    std::string names;
    for (const LayerProfile& layer : Session(small_network(F32), {.algorithm = forced}).profile()) {
      names += text("{}={} ", layer.label, layer.algorithm);
    }
    return names;
  };
  REQUIRE_THAT(algorithms({}), Contains("ConvBias=DIRECT") && Contains("ConvBias=WINOGRAD") &&
                                   Contains("ConvBias=DEPTHWISE") && Contains("Deconv=GEMM") &&
                                   Contains("Concat=FREE"));
  REQUIRE_THAT(algorithms("GEMM"), !Contains("DIRECT") && !Contains("WINOGRAD") && !Contains("DEPTHWISE"));
}

TEST_CASE("a resized session equals one made for that size", "[session]") {
  Random random;
  Session session(small_network(QS8));
  for (const Shape& shape : {Shape{2, 3, 37, 50}, Shape{1, 3, 4, 4}}) {
    session.resize({&shape, 1});
    const Graph expected = small_network(QS8, shape);
    const std::vector<Array> inputs = random_inputs(random, expected);
    REQUIRE((session.run(inputs) == reference::run(expected, inputs)));

    REQUIRE_THROWS_AS(session.resize(std::array{Shape{1, 5, 8, 8}}), Refusal);
    REQUIRE((session.run(inputs) == reference::run(expected, inputs)));
  }
}

TEST_CASE("planning for another size packs no filter again", "[session]") {
  const runtime::PlanOptions options = {kernels::available_sets().data()};
  runtime::FilterCache filters;
  const runtime::Plan first(small_network(QS8), options, filters);
  const runtime::FilterCache packed = filters;
  const runtime::Plan second(small_network(QS8, {1, 3, 64, 48}), options, filters);
  REQUIRE(!packed.empty());
  REQUIRE((filters == packed));
}

TEST_CASE("the arena reuses the bytes of dead buffers, and no others", "[session]") {
  Random random;
  constexpr int64_t kLargest = 1000;
  constexpr int64_t kLongestLife = 3;
  std::deque<runtime::Buffer> buffers;
  for (size_t step = 0; step < 200; ++step) {
    buffers.push_back(
        {random.integer(1, kLargest), step, step + static_cast<size_t>(random.integer(0, kLongestLife))});
  }
  const runtime::Bytes arena = runtime::place_in_arena(buffers);
  const auto last_read = [](const runtime::Buffer& buffer) {
    return buffer.data + buffer.bytes + kernels::kSlack;
  };
  for (size_t i = 0; i < buffers.size(); ++i) {
    const runtime::Buffer& buffer = buffers[i];
    REQUIRE(buffer.data - arena.data() < 2 * kLongestLife * (kLargest + kernels::kSlack));
    for (size_t later = i + 1; later <= buffer.last_step && later < buffers.size(); ++later) {
      const runtime::Buffer& other = buffers[later];
      REQUIRE((other.data >= last_read(buffer) || buffer.data >= last_read(other)));
    }
  }
}

TEST_CASE("ports and filters may have any of the named layouts", "[session]") {
  Random random;
  for (const NamedLayout& from : named_layouts()) {
    for (const Layout& to : {from.data, from.filter, kNhwc}) {
      CAPTURE(from.name, to_string(to));
      Graph graph;
      Builder build(graph);
      const TensorId image = build.input("image", {QS8, {2, 11, 4, 5}, {.scale = 0.01F}, from.data});
      const TensorId sums = random_layer(build, random, ConvBias{}, image, {35, 11, 2, 2}, QS8, {F32});
      Tensor& filter = graph.tensors[graph.nodes[0].inputs[kFilter]];
      filter.value = filter.value->in_layout(from.filter);
      filter.type = filter.value->type();
      build.output("sums", build.relayout(sums, to));
      build.output("image", build.relayout(image, to));
      check_against_reference(graph, random_inputs(random, graph), Match::Exactly);
    }
  }
}

TEST_CASE("outputs may be inputs, constants, repeats and empty", "[session]") {
  Random random;
  Graph graph;
  Builder build(graph);
  const TensorId x = build.input("x", {.shape = {2, 6}});
  const TensorId nothing = build.slice(x, 1, 3, 3);
  for (const TensorId id : {x, x, build.scalar(2), nothing, build.add(Concat{}, {nothing, x})}) {
    build.output(text("output{}", graph.outputs.size()), id);
  }
  check_against_reference(graph, random_inputs(random, graph), Match::Exactly);
}

}  // namespace qport::test
