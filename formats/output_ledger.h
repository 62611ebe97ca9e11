// Which files qport wrote. Each folder that it writes into has a hidden list of names and fingerprints, so
// the knowledge is copied and moved with the folder.
#pragma once

#include <string_view>

#include "support/files.h"

namespace qport {

inline constexpr std::string_view kLedgerFile = ".qport-outputs";

enum class Authorship : uint8_t { Foreign, Edited, Own };

Authorship authorship_of(const Path& file);

// Warns if the list cannot be written.
void enter_in_ledger(const Path& file);

}  // namespace qport
