#include "support/files.h"

#include <catch2/catch.hpp>

#include "test/common/helpers.h"

namespace qport {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;

int64_t entry_count(const Path& folder) { return std::distance(fs::directory_iterator(folder), {}); }

TEST_CASE("a written file reads back, under any name, and leaves nothing beside it") {
  const test::ScratchFolder scratch;
  const Path path = scratch / "模型 测试" / "é.bin";
  write_file(path, "first");
  write_file(path, "second");
  CHECK(read_file(path).text() == "second");
  CHECK(entry_count(path.parent_path()) == 1);
  write_file(path, "");
  CHECK(read_file(path).bytes.empty());
}

TEST_CASE("released pages keep their bytes, whether or not they are a file's") {
  const test::ScratchFolder scratch;
  const auto written = std::make_shared<std::string>(1 << 20, 'q');
  write_file(scratch / "large", *written);
  const FileContent mapped = read_file(scratch / "large");
  release_pages(mapped.bytes.subspan(1), mapped.owner);
  release_pages(std::as_bytes(std::span(*written)), written);
  CHECK(std::ranges::count(mapped.text(), 'q') == 1 << 20);
  CHECK(std::ranges::count(*written, 'q') == 1 << 20);
}

TEST_CASE("what cannot be read or written is named") {
  const test::ScratchFolder scratch;
  CHECK_THROWS_WITH(read_file(scratch / "absent.onnx"), Contains("absent.onnx") && Contains("No such file"));
  CHECK_THROWS_WITH(read_file(scratch.path()), Contains("is not a file"));
  CHECK_THROWS_WITH(write_file(scratch.path(), "text"), Contains("it is a folder"));
  CHECK(entry_count(scratch.path()) == 0);
}

TEST_CASE("a staged folder changes nothing until it is committed, and keeps other files") {
  const test::ScratchFolder scratch;
  write_file(scratch / "out/model.c", "old");
  write_file(scratch / "out/notes.txt", "mine");
  const bool commits = GENERATE(false, true);
  {
    StagedOutput output(scratch / "out/");
    write_file(output.path() / "model.c", "new");
    if (commits) output.commit();
  }
  CHECK(read_file(scratch / "out/model.c").text() == (commits ? "new" : "old"));
  CHECK(read_file(scratch / "out/notes.txt").text() == "mine");
  CHECK(entry_count(scratch / "out") == 2);
}

}  // namespace
}  // namespace qport
