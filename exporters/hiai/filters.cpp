#include "exporters/hiai/filters.h"

#include "runtime/reference/reference.h"
#include "support/messages.h"

namespace qport::hiai {

Array swap_channel_axes(const Array& filter, int64_t groups) {
  const Shape& shape = filter.shape();
  require(shape.size() == 4 && groups > 0 && shape[0] % groups == 0,
          "a filter of shape {} cannot have {} groups", to_string(shape), groups);
  const int64_t per_group = shape[0] / groups;
  const int64_t taps = shape[2] * shape[3];
  const std::vector operands = {filter.reshaped({groups, per_group, shape[1], taps})};
  return reference::evaluate(Transpose{{0, 2, 1, 3}}, operands,
                             {filter.dtype(), {groups, shape[1], per_group, taps}})
      .reshaped({groups * shape[1], per_group, shape[2], shape[3]});
}

}  // namespace qport::hiai
