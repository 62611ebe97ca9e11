#include "fuzz/readers.h"

#include <algorithm>
#include <array>

#include "converter/converter.h"
#include "evaluation/samples/npy.h"
#include "exporters/onnx/onnx.h"
#include "formats/formats.h"
#include "ir/file/qpm.h"
#include "runtime/session.h"
#include "test/common/helpers.h"

namespace qport::fuzz {
namespace {

// A Paddle model is two files, which are fuzzed as one with this between them.
constexpr std::string_view kBeforeWeights = "<weights>";

// A model that a reader accepts must also be safe to run.
void run_if_small(const Graph& graph) {
  constexpr int64_t kMostElements = 1 << 14;
  const auto is_large = [](const Tensor& tensor) { return tensor.type.elements() > kMostElements; };
  if (std::ranges::any_of(graph.tensors, is_large)) return;
  std::vector<Array> inputs;
  for (const Port& port : graph.inputs) inputs.emplace_back(graph.type(port.tensor));
  Session(graph, {.threads = 1}).run(inputs);
}

// A copy of exactly that size, so that the sanitizers see any read past the end. A mapped file would hide it.
FileContent on_heap(std::string_view content) {
  const std::span<const std::byte> bytes = std::as_bytes(std::span(content));
  const auto copy = std::make_shared<const std::vector<std::byte>>(bytes.begin(), bytes.end());
  return {*copy, copy};
}

Path stored(const test::ScratchFolder& folder, const Path& name, std::string_view content) {
  write_file(folder / name, content);
  return folder / name;
}

void read_onnx(std::string_view content) {
  const test::ScratchFolder folder;
  run_if_small(import_onnx(stored(folder, "model.onnx", content)));
}

void read_paddle(std::string_view content) {
  const test::ScratchFolder folder;
  const size_t graph_end = content.find(kBeforeWeights);
  if (graph_end != std::string_view::npos) {
    stored(folder, "model.pdiparams", content.substr(graph_end + kBeforeWeights.size()));
  }
  const Path graph = content.starts_with('{') ? "model.json" : "model.pdmodel";
  run_if_small(import_paddle(stored(folder, graph, content.substr(0, graph_end))));
}

void read_qpm(std::string_view content) { run_if_small(parse_qpm(on_heap(content), QpmChecksum::Ignored)); }

void read_om(std::string_view content) {
  const test::ScratchFolder folder;
  run_if_small(open_model(stored(folder, "model.om", content)).graph);
}

void read_tflite(std::string_view content) {
  const test::ScratchFolder folder;
  run_if_small(open_model(stored(folder, "model.tflite", content)).graph);
}

void read_npy(std::string_view content) { NpyFile(on_heap(content)).read_all(); }

// The graph files of the test models that convert, sorted.
std::vector<Path> paddle_graphs() {
  std::vector<Path> graphs;
  const Path fixtures = test::source_path("test/converter/paddle/fixtures");
  for (const Path& file : std::filesystem::recursive_directory_iterator(fixtures)) {
    const bool is_graph = file.extension() == ".pdmodel" || file.extension() == ".json";
    if (is_graph && file.parent_path().filename() != "ends_in_nms") graphs.push_back(file);
  }
  std::ranges::sort(graphs);
  return graphs;
}

std::vector<std::string> paddle_seeds() {
  std::vector<std::string> seeds;
  for (Path file : paddle_graphs()) {
    std::string& seed = seeds.emplace_back(read_file(file).text());
    if (exists(file.replace_extension(".pdiparams")))
      seed.append(kBeforeWeights).append(read_file(file).text());
  }
  return seeds;
}

// One small graph for each output of the test models, so that a mutation is likely to meet an operator.
const std::vector<Graph>& small_graphs() {
  static const std::vector<Graph> graphs = [] {
    std::vector<Graph> parts;
    for (const Path& file : paddle_graphs()) {
      if (file.extension() == ".json") continue;
      const Graph whole = import_paddle(file);
      for (const Port& output : whole.outputs) {
        Graph& part = parts.emplace_back(whole);
        part.outputs = {output};
        remove_dead_code(part);
      }
    }
    return parts;
  }();
  return graphs;
}

template <std::string (*serialize)(const Graph&)>
std::vector<std::string> model_seeds() {
  std::vector<std::string> seeds;
  for (const Graph& graph : small_graphs()) {
    try {
      seeds.push_back(serialize(graph));
    } catch (const Refusal&) {
      continue;  // not every format has every operator
    }
  }
  return seeds;
}

std::string as_onnx(const Graph& graph) { return serialize_onnx(graph); }

std::string as_qpm(const Graph& graph) {
  const std::vector<std::byte> bytes = serialize_qpm(graph);
  return std::string(FileContent{bytes}.text());
}

// The fixture adds the types that the Paddle models lack.
std::vector<std::string> qpm_seeds() {
  std::vector<std::string> seeds = model_seeds<as_qpm>();
  seeds.emplace_back(read_file(test::source_path("test/ir/fixtures/version-1.qpm")).text());
  return seeds;
}

std::string as_om(const Graph& graph) {
  const test::ScratchFolder folder;
  export_for_target(graph, "hiai", {}, folder / "export");
  return std::string(read_file(folder / "export/model.om").text());
}

std::string as_tflite(const Graph& graph) {
  const test::ScratchFolder folder;
  export_for_target(graph, "litert", {}, folder / "model.tflite");
  return std::string(read_file(folder / "model.tflite").text());
}

std::vector<std::string> npy_seeds() {
  std::vector<std::string> seeds;
  for (const DataType dtype : {DataType::F32, DataType::I32, DataType::I64}) {
    for (const Shape& shape : {Shape{}, Shape{3}, Shape{2, 1, 3}}) {
      seeds.push_back(npy_header(dtype, shape) + std::string(TensorType{dtype, shape}.bytes(), '\1'));
    }
  }
  return seeds;
}

constexpr auto kReaders = std::to_array<Reader>({
    {"onnx", read_onnx, model_seeds<as_onnx>},
    {"paddle", read_paddle, paddle_seeds},
    {"qpm", read_qpm, qpm_seeds},
    {"om", read_om, model_seeds<as_om>},
    {"tflite", read_tflite, model_seeds<as_tflite>},
    {"npy", read_npy, npy_seeds},
});

}  // namespace

std::span<const Reader> readers() { return kReaders; }

}  // namespace qport::fuzz
