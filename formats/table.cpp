#include "exporters/hiai/hiai.h"
#include "exporters/litert/litert.h"
#include "exporters/nnapi/nnapi.h"
#include "exporters/onnx/onnx.h"
#include "formats/converted.h"
#include "formats/formats.h"
#include "ir/file/qpm.h"
#include "ir/size_record.h"
#include "support/messages.h"

namespace qport {
namespace {

template <Graph (*Read)(const Path&)>
Graph read_converted(const Path& path, const ImportOptions& options) {
  Graph graph = Read(path);
  within(path.string(), [&] { apply_to_converted(options, graph); });
  return graph;
}

template <Graph (*Read)(const Path&)>
Graph with_fixed_sizes(const Path& path) {
  Graph graph = Read(path);
  fix_input_sizes(graph, "an export has its sizes built in");
  return graph;
}

bool is_qpm(const Path& path) {
  return !is_folder(path) && (looks_like_qpm(read_file(path).bytes) || has_extension(path, ".qpm"));
}

Export write_qpm(const Graph& graph, const TargetRules& /*rules*/) {
  const std::vector<std::byte> bytes = serialize_qpm(graph);
  return {{{.content = {reinterpret_cast<const char*>(bytes.data()), bytes.size()}}}};
}

Target native_target() {
  return {.name = kNativeTarget,
          .rules = [](std::optional<int> /*api_level*/) { return TargetRules{}; },
          .takes_any_quantization = true,
          .write = write_qpm};
}

// ONNX has no magic number.
bool is_any_file(const Path& path) { return !is_folder(path); }

}  // namespace

std::span<const Format> all_formats() {
  constexpr bool kSource = true;
  constexpr bool kConverted = false;
  static const std::vector<Format> formats = {
      {"qpm", "a .qpm", ".qpm", kConverted, is_qpm, read_converted<load_qpm>, native_target()},
      {litert::kName, "a .tflite file", litert::kExtension, kConverted, litert::is_model_file,
       litert::read_model_file, litert::target()},
      {nnapi::kName, "an NNAPI export folder", "", kConverted, nnapi::is_export,
       read_converted<with_fixed_sizes<nnapi::read_export>>, nnapi::target()},
      {hiai::kName, "a HiAI export folder", "", kConverted, hiai::is_export,
       read_converted<with_fixed_sizes<hiai::read_export>>, hiai::target()},
      {hiai::kName, "an .om file", ".om", kConverted, hiai::is_om_file,
       read_converted<with_fixed_sizes<hiai::read_om_file>>},
      {"paddle", "a Paddle folder or file", "", kSource, looks_like_paddle, import_paddle},
      {onnx_export::kName, "an .onnx file", ".onnx", kSource, is_any_file, import_onnx,
       onnx_export::target()},
  };
  return formats;
}

}  // namespace qport
