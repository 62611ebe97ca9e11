#include "runtime/steps/coding.h"

#include <algorithm>
#include <numeric>

namespace qport::runtime {
namespace {

using Form = kernels::Epilogue::Form;

// How many values make a row of whole pixels and whole vectors. Wide pixels waste too little to matter.
int64_t period_of(int64_t channels, int64_t lanes) {
  constexpr int64_t kMostVectors = 6;
  return channels < kMostVectors * lanes ? std::lcm(channels, lanes) : channels;
}

// Bytes are finished fastest in whole blocks.
int64_t period_of_results(int64_t channels, int64_t lanes, const TensorType& result) {
  constexpr int64_t kMostBlocks = 6;
  const int64_t blocks = std::lcm(channels, kernels::kByteBlock);
  return info(result.dtype).bytes == 1 && blocks <= kMostBlocks * kernels::kByteBlock
             ? blocks
             : period_of(channels, lanes);
}

// Rounds real values as the result's type says, with an entry for each of so many channels.
reference::Requantization epilogue_for_reals(const Function& activation, const TensorType& result,
                                             int64_t channels) {
  reference::Requantization epilogue = {.activation = activation};
  for (int64_t c = 0; c < channels; ++c) {
    const float inverse_step = 1 / result.quant.step(c);
    epilogue.channels.push_back({.merged_scale = inverse_step,
                                 .inverse_step = inverse_step,
                                 .zero_point = result.quant.zero_point(c),
                                 .lowest = info(result.dtype).lowest_code,
                                 .highest = info(result.dtype).highest_code});
  }
  return epilogue;
}

template <class T, class Value>
Bytes repeated(int64_t channels, int64_t period, const Value& value_of_channel) {
  Bytes bytes(period * int64_t{sizeof(T)});
  for (int64_t i = 0; i < period; ++i) bytes.as<T>()[i] = static_cast<T>(value_of_channel(i % channels));
  return bytes;
}

// Calls visit(first value, rows, columns) for dense values: the whole periods, and then the rest.
template <class Visitor>
void in_periods(int64_t values, int64_t period, const Visitor& visit) {
  const int64_t rows = values / period;
  if (rows > 0) visit(0, rows, period);
  if (values > rows * period) visit(rows * period, 1, values - rows * period);
}

Form form_of(reference::Requantization::Form form) {
  if (form == reference::Requantization::Form::Merged) return Form::Merged;
  return form == reference::Requantization::Form::FixedPoint ? Form::FixedPoint : Form::Real;
}

}  // namespace

Reader::Reader(const kernels::KernelSet& kernels, const TensorType& type, int64_t channels)
    : kernels_(&kernels),
      storage_(storage_of(type.dtype)),
      channels_(channels),
      period_(period_of(channels, kernels.lanes)),
      steps_(repeated<float>(channels, period_, [&](int64_t c) { return type.quant.step(c); })),
      zero_points_(
          repeated<int32_t>(channels, period_, [&](int64_t c) { return type.quant.zero_point(c); })) {}

void Reader::read(kernels::Input source, int64_t pixels, float* reals) const {
  const int64_t bytes = storage_bytes(storage_);
  const auto decode = [&](int64_t first, int64_t rows, int64_t columns, int64_t pitch) {
    kernels_->decode({storage_,
                      decoding(),
                      {source.data + first * bytes, pitch},
                      {reinterpret_cast<std::byte*>(reals + first), columns * kernels::kSumBytes},
                      rows,
                      columns});
  };
  if (period_ == channels_ || source.pitch != channels_ * bytes)
    return decode(0, pixels, channels_, source.pitch);
  in_periods(pixels * channels_, period_, [&](int64_t first, int64_t rows, int64_t columns) {
    decode(first, rows, columns, period_ * bytes);
  });
}

template <class T, class Value>
const T* Writer::table(const Value& value_of_channel) {
  return tables_.emplace_back(repeated<T>(channels_, period_, value_of_channel)).template as<T>();
}

Writer::Writer(const kernels::KernelSet& kernels, const reference::Requantization& epilogue, bool float_sums,
               const TensorType& result, const TensorType* residual, int64_t channels)
    : kernels_(&kernels),
      channels_(channels),
      period_(period_of_results(channels, kernels.lanes, result)),
      epilogue_{form_of(epilogue.form), epilogue.activation, float_sums, storage_of(result.dtype)} {
  const int64_t distinct = std::ssize(epilogue.channels);
  const auto at = [&](int64_t c) -> const auto& { return epilogue.channels[c % distinct]; };
  const bool merged = epilogue_.form == Form::Merged;
  epilogue_.scales = table<float>([&](int64_t c) { return merged ? at(c).merged_scale : at(c).bias_scale; });
  if (!result.quantized()) return;
  epilogue_.inverse_steps = table<float>([&](int64_t c) { return at(c).inverse_step; });
  epilogue_.lowest = table<float>([&](int64_t c) { return at(c).lowest - at(c).zero_point; });
  epilogue_.highest = table<float>([&](int64_t c) { return at(c).highest - at(c).zero_point; });
  epilogue_.zero_points = table<int32_t>([&](int64_t c) { return at(c).zero_point; });
  const auto shrinks = [](const auto& channel) { return channel.merged_scale < 1; };
  epilogue_.bounded = merged && !float_sums && epilogue_.storage == kernels::Storage::S8 &&
                      std::ranges::all_of(epilogue.channels, shrinks);
  if (epilogue_.form == Form::FixedPoint) {
    epilogue_.mantissas = table<int32_t>([&](int64_t c) { return at(c).multiplier.mantissa; });
    epilogue_.exponents = table<int32_t>([&](int64_t c) { return at(c).multiplier.exponent; });
  }
  if (residual != nullptr) {
    epilogue_.residual = {
        table<float>([&](int64_t c) { return residual->quant.step(c % distinct); }),
        table<int32_t>([&](int64_t c) { return residual->quant.zero_point(c % distinct); })};
  }
}

Writer Writer::for_reals(const kernels::KernelSet& kernels, const Function& activation,
                         const TensorType& result, int64_t channels, Rounding rounding) {
  const bool divides = rounding == Rounding::FixedPoint && result.quantized();
  reference::Requantization epilogue =
      epilogue_for_reals(activation, result, quantization_channels(result).size);
  if (divides || (result.quantized() && activation.is_identity()))
    epilogue.form = reference::Requantization::Form::Merged;
  for (int64_t c = 0; divides && c < std::ssize(epilogue.channels); ++c)
    epilogue.channels[c].merged_scale = result.quant.step(c);
  Writer writer(kernels, epilogue, true, result, nullptr, channels);
  if (divides) writer.epilogue_.form = Form::Divided;
  if (divides && !activation.is_identity()) {
    writer.activation_ = std::make_unique<Writer>(for_reals(kernels, activation, {}, channels, rounding));
  }
  return writer;
}

Writer Writer::for_combining(const kernels::KernelSet& kernels, const Function& activation,
                             const TensorType& operand, bool multiplies, const TensorType& result,
                             int64_t channels) {
  Writer writer(kernels, epilogue_for_reals(activation, result, channels), true, result, &operand, channels);
  writer.epilogue_.residual_multiplies = multiplies;
  return writer;
}

void Writer::write(kernels::FinishCall call) const {
  call.epilogue = &epilogue_;
  const int64_t bytes = storage_bytes(epilogue_.storage);
  const bool has_residual = call.residual.data != nullptr;
  const bool dense = call.columns == channels_ && call.sums.pitch == channels_ * kernels::kSumBytes &&
                     call.result.pitch == channels_ * bytes &&
                     (!has_residual || call.residual.pitch == call.result.pitch);
  if (period_ == channels_ || !dense) return kernels_->finish(call);
  in_periods(call.rows * channels_, period_, [&](int64_t first, int64_t rows, int64_t columns) {
    kernels_->finish(
        {.epilogue = &epilogue_,
         .sums = {call.sums.data + first * kernels::kSumBytes, period_ * kernels::kSumBytes},
         .residual = {has_residual ? call.residual.data + first * bytes : nullptr, period_ * bytes},
         .result = {call.result.data + first * bytes, period_ * bytes},
         .rows = rows,
         .columns = columns});
  });
}

void Writer::write(float* reals, int64_t pixels, kernels::Output result) const {
  const kernels::Output sums = {reinterpret_cast<std::byte*>(reals), channels_ * kernels::kSumBytes};
  if (activation_) activation_->write(reals, pixels, sums);
  write({.sums = {sums.data, sums.pitch}, .result = result, .rows = pixels, .columns = channels_});
}

}  // namespace qport::runtime
