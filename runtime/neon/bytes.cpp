// The way into and out of 8-bit codes. The common kernels take four codes at a time, the lanes of one vector
// of sums; these take a whole register of sixteen.
#include "runtime/neon/coder.h"
#include "runtime/neon/tuned.h"

namespace qport::kernels::neon {
namespace {

// A table lookup moves each code to the top byte of a lane, and a fixed-point conversion scales it back.
template <bool kSigned>
QPORT_INLINE float32x4_t quarter_as_floats(uint8x16_t codes, uint32_t quarter) {
  constexpr int kShift = 24;
  constexpr uint32_t kZeroBytes = (1 << kShift) - 1;  // an index outside the table gives zero
  const uint32x4_t indices = ((uint32x4_t{0, 1, 2, 3} + quarter * kLanes) << kShift) | kZeroBytes;
  const uint8x16_t lanes = vqtbl1q_u8(codes, vreinterpretq_u8_u32(indices));
  if constexpr (kSigned) return vcvtq_n_f32_s32(vreinterpretq_s32_u8(lanes), kShift);
  return vcvtq_n_f32_u32(vreinterpretq_u32_u8(lanes), kShift);
}

template <bool kSigned>
void stage_as_floats(const StageCall call) {
  for (int64_t row = 0; row < call.rows; ++row) {
    const std::byte* from = call.source.data + row * call.source.pitch;
    const std::byte* const end = from + call.columns;
    const std::byte* const registers_end = end - call.columns % kVectorBytes;
    std::byte* to = call.staged.data + row * call.staged.pitch;
    for (; from != registers_end; from += kVectorBytes, to += kQuarters * kVectorBytes) {
      const auto codes = load<uint8x16_t>(from);
      float32x4_t floats[kQuarters];
      QPORT_UNROLL for (int q = 0; q < kQuarters; ++q) floats[q] = quarter_as_floats<kSigned>(codes, q);
      store_in_pairs(to, floats);
    }
    // No more than a vector may be written past the end, since rows that are still needed can follow.
    for (; from < end; from += kLanes, to += kVectorBytes) {
      store(to, quarter_as_floats<kSigned>(load<uint8x16_t>(from), 0));
    }
  }
}

// The merged form of the epilogue, for sixteen channels.
template <class Sums, bool kBounded>
class Requantizer {
 public:
  QPORT_INLINE Requantizer(const Epilogue& epilogue, int64_t channel) : coder_(epilogue, channel) {
    load_in_pairs(scales_, epilogue.scales + channel);
  }

  QPORT_INLINE uint8x16_t operator()(const std::byte* sums) const {
    float32x4_t steps[kQuarters];
    QPORT_UNROLL for (int q = 0; q < kQuarters; ++q) steps[q] =
        __builtin_convertvector(load<Sums>(sums + q * kVectorBytes), float32x4_t) * scales_[q];
    return coder_.codes(steps);
  }

 private:
  Coder<kBounded> coder_;
  float32x4_t scales_[kQuarters];
};

// store_in_pieces() without its copy through memory.
QPORT_INLINE void store_fewer(std::byte* to, uint8x16_t codes, int64_t count) {
  const auto piece = [&]<class T>(T) QPORT_INLINE_LAMBDA {
    if ((count & sizeof(T)) == 0) return;
    store(to, bits_as<typename VectorOf<T, kVectorBytes>::Type>(codes)[0]);
    to += sizeof(T);
    codes = vextq_u8(codes, codes, sizeof(T));
  };
  piece(uint64_t{});
  piece(uint32_t{});
  if (count % kLanes == 0) return;
  piece(uint16_t{});
  piece(uint8_t{});
}

template <class Sums, bool kBounded = false>
void finish_merged(const FinishCall call) {
  for (int64_t column = 0; column < call.columns; column += kVectorBytes) {
    const Requantizer<Sums, kBounded> codes_of(*call.epilogue, call.first_channel + column);
    const std::byte* sums = call.sums.data + column * kSumBytes;
    std::byte* to = call.result.data + column;
    const auto each_row = [&](auto write) QPORT_INLINE_LAMBDA {
      for (int64_t left = call.rows; left > 0; --left, sums += call.sums.pitch, to += call.result.pitch) {
        write(codes_of(sums));
      }
    };
    if (const int64_t count = call.columns - column; count >= kVectorBytes) {
      each_row([&](uint8x16_t codes) QPORT_INLINE_LAMBDA { store(to, codes); });
    } else {
      each_row([&](uint8x16_t codes) QPORT_INLINE_LAMBDA { store_fewer(to, codes, count); });
    }
  }
}

bool is_byte(Storage storage) { return storage == Storage::S8 || storage == Storage::U8; }

}  // namespace

bool try_stage(const StageCall& call) {
  if (!is_byte(call.from) || call.to != Storage::F32) return false;
  (call.from == Storage::S8 ? stage_as_floats<true> : stage_as_floats<false>)(call);
  return true;
}

bool try_finish(const FinishCall& call) {
  const Epilogue& epilogue = *call.epilogue;
  if (!is_byte(epilogue.storage) || epilogue.form != Epilogue::Form::Merged || call.columns <= kLanes)
    return false;
  if (epilogue.bounded) {
    finish_merged<int32x4_t, true>(call);
  } else {
    (epilogue.float_sums ? finish_merged<float32x4_t> : finish_merged<int32x4_t>)(call);
  }
  return true;
}

}  // namespace qport::kernels::neon
