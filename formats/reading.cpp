#include <algorithm>
#include <array>

#include "formats/formats.h"
#include "support/messages.h"

namespace qport {
namespace {

void refuse_what_is_no_model(const Path& file) {
  const FileContent content = read_file(file);
  require(!content.bytes.empty(), "{} is empty", file.string());
  require(!content.text().starts_with("version https://git-lfs"),
          "{} is a Git LFS pointer, not the model itself; fetch it with 'git lfs pull'", file.string());
  constexpr auto kOtherFrameworks = std::to_array<std::string_view>(
      {".pt", ".pth", ".ckpt", ".safetensors", ".h5", ".keras", ".caffemodel"});
  require(std::ranges::count(kOtherFrameworks, lower_case(file.extension().string())) == 0,
          "{} is in a format that qport does not read; export the model to ONNX first", file.string());
}

int64_t size_of(const Path& file) {
  std::error_code error;
  const uintmax_t bytes = std::filesystem::file_size(file, error);
  return error ? 0 : static_cast<int64_t>(bytes);
}

}  // namespace

const Format& format_of(const Path& path) {
  if (!is_folder(path)) refuse_what_is_no_model(path);
  for (const Format& format : all_formats()) {
    if (format.recognises(path)) return format;
  }
  refuse("{} is a folder with no model and no export in it; name the model's file", path.string());
}

Model open_model(const Path& path, const ImportOptions& options) {
  const Format& format = format_of(path);
  Graph graph = format.read(path, options);
  // PyTorch's exporter puts the weights beside the graph.
  const int64_t bytes =
      format.extension.empty() ? constant_bytes(graph) : size_of(path) + size_of(path.string() + ".data");
  return {std::move(graph), &format, bytes};
}

}  // namespace qport
