// What is known of a model's classes, to match labels with.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace qport {

class ModelClasses {
 public:
  ModelClasses(std::optional<int64_t> count, std::vector<std::string> names);

  std::optional<int64_t> count() const { return count_; }  // nothing for a model that gives only the winner
  const std::vector<std::string>& names() const { return names_; }  // empty if it has none

  // The one class of this name, in any case and with spaces, dashes or underscores.
  std::optional<int64_t> named(const std::string& name) const;

  bool has(int64_t label) const { return label >= 0 && (!count_ || label < *count_); }
  // Refuses a number that is none of the model's.
  int64_t checked(int64_t label) const;

 private:
  std::optional<int64_t> count_;
  std::vector<std::string> names_;
  std::map<std::string, std::optional<int64_t>> by_name_;  // nothing where two share it
};

}  // namespace qport
