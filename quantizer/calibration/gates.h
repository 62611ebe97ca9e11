// SiLU and hard-swish are x * gate(x). No gain passes through them, but one passes through the product alone:
// (gain * x) * gate(x), where a 1x1 depthwise layer takes the gain out again for the gate.
#pragma once

#include <optional>
#include <vector>

#include "ir/builder.h"
#include "quantizer/calibration/channels.h"

namespace qport::quantizer {

struct GatedActivation {
  TensorId x = 0;
  std::vector<size_t> nodes;  // in order; the last gives the product
  // The gate is a sigmoid, or a clamp to 0..1, of slope * x + offset, with one slope or one for each channel.
  bool is_hard = false;
  std::vector<float> slopes = {1};
  std::vector<float> offsets = {0};
  bool has_twin = false;  // the last two nodes both give the product, each perhaps clamped

  // The values of a channel of x outside which the product is zero, or as good as zero.
  Range open_range(int64_t channel) const;
  // The product's derivative by x.
  float derivative(int64_t channel, float value) const;
};

// Beyond these, a sigmoid in 8 bits is at its first or last code: 1 / 512 and 509 / 512 are the ties.
inline constexpr Range kSoftGateDomain = {-6.25F, 5.25F};

// The one whose product the node gives, whether it is one operator or spelled out in a target's.
std::optional<GatedActivation> gated_activation(const Graph& graph, const Uses& uses, size_t node);

// Only a feature map can.
bool can_have_gate_layer(const Graph& graph, const Channels& channels, const GatedActivation& activation);

// A 1x1 depthwise layer that gives each channel of a feature map a slope and an offset.
TensorId add_channel_map(Builder& build, TensorId x, const std::vector<float>& slopes,
                         const std::vector<float>& offsets, Function activation = {});

// Builds it again for a feature map x whose channels carry the gains. The result carries them too.
TensorId add_with_gains(Builder& build, const GatedActivation& activation, TensorId x,
                        std::span<const float> gains);

}  // namespace qport::quantizer
