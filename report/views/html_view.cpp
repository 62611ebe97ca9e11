#include "report/views/views.h"
#include "support/messages.h"

namespace qport {

std::string html_view(const Comparison& /*comparison*/) { refuse("this build cannot write the page yet"); }

}  // namespace qport
