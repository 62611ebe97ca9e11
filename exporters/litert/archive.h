// The zip archive that may follow a model in its file. Its entries are stored, not compressed.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace qport::litert {

void append_archive(std::string& file, std::string_view name, std::string_view content);

// Nothing, too, for an entry that is compressed or damaged.
std::optional<std::string_view> archived_file(std::string_view file, std::string_view name);

}  // namespace qport::litert
