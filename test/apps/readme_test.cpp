#include <catch2/catch.hpp>
#include <sstream>

#include "test/apps/program.h"

namespace qport::test {
namespace {

TEST_CASE("the README's commands work as they are written") {
  const Workplace place;
  std::filesystem::create_directory_symlink(source_path("data"), place / "data");
  std::istringstream readme{std::string(read_file(source_path("README.md")).text())};
  for (std::string line; std::getline(readme, line);) {
    if (line.starts_with("qport ") && line.find(" -") != std::string::npos) place.succeed(line);
  }
  CHECK_THAT(place.text_of("report.html"), Catch::Contains("model.tflite"));
}

}  // namespace
}  // namespace qport::test
