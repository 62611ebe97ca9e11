#include "exporters/nnapi/validator.h"

#include <algorithm>
#include <cmath>

#include "exporters/common/walks.h"
#include "exporters/nnapi/signatures.h"
#include "ir/verifier.h"
#include "support/messages.h"

namespace qport::nnapi {
namespace {

constexpr int32_t kPerChannel = ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL;

int type_set_of(int32_t type) {
  switch (type) {
    case ANEURALNETWORKS_TENSOR_FLOAT32: return kFloats;
    case ANEURALNETWORKS_TENSOR_INT32: return kIntegers;
    case ANEURALNETWORKS_TENSOR_QUANT8_ASYMM:
    case ANEURALNETWORKS_TENSOR_QUANT8_ASYMM_SIGNED: return kCodes;
    case ANEURALNETWORKS_TENSOR_QUANT8_SYMM:
    case kPerChannel: return kWeights;
    default: return 0;
  }
}

bool holds_codes(int32_t type) { return type_set_of(type) == kCodes; }

// The form's letters for a list of that length, if it allows one.
std::optional<std::string> letters_for(std::string_view form, size_t count) {
  std::string letters;
  for (const char letter : form) {
    if (letter == '|' && letters.size() == count) break;
    if (letter == '*' && count + 1 >= form.size()) letters.append(count + 1 - form.size(), letters.back());
    if (letter != '|' && letter != '*') letters += letter;
  }
  return letters.size() == count ? std::optional(letters) : std::nullopt;
}

bool fits(char letter, int32_t type, int32_t data_type) {
  const bool codes = holds_codes(data_type);
  switch (letter) {
    case 'w': return type == data_type || (codes && type == kPerChannel);
    case 'b': return type == (codes ? ANEURALNETWORKS_TENSOR_INT32 : data_type);
    case 'v': return type == (codes ? ANEURALNETWORKS_INT32 : ANEURALNETWORKS_FLOAT32);
    case 'i': return type == ANEURALNETWORKS_INT32;
    case 'f': return type == ANEURALNETWORKS_FLOAT32;
    case 'B': return type == ANEURALNETWORKS_BOOL;
    case 'I': return type == ANEURALNETWORKS_TENSOR_INT32;
    case 'F': return type == ANEURALNETWORKS_TENSOR_FLOAT32;
    case 'C': return type == ANEURALNETWORKS_TENSOR_BOOL8;
    case 'q': return holds_codes(type);
    case 't': return (type_set_of(type) & (kFloats | kIntegers)) != 0;
    default: return type == data_type;
  }
}

const Operand& data_operand(const Model& model, const Operation& operation) {
  const size_t position = signature_of(operation.code).inputs[0].find('x');
  require(position < operation.inputs.size(), "it has only {} inputs", operation.inputs.size());
  return model.operands[operation.inputs[position]];
}

// The letters of the first form that the operands fit.
std::string match(const Model& model, const std::vector<OperandId>& operands,
                  const std::vector<std::string_view>& forms, int32_t data_type, std::string_view side) {
  const auto operand_fits = [&](char letter, OperandId id) {
    return fits(letter, model.operands[id].type, data_type);
  };
  for (const std::string_view form : forms) {
    const std::optional<std::string> letters = letters_for(form, operands.size());
    if (letters && std::ranges::equal(*letters, operands, operand_fits)) return *letters;
  }
  std::vector<std::string_view> types;
  for (const OperandId id : operands) types.push_back(operand_kind(model.operands[id].type).name);
  refuse("it has no form for {} data whose {} are ({})", operand_kind(data_type).name, side, join(types));
}

std::string input_letters(const Model& model, const Operation& operation) {
  const int32_t data_type = data_operand(model, operation).type;
  return match(model, operation.inputs, signature_of(operation.code).inputs, data_type, "inputs");
}

void check_bias_scale(const Operand& source, const Operand& filter, const Operand& bias) {
  require(bias.zero_point == 0, "the bias has zero point {}, but must have 0", bias.zero_point);
  if (filter.type == kPerChannel) {
    require(bias.scale == 0, "the bias has scale {}, but must have 0 with a filter per channel", bias.scale);
    return;
  }
  const double product = source.scale * filter.scale;
  require(std::abs(product - bias.scale) <= kBiasScaleTolerance * std::min<double>(product, bias.scale),
          "the bias has scale {}, but must have the input's times the filter's, {}", bias.scale, product);
}

// The sum is taken with 20 more bits, and the step back down may only shrink it.
void check_sum_scale(const Operand& first, const Operand& second, const Operand& result) {
  const double least = 2 * static_cast<double>(std::max(first.scale, second.scale)) / (1 << 20);
  require(result.scale > least, "the result has scale {}, but beside its operands' it must exceed {}",
          result.scale, least);
}

void check_result_scale(const OperatorRule& rule, const Operand& source, const Operand& result) {
  if (rule.rule != ScaleRule::KeepsScale && rule.rule != ScaleRule::Fixed) return;
  const bool fixed = rule.rule == ScaleRule::Fixed;
  const int32_t lowest_code = info(operand_kind(source.type).dtype).lowest_code;
  const float scale = fixed ? rule.fixed_scale : source.scale;
  const int32_t zero_point = fixed ? lowest_code + rule.fixed_zero_above_lowest : source.zero_point;
  require(result.scale == scale && result.zero_point == zero_point,
          "the result has scale {} and zero point {}, but must have {} and {}", result.scale,
          result.zero_point, scale, zero_point);
}

// The operation that writes each operand.
std::vector<std::optional<size_t>> find_writers(const Model& model) {
  std::vector<bool> given;
  for (const Operand& operand : model.operands) given.push_back(operand.value || operand.omitted);
  for (const OperandId id : model.inputs) {
    require(!given[id], "input operand {} has a value already, or is listed twice", id);
    given[id] = true;
  }
  std::vector<std::optional<size_t>> writers(model.operands.size());
  for (size_t i = 0; i < model.operations.size(); ++i) {
    for (const OperandId id : model.operations[i].outputs) {
      require(!given[id], "operand {} is written by operation {}, but has a value already", id, i);
      given[id] = true;
      writers[id] = i;
    }
  }
  const auto missing = std::ranges::find(given, false);
  require(missing == given.end(), "operand {} has no value, is no input, and no operation writes it",
          missing - given.begin());
  return writers;
}

}  // namespace

void check_indices(const Model& model, const std::vector<OperandId>& ids) {
  for (const OperandId id : ids) {
    require(id < model.operands.size(), "there is no operand {}; the model has {}", id,
            model.operands.size());
  }
}

void check_operand(const Operand& operand) {
  const OperandKind& kind = operand_kind(operand.type);
  require(kind.is_tensor || operand.shape.empty(), "a scalar {} cannot have dimensions", kind.name);
  check_type({kind.dtype, operand.shape});

  const bool needs_scale = is_quantized(kind.dtype) && operand.type != kPerChannel;
  const bool may_have_scale = needs_scale || operand.type == ANEURALNETWORKS_TENSOR_INT32;
  const bool scale_fits = operand.scale == 0 ? !needs_scale : may_have_scale && operand.scale > 0;
  require(scale_fits && std::isfinite(operand.scale), "a {} cannot have scale {}", kind.name, operand.scale);

  const DataTypeInfo& codes = info(kind.dtype);
  const bool in_range = operand.zero_point >= codes.lowest_code && operand.zero_point <= codes.highest_code;
  require(holds_codes(operand.type) ? in_range : operand.zero_point == 0, "a {} cannot have zero point {}",
          kind.name, operand.zero_point);
}

void check_channel_scales(const Operand& operand) {
  require(operand.type == kPerChannel, "a {} takes no scales per channel", operand_kind(operand.type).name);
  const int64_t axis = operand.channel_axis;
  const int64_t count = std::ssize(operand.channel_scales);
  require(axis >= 0 && axis < std::ssize(operand.shape) && count > 0 && operand.shape[axis] == count,
          "{} scales do not fit dimension {} of {}", count, axis, to_string(operand.shape));
  for (const float scale : operand.channel_scales) {
    if (!(scale > 0) || std::isinf(scale)) refuse("a channel has scale {}, but each must be positive", scale);
  }
}

void check_operation(const Model& model, const Operation& operation) {
  const Signature& signature = signature_of(operation.code);
  check_indices(model, operation.inputs);
  check_indices(model, operation.outputs);
  const Operand& data = data_operand(model, operation);
  require((signature.types & type_set_of(data.type)) != 0, "it takes no {}", operand_kind(data.type).name);
  const std::string letters = input_letters(model, operation);
  match(model, operation.outputs, {signature.outputs}, data.type, "outputs");

  for (size_t i = 0; i < letters.size(); ++i) {
    const Operand& operand = model.operands[operation.inputs[i]];
    require(operand.shape.size() <= signature.highest_rank,
            "input {} has shape {}, but the rank is at most {}", i, to_string(operand.shape),
            signature.highest_rank);
    if (letters[i] != 'w' || operand.type != kPerChannel) continue;
    const int64_t axis = operation.code == ANEURALNETWORKS_DEPTHWISE_CONV_2D ? 3 : 0;
    require(operand.channel_axis == axis, "the filter's scales are on dimension {}, but must be on {}",
            operand.channel_axis, axis);
  }
  if (signature.scales.rule == ScaleRule::AboveProduct && holds_codes(data.type)) {
    const float product = data.scale * model.operands[operation.inputs[1]].scale;
    const float scale = model.operands[operation.outputs[0]].scale;
    require(scale > product, "the result has scale {}, but must exceed the product of the operands', {}",
            scale, product);
  }
}

void check_api_level(const Model& model, const Operation& operation, int api_level) {
  if (api_level >= kDefaultApiLevel) return;
  const Signature& signature = signature_of(operation.code);
  const bool is_resize = operation.code == ANEURALNETWORKS_RESIZE_BILINEAR ||
                         operation.code == ANEURALNETWORKS_RESIZE_NEAREST_NEIGHBOR;
  const auto is_signed = [&](OperandId id) {
    return model.operands[id].type == ANEURALNETWORKS_TENSOR_QUANT8_ASYMM_SIGNED;
  };
  require(signature.since <= api_level, "it needs API level {}", signature.since);
  require(!is_resize || operation.inputs.size() <= 4, "its flags need API level {}", kDefaultApiLevel);
  require(
      std::ranges::none_of(operation.inputs, is_signed) && std::ranges::none_of(operation.outputs, is_signed),
      "signed 8-bit tensors need API level {}", kDefaultApiLevel);
}

void check_scales(const Model& model, const Operation& operation) {
  const Operand& data = data_operand(model, operation);
  if (!holds_codes(data.type)) return;
  const auto input = [&](size_t position) -> const Operand& {
    return model.operands[operation.inputs[position]];
  };
  for (const OperandId id : operation.outputs) {
    check_result_scale(signature_of(operation.code).scales, data, model.operands[id]);
  }
  if (input_letters(model, operation).find('b') == kBias)
    check_bias_scale(data, input(kFilter), input(kBias));
  if (operation.code == ANEURALNETWORKS_ADD || operation.code == ANEURALNETWORKS_SUB) {
    check_sum_scale(data, input(1), model.operands[operation.outputs[0]]);
  }
}

void finish(Model& model) {
  check_indices(model, model.inputs);
  check_indices(model, model.outputs);
  require(!model.inputs.empty() && !model.outputs.empty(), "a model needs an input and an output");
  for (const Operand& operand : model.operands) {
    if (operand.type == kPerChannel) check_channel_scales(operand);
  }
  const std::vector<std::optional<size_t>> writers = find_writers(model);
  std::vector<bool> listed(model.operands.size());
  for (const OperandId id : model.outputs) {
    require(writers[id] && !listed[id], "output operand {} is written by no operation, or is listed twice",
            id);
    listed[id] = true;
  }

  std::vector<std::vector<size_t>> needs(model.operations.size());
  for (size_t i = 0; i < needs.size(); ++i) {
    for (const OperandId id : model.operations[i].inputs) {
      if (writers[id]) needs[i].push_back(*writers[id]);
    }
  }
  std::vector<Operation> ordered;
  for (const size_t i : dependency_order(needs)) ordered.push_back(std::move(model.operations[i]));
  model.operations = std::move(ordered);
}

std::vector<bool> find_parameters(const Model& model) {
  std::vector<bool> parameters(model.operands.size());
  for (const Operation& operation : model.operations) {
    const std::string letters = input_letters(model, operation);
    for (size_t i = 0; i < letters.size(); ++i) {
      if (letters[i] != 'x' && letters[i] != 'C') parameters[operation.inputs[i]] = true;
    }
  }
  return parameters;
}

}  // namespace qport::nnapi
