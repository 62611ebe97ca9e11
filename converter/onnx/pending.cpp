#include "converter/converter.h"
#include "support/messages.h"

namespace qport {

Graph import_onnx(const Path&, const ImportOptions&) { refuse("this build cannot read ONNX"); }

}  // namespace qport
