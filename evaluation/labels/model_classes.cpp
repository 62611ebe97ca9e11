#include "evaluation/labels/model_classes.h"

#include "evaluation/labels/unicode.h"
#include "support/messages.h"

namespace qport {
namespace {

std::string bare_name(const std::string& name) {
  std::string letters = folded(name);
  std::erase_if(letters, [](char letter) { return letter == ' ' || letter == '_' || letter == '-'; });
  return letters;
}

}  // namespace

ModelClasses::ModelClasses(std::optional<int64_t> count, std::vector<std::string> names)
    : count_(count), names_(std::move(names)) {
  if (count_ && std::ssize(names_) != count_) names_.clear();  // they are for another output
  for (int64_t label = 0; label < std::ssize(names_); ++label) {
    const auto [entry, is_new] = by_name_.emplace(bare_name(names_[label]), label);
    if (!is_new) entry->second.reset();
  }
}

std::optional<int64_t> ModelClasses::named(const std::string& name) const {
  const auto found = by_name_.find(bare_name(name));
  return found == by_name_.end() ? std::nullopt : found->second;
}

int64_t ModelClasses::checked(int64_t label) const {
  require(label >= 0, "the class is {}, but classes are numbered from 0", label);
  if (!has(label))
    refuse("the class is {}, but the model's {} classes are numbered from 0 to {}", label, *count_,
           *count_ - 1);
  return label;
}

}  // namespace qport
