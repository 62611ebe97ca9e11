#include "converter/converter.h"
#include "support/messages.h"

namespace qport {

bool looks_like_paddle(const Path&) { return false; }
Graph import_paddle(const Path&, const ImportOptions&) { refuse("this build cannot read Paddle"); }

}  // namespace qport
