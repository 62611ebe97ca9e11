#include "apps/cli/parser.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "apps/cli/words.h"
#include "support/text.h"

namespace qport {
namespace {

constexpr size_t kHelpColumn = 36;

std::string long_name(const Option& option) { return option.name.substr(option.name.find(',') + 1); }

const Option* find_option(const Command& command, const std::string& name) {
  const auto found = std::ranges::find(command.options, name, long_name);
  return found == command.options.end() ? nullptr : &*found;
}

// CLI11 would first complain of whatever the misspelt option leaves missing.
void require_known(const Command& command, const std::string& name) {
  if (name == "--config" || find_option(command, name) != nullptr) return;
  std::vector<std::string> known = {"--config", "--help"};
  for (const Option& option : command.options) known.push_back(long_name(option));
  throw UsageError(text("{} has no option '{}'{}", command.name, name, suggestion(name, known)));
}

bool is_size(const std::string& word) { return word.find_first_not_of("0123456789") == std::string::npos; }

// TOML or INI, with a line "name = value" for each option.
class ConfigReader : public CLI::ConfigTOML {
 public:
  explicit ConfigReader(const Command& command) : command_(command) {}

  std::vector<CLI::ConfigItem> from_config(std::istream& input) const override {
    constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
    for (const char byte : kByteOrderMark) {
      if (input.peek() == static_cast<uint8_t>(byte)) input.get();
    }
    std::vector<CLI::ConfigItem> items = CLI::ConfigTOML::from_config(input);
    for (CLI::ConfigItem& item : items) {
      if (!item.parents.empty())
        throw UsageError("--config: the file has a section; give only lines of 'name = value'");
      require_known(command_, "--" + item.name);
      // CLI11 splits every list, but a mean or a shape is one value.
      const Option* option = find_option(command_, "--" + item.name);
      const bool one_value =
          option == nullptr || option->arity == Arity::One || std::ranges::any_of(item.inputs, is_size);
      if (one_value) item.inputs = {join(item.inputs, ",")};
    }
    return items;
  }

 private:
  const Command& command_;
};

void add_option(CLI::App& app, const Option& option, Invocation& invocation) {
  const CLI::callback_t apply = [&option, &invocation](const CLI::results_t& words) {
    try {
      for (const std::string& word : words) option.apply(invocation, word);
    } catch (const UsageError& error) {
      throw UsageError(text("{}: {}", long_name(option), error.what()));
    }
    return true;
  };
  if (option.arity == Arity::Flag) {
    app.add_flag_callback(
           option.name, [apply] { apply({""}); }, option.help)
        ->group(option.group);
    return;
  }
  CLI::Option* added = app.add_option(option.name, apply, option.help, false);
  added->type_name(option.value)->required(option.required)->group(option.group);
  if (option.arity != Arity::One)
    added->expected(1, CLI::detail::expected_max_vector_size)->allow_extra_args(option.arity == Arity::Many);
}

void describe(CLI::App& app, const Command& command, Invocation& invocation) {
  app.name("qport " + command.name)
      ->description(command.summary + ".")
      ->footer("Examples:\n" + command.examples);
  app.get_formatter()->column_width(kHelpColumn);
  app.get_formatter()->label("REQUIRED", "(required)");
  app.set_help_flag();
  for (const Option& option : command.options) add_option(app, option, invocation);
  app.config_formatter(std::make_shared<ConfigReader>(command));
  app.set_config("--config", "", "Read options from lines of 'name = value'; the command line wins")
      ->type_name("FILE")
      ->group("General");
  app.set_help_flag("-h,--help", "Show this help")->group("General");
}

}  // namespace

Invocation parse_command(const Command& command, const std::vector<std::string>& words) {
  for (const std::string& word : words) {
    if (word == "--") break;
    if (word.starts_with("--")) require_known(command, word.substr(0, word.find('=')));
  }
  Invocation invocation;
  CLI::App app;
  describe(app, command, invocation);
  try {
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::Error& error) {
    throw UsageError(error.what());
  }
  if (const CLI::Option* config = app.get_config_ptr(); config->count() > 0)
    invocation.config = config->results().back();
  return invocation;
}

std::string command_help(const Command& command) {
  Invocation unused;
  CLI::App app;
  describe(app, command, unused);
  return app.help();
}

}  // namespace qport
