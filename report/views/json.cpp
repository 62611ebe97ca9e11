#include "report/views/json.h"

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "support/text.h"

namespace qport {

struct Json::Value {
  nlohmann::ordered_json json;
};

Json::Json() : value_(std::make_unique<Value>()) {}

Json::Json(bool value) : Json() { value_->json = value; }

Json::Json(int64_t value) : Json() { value_->json = value; }

Json::Json(double value) : Json() { value_->json = std::strtod(text("{:.6g}", value).c_str(), nullptr); }

Json::Json(std::string_view value) : Json() { value_->json = value; }

Json::Json(const Json& other) : value_(std::make_unique<Value>(*other.value_)) {}

Json& Json::operator=(const Json& other) {
  if (this != &other) *value_ = *other.value_;
  return *this;
}

Json::~Json() = default;

Json Json::object(std::initializer_list<Member> members) {
  Json result;
  result.value_->json = nlohmann::ordered_json::object();
  for (const auto& [key, value] : members) result.set(key, value);
  return result;
}

Json Json::array() {
  Json result;
  result.value_->json = nlohmann::ordered_json::array();
  return result;
}

void Json::set(const char* key, const Json& value) { value_->json[key] = value.value_->json; }

void Json::push(const Json& value) { value_->json.push_back(value.value_->json); }

std::string Json::dump() const {
  std::string dumped = value_->json.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
  // JSON lets the C1 control characters stand, but a terminal obeys them.
  std::string escaped;
  for (size_t at = 0; at < dumped.size(); ++at) {
    const bool control = dumped[at] == '\xC2' && static_cast<uint8_t>(dumped[at + 1]) < 0xA0;
    escaped += control ? text("\\u{:04x}", static_cast<uint8_t>(dumped[++at])) : dumped.substr(at, 1);
  }
  return escaped;
}

}  // namespace qport
