// Chooses a gain and an offset for each channel of a tensor that is rounded on the border with float.
#pragma once

#include "quantizer/plan.h"
#include "quantizer/reshaping/spreads.h"

namespace qport::quantizer {

// Each choice is nothing where it would not be worth its operations.
class BorderMaps {
 public:
  BorderMaps(const Calibration& calibration, const Plan& plan, TensorId tensor);

  // Offsets centre each channel.
  std::optional<passes::ChannelMap> choose(bool may_shift) const;
  // Brings most values into -1..1, where a second copy of the tensor gives them a finer step.
  std::optional<passes::ChannelMap> choose_for_fine_copy() const;

 private:
  std::vector<float> finest_steps(bool shifted) const;
  double noise_of(const std::vector<float>& steps) const;
  double noise_with_fine_copy(const passes::ChannelMap& map) const;

  const Calibration& calibration_;
  const Plan& plan_;
  TensorId tensor_;
  float steps_;
  std::vector<Spread> spreads_;
  Range whole_;
};

}  // namespace qport::quantizer
