// What the commands share in opening and writing models.
#pragma once

#include <string>
#include <vector>

#include "evaluation/samples/folder.h"
#include "formats/formats.h"

namespace qport {

// Takes sizes that the model leaves open from the first .npy file of each "[NAME=]PATH".
Model open_model_for(const Path& path, ImportOptions options, const std::vector<std::string>& sources,
                     const FileFilter& left_out = {});

// What was found when an export was read back, and its notes. Empty for a .qpm.
std::string export_text(const ExportResult& result);

}  // namespace qport
