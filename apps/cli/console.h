// The process's dealings with its terminal: messages, progress bars and signals.
#pragma once

#include <chrono>
#include <set>
#include <string>
#include <vector>

#include "support/messages.h"

namespace qport {

// Warnings and notes go to standard error, each once. Progress goes there too, but only on a terminal.
class Console : public Listener {
 public:
  Console();
  ~Console() override;

  void on_warning(const std::string& message) override;
  void on_note(const std::string& message) override;
  void on_progress(std::string_view task, size_t done, size_t total) override;

  const std::vector<std::string>& warnings() const { return warnings_; }

  void print_error(const std::string& message);
  // To standard output. Refuses when that is a closed pipe or a full disk.
  void print(const std::string& lines);

 private:
  void erase_bar();
  bool say_if_new(const char* kind, const std::string& message);

  bool terminal_;
  bool bar_shown_ = false;
  std::chrono::steady_clock::time_point last_drawn_ = std::chrono::steady_clock::now();
  std::set<std::string> said_;
  std::vector<std::string> warnings_;
};

// Makes an interrupted process remove its unfinished outputs, and turns the signals of a failed write into
// errors. Call it before any thread starts.
void handle_signals();

}  // namespace qport
