#include "apps/commands.h"
#include "apps/io_layout.h"
#include "apps/models.h"
#include "support/messages.h"

namespace qport {

Outcome export_command(const Request& request) {
  const std::optional<std::string_view> ending = target_for_ending(request.output);
  require(request.target || ending, "the ending of {} names no format; give --target",
          request.output.string());
  const std::string target(request.target ? *request.target : *ending);
  const bool folder = format_for_target(target).extension.empty();
  require(folder || !ending || ending == target, "{} is not a name for a file of target {}; end it with {}",
          request.output.string(), target, format_for_target(target).extension);
  if (!folder) check_output_file(request.output);
  const Graph graph = open_model(request.model, request.import).graph;
  require(io_layout(graph).plain(),
          "{} was made with --io-layout, which only the native runtime has; make it again without",
          request.model.string());
  const ExportResult result = export_for_target(
      graph, target, {request.api_level, request.isa, request.integer_ports}, request.output);
  return {text("Wrote {}{}\n{}", request.output.string(), folder ? ": " + join(result.files) : "",
               export_text(result)),
          Json::object({{"output", request.output.string()},
                        {"target", target},
                        {"files", result.files},
                        {"read_back_sqnr_db", result.worst_sqnr_db},
                        {"notes", result.notes}})};
}

}  // namespace qport
