// The same damaged files on every run. scripts/fuzz searches further.
#include <array>
#include <catch2/catch.hpp>

#include "fuzz/readers.h"
#include "test/common/helpers.h"

namespace qport {
namespace {

constexpr int kMutations = 300;

std::string mutate(std::string content, test::Random& random) {
  // Limits of integers, and digits, which keep a text format readable.
  constexpr auto kTelling = std::to_array<char>({0, 1, 2, 0x7f, '\x80', '\xff', '0', '1', '9', '-'});
  const auto place = [&] { return static_cast<size_t>(random.integer(0, std::ssize(content) - 1)); };
  const size_t at = place();
  const auto length = static_cast<size_t>(random.integer(1, 16));
  switch (random.integer(0, 7)) {
    case 0: return content.substr(0, at);
    case 1: return content.erase(at, length);
    case 2: return content.replace(at, length, content.substr(place(), length));
    case 3:
    case 4: content[at] = static_cast<char>(content[at] ^ (1 << random.integer(0, 7))); return content;
    default: content[at] = kTelling[random.integer(0, kTelling.size() - 1)]; return content;
  }
}

TEST_CASE("Every reader takes valid files, and reads or refuses damaged ones") {
  const test::Warnings silenced;
  const fuzz::Reader& reader = fuzz::readers()[GENERATE(range(size_t{0}, fuzz::readers().size()))];
  INFO(reader.name);
  const std::vector<std::string> seeds = reader.seeds();
  REQUIRE(!seeds.empty());
  for (const std::string& seed : seeds) CHECK_NOTHROW(reader.read(seed));

  test::Random random;
  int refused = 0;
  for (int i = 0; i < kMutations; ++i) {
    INFO("mutation " << i);
    try {
      reader.read(mutate(seeds[i % seeds.size()], random));
    } catch (const Refusal&) {
      ++refused;
    }
  }
  // Both kinds occur, so the mutations get past the first check.
  CHECK(refused > 0);
  CHECK(refused < kMutations);
}

}  // namespace
}  // namespace qport
