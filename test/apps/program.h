// Runs the qport program as a user's shell would.
#pragma once

#include <string>

#include "test/common/helpers.h"

namespace qport::test {

struct Finished {
  int status = 0;
  std::string out;
  std::string errors;
};

// A scratch folder to work in, where "demo" leads to the demo model and its images.
class Workplace : public ScratchFolder {
 public:
  Workplace();

  // A shell command, in which "qport" is the program of this build.
  Finished run(const std::string& command) const;
  // The same, failing the test unless the status is 0. Returns the standard output.
  std::string succeed(const std::string& command) const;

  std::string text_of(const Path& file) const { return std::string(read_file(*this / file).text()); }
  Array array_of(const Path& file) const;
};

}  // namespace qport::test
