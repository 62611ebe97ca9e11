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

template <class Op>
requires std::is_empty_v<Op>
void list(Op& /*op*/, Fields& /*field*/) {}

void list(ConvBias& op, Fields& field) {
  field(op.window);
  field("groups", op.groups);
  field(op.activation);
}

void list(Deconv& op, Fields& field) {
  field(op.window);
  field("groups", op.groups);
  field("output_padding", op.output_padding);
  field(op.activation);
}

void list(Dense& op, Fields& field) { field(op.activation); }

void list(Pool& op, Fields& field) {
  field.choice("kind", op.kind, PoolKind::Average);
  field("kernel", op.kernel);
  field(op.window);
  field("ceil_mode", op.ceil_mode);
  field("count_padding", op.count_padding);
}

void list(AdaptivePool& op, Fields& field) {
  field.choice("kind", op.kind, PoolKind::Average);
  field("size", op.size);
}

void list(Unary& op, Fields& field) { field(op.function); }

void list(Binary& op, Fields& field) {
  field.choice("kind", op.kind, BinaryKind::LessOrEqual);
  field(op.activation);
}

void list(Reduce& op, Fields& field) {
  field.choice("kind", op.kind, ReduceKind::Product);
  field("axes", op.axes);
  field("keep_dims", op.keep_dims);
}

void list(ArgMax& op, Fields& field) {
  field("axis", op.axis);
  field("keep_dims", op.keep_dims);
  field("last_of_equals", op.last_of_equals);
}

void list(Softmax& op, Fields& field) {
  field("axis", op.axis);
  field("logarithm", op.logarithm);
}

void list(Normalize& op, Fields& field) {
  field("first_axis", op.first_axis);
  field("epsilon", op.epsilon);
}

void list(Lrn& op, Fields& field) {
  field("size", op.size);
  field("alpha", op.alpha);
  field("beta", op.beta);
  field("bias", op.bias);
}

void list(Resize& op, Fields& field) {
  field.choice("mode", op.mode, ResizeMode::Linear);
  field.choice("coordinates", op.coordinates, CoordinateRule::CentredUnshifted);
  field.choice("nearest", op.nearest, NearestRule::RoundPreferCeil);
  field("size", op.size);
  field("height_factor", op.height_factor);
  field("width_factor", op.width_factor);
}

void list(Reshape& op, Fields& field) {
  field("shape", op.shape);
  field("literal_zero", op.literal_zero);
}

void list(Slice& op, Fields& field) {
  field("axes", op.axes);
  field("starts", op.starts);
  field("ends", op.ends);
  field("steps", op.steps);
}

void list(Pad& op, Fields& field) {
  field("before", op.before);
  field("after", op.after);
  field.choice("mode", op.mode, PadMode::Wrap);
  field("value", op.value);
}

void list(DepthToSpace& op, Fields& field) {
  field("block", op.block);
  field("channels_first", op.channels_first);
}

void list(Transpose& op, Fields& field) { field("order", op.order); }
void list(Concat& op, Fields& field) { field("axis", op.axis); }
void list(Gather& op, Fields& field) { field("axis", op.axis); }
void list(Tile& op, Fields& field) { field("repeats", op.repeats); }
void list(SpaceToDepth& op, Fields& field) { field("block", op.block); }
void list(ChannelShuffle& op, Fields& field) { field("groups", op.groups); }

std::vector<Attribute> carry(Operator& op, Fields fields) {
  std::visit([&](auto& typed) { list(typed, fields); }, op);
  return fields.take();
}

template <class... Ops>
std::vector<Operator> default_operators(std::type_identity<std::variant<Ops...>> /*variant*/) {
  return {Ops{}...};
}

}  // namespace

std::vector<Attribute> attributes_of(const Operator& op) {
  Operator copy = op;
  return carry(copy, Fields());
}

Operator make_operator(std::string_view name, std::span<const Attribute> attributes) {
  static const std::vector<Operator> defaults = default_operators(std::type_identity<Operator>{});
  const auto found = std::ranges::find(defaults, name, operator_name);
  require(found != defaults.end(), "operator '{}' is unknown to this version of qport", name);
  Operator op = *found;
  const std::vector<Attribute> unread = carry(op, Fields(attributes));
  if (!unread.empty())
    refuse("attribute '{}' of {} is unknown to this version of qport", unread[0].name, name);
  return op;
}

}  // namespace qport
