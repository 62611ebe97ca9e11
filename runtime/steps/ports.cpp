// Inputs and outputs. Only here does a tensor's declared layout matter.
#include "runtime/steps/steps.h"

namespace qport::runtime {
namespace {

constexpr int64_t kBatch = 0;
constexpr int64_t kChannels = 1;

bool is_blocked(const Layout& layout) { return layout.channel_block > 1 || layout.output_block > 1; }

AxisOrder order_of(const TensorType& type) {
  return type.layout.plain() ? plain_order(type.rank())
                             : AxisOrder(type.layout.order.begin(), type.layout.order.end());
}

// Some blocks of one axis: the whole ones, or the last, which is partly padding.
struct Blocks {
  int64_t first;
  int64_t count;
  int64_t filled;
};

std::array<Blocks, 2> blocks_of(int64_t size, int64_t block) {
  return {{{0, size / block, block}, {size / block, 1, size % block}}};
}

// Calls visit(part of the tensor, the same part of its blocked storage) until all is covered.
// Both have the axes N blocks, C blocks, H, W, C in a block, N in a block.
template <class Visitor>
void for_each_blocked_part(const View& tensor, const Address& storage, const Layout& layout,
                           const Visitor& visit) {
  const Shape& shape = tensor.shape();
  const int64_t batch_block = layout.output_block;
  const int64_t channel_block = layout.channel_block;
  const TensorType padded = {tensor.type.dtype,
                             {ceil_div(shape[kBatch], batch_block), ceil_div(shape[kChannels], channel_block),
                              shape[2], shape[3], channel_block, batch_block}};
  const View stored = {
      storage, padded,
      dense_pitches(padded, {layout.order[0], layout.order[1], layout.order[2], layout.order[3], 4, 5})};
  const Shape& pitches = tensor.pitches;
  const View logical = {tensor.address,
                        padded,
                        {pitches[kBatch] * batch_block, pitches[kChannels] * channel_block, pitches[2],
                         pitches[3], pitches[kChannels], pitches[kBatch]}};
  for (const Blocks& batch : blocks_of(shape[kBatch], batch_block)) {
    for (const Blocks& channels : blocks_of(shape[kChannels], channel_block)) {
      const auto part = [&](const View& whole) {
        return whole.sliced(kBatch, {batch.first, batch.count, 1})
            .sliced(kChannels, {channels.first, channels.count, 1})
            .sliced(4, {0, channels.filled, 1})
            .sliced(5, {0, batch.filled, 1});
      };
      visit(part(logical), part(stored));
    }
  }
}

}  // namespace

Address plan_input(Planner& planner, TensorId id) {
  const TensorType& type = planner.graph().type(id);
  const View port = planner.allocate(type, order_of(type));
  if (!is_blocked(type.layout)) {
    planner.define(id, port);
    return port.address;
  }
  const View tensor = planner.allocate(without_layout(type), channels_last());
  for_each_blocked_part(tensor, port.address, type.layout,
                        [&](const View& logical, const View& stored) { copy(planner, stored, logical); });
  planner.define(id, tensor);
  return port.address;
}

Address plan_output(Planner& planner, TensorId id) {
  const TensorType& type = planner.graph().type(id);
  const View tensor = planner.view(id);
  if (!is_blocked(type.layout)) return dense(planner, tensor, order_of(type)).address;

  // It shares its bytes with nothing else, so its padding stays zero.
  const Address port = planner.allocate(type, order_of(type)).address;
  port.buffer->use_in(0);
  for_each_blocked_part(tensor, port, type.layout,
                        [&](const View& logical, const View& stored) { copy(planner, logical, stored); });
  return port;
}

std::optional<View> plan_operator(Planner& planner, const Node& node, const Relayout& /*op*/) {
  return planner.view(node.inputs[0]);
}

}  // namespace qport::runtime
