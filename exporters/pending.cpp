#include "exporters/exporters.h"
#include "support/messages.h"

namespace qport {

TargetRules target_rules(std::string_view, std::optional<int>) { return {}; }
void lower_for_target(Graph&, const TargetRules&) {}
ExportResult export_for_target(const Graph&, std::string_view, std::optional<int>, const Path&) {
  refuse("this build cannot export");
}
bool looks_like_export(const Path&) { return false; }
Graph read_export(const Path&) { refuse("this build cannot read exports"); }

}  // namespace qport
