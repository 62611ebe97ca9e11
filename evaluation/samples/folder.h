// Finds the images and .npy files of a folder.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/files.h"

namespace qport {

struct FolderListing {
  Path root;
  std::vector<std::string> files;       // relative to the root, sorted
  std::vector<std::string> subfolders;  // directly under the root, sorted
};

using FileFilter = std::function<bool(const Path& file)>;

// Subfolders are searched and links followed. Hidden and stray files are left out. A file lists itself.
FolderListing list_samples(const Path& path, const FileFilter& left_out = {});

// Any other sample file is taken for a picture.
bool has_npy_extension(const Path& path);

}  // namespace qport
