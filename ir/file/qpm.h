// The .qpm file: a whole graph, with its weights and preprocessing. docs/file-format.md describes it.
#pragma once

#include <cstdint>
#include <string>

#include "ir/graph.h"
#include "support/files.h"

namespace qport {

inline constexpr uint32_t kQpmVersion = 2;

bool looks_like_qpm(std::span<const std::byte> bytes);

// The same graph always gives the same bytes.
std::vector<std::byte> serialize_qpm(const Graph& graph);
void save_qpm(const Graph& graph, const Path& path);

// Fuzzing ignores the checksum, which would stop every mutation before it reached the reader.
enum class QpmChecksum : uint8_t { Verified, Ignored };

// Verifies the container and then the graph. Aligned weights are not copied: they keep the content alive.
Graph parse_qpm(const FileContent& content, QpmChecksum checksum = QpmChecksum::Verified);
Graph load_qpm(const Path& path);

}  // namespace qport
