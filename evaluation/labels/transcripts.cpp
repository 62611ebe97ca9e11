#include "evaluation/labels/transcripts.h"

#include "evaluation/labels/label_table.h"
#include "evaluation/labels/listed_files.h"
#include "evaluation/labels/text_table.h"
#include "support/messages.h"

namespace qport {
namespace {

// Here any character counts, so one in an unknown encoding would be a wrong answer.
std::string read_unicode(const Path& file) {
  std::string content = read_text(file);
  require(is_utf8(content), "{} is not UTF-8, so its text cannot be read; save it as UTF-8", file.string());
  return content;
}

}  // namespace

Transcripts read_transcripts(const Path& file, const SampleSet& samples) {
  const std::string table = read_unicode(file);
  const FolderListing& listing = samples.listing();
  Transcripts of_listed(listing.files.size());
  within(file.string(), [&] {
    const std::vector<LabelLine> lines = parse_label_table(table, listing);
    require(!lines.empty(),
            "it gives text to none of the samples; each line should be a file name such as '{}', a tab and "
            "the text",
            listing.files.front());
    for (const LabelLine& line : lines) {
      if (!line.file) continue;
      std::optional<std::string>& known = of_listed[*line.file];
      const std::string said = composed(line.label);
      require(!known || known == said, "line {}: {} has another text on an earlier line", line.line,
              listing.files[*line.file]);
      known = said;
    }
  });
  return spread_over_rows(of_listed, listing, samples.files());
}

std::vector<std::string> read_alphabet(const Path& file) {
  const std::string content = read_unicode(file);
  std::vector<std::string> symbols;
  // A line may hold just a space or a quotation mark, so it is no row of a table.
  for (const std::string_view line : lines_of(content)) {
    if (!line.empty()) symbols.emplace_back(line);
  }
  require(!symbols.empty(), "{} is empty; it should hold a symbol on each line", file.string());
  return symbols.size() == 1 ? characters_of(symbols.front()) : symbols;
}

}  // namespace qport
