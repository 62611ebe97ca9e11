#include "evaluation/samples/folder.h"

#include <algorithm>
#include <deque>
#include <set>

#include "evaluation/samples/picture.h"
#include "support/messages.h"

namespace qport {
namespace {

namespace fs = std::filesystem;

// What operating systems, archivers and file servers leave behind, often with copies of the pictures.
bool is_hidden(const std::string& name) {
  return name.starts_with('.') || name == "__MACOSX" || name == "@eaDir";
}

// Adds the folder's sample files to the listing, and returns its subfolders.
std::vector<std::string> list_one_folder(const Path& relative, FolderListing& listing) {
  const Path folder = listing.root / relative;
  std::vector<std::string> subfolders;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const Path name = entry->path().filename();
    if (is_hidden(name)) continue;
    std::error_code broken_link;
    if (entry->is_directory(broken_link)) {
      subfolders.push_back(relative / name);
    } else if (has_image_extension(name) || has_npy_extension(name)) {
      listing.files.push_back(relative / name);
    }
  }
  if (error && relative.empty()) refuse("cannot read {}: {}", listing.root.string(), error.message());
  if (error) warn("skipped the folder {}: {}", folder.string(), error.message());
  std::ranges::sort(subfolders);
  return subfolders;
}

}  // namespace

FolderListing list_samples(const Path& path, const FileFilter& left_out) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  require(!error, "cannot read {}: {}", path.string(), error.message());
  if (!fs::is_directory(status)) return {.root = path.parent_path(), .files = {path.filename()}};

  FolderListing listing{.root = path};
  std::set<Path> visited;  // links may lead to a folder twice, or in a circle
  for (std::deque<std::string> pending = {""}; !pending.empty(); pending.pop_front()) {
    if (!visited.insert(fs::canonical(path / pending.front(), error)).second) continue;
    const std::vector<std::string> subfolders = list_one_folder(pending.front(), listing);
    if (pending.front().empty()) listing.subfolders = subfolders;
    pending.insert(pending.end(), subfolders.begin(), subfolders.end());
  }
  if (left_out) std::erase_if(listing.files, [&](const std::string& file) { return left_out(path / file); });
  require(!listing.files.empty(),
          "{} holds no images or .npy files; name a folder with samples of real input", path.string());
  std::ranges::sort(listing.files);
  return listing;
}

bool has_npy_extension(const Path& path) {
  const std::string extension = lower_case(path.extension().string());
  return extension == ".npy" || extension == ".npz";
}

}  // namespace qport
