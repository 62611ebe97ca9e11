// One operation's operands and settings, as the function that lowers it sees them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "converter/common/lowerings.h"
#include "converter/common/stored_types.h"
#include "converter/paddle/program.h"
#include "support/messages.h"

namespace qport::paddle {

std::vector<std::string> split_words(std::string_view words);

class Call {
 public:
  Call(Importer& importer, const Operation& operation) : build(importer), operation_(operation) {}

  // Operands, by slot. A quantize operator's result is read as Paddle holds it: whole numbers in floats.
  TensorId input(std::string_view slot = "X");
  lower::OptionalId optional_input(std::string_view slot);
  std::vector<TensorId> inputs(std::string_view slot = "X");
  // The same, but still quantized if it is.
  TensorId stored_input(std::string_view slot = "X");

  // Paddle has several spellings for most settings, so `names` lists them, strongest first and separated by
  // spaces: "ShapeTensor Shape shape". Each may be an attribute or a slot of constant operands.
  // A list that is absent is empty.
  std::vector<double> numbers(std::string_view names);
  std::vector<float> reals(std::string_view names);
  std::vector<int64_t> integers(std::string_view names);
  // The same list as one tensor, if it was computed from sizes.
  lower::OptionalId computed_sizes(std::string_view names);
  float real(std::string_view names, float fallback);
  int64_t integer(std::string_view names, int64_t fallback);
  bool flag(std::string_view names, bool fallback = false);
  std::string word(std::string_view names, std::string_view fallback = {}) const;
  std::optional<StoredType> element_type(std::string_view names);

  int64_t axis_of(TensorId x, std::string_view names, int64_t fallback);
  // One positive value for both axes, or one for each.
  Size2 size2(std::string_view names);
  bool channels_last() const;

  // Refuses a setting that changes the result in a way that qport does not follow.
  void require_unset(std::string_view names);

  // A constant of a type that source operators see: F32, I32 or I64.
  TensorId constant(DataType dtype, Shape shape, std::span<const double> values);
  TensorId scalar(DataType dtype, double value) { return constant(dtype, {}, {&value, 1}); }

  Importer& build;

 private:
  std::span<const std::string> variables(std::string_view slot) const;
  TensorId as_paddle_holds_it(TensorId id);

  const Operation& operation_;
};

// Runs `lower_nchw` on a feature map, between transposes if the operation says that channels come last.
template <class Lowering>
TensorId in_nchw(Call& call, TensorId x, Lowering&& lower_nchw) {
  require(call.build.rank(x) == 4, "its input {} is not a feature map of rank 4", call.build.shape_text(x));
  if (!call.channels_last()) return lower_nchw(x);
  return call.build.transpose(lower_nchw(call.build.transpose(x, {0, 3, 1, 2})), {0, 2, 3, 1});
}

}  // namespace qport::paddle
