#include "apps/models.h"

#include <algorithm>
#include <array>

#include "evaluation/folder.h"
#include "evaluation/npy.h"
#include "exporters/exporters.h"
#include "ir/file/qpm.h"
#include "ir/shape_rules.h"
#include "support/messages.h"

namespace qport {
namespace {

namespace fs = std::filesystem;

bool is_qpm(const Path& path) {
  return !is_folder(path) && (looks_like_qpm(read_file(path).bytes) || path.extension() == ".qpm");
}

void refuse_what_is_no_model(const Path& file) {
  const FileContent content = read_file(file);
  require(!content.bytes.empty(), "{} is empty", file.string());
  require(!content.text().starts_with("version https://git-lfs"),
          "{} is a Git LFS pointer, not the model itself; fetch it with 'git lfs pull'", file.string());
  constexpr auto kOtherFrameworks = std::to_array<std::string_view>(
      {".pt", ".pth", ".ckpt", ".safetensors", ".tflite", ".h5", ".keras", ".caffemodel"});
  require(std::ranges::count(kOtherFrameworks, lower_case(file.extension().string())) == 0,
          "{} is in a format that qport does not read; export the model to ONNX first", file.string());
}

// A converted graph has every size, but may take others.
void apply_options(Graph& graph, const ImportOptions& options) {
  require(options.outputs.empty() || options.outputs.size() == graph.outputs.size(),
          "--outputs cuts only ONNX and Paddle models; give it when converting or quantizing the source");
  std::vector<Shape> shapes;
  bool changed = false;
  std::vector<InputShape> unused = options.input_shapes;
  for (const Port& port : graph.inputs) {
    auto given = std::ranges::find(unused, port.name, &InputShape::name);
    if (given == unused.end()) given = std::ranges::find(unused, "", &InputShape::name);
    shapes.push_back(given == unused.end() ? graph.shape(port.tensor) : given->shape);
    changed |= shapes.back() != graph.shape(port.tensor);
    if (given != unused.end()) unused.erase(given);
  }
  if (!unused.empty())
    refuse("--input-shape {} {} is for none of its inputs", unused.front().name,
           to_string(unused.front().shape));
  if (!changed) return;
  reshape_inputs(graph, shapes);
  warn(
      "this model was converted for another input size, and whatever its source computed from that size, "
      "such as a pooling window, stays as it was; to be sure of the result, convert the source with this "
      "--input-shape");
}

int64_t size_of(const Path& file) {
  std::error_code error;
  const uintmax_t bytes = fs::file_size(file, error);
  return error ? 0 : static_cast<int64_t>(bytes);
}

Model open_converted(const Path& path) {
  if (is_qpm(path)) return {load_qpm(path), "qpm", size_of(path)};
  Graph graph = read_export(path);
  const int64_t bytes = is_folder(path) ? constant_bytes(graph) : size_of(path);
  std::string format = graph.target;
  return {std::move(graph), std::move(format), bytes};
}

// What is wrong with the samples is reported when they are opened in earnest.
Shape first_npy_shape(const Path& source) {
  try {
    const FolderListing listing = list_samples(source);
    return NpyFile::open(listing.root / listing.files.front()).shape();
  } catch (const Refusal&) {
    return {};
  }
}

}  // namespace

bool is_source_model(const Path& path) { return !is_qpm(path) && !looks_like_export(path); }

Model open_model(const Path& path, const ImportOptions& options) {
  if (!is_folder(path)) refuse_what_is_no_model(path);
  if (!is_source_model(path)) {
    Model model = open_converted(path);
    within(path.string(), [&] { apply_options(model.graph, options); });
    return model;
  }
  if (looks_like_paddle(path)) {
    Graph graph = import_paddle(path, options);
    const int64_t bytes = constant_bytes(graph);
    return {std::move(graph), "paddle", bytes};
  }
  require(!is_folder(path), "{} is a folder with no Paddle model and no export in it; name the model's file",
          path.string());
  // PyTorch's exporter puts the weights beside the graph.
  return {import_onnx(path, options), "onnx", size_of(path) + size_of(path.string() + ".data")};
}

Model open_model_for(const Path& path, ImportOptions options, const std::vector<std::string>& sources) {
  for (const std::string& source : sources) {
    std::error_code ignored;
    const size_t equals = fs::exists(source, ignored) ? std::string::npos : source.find('=');
    options.sample_shapes.push_back(
        first_npy_shape(equals == std::string::npos ? source : source.substr(equals + 1)));
  }
  return open_model(path, options);
}

void check_output_file(const Path& output, const Path& input) {
  std::error_code ignored;
  require(!fs::equivalent(output, input, ignored), "the output would replace {}; choose another name",
          input.string());
  require(!is_folder(output), "cannot write {}: it is a folder; name a file", output.string());
  const StagedOutput trial(output);
}

}  // namespace qport
