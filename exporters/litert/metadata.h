// What a .tflite file says beside its graph: for Google's app libraries, for apps that read JSON, and for
// qport's own reports.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "converter/common/shipped_settings.h"
#include "exporters/litert/model.h"

namespace qport::litert {

struct NamedBytes {
  std::string name;
  std::string bytes;
};

std::vector<NamedBytes> metadata_entries(const Model& model, const Graph& graph);
// The class names go in an archive after the model.
void append_labels(std::string& file, const Graph& graph);

struct FileMetadata {
  std::string model_name;
  ShippedSettings settings;
  std::optional<std::map<size_t, Provenance>> provenance;  // by tensor, in a file that qport wrote
};

// `entry` gives the bytes of the named buffer, or none.
FileMetadata read_metadata(const std::function<std::string_view(std::string_view name)>& entry,
                           std::string_view file);

}  // namespace qport::litert
