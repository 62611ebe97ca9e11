#include "exporters/nnapi/signatures.h"

#include <algorithm>

#include "exporters/nnapi/model.h"
#include "support/limits.h"
#include "support/messages.h"

namespace qport::nnapi {
namespace {

constexpr int kReals = kFloats | kCodes;
constexpr int kNumbers = kReals | kIntegers;
constexpr size_t kAnyRank = kMaxRank;

std::vector<Signature> make_signatures() {
  const OperatorRule keeps = {.rule = ScaleRule::KeepsScale};
  const OperatorRule above_product = {.rule = ScaleRule::AboveProduct};
  const OperatorRule zero_to_one = {.rule = ScaleRule::Fixed, .fixed_scale = 1.0F / 256};
  const OperatorRule minus_one_to_one = {
      .rule = ScaleRule::Fixed, .fixed_scale = 1.0F / 128, .fixed_zero_above_lowest = 128};
  const std::vector<std::string_view> pool = {"xiiiiiiiii|B", "xiiiiii|B"};

#define NAMED(name) ANEURALNETWORKS_##name, #name
  return {
      {NAMED(CONV_2D), kReals, {"xwbiiiiiii|B|ii", "xwbiiii|B|ii"}, "x", 4},
      {NAMED(DEPTHWISE_CONV_2D), kReals, {"xwbiiiiiiii|B|ii", "xwbiiiii|B|ii"}, "x", 4},
      {NAMED(GROUPED_CONV_2D), kReals, {"xwbiiiiiiiiB", "xwbiiiiiB"}, "x", 4},
      {NAMED(TRANSPOSE_CONV_2D), kReals, {"xwbiiiiiiiB", "xwbIiiiiB"}, "x", 4},
      {NAMED(FULLY_CONNECTED), kReals, {"xmbi"}, "x", 4},

      {NAMED(AVERAGE_POOL_2D), kReals, pool, "x", 4, keeps},
      {NAMED(MAX_POOL_2D), kReals, pool, "x", 4, keeps},
      {NAMED(RESIZE_BILINEAR), kReals, {"xii|B|B|B", "xff|B|B|B"}, "x", 4, keeps},
      {NAMED(RESIZE_NEAREST_NEIGHBOR), kReals, {"xiiB|B|B", "xffB|B|B"}, "x", 4, keeps},
      {NAMED(DEPTH_TO_SPACE), kReals, {"xi|B"}, "x", 4, keeps},
      {NAMED(SPACE_TO_DEPTH), kReals, {"xi|B"}, "x", 4, keeps},

      {NAMED(ADD), kNumbers, {"xxi"}, "x", 4},
      {NAMED(SUB), kNumbers, {"xxi"}, "x", 4},
      {NAMED(MUL), kNumbers, {"xxi"}, "x", 4, above_product},
      {NAMED(DIV), kFloats | kIntegers, {"xxi"}, "x", 4},
      {NAMED(MAXIMUM), kNumbers, {"xx"}, "x", kAnyRank},
      {NAMED(MINIMUM), kNumbers, {"xx"}, "x", kAnyRank},
      {NAMED(POW), kFloats, {"xx"}, "x", kAnyRank},
      {NAMED(PRELU), kReals, {"xx"}, "x", kAnyRank},
      {NAMED(EQUAL), kNumbers, {"xx"}, "C", kAnyRank},
      {NAMED(LESS), kNumbers, {"xx"}, "C", kAnyRank},
      {NAMED(LESS_EQUAL), kNumbers, {"xx"}, "C", kAnyRank},
      {NAMED(SELECT), kNumbers, {"Cxx"}, "x", kAnyRank},

      {NAMED(RELU), kReals, {"x"}, "x", 4, keeps},
      {NAMED(RELU1), kReals, {"x"}, "x", 4, keeps},
      {NAMED(RELU6), kReals, {"x"}, "x", 4, keeps},
      {NAMED(LOGISTIC), kReals, {"x"}, "x", 4, zero_to_one},
      {NAMED(TANH), kReals, {"x"}, "x", 4, minus_one_to_one},
      {NAMED(HARD_SWISH), kReals, {"x"}, "x", kAnyRank, {}, 30},
      {NAMED(ELU), kFloats, {"xf"}, "x", kAnyRank, {}, 30},
      {NAMED(ABS), kFloats, {"x"}, "x", kAnyRank},
      {NAMED(NEG), kFloats, {"x"}, "x", kAnyRank},
      {NAMED(EXP), kFloats, {"x"}, "x", kAnyRank},
      {NAMED(LOG), kFloats, {"x"}, "x", kAnyRank},
      {NAMED(SQRT), kFloats, {"x"}, "x", kAnyRank},
      {NAMED(RSQRT), kFloats, {"x"}, "x", kAnyRank},
      {NAMED(SIN), kFloats, {"x"}, "x", kAnyRank},
      {NAMED(FLOOR), kFloats, {"x"}, "x", 4},

      {NAMED(SOFTMAX), kReals, {"xf|i"}, "x", 4, zero_to_one},
      {NAMED(LOG_SOFTMAX), kFloats, {"xfi"}, "x", kAnyRank},
      {NAMED(MEAN), kReals, {"xIi"}, "x", 4, keeps},
      {NAMED(REDUCE_MAX), kReals, {"xIB"}, "x", 4, keeps},
      {NAMED(REDUCE_MIN), kReals, {"xIB"}, "x", 4, keeps},
      {NAMED(REDUCE_SUM), kFloats, {"xIB"}, "x", 4},
      {NAMED(REDUCE_PROD), kFloats, {"xIB"}, "x", 4},
      {NAMED(ARGMAX), kNumbers, {"xi"}, "I", kAnyRank},
      {NAMED(TOPK_V2), kFloats, {"xi"}, "xI", kAnyRank},

      {NAMED(CONCATENATION), kReals, {"x*i"}, "x", 4},
      {NAMED(RESHAPE), kNumbers, {"xI"}, "x", 4, keeps},
      {NAMED(SQUEEZE), kReals, {"xI"}, "x", 4, keeps},
      {NAMED(EXPAND_DIMS), kNumbers, {"xi"}, "x", kAnyRank, keeps},
      {NAMED(TRANSPOSE), kReals, {"xI"}, "x", 4, keeps},
      {NAMED(SLICE), kNumbers, {"xII"}, "x", kAnyRank, keeps},
      {NAMED(STRIDED_SLICE), kReals, {"xIIIiii"}, "x", 4, keeps},
      {NAMED(SPLIT), kNumbers, {"xii"}, "x*", kAnyRank, keeps},
      {NAMED(PAD), kReals, {"xI"}, "x", 4, keeps},
      {NAMED(PAD_V2), kReals, {"xIv"}, "x", 4, keeps},
      {NAMED(GATHER), kNumbers, {"xiI"}, "x", kAnyRank, keeps},
      {NAMED(TILE), kNumbers, {"xI"}, "x", kAnyRank, keeps},
      {NAMED(CHANNEL_SHUFFLE), kReals, {"xii"}, "x", 4, keeps},

      {NAMED(QUANTIZE), kFloats, {"x"}, "q", kAnyRank},
      {NAMED(DEQUANTIZE), kCodes | kWeights, {"x"}, "F", 4},
      {NAMED(CAST), kFloats | kIntegers, {"x"}, "t", kAnyRank},
  };
#undef NAMED
}

}  // namespace

const Signature& signature_of(int32_t code) {
  static const std::vector<Signature> signatures = make_signatures();
  const auto found = std::ranges::find(signatures, code, &Signature::code);
  require(found != signatures.end(), "operation {} is not one that qport implements", code);
  return *found;
}

}  // namespace qport::nnapi
