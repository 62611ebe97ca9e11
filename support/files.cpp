#include "support/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <set>
#include <vector>

#include "support/file_watcher.h"
#include "support/limits.h"
#include "support/messages.h"

namespace qport {
namespace {

namespace fs = std::filesystem;

std::mutex staging_mutex;
std::set<Path> staging_folders;

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using OpenFile = std::unique_ptr<std::FILE, CloseFile>;

[[noreturn]] void refuse_with_errno(std::string_view verb, const Path& path) {
  const int cause = errno;
  refuse("cannot {} {}: {}", verb, path.string(), std::strerror(cause));
}

struct Move {
  Path from;
  Path to;
};

void list_moves(const Path& staged, const Path& destination, std::vector<Move>& moves) {
  if (!fs::is_directory(staged)) {
    require(!fs::is_directory(destination), "cannot write {}: it is a folder", destination.string());
    moves.push_back({staged, destination});
    return;
  }
  require(!is_file(destination), "cannot write into {}: it is a file; name a folder", destination.string());
  for (const Path& entry : fs::directory_iterator(staged))
    list_moves(entry, destination / entry.filename(), moves);
}

// What is written into another staged output is not yet anyone's file.
bool is_being_staged(const Path& path) {
  return std::ranges::any_of(
      staging_folders, [&](const Path& folder) { return path.native().starts_with((folder / "").native()); });
}

}  // namespace

bool is_file(const Path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

bool is_folder(const Path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

FileContent read_file(const Path& path) {
  announce_reading(path);
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) refuse_with_errno("read", path);
  require(S_ISREG(status.st_mode), "{} is not a file", path.string());
  require(status.st_size <= kMaxFileBytes, "{} has {} bytes; the limit is {}", path.string(), status.st_size,
          kMaxFileBytes);
  const OpenFile file(std::fopen(path.c_str(), "rb"));
  if (!file) refuse_with_errno("read", path);
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return {};
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fileno(file.get()), 0);
  if (address == MAP_FAILED) refuse_with_errno("read", path);
  return {{static_cast<const std::byte*>(address), size},
          std::shared_ptr<void>(address, [size](void* mapping) { munmap(mapping, size); })};
}

void write_file(const Path& path, std::string_view content) {
  write_file(path, std::as_bytes(std::span(content)));
}

void write_file(const Path& path, std::span<const std::byte> content) {
  StagedOutput output(path);
  const OpenFile file(std::fopen(output.path().c_str(), "wb"));
  const bool written =
      file && (content.empty() || std::fwrite(content.data(), content.size(), 1, file.get()) == 1);
  if (!written || std::fflush(file.get()) != 0) refuse_with_errno("write", path);
  output.commit();
}

StagedOutput::StagedOutput(const Path& destination) {
  require(!destination.empty(), "the output path is empty");
  std::error_code error;
  destination_ = fs::weakly_canonical(fs::absolute(destination), error);
  require(!error, "cannot write {}: {}", destination.string(), error.message());
  if (!destination_.has_filename()) destination_ = destination_.parent_path();
  // Renaming over a device such as /dev/null would replace it.
  require(!fs::is_other(destination_, error), "cannot write {}: it is not a file or folder",
          destination.string());

  const std::lock_guard lock(staging_mutex);
  const Path parent = fs::is_directory(destination_, error) ? destination_ : destination_.parent_path();
  fs::create_directories(parent, error);
  require(!error, "cannot write {}: {}", destination.string(), error.message());
  std::string pattern = parent / ".qport-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) refuse_with_errno("write", destination);
  holder_ = pattern;
  staged_ = holder_ / destination_.filename();
  staging_folders.insert(holder_);
}

StagedOutput::~StagedOutput() {
  const std::lock_guard lock(staging_mutex);
  std::error_code ignored;
  fs::remove_all(holder_, ignored);
  staging_folders.erase(holder_);
}

void StagedOutput::commit() {
  const std::lock_guard lock(staging_mutex);
  try {
    std::vector<Move> moves;
    list_moves(staged_, destination_, moves);
    const bool watched = !is_being_staged(destination_);
    if (watched) {
      for (const Move& move : moves) require_replaceable(move.to);
    }
    for (const Move& move : moves) {
      fs::create_directories(move.to.parent_path());
      fs::rename(move.from, move.to);
      if (watched) announce_written(move.to);
    }
  } catch (const fs::filesystem_error& error) {
    refuse("cannot write {}: {}", destination_.string(), error.code().message());
  }
}

void abandon_staged_outputs() {
  staging_mutex.lock();  // never released: the process is ending
  std::error_code ignored;
  for (const Path& folder : staging_folders) fs::remove_all(folder, ignored);
}

}  // namespace qport
