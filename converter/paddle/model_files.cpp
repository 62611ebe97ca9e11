#include "converter/paddle/model_files.h"

#include <algorithm>
#include <vector>

#include "converter/converter.h"
#include "support/messages.h"

namespace qport {
namespace paddle {
namespace {

namespace fs = std::filesystem;

Path folder_of(const Path& file) { return file.has_parent_path() ? file.parent_path() : "."; }
Path with_extension(Path path, const char* extension) { return path.replace_extension(extension); }

// Model folders also hold JSON files of settings and labels.
bool is_json_graph(const Path& file) {
  constexpr size_t kHeadBytes = 256;
  if (file.extension() != ".json" || !is_file(file)) return false;
  return is_file(with_extension(file, ".pdiparams")) ||
         read_file(file).text().substr(0, kHeadBytes).find("\"base_code\"") != std::string_view::npos;
}

bool names_graph(const Path& file) {
  return file.extension() == ".pdmodel" || file.filename() == "__model__" || file.filename() == "model" ||
         is_json_graph(file);
}

bool names_parameters(const Path& file) {
  return file.extension() == ".pdiparams" || file.filename() == "__params__" || file.filename() == "params";
}

bool names_checkpoint(const Path& file) { return file.extension() == ".pdparams"; }

// Hidden files are left out: an archive made on macOS has a "._" twin of every file.
std::vector<Path> files_in(const Path& folder, bool (*wanted)(const Path&)) {
  std::vector<Path> files;
  std::error_code ignored;
  for (const Path& file : fs::directory_iterator(folder, ignored)) {
    if (!file.filename().string().starts_with('.') && is_file(file) && wanted(file)) files.push_back(file);
  }
  std::ranges::sort(files);
  return files;
}

// One model may be saved in both forms; Paddle 3 then reads the JSON file.
std::optional<Path> graph_with_prefix(const Path& prefix) {
  if (const Path json = prefix.string() + ".json"; is_json_graph(json)) return json;
  if (const Path legacy = prefix.string() + ".pdmodel"; is_file(legacy)) return legacy;
  return std::nullopt;
}

std::string list_names(const std::vector<Path>& files) {
  std::vector<std::string> names;
  names.reserve(files.size());
  for (const Path& file : files) names.push_back(file.filename().string());
  return join(names);
}

Path only_graph_in(const Path& folder) {
  std::vector<Path> graphs = files_in(folder, names_graph);
  std::erase_if(graphs, [](const Path& graph) {
    return graph.extension() == ".pdmodel" && is_json_graph(with_extension(graph, ".json"));
  });
  require(!graphs.empty(), "{}: there is no Paddle graph (.pdmodel, .json or __model__) in this folder",
          folder.string());
  require(graphs.size() == 1, "{}: this folder holds several models ({}); name one of these files",
          folder.string(), list_names(graphs));
  return graphs.front();
}

std::optional<Path> parameters_of(const Path& graph) {
  if (const Path namesake = with_extension(graph, ".pdiparams"); is_file(namesake)) return namesake;
  std::vector<Path> candidates = files_in(folder_of(graph), names_parameters);
  std::erase_if(candidates,
                [](const Path& file) { return graph_with_prefix(with_extension(file, "")).has_value(); });
  require(candidates.size() <= 1, "{}: several parameter files could be its own ({}); name one of them",
          graph.string(), list_names(candidates));
  return candidates.empty() ? std::nullopt : std::optional(candidates.front());
}

}  // namespace

ModelFiles find_model_files(const Path& path) {
  require(!names_checkpoint(path),
          "{}: a training checkpoint has no graph; export an inference model with paddle.jit.save",
          path.string());
  if (!is_folder(path) && names_parameters(path)) {
    const std::optional<Path> namesake = graph_with_prefix(with_extension(path, ""));
    return {namesake ? *namesake : only_graph_in(folder_of(path)), path};
  }
  Path graph = path;
  if (is_folder(path)) {
    graph = only_graph_in(path);
  } else if (!is_file(path)) {
    graph = graph_with_prefix(path).value_or(path);
  }
  return {graph, parameters_of(graph)};
}

}  // namespace paddle

bool looks_like_paddle(const Path& path) {
  using namespace paddle;
  const auto is_paddle_file = [](const Path& file) {
    return names_graph(file) || names_parameters(file) || names_checkpoint(file);
  };
  if (is_folder(path)) return !files_in(path, is_paddle_file).empty();
  return is_paddle_file(path) || (!is_file(path) && graph_with_prefix(path));
}

}  // namespace qport
