// The command line as data: each command with its options, and how a word becomes a value.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "apps/commands.h"

namespace qport {

// The command line itself is wrong, whatever the files hold.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Invocation {
  Request request;
  std::optional<int> threads;
  bool json = false;
  bool force = false;
  std::optional<Path> config;
};

enum class Arity : uint8_t {
  Flag,
  One,
  Repeated,  // one value each time that it is given
  Many,      // any number of values
};

struct Option {
  std::string name;   // "--calib", "-o,--output", or in capitals for a positional
  std::string value;  // what the help calls it
  std::string help;
  std::function<void(Invocation&, const std::string& word)> apply;
  Arity arity = Arity::One;
  bool required = false;
  std::string group = "Options";
};

struct Command {
  std::string name;
  std::string summary;
  std::string examples;
  Outcome (*run)(const Request&);
  std::vector<Option> options;
};

std::vector<Command> all_commands();

}  // namespace qport
