// Functions, operators of two operands, reductions and conversions.
#include "converter/common/lowerings.h"
#include "exporters/common/axes.h"
#include "exporters/litert/reader/call.h"
#include "support/messages.h"

namespace qport::litert {
namespace {

Value number(Call& call, float value) { return {call.build.scalar(value)}; }
Value applied(Call& call, Function function, Value x) { return call.step(Unary{function}, {x}); }
Value combined(Call& call, BinaryKind kind, Value first, Value second) {
  return call.step(Binary{kind}, {first, second});
}
Value converted_to(Call& call, Value x, const Encoding& encoding) {
  return {call.build.convert(x.id, encoding), x.turned};
}
Value negated_truth(Call& call, Value x) { return {lower::logical_not(call.build, x.id), x.turned}; }

Value function(Call& call) {
  Function found = {kind_for(kFunctions, call.code()).value()};
  if (call.code() == Builtin::LEAKY_RELU) found.slope = call.options<schema::LeakyReluOptions>().slope;
  if (call.code() == Builtin::GELU && call.options<schema::GeluOptions>().approximate)
    found.kind = FunctionKind::GeluTanh;
  return call.across(Unary{found});
}

schema::Activation fused_activation(const Call& call) {
  switch (call.code()) {
    case Builtin::ADD: return call.options<schema::AddOptions>().activation;
    case Builtin::SUB: return call.options<schema::SubOptions>().activation;
    case Builtin::MUL: return call.options<schema::MulOptions>().activation;
    case Builtin::DIV: return call.options<schema::DivOptions>().activation;
    default: return schema::Activation::None;
  }
}

Value binary(Call& call) {
  return call.across(Binary{kind_for(kBinaries, call.code()).value(), clamp_for(fused_activation(call))},
                     {0, 1});
}

Value sum_of_all(Call& call) {
  Value sum = call.real_value(0);
  for (size_t position = 1; position < call.count(); ++position)
    sum = combined(call, BinaryKind::Add, sum, call.real_value(position));
  return sum;
}

Value squared_difference(Call& call) {
  const Value first = call.real_value(0);
  const Value difference = combined(call, BinaryKind::Sub, first, call.real_value(1));
  return combined(call, BinaryKind::Mul, difference, difference);
}

// Less its remainder, the dividend is a multiple of the divisor, so integers need no rounding down.
Value floor_division(Call& call) {
  const Value dividend = call.real_value(0);
  const Value divisor = call.real_value(1);
  if (call.build.dtype(dividend.id) == DataType::F32)
    return applied(call, {FunctionKind::Floor}, combined(call, BinaryKind::Div, dividend, divisor));
  const Value remainder = combined(call, BinaryKind::Mod, dividend, divisor);
  return combined(call, BinaryKind::Div, combined(call, BinaryKind::Sub, dividend, remainder), divisor);
}

// The old SELECT also takes one truth value for each item of the batch.
Value choose(Call& call) {
  if (call.code() == Builtin::SELECT_V2 || call.rank(0) != 1 || call.rank(1) == 0)
    return call.across(Select{}, {0, 1, 2});
  Shape column(call.rank(1), 1);
  column[0] = call.shape(0)[0];
  return call.step(Select{}, {call.values.reshaped(call.value(0), column), call.value(1), call.value(2)});
}

Value without_axes(Call& call, Value value, const std::vector<int64_t>& sorted_axes) {
  Shape shape = call.values.shape_of(value);
  for (auto axis = sorted_axes.rbegin(); axis != sorted_axes.rend(); ++axis)
    shape.erase(shape.begin() + *axis);
  return call.values.reshaped(value, shape);
}

Value reduce(Call& call) {
  const ReduceKind kind =
      call.code() == Builtin::REDUCE_ANY ? ReduceKind::Max : kind_for(kReductions, call.code()).value();
  const std::vector<int64_t> axes = distinct_axes(call.integers(1), call.rank(0));
  const bool is_pool = kind == ReduceKind::Mean && axes == Shape{1, 2} && call.value(0).turned;
  const Value reduced =
      is_pool ? Value{call.build.add(AdaptivePool{}, {call.feature_map(0)}, call.result()), true}
              : call.across(Reduce{kind, axes});
  return call.options<schema::ReducerOptions>().keep_dims ? reduced : without_axes(call, reduced, axes);
}

Value arg_max(Call& call) {
  const int64_t axis = normalize_axis(call.integer(1), call.rank(0));
  const Value x = call.code() == Builtin::ARG_MAX ? call.value(0)
                                                  : applied(call, {FunctionKind::Neg}, call.real_value(0));
  return without_axes(call, call.step(ArgMax{axis}, {x}), {axis});
}

std::vector<Value> top_k(Call& call) {
  const TensorId x = call.plain(0);
  const auto [largest, places] =
      lower::top_k(call.build, {normalize_axis(-1, call.rank(0)), call.integer(1)}, x);
  return {{largest}, {places}};
}

Value softmax(Call& call) {
  const Softmax op = {normalize_axis(-1, call.rank(0)), call.code() == Builtin::LOG_SOFTMAX};
  const float beta = op.logarithm ? 1 : call.options<schema::SoftmaxOptions>().beta;
  if (beta == 1) return call.across(op);
  const Value x = call.real_value(0);
  return call.step(op, {combined(call, BinaryKind::Mul, x, number(call, beta))});
}

Value l2_normalization(Call& call) {
  constexpr float kLeastNorm = 1e-6F;  // LiteRT's
  const Value x = call.real_value(0);
  const Value norm = call.step(Reduce{ReduceKind::L2, {normalize_axis(-1, call.rank(0))}}, {x});
  return combined(call, BinaryKind::Div, x, applied(call, Function::clamp(kLeastNorm, kInfinity), norm));
}

Value local_response(Call& call) {
  const auto options = call.options<schema::LrnOptions>();
  const int64_t size = 2 * int64_t{options.radius} + 1;
  return {call.build.add(Lrn{size, options.alpha * static_cast<float>(size), options.beta, options.bias},
                         {call.feature_map(0)}),
          true};
}

// A cast sees codes, not the values that they stand for.
Value cast(Call& call) {
  const Quantization quant = call.build.peek(call.value(0).id).quant;
  require(!quant.per_channel(), "its input has a scale for each channel");
  Value x = call.real_value(0);
  if (quant.scale != 1 || quant.zero_point(0) != 0) {
    x = combined(call, BinaryKind::Div, x, number(call, quant.scale));
    x = combined(call, BinaryKind::Add, x, number(call, static_cast<float>(quant.zero_point(0))));
    x = applied(call, {FunctionKind::Round}, x);
  }
  if (call.stored_result().type() == schema::Type::BOOL) {
    const Value real = converted_to(call, x, {});
    return negated_truth(call, combined(call, BinaryKind::Equal, real, number(call, 0)));
  }
  const Encoding result = call.result();
  if (!is_quantized(result.dtype)) return x;
  require(result.quant.scale == 1 && result.quant.zero_point(0) == 0, "it casts to codes that have a scale");
  return converted_to(call, converted_to(call, x, {DataType::I32}), {});
}

}  // namespace

Translation arithmetic_translation(Builtin code) {
  using enum Builtin;
  if (const auto clamp = kind_for(kClamps, code))
    return single([clamp](Call& call) { return call.across(Unary{*clamp}); });
  if (kind_for(kFunctions, code)) return single(function);
  if (kind_for(kBinaries, code)) return single(binary);
  if (kind_for(kReductions, code) || code == REDUCE_ANY) return single(reduce);
  const auto of_two = [](BinaryKind kind, const std::vector<size_t>& positions) {
    return single([=](Call& call) { return call.across(Binary{kind}, positions); });
  };
  switch (code) {
    case GREATER: return of_two(BinaryKind::Less, {1, 0});
    case GREATER_EQUAL: return of_two(BinaryKind::LessOrEqual, {1, 0});
    case LOGICAL_AND: return of_two(BinaryKind::Min, {0, 1});
    case LOGICAL_OR: return of_two(BinaryKind::Max, {0, 1});
    case SQUARE: return of_two(BinaryKind::Mul, {0, 0});
    case NOT_EQUAL:
      return single([](Call& call) {
        return negated_truth(call, call.across(Binary{BinaryKind::Equal}, {0, 1}));
      });
    case LOGICAL_NOT: return single([](Call& call) { return negated_truth(call, call.value(0)); });
    case RSQRT:
      return single([](Call& call) {
        return applied(call, {FunctionKind::Reciprocal},
                       applied(call, {FunctionKind::Sqrt}, call.real_value(0)));
      });
    case ADD_N: return single(sum_of_all);
    case SQUARED_DIFFERENCE: return single(squared_difference);
    case FLOOR_DIV: return single(floor_division);
    case SELECT:
    case SELECT_V2: return single(choose);
    case ARG_MAX:
    case ARG_MIN: return single(arg_max);
    case TOPK_V2: return top_k;
    case SOFTMAX:
    case LOG_SOFTMAX: return single(softmax);
    case L2_NORMALIZATION: return single(l2_normalization);
    case LOCAL_RESPONSE_NORMALIZATION: return single(local_response);
    case CAST: return single(cast);
    case QUANTIZE:
    case DEQUANTIZE: return single([](Call& call) { return call.value(0); });
    default: return nullptr;
  }
}

}  // namespace qport::litert
