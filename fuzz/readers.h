// qport's file readers as functions of bytes, for libFuzzer and for the test that replays mutations.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace qport::fuzz {

struct Reader {
  std::string_view name;
  // Reads a file of that content and, if it holds a small model, runs it. It may throw only Refusal.
  void (*read)(std::string_view content);
  // Valid files to start from, made from the Paddle test models.
  std::vector<std::string> (*seeds)();
};

std::span<const Reader> readers();

}  // namespace qport::fuzz
