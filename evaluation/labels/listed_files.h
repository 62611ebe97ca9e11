// From the file names that labels give to the samples' rows.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "evaluation/samples/feed.h"

namespace qport {

// Tells which listed file a written name means.
class FileFinder {
 public:
  explicit FileFinder(const FolderListing& listing);

  // For each name, an index into the listing. A name is the path within the folder, the end of one file's
  // path with or without its extension, or a path from another machine that ends in a listed one.
  std::vector<std::optional<size_t>> find_all(const std::vector<std::string>& names) const;

 private:
  using FilesByName =
      std::unordered_map<std::string, std::optional<size_t>>;  // nothing where several share it

  std::optional<size_t> find(const std::string& name) const;
  std::optional<size_t> find_moved(const std::string& name) const;
  void add_tails(const std::string& path, size_t file);

  std::unordered_map<std::string, size_t> relative_;
  FilesByName folded_relative_;
  FilesByName tails_;
};

size_t place_in_listing(const FolderListing& listing, const SampleFile& file);

void warn_of_unlabelled(const std::vector<std::string>& unlabelled, size_t files);

// Every row of a usable file gets the label of that listed file.
template <class Label>
std::vector<std::optional<Label>> spread_over_rows(const std::vector<std::optional<Label>>& of_listed,
                                                   const FolderListing& listing,
                                                   const std::vector<SampleFile>& files) {
  std::vector<std::optional<Label>> of_rows;
  std::vector<std::string> unlabelled;
  for (const SampleFile& file : files) {
    const std::optional<Label>& label = of_listed[place_in_listing(listing, file)];
    of_rows.insert(of_rows.end(), file.rows, label);
    if (!label) unlabelled.push_back(file.name);
  }
  warn_of_unlabelled(unlabelled, files.size());
  return of_rows;
}

}  // namespace qport
