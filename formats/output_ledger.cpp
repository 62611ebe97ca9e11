#include "formats/output_ledger.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <iomanip>
#include <map>
#include <sstream>

#include "ir/file/checksum.h"
#include "ir/file/qpm.h"
#include "support/messages.h"

namespace qport {
namespace {

constexpr std::string_view kLedgerTitle =
    "# The files here that qport wrote. It replaces them without --force for as long as they are "
    "unchanged.\n";

// The size and a checksum. In blocks, since the outputs of a run have no limit of size.
std::string fingerprint(const Path& file) {
  constexpr size_t kBlockBytes = 1 << 16;
  std::ifstream stream(file, std::ios::binary);
  std::vector<uint8_t> block(kBlockBytes);
  std::array<uint64_t, 2> sums = {};  // of the blocks so far, and of the next
  int64_t size = 0;
  while (stream.read(reinterpret_cast<char*>(block.data()), kBlockBytes).gcount() > 0) {
    size += stream.gcount();
    sums[1] = file::checksum(std::span(block).first(stream.gcount()));
    sums[0] = file::checksum({reinterpret_cast<const uint8_t*>(sums.data()), sizeof sums});
  }
  return text("{}:{:016x}", size, sums[0]);
}

// A .qpm carries a checksum, so it needs no entry, and one from any release or any folder is recognised.
bool is_intact_qpm(const Path& file) {
  std::array<char, 8> head = {};
  std::ifstream(file, std::ios::binary).read(head.data(), head.size());
  if (!looks_like_qpm(std::as_bytes(std::span(head)))) return false;
  try {
    parse_qpm(read_file(file));
    return true;
  } catch (const Refusal&) {
    return false;
  }
}

// Locked for as long as it lives, since several commands may write into one folder at once.
class Ledger {
 public:
  Ledger(const Path& folder, int access) : path_(folder / kLedgerFile) {
    constexpr mode_t kAsTheUmaskAllows = 0666;
    descriptor_ = open(path_.c_str(), access | O_NOFOLLOW | O_NONBLOCK, kAsTheUmaskAllows);
    if (descriptor_ < 0) return;
    flock(descriptor_, access == O_RDONLY ? LOCK_SH : LOCK_EX);
    if (!is_file(path_)) return;
    std::ifstream stream(path_);
    std::string title;
    std::getline(stream, title);
    for (std::string print, name; stream >> print >> std::quoted(name);) fingerprints[name] = print;
  }
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;
  ~Ledger() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  // Files that are gone are forgotten.
  void save() const {
    const auto failed = [&] {
      warn("cannot write {}: {}; repeating this command will need --force", path_.string(),
           std::strerror(errno));
    };
    if (descriptor_ < 0) return failed();
    std::ostringstream lines;
    lines << kLedgerTitle;
    for (const auto& [name, print] : fingerprints) {
      if (is_file(path_.parent_path() / name)) lines << print << ' ' << std::quoted(name) << '\n';
    }
    const std::string content = lines.str();
    if (write(descriptor_, content.data(), content.size()) != std::ssize(content) ||
        ftruncate(descriptor_, std::ssize(content)) != 0) {
      failed();
    }
  }

  std::map<std::string, std::string> fingerprints;  // by file name

 private:
  Path path_;
  int descriptor_;
};

}  // namespace

Authorship authorship_of(const Path& file) {
  if (!is_file(file)) return Authorship::Foreign;
  if (is_intact_qpm(file)) return Authorship::Own;
  const Path real = std::filesystem::canonical(file);
  const Ledger ledger(real.parent_path(), O_RDONLY);
  const auto entry = ledger.fingerprints.find(real.filename());
  if (entry == ledger.fingerprints.end()) return Authorship::Foreign;
  return entry->second == fingerprint(real) ? Authorship::Own : Authorship::Edited;
}

void enter_in_ledger(const Path& file) {
  if (is_intact_qpm(file)) return;
  const std::string print = fingerprint(file);
  Ledger ledger(file.parent_path(), O_RDWR | O_CREAT);
  ledger.fingerprints[file.filename()] = print;
  ledger.save();
}

}  // namespace qport
