#include "support/file_watcher.h"

#include <mutex>
#include <utility>

namespace qport {
namespace {

std::mutex watcher_mutex;
FileWatcher* current_watcher = nullptr;

// What the watcher itself reads is not announced.
void tell_watcher(void (FileWatcher::*event)(const Path&), const Path& file) {
  thread_local bool in_watcher = false;
  if (in_watcher) return;
  const std::lock_guard lock(watcher_mutex);
  if (current_watcher == nullptr) return;
  in_watcher = true;
  const std::unique_ptr<bool, void (*)(bool*)> on_leaving(&in_watcher, [](bool* flag) { *flag = false; });
  (current_watcher->*event)(file);
}

}  // namespace

FileWatcher::FileWatcher() {
  const std::lock_guard lock(watcher_mutex);
  outer_ = std::exchange(current_watcher, this);
}

FileWatcher::~FileWatcher() {
  const std::lock_guard lock(watcher_mutex);
  current_watcher = outer_;
}

void announce_reading(const Path& file) { tell_watcher(&FileWatcher::before_reading, file); }

void require_replaceable(const Path& file) { tell_watcher(&FileWatcher::before_replacing, file); }

void announce_written(const Path& file) { tell_watcher(&FileWatcher::after_writing, file); }

}  // namespace qport
