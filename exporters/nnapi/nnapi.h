// Android's Neural Networks API as a target. docs/nnapi.md describes it.
#pragma once

#include "exporters/common/target.h"

namespace qport::nnapi {

inline constexpr std::string_view kName = "nnapi";

Target target();

bool is_export(const Path& path);
// What the target computes from the files, behind the ports that the manifest lists.
Graph read_export(const Path& folder);

// The rewrites that only NNAPI needs.
std::optional<TensorId> simplify_convolutions(Rewriter& build, const Node& node);

// Android 10 adds a uint8 average's cells in 16 bits. A window that this cannot split is written in float.
inline constexpr int64_t kMostAveragedCells = 256;
std::optional<TensorId> split_large_averages(Rewriter& build, const Node& node);

}  // namespace qport::nnapi
