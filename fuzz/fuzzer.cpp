// libFuzzer's entry points. scripts/fuzz builds and runs this.
//
//   QPORT_FUZZ_READER=onnx qport_fuzzer CORPUS      an empty corpus folder is first filled with seeds
#include <algorithm>
#include <cstdlib>
#include <new>

#include "fuzz/readers.h"
#include "test/common/helpers.h"

namespace {

using namespace qport;

const fuzz::Reader& chosen_reader() {
  const char* name = std::getenv("QPORT_FUZZ_READER");
  const auto found = std::ranges::find(fuzz::readers(), name ? name : "", &fuzz::Reader::name);
  require(found != fuzz::readers().end(), "QPORT_FUZZ_READER must name a reader in fuzz/readers.cpp");
  return *found;
}

bool reading = false;  // libFuzzer's own tables are not limited

// A few bytes may describe a legal tensor of 2 GiB, and filling it would take the fuzzer's time.
void* allocate(size_t bytes, size_t alignment) {
  constexpr size_t kLargestAllocation = size_t{16} << 20;
  void* memory = nullptr;
  if (reading && bytes > kLargestAllocation) throw std::bad_alloc();
  if (posix_memalign(&memory, alignment, bytes) != 0) throw std::bad_alloc();
  return memory;
}

// Any other exception is a finding.
bool accepts(const fuzz::Reader& reader, std::string_view content) {
  try {
    reader.read(content);
    return true;
  } catch (const Refusal&) {
    return false;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

}  // namespace

// NOLINTBEGIN(misc-new-delete-overloads): the sanitizer's operator delete frees these.
void* operator new(size_t bytes) { return allocate(bytes, alignof(std::max_align_t)); }
void* operator new(size_t bytes, std::align_val_t alignment) {
  return allocate(bytes, std::max(static_cast<size_t>(alignment), alignof(std::max_align_t)));
}
// NOLINTEND(misc-new-delete-overloads)

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier): the libraries choose these names.
extern "C" const char* __asan_default_options() {
  return "alloc_dealloc_mismatch=0:new_delete_type_mismatch=0";
}

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  const Path corpus = (*arguments)[*count - 1];
  if (!is_directory(corpus) || !is_empty(corpus)) return 0;
  const std::vector<std::string> seeds = chosen_reader().seeds();
  for (size_t i = 0; i < seeds.size(); ++i) write_file(corpus / text("seed-{}", i), seeds[i]);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* content, size_t size) {
  static const fuzz::Reader& reader = chosen_reader();
  const test::Warnings silenced;
  reading = true;
  accepts(reader, {content, size});
  reading = false;
  return 0;
}
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)
