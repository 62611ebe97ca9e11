#include "exporters/exporters.h"
#include "support/messages.h"

namespace qport {

std::string serialize_onnx(const Graph&) { refuse("this build cannot write ONNX"); }

}  // namespace qport
