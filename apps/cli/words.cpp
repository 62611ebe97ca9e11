#include "apps/cli/words.h"

#include <algorithm>
#include <charconv>
#include <limits>
#include <numeric>

#include "apps/cli/options.h"
#include "evaluation/labels/text_table.h"
#include "support/text.h"

namespace qport {
namespace {

size_t edit_distance(const std::string& from, const std::string& to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t at = 1; at < row.size(); ++at) {
      const size_t replaced = diagonal + (letter == to[at - 1] ? 0 : 1);
      diagonal = row[at];
      row[at] = std::min({replaced, row[at] + 1, row[at - 1] + 1});
    }
  }
  return row.back();
}

template <class Number>
Number parse_number(const std::string& word, Number lowest, Number highest, std::string_view kind) {
  Number value = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (error != std::errc{} || *end != '\0' || !(value >= lowest && value <= highest)) {
    throw UsageError(text("'{}' is not {} from {} to {}", word, kind, lowest, highest));
  }
  return value;
}

}  // namespace

std::string suggestion(const std::string& word, const std::vector<std::string>& known) {
  constexpr size_t kMostSlips = 2;
  constexpr size_t kShortestStem = 5;
  const std::string typed = lower_case(word);
  const auto distance = [&](const std::string& candidate) {
    const std::string right = lower_case(candidate);
    const size_t slips = edit_distance(typed, right);
    const bool same_stem = std::min(typed.size(), right.size()) >= kShortestStem &&
                           (typed.starts_with(right) || right.starts_with(typed));
    return same_stem ? std::min(slips, kMostSlips) : slips;
  };
  const auto nearest = std::ranges::min_element(known, {}, distance);
  const bool close =
      nearest != known.end() && distance(*nearest) <= std::min(kMostSlips, (word.size() + 1) / 2);
  return close ? text("; did you mean '{}'?", *nearest) : "";
}

size_t parse_choice(const std::string& word, const std::vector<std::string>& choices) {
  const auto found = std::ranges::find(choices, lower_case(word), lower_case);
  if (found == choices.end())
    throw UsageError(text("'{}' is not one of {}{}", word, join(choices), suggestion(word, choices)));
  return found - choices.begin();
}

double parse_real(const std::string& word, double lowest, double highest) {
  return parse_number(word, lowest, highest, "a number");
}

int parse_integer(const std::string& word, int lowest, int highest) {
  return parse_number(word, lowest, highest, "a whole number");
}

std::vector<std::string> parse_list(const std::string& word) {
  const bool bracketed =
      (word.starts_with('[') && word.ends_with(']')) || (word.starts_with('(') && word.ends_with(')'));
  const std::vector<TableRow> rows = split_table(bracketed ? word.substr(1, word.size() - 2) : word, ',');
  if (rows.size() != 1) throw UsageError(text("'{}' is not a list of values with commas between them", word));
  return rows.front().fields;
}

std::vector<float> parse_reals(const std::string& word) {
  constexpr double kLargest = 1e9;
  std::vector<float> values;
  for (const std::string& value : parse_list(word))
    values.push_back(static_cast<float>(parse_real(value, -kLargest, kLargest)));
  return values;
}

InputShape parse_input_shape(const std::string& word) {
  const size_t equals = word.rfind('=');
  InputShape input{.name = equals == std::string::npos ? "" : word.substr(0, equals)};
  std::string sizes = word.substr(equals == std::string::npos ? 0 : equals + 1);
  std::ranges::replace(sizes, 'x', ',');
  for (const std::string& size : parse_list(sizes))
    input.shape.push_back(parse_integer(size, 1, std::numeric_limits<int>::max()));
  return input;
}

}  // namespace qport
