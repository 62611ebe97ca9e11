// A FlatBuffer's lists and strings are null when the file leaves them out. These read that as empty.
#pragma once

#include <flatbuffers/flatbuffers.h>

#include <string_view>
#include <vector>

namespace qport::litert {

// A buffer begins with an offset and an identifier.
inline constexpr size_t kLeastBufferBytes = 8;

template <class Item>
auto items_of(const flatbuffers::Vector<Item>* list) {
  std::vector<typename flatbuffers::Vector<Item>::return_type> items;
  for (flatbuffers::uoffset_t i = 0; list && i < list->size(); ++i) items.push_back(list->Get(i));
  return items;
}

inline std::string_view text_of(const flatbuffers::String* text) {
  return text ? std::string_view(text->c_str(), text->size()) : std::string_view();
}

}  // namespace qport::litert
