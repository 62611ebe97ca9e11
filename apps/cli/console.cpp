#include "apps/cli/console.h"

#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <thread>

#include "support/files.h"

namespace qport {
namespace {

constexpr std::chrono::milliseconds kRedrawInterval{100};
constexpr size_t kBarCells = 30;
constexpr const char* kEraseLine = "\r\033[K";

void end_on_signal(sigset_t signals) {
  int received = 0;
  sigwait(&signals, &received);
  abandon_staged_outputs();
  // Dying of the signal itself tells a calling shell to stop too.
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  std::raise(received);
}

}  // namespace

Console::Console() : terminal_(isatty(STDERR_FILENO) == 1) {}

Console::~Console() { erase_bar(); }

void Console::erase_bar() {
  if (bar_shown_) std::fputs(kEraseLine, stderr);
  bar_shown_ = false;
}

bool Console::say_if_new(const char* kind, const std::string& message) {
  if (!said_.insert(message).second) return false;
  erase_bar();
  std::fprintf(stderr, "%s: %s\n", kind, printable_line(message).c_str());
  return true;
}

void Console::on_warning(const std::string& message) {
  if (say_if_new("warning", message)) warnings_.push_back(message);
}

void Console::on_note(const std::string& message) { say_if_new("note", message); }

void Console::on_progress(std::string_view task, size_t done, size_t total) {
  const auto now = std::chrono::steady_clock::now();
  if (done >= total) {
    erase_bar();
  } else if (terminal_ && now - last_drawn_ >= kRedrawInterval) {
    const std::string filled(done * kBarCells / total, '=');
    std::fputs(text("{}{} [{:<{}}] {}/{}", kEraseLine, task, filled, kBarCells, done, total).c_str(), stderr);
    bar_shown_ = true;
    last_drawn_ = now;
  }
}

void Console::print_error(const std::string& message) {
  erase_bar();
  std::fprintf(stderr, "error: %s\n", printable(message).c_str());
}

void Console::print(const std::string& lines) {
  erase_bar();
  if (std::fputs(lines.c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
    refuse("cannot write to standard output: {}", std::strerror(errno));
  }
}

void handle_signals() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction inherited {};
    sigaction(signal, nullptr, &inherited);
    if (inherited.sa_handler != SIG_IGN) sigaddset(&signals, signal);  // nohup, for one, ignores a signal
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread(end_on_signal, signals).detach();
}

}  // namespace qport
