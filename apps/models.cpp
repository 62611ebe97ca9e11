#include "apps/models.h"

#include "evaluation/samples/folder.h"
#include "evaluation/samples/npy.h"
#include "report/views/figures.h"
#include "support/messages.h"

namespace qport {
namespace {

// What is wrong with the samples is reported when they are opened in earnest.
Shape first_npy_shape(const Path& source, const FileFilter& left_out) {
  try {
    const FolderListing listing = list_samples(source, left_out);
    return NpyFile::open(listing.root / listing.files.front()).shape();
  } catch (const Refusal&) {
    return {};
  }
}

}  // namespace

Model open_model_for(const Path& path, ImportOptions options, const std::vector<std::string>& sources,
                     const FileFilter& left_out) {
  for (const std::string& source : sources) {
    std::error_code ignored;
    const size_t equals = std::filesystem::exists(source, ignored) ? std::string::npos : source.find('=');
    options.sample_shapes.push_back(
        first_npy_shape(equals == std::string::npos ? source : source.substr(equals + 1), left_out));
  }
  return open_model(path, options);
}

std::string export_text(const ExportResult& result) {
  if (!result.worst_sqnr_db) return "";
  std::string lines = text("  read back and run on this computer, against the model: {}\n",
                           decibel_text(*result.worst_sqnr_db));
  for (const std::string& note : result.notes) lines += text("  {}\n", note);
  return lines;
}

}  // namespace qport
