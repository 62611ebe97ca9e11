// How the libraries speak to the user: refusals, warnings, notes and progress.
#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>

#include "support/text.h"

namespace qport {

// Input that qport declines. The message names the file or node, the value, the rule and the way out.
class Refusal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[noreturn]] void throw_refusal(fmt::string_view pattern, fmt::format_args arguments);

template <class... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
  throw_refusal(pattern, fmt::make_format_args(arguments...));
}

// The arguments are evaluated even when the condition holds: in a hot loop, test and call refuse().
template <class... Arguments>
void require(bool holds, fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
  if (!holds) throw_refusal(pattern, fmt::make_format_args(arguments...));
}

// Runs the action, and puts the place ("node 'conv1'", a file name) in front of any refusal.
template <class Action>
decltype(auto) within(std::string_view place, Action&& action) {
  try {
    return action();
  } catch (const Refusal& refusal) {
    refuse("{}: {}", place, refusal.what());
  }
}

// Receives warnings and progress for as long as it lives. Calls are serialized.
// With no listener, warnings go to standard error and notes and progress go nowhere.
class Listener {
 public:
  Listener();
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  virtual ~Listener();

  virtual void on_warning(const std::string& message) = 0;
  virtual void on_note(const std::string& /*message*/) {}
  virtual void on_progress(std::string_view task, size_t done, size_t total) = 0;

 private:
  Listener* outer_;
};

void send_warning(const std::string& message);

template <class... Arguments>
void warn(fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
  send_warning(format_arguments(pattern, fmt::make_format_args(arguments...)));
}

void send_note(const std::string& message);

// Tells of a choice that qport made for the user, with which nothing is wrong.
template <class... Arguments>
void inform(fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
  send_note(format_arguments(pattern, fmt::make_format_args(arguments...)));
}

class Progress {
 public:
  Progress(std::string task, size_t total);
  void advance();  // from any thread

 private:
  std::string task_;
  size_t total_;
  size_t done_ = 0;
};

}  // namespace qport
