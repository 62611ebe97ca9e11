#include "evaluation/samples/pairing.h"

#include <algorithm>
#include <cctype>
#include <map>

#include "support/messages.h"

namespace qport {
namespace {

using PairingKey = std::string (*)(const std::string& file);

std::string name_without_extension(const std::string& file) {
  return lower_case(Path(file).replace_extension().string());
}

// "cam/left_007.png" gives "7 ".
std::string numbers_in_name(const std::string& file) {
  std::string numbers;
  const std::string name = name_without_extension(file);
  constexpr const char* kDigits = "0123456789";
  for (size_t first = name.find_first_of(kDigits); first != std::string::npos;) {
    const size_t end = std::min(name.find_first_not_of(kDigits, first), name.size());
    const size_t significant = std::min(name.find_first_not_of('0', first), end - 1);
    numbers += name.substr(significant, end - significant) + " ";
    first = name.find_first_of(kDigits, end);
  }
  return numbers;
}

// Returns false, and changes nothing, if no keys agree.
bool pair_by(PairingKey key, const FolderListing& first, FolderListing& second) {
  std::multimap<std::string, std::string> unpaired;
  for (const std::string& file : second.files) unpaired.emplace(key(file), file);
  std::vector<std::string> partners;
  std::vector<Path> lone;
  for (const std::string& file : first.files) {
    const auto [partner, end] = unpaired.equal_range(key(file));
    if (partner == end || partner->first.empty()) {
      lone.push_back(first.root / file);
    } else {
      partners.push_back(unpaired.extract(partner).mapped());
    }
  }
  if (partners.empty()) return false;
  for (const auto& [name, file] : unpaired) lone.push_back(second.root / file);
  if (!lone.empty()) {
    refuse(
        "the files of {} and {} pair by name, but {} of them have no partner, such as {}; remove or rename "
        "those",
        first.root.string(), second.root.string(), lone.size(), lone.front().string());
  }
  second.files = std::move(partners);
  return true;
}

}  // namespace

void pair_by_name(std::vector<FolderListing>& listings) {
  const FolderListing* first = nullptr;
  for (FolderListing& listing : listings) {
    if (listing.files.size() == 1) continue;
    if (first == nullptr) {
      first = &listing;
    } else if (!pair_by(name_without_extension, *first, listing) &&
               !pair_by(numbers_in_name, *first, listing)) {
      warn("no file of {} is named like one of {}, so they are paired in sorted order", first->root.string(),
           listing.root.string());
    }
  }
}

void skip_partners(std::vector<std::vector<SampleFile>>& surveys,
                   const std::vector<FolderListing>& listings) {
  for (size_t input = 0; input < surveys.size(); ++input) {
    std::vector<SampleFile>& files = surveys[input];
    for (const std::vector<SampleFile>& partners : surveys) {
      if (partners.size() != files.size() || files.size() == 1) continue;
      for (size_t index = 0; index < files.size(); ++index) {
        if (!files[index].fault.empty() || partners[index].fault.empty()) continue;
        files[index].fault =
            text("{} has lost its partner", (listings[input].root / files[index].name).string());
      }
    }
  }
}

}  // namespace qport
