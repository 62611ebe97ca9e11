#include "test/apps/program.h"

#include <sys/wait.h>

#include <catch2/catch.hpp>
#include <cstdlib>

#include "evaluation/samples/npy.h"

namespace qport::test {

Workplace::Workplace() {
  std::filesystem::create_directory_symlink(source_path("data/fashion"), *this / "demo");
}

Finished Workplace::run(const std::string& command) const {
  const Path programs = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  const std::string line = text("cd '{}' && PATH='{}':\"$PATH\" && {{ {}; }} >.out 2>.errors",
                                path().string(), programs.string(), command);
  const int status = std::system(line.c_str());
  return {WEXITSTATUS(status), text_of(".out"), text_of(".errors")};
}

std::string Workplace::succeed(const std::string& command) const {
  const Finished finished = run(command);
  INFO(command << "\n" << finished.errors);
  REQUIRE(finished.status == 0);
  return finished.out;
}

Array Workplace::array_of(const Path& file) const { return NpyFile::open(*this / file).read_all(); }

}  // namespace qport::test
