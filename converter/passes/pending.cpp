#include "converter/passes/passes.h"
#include "support/messages.h"

namespace qport {

void simplify(Graph&) {}

}  // namespace qport
