#include "ir/attributes.h"

#include <algorithm>
#include <type_traits>

#include "support/messages.h"

namespace qport {
namespace {

// Carries an operator's fields to or from a list of attributes, so each operator lists its fields only once.
class Fields {
 public:
  Fields() = default;
  explicit Fields(std::span<const Attribute> given)
      : attributes_(given.begin(), given.end()), reading_(true) {}

  // What was written, or what no field has read.
  std::vector<Attribute> take() { return std::move(attributes_); }

  void operator()(std::string_view name, std::vector<int64_t>& values) {
    if (!reading_) {
      attributes_.push_back({std::string(name), values});
    } else if (std::optional<Attribute> found = extract(name)) {
      values = found->integers;
    }
  }

  void operator()(std::string_view name, float& value) {
    if (!reading_) {
      attributes_.push_back({std::string(name), {}, {value}});
    } else if (std::optional<Attribute> found = extract(name)) {
      require(found->reals.size() == 1, "attribute '{}' must be one real number", name);
      value = found->reals[0];
    }
  }

  void operator()(std::string_view name, int64_t& value) { integers(name, {&value}); }
  void operator()(std::string_view name, bool& value) { choice(name, value, true); }
  void operator()(std::string_view name, Size2& size) { integers(name, {&size.height, &size.width}); }

  void operator()(std::string_view name, std::optional<Size2>& size) {
    if (reading_ && find(name) != attributes_.end()) size.emplace();
    if (size) (*this)(name, *size);
  }

  void operator()(Window& window) {
    (*this)("strides", window.strides);
    (*this)("dilations", window.dilations);
    choice("pad_rule", window.pad_rule, PadRule::SameLower);
    integers("pads", {&window.pads.top, &window.pads.left, &window.pads.bottom, &window.pads.right});
  }

  void operator()(Function& function) {
    choice("function", function.kind, FunctionKind::Cos);
    if (!reading_ && function == Function{function.kind}) return;
    (*this)("low", function.low);
    (*this)("high", function.high);
    (*this)("slope", function.slope);
    (*this)("offset", function.offset);
  }

  void axis(std::string_view name, int64_t& value) { (*this)(name, value); }
  void axis_list(std::string_view name, Shape& values) { (*this)(name, values); }
  void axis_set(std::string_view name, Shape& values) { (*this)(name, values); }
  void per_axis(std::string_view name, Shape& values, int64_t /*neutral*/) { (*this)(name, values); }

  template <class Enum>
  void choice(std::string_view name, Enum& value, Enum last) {
    auto number = static_cast<int64_t>(value);
    (*this)(name, number);
    require(number >= 0 && number <= static_cast<int64_t>(last), "attribute '{}' has the unknown value {}",
            name, number);
    value = static_cast<Enum>(number);
  }

 private:
  std::vector<Attribute>::iterator find(std::string_view name) {
    return std::ranges::find(attributes_, name, &Attribute::name);
  }

  std::optional<Attribute> extract(std::string_view name) {
    const auto position = find(name);
    if (position == attributes_.end()) return std::nullopt;
    Attribute found = std::move(*position);
    attributes_.erase(position);
    return found;
  }

  void integers(std::string_view name, const std::vector<int64_t*>& fields) {
    std::vector<int64_t> values(fields.size());
    for (size_t i = 0; i < fields.size(); ++i) values[i] = *fields[i];
    (*this)(name, values);
    require(values.size() == fields.size(), "attribute '{}' must be {} integers", name, fields.size());
    for (size_t i = 0; i < fields.size(); ++i) *fields[i] = values[i];
  }

  std::vector<Attribute> attributes_;
  bool reading_ = false;
};

// Renumbers the fields that refer to axes, and passes over the others.
struct AxisMover {
  const std::vector<int64_t>& places;
  size_t rank;

  void operator()(const auto&... /*field*/) const {}
  void choice(const auto&... /*field*/) const {}
  void axis(std::string_view /*name*/, int64_t& value) const { value = places[value]; }
  void axis_list(std::string_view name, Shape& values) const {
    for (int64_t& value : values) axis(name, value);
  }
  void axis_set(std::string_view name, Shape& values) const {
    axis_list(name, values);
    std::ranges::sort(values);
  }
  void per_axis(std::string_view /*name*/, Shape& values, int64_t neutral) const {
    Shape moved(rank, neutral);
    for (size_t from = 0; from < places.size(); ++from) moved[places[from]] = values[from];
    values = moved;
  }
};

template <class Visitor>
Visitor visit_fields(Operator& op, Visitor visitor) {
  std::visit(
      [&]<class Op>(Op& typed) {
        if constexpr (!std::is_empty_v<Op>) typed.fields(visitor);
      },
      op);
  return visitor;
}

template <class... Ops>
std::vector<Operator> default_operators(std::type_identity<std::variant<Ops...>> /*variant*/) {
  return {Ops{}...};
}

}  // namespace

std::vector<Attribute> attributes_of(Operator op) { return visit_fields(op, Fields()).take(); }

Operator with_axes_moved(Operator op, const std::vector<int64_t>& places, size_t rank) {
  visit_fields(op, AxisMover{places, rank});
  return op;
}

Operator make_operator(std::string_view name, std::span<const Attribute> attributes) {
  static const std::vector<Operator> defaults = default_operators(std::type_identity<Operator>{});
  const auto found = std::ranges::find(defaults, name, operator_name);
  require(found != defaults.end(), "operator '{}' is unknown to this version of qport", name);
  Operator op = *found;
  const std::vector<Attribute> unread = visit_fields(op, Fields(attributes)).take();
  if (!unread.empty())
    refuse("attribute '{}' of {} is unknown to this version of qport", unread[0].name, name);
  return op;
}

}  // namespace qport
