#include "formats/output_guard.h"

#include <sys/stat.h>

#include <optional>

#include "formats/output_ledger.h"
#include "support/messages.h"

namespace qport {
namespace {

std::optional<std::pair<uint64_t, uint64_t>> identity_of(const Path& file) {
  struct stat status {};
  if (stat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return std::pair<uint64_t, uint64_t>(status.st_dev, status.st_ino);
}

[[noreturn]] void refuse_input_as_output(const Path& file) {
  refuse("the output would replace {}, which this command reads; choose another name", file.string());
}

}  // namespace

void OutputGuard::before_reading(const Path& file) {
  const std::optional<FileId> id = identity_of(file);
  if (!id) return;
  if (to_replace_.contains(*id)) refuse_input_as_output(file);
  inputs_.insert(*id);
}

void OutputGuard::before_replacing(const Path& file) {
  require(!is_folder(file), "cannot write {}: it is a folder; name a file", file.string());
  const std::optional<FileId> id = identity_of(file);
  if (!id) return;
  if (inputs_.contains(*id)) refuse_input_as_output(file);
  to_replace_.insert(*id);
  // An empty file, such as mktemp makes, has nothing to lose.
  if (overwrite_ == Overwrite::Forced || std::filesystem::is_empty(file)) return;
  const Authorship authorship = authorship_of(file);
  require(authorship == Authorship::Own, "{} {}; choose another name, or replace it with --force",
          file.string(),
          authorship == Authorship::Edited ? "was edited after qport wrote it"
                                           : "exists, and qport has no record of writing it");
}

void OutputGuard::after_writing(const Path& file) { enter_in_ledger(file); }

void check_output_file(const Path& output) {
  require(!is_folder(output), "cannot write {}: it is a folder; name a file", output.string());
  require_replaceable(output);
  const StagedOutput trial(output);
}

}  // namespace qport
