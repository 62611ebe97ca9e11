// The options for a source model, as far as they apply to one that has been converted.
#pragma once

#include "converter/converter.h"

namespace qport {

// --outputs keeps some of its outputs, and --input-shape resizes it. Refuses what cannot be honoured.
void apply_to_converted(const ImportOptions& options, Graph& graph);

}  // namespace qport
