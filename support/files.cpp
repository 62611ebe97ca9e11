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

struct Unmap {
  size_t size;
  void operator()(void* mapping) const { munmap(mapping, size); }
};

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
  const OpenFile file(std::fopen(path.c_str(), "rb"));
  if (!file) refuse_with_errno("read", path);
  return within(path.string(), [&] { return map_file(fileno(file.get()), 0, std::nullopt); });
}

FileContent map_file(int descriptor, int64_t offset, std::optional<int64_t> length) {
  const auto refuse_to_read = [&] {
    const int cause = errno;
    refuse("cannot read the file descriptor {}: {}", descriptor, std::strerror(cause));
  };
  struct stat status {};
  if (fstat(descriptor, &status) != 0) refuse_to_read();
  require(S_ISREG(status.st_mode), "the descriptor {} is not a file's; read its bytes, and open those",
          descriptor);
  require(offset >= 0 && offset <= status.st_size && length.value_or(0) <= status.st_size - offset,
          "the file has {} bytes, which is too few for a length of {} at the offset {}", status.st_size,
          length.value_or(0), offset);
  const int64_t bytes = length.value_or(status.st_size - offset);
  require(bytes <= kMaxFileBytes, "it has {} bytes, and the limit is {}", bytes, kMaxFileBytes);
  if (bytes == 0) return {};

  const int64_t lead = offset % sysconf(_SC_PAGESIZE);
  const auto size = static_cast<size_t>(lead + bytes);
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, offset - lead);
  if (address == MAP_FAILED) refuse_to_read();
  return {std::span(static_cast<const std::byte*>(address), size).subspan(lead),
          std::shared_ptr<void>(address, Unmap{size})};
}

void release_pages(std::span<const std::byte> bytes, const std::shared_ptr<const void>& owner) {
  if (std::get_deleter<Unmap>(owner) == nullptr) return;
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  void* first = const_cast<std::byte*>(bytes.data());
  size_t size = bytes.size();
  if (std::align(page, page, first, size) != nullptr) madvise(first, size / page * page, MADV_DONTNEED);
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
