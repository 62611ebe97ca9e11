// Reading whole files, and writing so that a failure leaves the old content whole.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

namespace qport {

using Path = std::filesystem::path;

// A file mapped read-only. Copies share the mapping, which lasts as long as any of them or of `owner`.
struct FileContent {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;

  std::string_view text() const { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }
};

// False, too, for what cannot be reached.
bool is_file(const Path& path);
bool is_folder(const Path& path);

// Refuses, by name, what is missing, unreadable, not a file, or larger than kMaxFileBytes.
FileContent read_file(const Path& path);

// Some bytes of an open file, which may be closed afterwards. Refuses a part that the file does not have.
// With no length, it is the rest of the file.
FileContent map_file(int descriptor, int64_t offset, std::optional<int64_t> length);

// If `owner` is a mapped file's, these bytes of it take no memory until they are read again.
void release_pages(std::span<const std::byte> bytes, const std::shared_ptr<const void>& owner);

// Writes beside the destination and renames. Missing parent folders are made.
void write_file(const Path& path, std::string_view content);
void write_file(const Path& path, std::span<const std::byte> content);

// A place beside the destination in which to build a file or folder. Unless it is committed, it is removed.
class StagedOutput {
 public:
  explicit StagedOutput(const Path& destination);
  StagedOutput(const StagedOutput&) = delete;
  StagedOutput& operator=(const StagedOutput&) = delete;
  ~StagedOutput();

  // Does not exist yet, and has the destination's file name.
  const Path& path() const { return staged_; }

  // A staged folder's entries replace their namesakes in an existing folder; other entries stay.
  void commit();

 private:
  Path destination_;
  Path holder_;
  Path staged_;
};

// Removes everything staged and lets nothing more be staged or committed. For a process that was
// interrupted and is about to end; call it from an ordinary thread, not from a signal handler.
void abandon_staged_outputs();

}  // namespace qport
