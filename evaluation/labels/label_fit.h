// Whether labels describe the reference at all. On labels that do not, a ruined model loses nothing.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace qport {

struct LabelFault {
  enum class Kind : uint8_t { Shifted, Mismatched, PoorReference };

  Kind kind = Kind::PoorReference;
  std::string message;
  std::string advice;
};

struct LabelledAnswer {
  int64_t label = 0;
  int64_t answer = 0;  // the reference's
};

// The model's name for a class, or else its number.
std::string class_name(const std::vector<std::string>& names, int64_t label);

std::optional<LabelFault> find_label_fault(std::span<const LabelledAnswer> answers,
                                           const std::vector<std::string>& names);

LabelFault poor_reference(std::string_view score, double percent);

}  // namespace qport
