// The ways to open a model.
#include <algorithm>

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

// Aligned like a mapped file, so that the weights need no second copy.
FileContent aligned_copy(std::span<const std::byte> bytes) {
  const auto copy =
      std::make_shared<const Array>(Array::copy_of({DataType::QU8, {std::ssize(bytes)}}, bytes));
  return {copy->bytes(), copy};
}

FileContent map_part(int descriptor, int64_t offset, int64_t length) {
  const FileContent content = map_file(descriptor, offset, length < 0 ? std::nullopt : std::optional(length));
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
    require(uint64_t{size} <= kMaxFileBytes, "the model has {} bytes, and the limit is {}", size,
            kMaxFileBytes);
    return parse_qpm(aligned_copy({static_cast<const std::byte*>(bytes), size}));
  };
  return open_session(load, threads, session);
}

qport_status qport_open_descriptor(int descriptor, int64_t offset, int64_t length, int threads,
                                   qport_session** session) {
  return open_session([&] { return parse_qpm(map_part(descriptor, offset, length)); }, threads, session);
}

void qport_close(qport_session* session) { delete session; }
