#include <algorithm>
#include <cstdio>

#include "apps/cli/console.h"
#include "apps/cli/parser.h"
#include "apps/cli/words.h"
#include "formats/output_guard.h"
#include "support/parallel.h"

namespace qport {
namespace {

enum ExitStatus : uint8_t { kDone, kRefused, kWrongUsage, kLimitMissed };

std::string program_help(const std::vector<Command>& commands) {
  std::string lines =
      "qport quantizes vision models for phones, and shows what accuracy was kept.\n"
      "Usage: qport COMMAND [OPTIONS]\n\nCommands:\n";
  for (const Command& command : commands) lines += text("  {:<10}{}\n", command.name, command.summary);
  return lines +
         "\nOptions:\n"
         "  -h,--help   Show this help, or after a command, that command's\n"
         "  --version   Show the version\n"
         "\nExample:\n"
         "  qport quantize model.onnx --calib images --preset imagenet -o model.qpm\n"
         "  qport compare model.onnx model.qpm --data images --report report.html\n"
         "\nExit status: 0 done, 1 input refused, 2 wrong usage, 3 a poor model or a missed limit.\n";
}

bool asks_for_help(const std::string& word) { return word == "-h" || word == "--help"; }

const Command& find_command(const std::vector<Command>& commands, const std::string& name) {
  const auto found = std::ranges::find(commands, name, &Command::name);
  if (found != commands.end()) return *found;
  std::vector<std::string> known = {"--help", "--version"};
  for (const Command& command : commands) known.push_back(command.name);
  throw UsageError(text("'{}' is not a command{}\nSee 'qport --help'.", name, suggestion(name, known)));
}

// Other inputs are announced as they are read. These come first, so that the guard gives the real reason.
void announce_named_inputs(const Invocation& invocation) {
  const Request& request = invocation.request;
  announce_reading(request.model);
  for (const Path& model : request.other_models) announce_reading(model);
  for (const std::string& samples : request.samples) announce_reading(samples);
  for (const std::optional<Path>& file : {request.task.labels, request.task.alphabet}) {
    if (file) announce_reading(*file);
  }
  if (invocation.config) announce_reading(*invocation.config);
}

ExitStatus run(const Command& command, const Invocation& invocation, Console& console) {
  if (invocation.threads) set_thread_count(*invocation.threads);
  const OutputGuard guard(invocation.force ? Overwrite::Forced : Overwrite::OwnFiles);
  announce_named_inputs(invocation);
  Outcome outcome = command.run(invocation.request);
  outcome.json.set("warnings", console.warnings());
  console.print(invocation.json ? outcome.json.dump() + "\n" : printable(outcome.text));
  for (const std::string& missed : outcome.shortfalls) console.print_error(missed);
  return outcome.shortfalls.empty() ? kDone : kLimitMissed;
}

ExitStatus dispatch(std::vector<std::string> words, Console& console) {
  const std::vector<Command> commands = all_commands();
  if (words.empty()) {
    std::fputs(program_help(commands).c_str(), stderr);
    return kWrongUsage;
  }
  if (words.front() == "help") words = {words.size() > 1 ? words[1] : "--help", "--help"};
  if (asks_for_help(words.front()) || words.front() == "--version") {
    console.print(words.front() == "--version" ? "qport " QPORT_VERSION "\n" : program_help(commands));
    return kDone;
  }
  const Command& command = find_command(commands, words.front());
  words.erase(words.begin());
  if (std::ranges::any_of(words, asks_for_help)) {
    console.print(command_help(command));
    return kDone;
  }
  try {
    return run(command, parse_command(command, words), console);
  } catch (const UsageError& error) {
    throw UsageError(text("{}\nSee 'qport {} --help'.", error.what(), command.name));
  }
}

}  // namespace
}  // namespace qport

int main(int argc, char** argv) {
  using namespace qport;
  handle_signals();
  Console console;
  try {
    return dispatch({argv + 1, argv + argc}, console);
  } catch (const UsageError& error) {
    console.print_error(error.what());
    return kWrongUsage;
  } catch (const std::bad_alloc&) {
    console.print_error("out of memory; try fewer --threads or a smaller --input-shape");
  } catch (const std::exception& error) {
    console.print_error(error.what());
  }
  return kRefused;
}
