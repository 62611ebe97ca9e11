// A text recognizer that is read by CTC: the best symbol at each step, without repeats and blanks.
#include <algorithm>
#include <numeric>

#include "evaluation/labels/transcripts.h"
#include "evaluation/tasks/tasks.h"
#include "support/messages.h"

namespace qport {
namespace {

// One symbol spoils a whole line, so long lines may rarely agree in a model that is of use.
constexpr GradeBounds kSameLineBounds = {.good_from = 85, .poor_below = 40};
constexpr GradeBounds kSameSymbolBounds = {.good_from = 97, .poor_below = 80};
constexpr double kFairLinesDrop = 3;  // points
constexpr double kPoorLinesDrop = 40;
constexpr double kUselessLines = 25;  // percent
constexpr int64_t kFewestSteps = 4;
constexpr int64_t kFewestSymbols = 11;  // the digits and the blank
constexpr double kLeastBlankPercent = 30;

using Symbols = std::vector<int64_t>;

Symbols best_at_each_step(const Array& output, int64_t symbols) {
  Symbols best;
  for (int64_t first = 0; first < output.elements(); first += symbols) {
    const std::span<const float> scores = output.values<float>().subspan(first, symbols);
    best.push_back(std::ranges::max_element(scores) - scores.begin());
  }
  return best;
}

// Levenshtein's.
int64_t edit_distance(const Symbols& from, const Symbols& to) {
  std::vector<int64_t> costs(to.size() + 1);
  std::iota(costs.begin(), costs.end(), 0);
  for (const int64_t symbol : from) {
    int64_t diagonal = costs[0]++;
    for (size_t at = 1; at <= to.size(); ++at) {
      const int64_t replaced = diagonal + (symbol == to[at - 1] ? 0 : 1);
      diagonal = costs[at];
      costs[at] = std::min({replaced, costs[at] + 1, costs[at - 1] + 1});
    }
  }
  return costs.back();
}

// The text of each of the model's symbols. PaddleOCR's alphabets leave out the blank, and a last space.
std::vector<std::string> spell_symbols(std::vector<std::string> alphabet, int64_t symbols, int64_t blank) {
  if (std::ssize(alphabet) == symbols - 2) alphabet.emplace_back(" ");
  if (std::ssize(alphabet) == symbols - 1) alphabet.emplace(alphabet.begin() + blank);
  require(std::ssize(alphabet) == symbols,
          "the alphabet has {} symbols, but the model scores {}, the blank among them; give its own with "
          "--alphabet",
          alphabet.size(), symbols);
  return alphabet;
}

class TextTask : public Task {
 public:
  TextTask(size_t output, int64_t symbols, int64_t blank, std::vector<std::string> spellings,
           Transcripts transcripts)
      : output_(output),
        symbols_(symbols),
        blank_(blank),
        spellings_(std::move(spellings)),
        transcripts_(std::move(transcripts)) {}

  std::string description() const override {
    return text("a line of text, by CTC over {} symbols", symbols_);
  }
  bool reads(size_t output) const override { return output == output_; }

  SampleOutcome compare(const SampleAnswers& sample) const override {
    const Symbols expected = read_line(sample.expected[output_]);
    const Symbols actual = read_line(sample.actual[output_]);
    const int64_t length = std::max(std::ssize(expected), std::ssize(actual));
    const int64_t edits = edit_distance(expected, actual);
    Record record = {.same_symbols = {length - edits, length}};
    if (const std::optional<std::string> label = label_of(sample.row))
      record.exact = {spelled(expected) == *label, spelled(actual) == *label};
    return {static_cast<double>(edits), record};
  }

  TaskFigures summarize(std::span<const SampleOutcome> outcomes) const override {
    Proportion lines;
    Proportion symbols;
    PairedScores exact;
    for (const SampleOutcome& outcome : outcomes) {
      const auto& record = std::any_cast<const Record&>(outcome.record);
      lines.add(record.same_symbols.hits == record.same_symbols.trials);
      symbols.merge(record.same_symbols);
      if (record.exact) exact.add(record.exact->first, record.exact->second);
    }
    TaskFigures figures = {.agreement_title = "Same lines",
                           .agreement = lines.estimate(),
                           .evidence = text("{:.1f}% of lines read the same", lines.percent())};
    if (symbols.trials > 0) {
      figures.details = {{"same_symbols", "Same symbols", symbols.estimate()}};
      figures.evidence += text(", and {:.1f}% of symbols", symbols.percent());
      figures.judgement = worse_of(judge_figure(symbols.estimate(), kSameSymbolBounds),
                                   judge_figure(lines.estimate(), kSameLineBounds));
    }
    if (exact.model.trials == 0) return figures;
    figures.scores = {{"exact_lines", "Exact lines", "the share of exact lines", exact.reference.estimate(),
                       exact.model.estimate()}};
    figures.drop = exact.drop();
    if (exact.reference.percent() < kUselessLines) {
      figures.label_fault = poor_reference("share of exact lines", exact.reference.percent());
    } else if (figures.judgement) {
      figures.judgement =
          worse_of(*figures.judgement, judge_drop(exact.drop(), kFairLinesDrop, kPoorLinesDrop));
    }
    return figures;
  }

  Illustration illustrate(const SampleAnswers& sample) const override {
    return {.label = label_of(sample.row).value_or(""),
            .expected = spelled(read_line(sample.expected[output_])),
            .actual = spelled(read_line(sample.actual[output_]))};
  }

 private:
  struct Record {
    Proportion same_symbols;
    std::optional<std::pair<bool, bool>> exact;  // the reference's reading, and the model's
  };

  std::optional<std::string> label_of(int64_t row) const {
    return transcripts_.empty() ? std::nullopt : transcripts_[row];
  }

  // Spaces at its ends are no part of a line.
  Symbols read_line(const Array& output) const {
    Symbols line = best_at_each_step(output, symbols_);
    line.erase(std::unique(line.begin(), line.end()), line.end());
    std::erase(line, blank_);
    const auto is_space = [&](int64_t symbol) { return !spellings_.empty() && spellings_[symbol] == " "; };
    while (!line.empty() && is_space(line.back())) line.pop_back();
    line.erase(line.begin(), std::ranges::find_if_not(line, is_space));
    return line;
  }

  std::string spelled(const Symbols& line) const {
    if (spellings_.empty()) return join(line, " ");
    std::string letters;
    for (const int64_t symbol : line) letters += spellings_[symbol];
    return composed(letters);
  }

  size_t output_;
  int64_t symbols_;
  int64_t blank_;
  std::vector<std::string> spellings_;  // empty without an alphabet
  Transcripts transcripts_;
};

// PyTorch and Paddle put the blank first, and TensorFlow last. It is the commonest symbol.
std::pair<int64_t, Proportion> find_blank(const TaskClues& clues, size_t output, int64_t symbols) {
  Proportion first;
  Proportion last;
  for (const SampleAnswers& example : clues.examples) {
    for (const int64_t symbol : best_at_each_step(example.expected[output], symbols)) {
      first.add(symbol == 0);
      last.add(symbol == symbols - 1);
    }
  }
  return last.hits > first.hits ? std::pair(symbols - 1, last) : std::pair(int64_t{0}, first);
}

}  // namespace

std::unique_ptr<Task> recognize_text(const TaskClues& clues) {
  const bool insisted = clues.declared || clues.options.alphabet;
  const std::optional<Extent> input = picture_extent(clues.examples.front().input);
  if (!insisted && (!input || input->width < 2 * input->height)) return nullptr;
  for (size_t output = 0; output < clues.outputs(); ++output) {
    Shape shape = clues.output(output).shape();
    std::erase(shape, 1);
    if (shape.size() != 2 || clues.output(output).elements() == 0 || clues.holds_integers(output)) continue;
    const int64_t symbols = shape[1];
    const auto [blank, blanks] = find_blank(clues, output, symbols);
    // A mask of an empty line also has its first value highest, but it has a row for each of the picture's.
    if (!insisted &&
        (shape[0] < kFewestSteps || shape[0] > input->width || symbols < kFewestSymbols ||
         blanks.percent() < kLeastBlankPercent || shape[0] * input->width == shape[1] * input->height))
      continue;

    const std::vector<std::string> alphabet =
        clues.options.alphabet ? read_alphabet(*clues.options.alphabet) : clues.model.metadata.alphabet;
    require(!alphabet.empty() || !clues.options.labels,
            "--labels gives text, but the model does not say which character each of its {} symbols is; give "
            "the list with --alphabet",
            symbols);
    return std::make_unique<TextTask>(
        output, symbols, blank, alphabet.empty() ? alphabet : spell_symbols(alphabet, symbols, blank),
        clues.options.labels ? read_transcripts(*clues.options.labels, clues.samples) : Transcripts());
  }
  return nullptr;
}

}  // namespace qport
