// Lets a program see every file that the libraries read, and forbid any that they would replace.
#pragma once

#include "support/files.h"

namespace qport {

// Watches read_file() and StagedOutput for as long as it lives. Calls are serialized, and may refuse.
class FileWatcher {
 public:
  FileWatcher();
  FileWatcher(const FileWatcher&) = delete;
  FileWatcher& operator=(const FileWatcher&) = delete;
  virtual ~FileWatcher();

  virtual void before_reading(const Path& file) = 0;
  // Called for all files of an output before the first is moved into place. The file need not exist.
  virtual void before_replacing(const Path& file) = 0;
  virtual void after_writing(const Path& file) = 0;

 private:
  FileWatcher* outer_;
};

// These tell the watcher, if there is one. Whoever knows an output's name early calls the second before the
// work is done.
void announce_reading(const Path& file);
void require_replaceable(const Path& file);
void announce_written(const Path& file);

}  // namespace qport
