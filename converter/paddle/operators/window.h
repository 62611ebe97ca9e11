// The settings that convolutions and pools share.
#pragma once

#include "converter/paddle/call.h"
#include "ir/geometry.h"

namespace qport::paddle {

Window window_of(Call& call);

}  // namespace qport::paddle
