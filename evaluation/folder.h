// Finds the images and .npy files of a folder.
#pragma once

#include <string>
#include <vector>

#include "support/files.h"

namespace qport {

struct FolderListing {
  Path root;
  std::vector<std::string> files;       // relative to the root, sorted
  std::vector<std::string> subfolders;  // directly under the root, sorted
};

// Subfolders are searched and links followed. Hidden and stray files are left out. A file lists itself.
FolderListing list_samples(const Path& path);

// Any other sample file is taken for a picture.
bool has_npy_extension(const Path& path);

}  // namespace qport
