#include "support/messages.h"

#include <cstdio>
#include <mutex>
#include <utility>

namespace qport {
namespace {

std::mutex listener_mutex;
Listener* current_listener = nullptr;

}  // namespace

void throw_refusal(fmt::string_view pattern, fmt::format_args arguments) {
  throw Refusal(format_arguments(pattern, arguments));
}

Listener::Listener() {
  const std::lock_guard lock(listener_mutex);
  outer_ = std::exchange(current_listener, this);
}

Listener::~Listener() {
  const std::lock_guard lock(listener_mutex);
  current_listener = outer_;
}

void send_warning(const std::string& message) {
  const std::lock_guard lock(listener_mutex);
  if (current_listener != nullptr) {
    current_listener->on_warning(message);
  } else {
    std::fprintf(stderr, "warning: %s\n", printable(message).c_str());
  }
}

void send_note(const std::string& message) {
  const std::lock_guard lock(listener_mutex);
  if (current_listener != nullptr) current_listener->on_note(message);
}

Progress::Progress(std::string task, size_t total) : task_(std::move(task)), total_(total) {}

void Progress::advance() {
  const std::lock_guard lock(listener_mutex);
  ++done_;
  if (current_listener != nullptr) current_listener->on_progress(task_, done_, total_);
}

}  // namespace qport
