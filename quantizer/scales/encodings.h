// The scales and zero points of activations.
//
// Channels that must, or had better, share their codes form a group, and each group gets one range. With
// per-channel activations a group is one channel followed through the operators that only pass values on.
// Under a per-tensor rule it holds whole tensors.
#pragma once

#include <map>
#include <vector>

#include "ir/builder.h"
#include "quantizer/calibration/calibration.h"
#include "quantizer/plan.h"

namespace qport::quantizer {

class Encodings {
 public:
  // All three must outlive this.
  Encodings(const Calibration& calibration, const Plan& plan, const Settings& settings);

  // Of an activation or a constant, in any type.
  Encoding of(TensorId tensor, DataType dtype);
  Encoding of(TensorId tensor) { return of(tensor, plan_.tensors[tensor].dtype); }

 private:
  struct Member {
    TensorId tensor;
    ChannelId channel;
  };
  struct Grid {
    float step = 0;
    int32_t zero_point = 0;
  };
  using Grids = std::vector<Grid>;

  void form_groups();
  bool is_per_channel(TensorId tensor) const;
  Range choose_group_range(const std::vector<Member>& members, DataType dtype) const;
  Grid grid_for(Range range, DataType dtype, bool symmetric = false) const;
  Grids choose_grids(DataType dtype);
  void coarsen_for_filters(Grids& grids) const;
  void coarsen_for_sums(Grids& grids) const;
  void obey_target(Grids& grids, DataType dtype);
  Grid constant_grid(TensorId tensor, DataType dtype) const;

  const Calibration& calibration_;
  const Plan& plan_;
  const Settings& settings_;
  std::vector<size_t> group_of_;  // by channel
  std::vector<std::vector<Member>> groups_;
  std::vector<Range> widest_ranges_;  // by tensor: no margin takes a channel beyond this
  std::map<DataType, Grids> chosen_;
};

// Whether, with one scale for each tensor, an integer node's result has that of the operand.
bool shares_scale(const Calibration& calibration, const TargetRules& rules, const Node& node,
                  TensorId operand);

}  // namespace qport::quantizer
