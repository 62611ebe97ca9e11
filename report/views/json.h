// A JSON value to be written. It keeps nlohmann-json, which is slow to compile, in one source file.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace qport {

// Converts implicitly, so that objects can be written as Json::object({{"name", name}, {"runs", 3}}).
class Json {
 public:
  using Member = std::pair<const char*, Json>;

  Json();  // null
  Json(bool value);
  Json(int64_t value);
  Json(double value);  // to six digits
  Json(std::string_view value);
  Json(const char* value) : Json(std::string_view(value)) {}
  Json(const std::string& value) : Json(std::string_view(value)) {}
  template <std::integral T>
  Json(T value) : Json(static_cast<int64_t>(value)) {}
  template <class T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}
  template <class T>
  Json(const std::vector<T>& values) : Json(array(values, [](const T& value) { return Json(value); })) {}

  Json(const Json& other);
  Json& operator=(const Json& other);
  ~Json();

  static Json object(std::initializer_list<Member> members);
  static Json array();
  template <class Range, class Convert>
  static Json array(const Range& values, Convert convert) {
    Json result = array();
    for (const auto& value : values) result.push(convert(value));
    return result;
  }

  void set(const char* key, const Json& value);
  void push(const Json& value);

  // Bytes that are not UTF-8 become U+FFFD.
  std::string dump() const;

 private:
  struct Value;
  std::unique_ptr<Value> value_;
};

}  // namespace qport
