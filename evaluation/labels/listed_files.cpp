#include "evaluation/labels/listed_files.h"

#include <algorithm>
#include <set>

#include "evaluation/labels/unicode.h"
#include "support/messages.h"

namespace qport {
namespace {

template <class FilesByName>
void add_unless_shared(FilesByName& files, std::string name, size_t file) {
  const auto entry = files.try_emplace(std::move(name), file).first;
  if (entry->second != file) entry->second.reset();
}

std::string with_plain_slashes(std::string name) {
  constexpr size_t kLongestPath = 4096;
  name.resize(std::min(name.size(), kLongestPath));
  std::ranges::replace(name, '\\', '/');
  return name.starts_with("./") ? name.substr(2) : name;
}

}  // namespace

FileFinder::FileFinder(const FolderListing& listing) {
  const Path root = std::filesystem::absolute(listing.root / ".").lexically_normal();
  for (size_t file = 0; file < listing.files.size(); ++file) {
    const std::string& name = listing.files[file];
    relative_[name] = file;
    add_unless_shared(folded_relative_, folded(name), file);
    const std::string full = folded(root.string()) + folded(name);
    add_tails(full, file);
    add_tails(Path(full).replace_extension(), file);
  }
}

void FileFinder::add_tails(const std::string& path, size_t file) {
  for (size_t slash = path.find('/'); slash != std::string::npos; slash = path.find('/', slash + 1))
    add_unless_shared(tails_, path.substr(slash + 1), file);
}

std::optional<size_t> FileFinder::find(const std::string& name) const {
  if (const auto exact = relative_.find(name); exact != relative_.end()) return exact->second;
  const auto tail = tails_.find(folded(name));
  return tail == tails_.end() ? std::nullopt : tail->second;
}

std::optional<size_t> FileFinder::find_moved(const std::string& name) const {
  for (size_t slash = name.find('/'); slash != std::string::npos; slash = name.find('/', slash + 1)) {
    const std::string tail = name.substr(slash + 1);
    if (const auto file = relative_.find(tail); file != relative_.end()) return file->second;
    if (const auto file = folded_relative_.find(folded(tail)); file != folded_relative_.end())
      return file->second;
  }
  return std::nullopt;
}

std::vector<std::optional<size_t>> FileFinder::find_all(const std::vector<std::string>& names) const {
  std::vector<std::optional<size_t>> files;
  for (const std::string& name : names) files.push_back(find(with_plain_slashes(name)));
  // "train/1.jpg" must not speak for a file that "val/1.jpg" names better.
  const std::set<std::optional<size_t>> found_in_place(files.begin(), files.end());
  for (size_t index = 0; index < names.size(); ++index) {
    if (files[index]) continue;
    const std::optional<size_t> moved = find_moved(with_plain_slashes(names[index]));
    if (!found_in_place.contains(moved)) files[index] = moved;
  }
  return files;
}

size_t place_in_listing(const FolderListing& listing, const SampleFile& file) {
  return std::ranges::lower_bound(listing.files, file.name) - listing.files.begin();
}

void warn_of_unlabelled(const std::vector<std::string>& unlabelled, size_t files) {
  if (unlabelled.empty()) return;
  warn("{} of {} files have no label, so the score leaves them out; the first is {}", unlabelled.size(),
       files, unlabelled.front());
}

}  // namespace qport
