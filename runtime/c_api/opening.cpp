// The ways to open a model.
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "ir/file/qpm.h"
#include "runtime/c_api/handle.h"
#include "support/limits.h"
#include "support/messages.h"
#include "support/parallel.h"

namespace qport::c_api {
namespace {

qport_status open_session(const std::function<Graph()>& load, int threads, qport_session** session) {
  return guarded([&] {
    require_pointer(session, "session");
    *session = nullptr;
    require(threads >= 0, "'threads' is {}, but must be 0 or more", threads);
    // More threads than cores would only take turns.
    *session = new qport_session(load(), threads == 0 ? core_count() : std::min(threads, core_count()));
  });
}

void require_model_size(uint64_t size) {
  require(size <= kMaxFileBytes, "the model has {} bytes, and the limit is {}", size, kMaxFileBytes);
}

// Aligned like a mapped file, so that the weights need no second copy.
FileContent aligned_copy(std::span<const std::byte> bytes) {
  const auto copy =
      std::make_shared<const Array>(Array::copy_of({DataType::QU8, {std::ssize(bytes)}}, bytes));
  return {copy->bytes(), copy};
}

FileContent map_part(int descriptor, int64_t offset, int64_t length) {
  const auto refuse_to_read = [&] {
    const int cause = errno;
    refuse("cannot read the file descriptor {}: {}", descriptor, std::strerror(cause));
  };
  struct stat status {};
  if (fstat(descriptor, &status) != 0) refuse_to_read();
  require(S_ISREG(status.st_mode), "the descriptor {} is not a file's; read its bytes, and open those",
          descriptor);
  require(offset >= 0 && offset <= status.st_size && length <= status.st_size - offset,
          "the file has {} bytes, which is too few for a length of {} at the offset {}", status.st_size,
          length, offset);
  if (length < 0) length = status.st_size - offset;
  require_model_size(length);
  if (length == 0) return {};

  const int64_t lead = offset % sysconf(_SC_PAGESIZE);
  const auto size = static_cast<size_t>(lead + length);
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, offset - lead);
  if (address == MAP_FAILED) refuse_to_read();
  const FileContent content = {
      std::span(static_cast<const std::byte*>(address), size).subspan(lead),
      std::shared_ptr<void>(address, [size](void* mapping) { munmap(mapping, size); })};
  // An Android asset is aligned to 4 bytes only.
  return offset % Array::kAlignment == 0 ? content : aligned_copy(content.bytes);
}

}  // namespace
}  // namespace qport::c_api

using namespace qport;
using namespace qport::c_api;

qport_status qport_open_file(const char* path, int threads, qport_session** session) {
  const auto load = [&] {
    require_pointer(path, "path");
    return load_qpm(path);
  };
  return open_session(load, threads, session);
}

qport_status qport_open_memory(const void* bytes, size_t size, int threads, qport_session** session) {
  const auto load = [&] {
    require_pointer(bytes, "bytes");
    require_model_size(size);
    return parse_qpm(aligned_copy({static_cast<const std::byte*>(bytes), size}));
  };
  return open_session(load, threads, session);
}

qport_status qport_open_descriptor(int descriptor, int64_t offset, int64_t length, int threads,
                                   qport_session** session) {
  return open_session([&] { return parse_qpm(map_part(descriptor, offset, length)); }, threads, session);
}

void qport_close(qport_session* session) { delete session; }
