// What a target allows in an integer graph. The quantizer reads this, and knows no target by name.
// The defaults describe the native runtime.
#pragma once

#include <compare>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace qport {

enum class ScaleRule : uint8_t {
  Any,           // operands and result each have their own scale
  KeepsScale,    // the result has its operand's scale and zero point
  Fixed,         // the result has the scale and zero point given in the rule
  AboveProduct,  // the result's scale exceeds the product of the operands'
  FloatOnly,     // there is no integer form
};

// An operator with its kind, named by an example: ConvBias{}, Binary{BinaryKind::Add}, Pool{PoolKind::Max}.
class OperatorKey {
 public:
  template <std::convertible_to<Operator> Op>
  OperatorKey(const Op& example) : key_(key_of(example)) {}
  auto operator<=>(const OperatorKey&) const = default;

 private:
  static std::pair<size_t, int> key_of(const Operator& op);
  std::pair<size_t, int> key_;
};

struct OperatorRule {
  ScaleRule rule = ScaleRule::Any;
  float fixed_scale = 1;
  int32_t fixed_zero_above_lowest = 0;  // the zero point, counted from the type's lowest code
};

struct TargetRules {
  std::string name{kNativeTarget};
  std::optional<int> api_level;
  Rounding rounding = Rounding::NearestEven;

  // The first of each is the default.
  std::vector<DataType> activation_types = {DataType::QS8, DataType::QU8, DataType::QS16, DataType::QS4,
                                            DataType::QU4};
  std::vector<DataType> weight_types = {DataType::QS8, DataType::QS4};

  bool per_channel_activations = true;
  bool per_channel_dense = true;      // convolutions always have per-channel filters
  bool float_layer_results = true;    // an integer layer may write F32
  bool float_between_layers = false;  // every integer layer quantizes a float source and writes F32
  bool integer_last_average = false;  // a global average of codes is integer even if only an output reads it
  bool filter_zero_points = false;    // a filter with one scale may have a zero point
  bool paired_products = false;       // neighbouring weights are limited, as ir/product_pairs.h says
  bool float_detours = true;  // an activation that has an integer form may run in float, to let gains pass
  // The share of a model's time that each of two remedies may add: copies of its most sensitive channels, and
  // a finer copy of one tensor. They need one scale for each tensor, and integers between the layers.
  double time_for_copies = 0;
  // A depthwise filter with more is far slower than the sum of smaller ones.
  std::optional<int64_t> most_depthwise_taps;

  std::map<OperatorKey, OperatorRule> operators;
  ScaleRule unlisted_operators = ScaleRule::Any;

  OperatorRule rule_for(const Operator& op) const;
};

}  // namespace qport
