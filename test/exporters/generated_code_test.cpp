// The generated sources, built as their users build them.
#include <catch2/catch.hpp>
#include <cstdlib>

#include "ir/pixel_input.h"
#include "runtime/reference/reference.h"
#include "test/exporters/fixtures.h"

namespace qport::test {
namespace {

using Catch::Contains;

const std::string kHostileName =
    "*/ \"\\\n#error broke out ?"
    "?/\n@OPERANDS@ %s \xff /*";

// Runs a command in the folder. What it prints goes to the file "log" there.
bool succeeds(const Path& folder, const std::string& command) {
  const int status = std::system(text("cd '{}' && ({}) >log 2>&1", folder.string(), command).c_str());
  UNSCOPED_INFO(command << "\n" << content_of(folder / "log"));
  return status == 0;
}

// It has most kinds of operation, under names that try to end the comment or the literal around them.
Graph varied_model() {
  Graph graph = make_model([](Net& net) {
    net.set_name(kHostileName);
    TensorId x =
        net.conv(net.deconv(8, {2, 2}, {{.strides = {2, 2}}}), 8, 3, Net::same_size(Function::relu6(), 8));
    x = net.conv(net.add(Pool{PoolKind::Max, {2, 2}, {.strides = {2, 2}}}, {x}), 4, 3,
                 Net::same_size({FunctionKind::Silu}));
    x = net.conv(net.add(Concat{1}, {x, net.conv(x, 8, 3, Net::same_size({}, 4))}), 4);
    const TensorId scores = net.dense(net.reshape(net.add(AdaptivePool{}, {x}), {1, 4}), 3);
    return std::vector{net.add(Softmax{}, {scores}),
                       net.add(Resize{ResizeMode::Linear, CoordinateRule::HalfPixel, {}, Size2{5, 6}}, {x})};
  });
  graph.name = graph.inputs[0].name = graph.outputs[0].name = kHostileName;
  return graph;
}

TEST_CASE("the exported C builds against the host library and gives the model's outputs", "[targets]") {
  const bool quantized = GENERATE(false, true);
  const Graph graph = quantized ? quantized_for(varied_model(), kNnapi) : varied_model();
  const ScratchFolder scratch;
  const Path folder = scratch / "out";
  export_for_target(graph, "nnapi", {}, folder);
  REQUIRE(succeeds(
      folder, text("'{0}' -B build -DNNAPI_HOST='{1}' -DCMAKE_C_COMPILER='{2}' "
                   "-DCMAKE_C_FLAGS='-std=c99 -pedantic -Wall -Wextra -Werror {3}' && '{0}' --build build",
                   QPORT_CMAKE, QPORT_NNAPI_HOST, QPORT_C_COMPILER, QPORT_C_FLAGS)));

  const std::vector<Array> inputs = random_inputs(graph);
  write_file(folder / "in.bin", inputs[0].bytes());
  REQUIRE(succeeds(folder, "build/run_model weights.bin in.bin 0.bin 1.bin"));
  const std::vector<Array> expected = reference::run(graph, inputs);
  for (size_t i = 0; i < expected.size(); ++i) {
    const FileContent written = read_file(folder / text("{}.bin", i));
    CHECK(sqnr(expected[i], Array::copy_of(expected[i].type(), written.bytes)) > 100);
  }

  CHECK_FALSE(succeeds(folder, "build/run_model"));
  CHECK_THAT(content_of(folder / "log"), Contains(kHostileName + ": float32 [1, 4, 9, 8]"));
  CHECK_FALSE(succeeds(folder, "build/run_model weights.bin 0.bin a.bin b.bin"));
  CHECK_THAT(content_of(folder / "log"), Contains("0.bin: must hold exactly 1152 bytes"));
  std::string weights = content_of(folder / "weights.bin");
  weights[0] ^= 1;
  write_file(folder / "weights.bin", weights);
  CHECK_FALSE(succeeds(folder, "build/run_model weights.bin in.bin a.bin b.bin"));
  CHECK_THAT(content_of(folder / "log"), Contains("not this model's weights.bin"));
}

TEST_CASE("the exported C takes its devices and cache from the caller, and refuses a bad driver",
          "[targets]") {
  const ScratchFolder scratch;
  const Path folder = scratch / "out";
  const Graph graph = make_model([](Net& net) { return std::vector{net.conv(net.conv(net.x, 8), 4)}; });
  export_for_target(quantized_for(graph, kNnapi), "nnapi", {}, folder);
  REQUIRE(succeeds(
      folder, text("'{0}' {1} '{2}' model.c -I. -I'{3}/include' -L'{3}' -Wl,-rpath,'{3}' -lneuralnetworks "
                   "-Wl,--wrap=ANeuralNetworksExecution_compute,--wrap=ANeuralNetworksExecution_setOutput "
                   "-Wl,--wrap=ANeuralNetworksCompilation_setCaching -o app",
                   QPORT_C_COMPILER, QPORT_C_FLAGS,
                   source_path("test/exporters/programs/nnapi_app.c").string(), QPORT_NNAPI_HOST)));
  CHECK(succeeds(folder, "./app first-device cache"));
  CHECK_THAT(content_of(folder / "log"), Contains("cache in cache as qport-"));
  CHECK_FALSE(succeeds(folder, "./app absent-device"));
  CHECK_THAT(content_of(folder / "log"), Contains("no device of that name"));

  CHECK(succeeds(folder, "./app imprecise"));
  CHECK_FALSE(succeeds(folder, "./app wrong"));
  CHECK_THAT(content_of(folder / "log"), Contains("self-check"));
  CHECK(succeeds(folder, "./app unchecked wrong"));
}

void write_ddk_headers(const Path& folder, const std::string& content) {
  for (const char* header :
       {"HiAiModelManagerService.h", "graph/model.h", "graph/op/all_ops.h", "hiai_ir_build.h"}) {
    write_file(folder / header, content);
  }
}

TEST_CASE("the exported C++ refuses to load where the answers are NaN", "[targets]") {
  const ScratchFolder scratch;
  const Path folder = scratch / "out";
  const Graph graph = make_model([](Net& net) { return std::vector{net.unary(Function::relu(), net.x)}; });
  export_for_target(graph, "hiai", {}, folder);
  write_ddk_headers(
      scratch / "ddk",
      text("#include \"{}\"\n", source_path("test/exporters/programs/hiai_stand_in.h.in").string()));
  write_file(folder / "in.bin", random_inputs(graph)[0].bytes());
  REQUIRE(succeeds(folder, text("'{}' -std=c++11 -I../ddk model.cpp main.cpp -o app", QPORT_CXX_COMPILER)));
  CHECK(succeeds(folder, "./app weights.bin in.bin good.bin"));
  CHECK_FALSE(succeeds(folder, "FALLS_BACK=1 ./app weights.bin in.bin bad.bin"));
  CHECK_THAT(content_of(folder / "log"), Contains("self-check failed") && Contains("result0"));
  CHECK_FALSE(std::filesystem::exists(folder / "bad.bin"));
}

TEST_CASE("the exported C++ has no op that the DDK's compiler mistakes or its CPU backend lacks",
          "[targets]") {
  const auto body = [](Net& net) {
    const TensorId nchw = net.transpose(net.binary(BinaryKind::Mul, net.x, net.scalar(2)), {0, 3, 1, 2});
    return std::vector{net.unary({FunctionKind::Gelu}, net.conv(nchw, 4)),
                       net.transpose(net.x, {0, 3, 1, 2})};
  };
  const ScratchFolder scratch;
  export_for_target(make_model(body, {1, 5, 6, 3}), "hiai", {}, scratch / "out");
  CHECK_THAT(content_of(scratch / "out/model.cpp"), Contains("order(Integers{0, 1, 3, 2})") &&
                                                        !Contains("{0, 3, 1, 2}") &&
                                                        !Contains("op::Reciprocal"));
}

TEST_CASE("names stay text in the exported C++", "[targets]") {
  const ScratchFolder scratch;
  export_for_target(varied_model(), "hiai", {}, scratch / "out");
  // Empty headers are enough for the preprocessor, which would meet the #error.
  write_ddk_headers(scratch / "stubs", "\n");
  CHECK(succeeds(scratch / "out", text("'{}' -std=c++11 -Wall -Werror -I../stubs -E model.cpp -o model.ii && "
                                       "'{}' -std=c++11 -Wall -Werror -fsyntax-only main.cpp",
                                       QPORT_CXX_COMPILER, QPORT_CXX_COMPILER)));
}

// Between them, these use every class that qport writes.
std::vector<Graph> hiai_models() {
  const Graph others = make_model([](Net& net) {
    using enum FunctionKind;
    const TensorId matrix = net.reshape(net.x, {12, 24});
    std::vector results = {
        net.add(MatMul{}, {matrix, net.transpose(matrix, {1, 0})}),
        net.add(MatMul{}, {net.x, net.transpose(net.x, {0, 1, 3, 2})}),
        net.add(Select{}, {net.binary(BinaryKind::Less, net.x, net.scalar(0)), net.x, net.scalar(1)}),
        net.binary(BinaryKind::PRelu, net.x, net.weights({4, 1, 1})),
        net.add(SpaceToDepth{2}, {net.apply(DepthToSpace{2})})};
    const Shape margins = {0, 0, 1, 1};
    for (const Operator& op :
         std::vector<Operator>{Pad{margins, margins, PadMode::Reflect}, Pad{margins, margins, PadMode::Edge},
                               Pad{margins, margins, PadMode::Constant, 1}, Slice{{2}, {0}, {9}, {2}},
                               Slice{{2}, {1}, {4}, {1}}, ArgMax{1}, Softmax{1, true},
                               Resize{.size = Size2{18, 16}}, Unary{Function::clamp(0, 0.5F)}}) {
      results.push_back(net.apply(op));
    }
    for (int kind = 0; kind <= static_cast<int>(ReduceKind::Product); ++kind) {
      results.push_back(net.apply(Reduce{static_cast<ReduceKind>(kind), {1}}));
    }
    for (const FunctionKind kind : {Neg, Exp, Log, Reciprocal, Floor, Ceil, Round, Sign, Sin, Cos}) {
      results.push_back(net.unary({kind}, net.x));
    }
    for (int kind = 0; kind <= static_cast<int>(BinaryKind::LessOrEqual); ++kind) {
      results.push_back(net.binary(static_cast<BinaryKind>(kind), net.x, net.unary({Exp}, net.x)));
    }
    return results;
  });
  Graph from_pixels = make_model([](Net& net) { return std::vector{net.conv(net.x, 4)}; }, {1, 3, 4, 4});
  from_pixels.preprocessing = {
      .color = ColorOrder::Bgr, .layout = ImageLayout::ChannelsFirst, .mean = {128}, .deviation = {64}};
  add_pixel_input(from_pixels);
  return {others, from_pixels, varied_model(), quantized_for(varied_model(), kHiai, true)};
}

TEST_CASE("the exported C++ compiles against the DDK at HIAI_DDK_ROOT", "[targets]") {
  const char* ddk = std::getenv("HIAI_DDK_ROOT");
  if (!ddk) {
    WARN("skipped: HIAI_DDK_ROOT is not set");
    return;
  }
  for (const Graph& graph : hiai_models()) {
    const ScratchFolder scratch;
    export_for_target(graph, "hiai", {}, scratch / "out");
    CHECK(succeeds(scratch / "out",
                   text("'{0}' -B build -DCMAKE_CXX_COMPILER='{1}' -DCMAKE_CXX_FLAGS='-Wall -Werror' && "
                        "'{0}' --build build --target hiai_model",
                        QPORT_CMAKE, QPORT_CXX_COMPILER)));
  }
}

TEST_CASE("the exported C builds with the NDK at ANDROID_NDK_HOME", "[targets]") {
  if (!std::getenv("ANDROID_NDK_HOME")) {
    WARN("skipped: ANDROID_NDK_HOME is not set");
    return;
  }
  for (const Destination& destination : {kNnapi, kOldNnapi}) {
    const ScratchFolder scratch;
    export_for_target(quantized_for(varied_model(), destination), "nnapi", {}, scratch / "out");
    CHECK(succeeds(
        scratch / "out",
        text(
            "'{0}' -B build -DCMAKE_TOOLCHAIN_FILE=\"$ANDROID_NDK_HOME/build/cmake/android.toolchain.cmake\" "
            "-DANDROID_ABI=arm64-v8a -DANDROID_PLATFORM=android-{1} && '{0}' --build build",
            QPORT_CMAKE, destination.api_level.value())));
  }
}

}  // namespace
}  // namespace qport::test
