// Turns the operators that are not layers into steps.
#pragma once

#include <functional>
#include <optional>

#include "runtime/plan/planner.h"

namespace qport::runtime {

// Each gives the node's result, or nothing when the reference has to compute it.
std::optional<View> plan_operator(Planner& planner, const Node& node, const Unary& op);
std::optional<View> plan_operator(Planner& planner, const Node& node, const Binary& op);
std::optional<View> plan_operator(Planner& planner, const Node& node, const Convert& op);
std::optional<View> plan_operator(Planner& planner, const Node& node, const Pool& op);
std::optional<View> plan_operator(Planner& planner, const Node& node, const AdaptivePool& op);
std::optional<View> plan_operator(Planner& planner, const Node& node, const Resize& op);
std::optional<View> plan_operator(Planner& planner, const Node& node, const GridSample& op);
std::optional<View> plan_operator(Planner& planner, const Node& node, const Recurrent& op);
std::optional<View> plan_operator(Planner& planner, const Node& node, const Reshape& op);
std::optional<View> plan_operator(Planner& planner, const Node& node, const Transpose& op);
std::optional<View> plan_operator(Planner& planner, const Node& node, const Concat& op);
std::optional<View> plan_operator(Planner& planner, const Node& node, const Slice& op);
std::optional<View> plan_operator(Planner& planner, const Node& node, const Pad& op);
std::optional<View> plan_operator(Planner& planner, const Node& node, const Tile& op);
std::optional<View> plan_operator(Planner& planner, const Node& node, const DepthToSpace& op);
std::optional<View> plan_operator(Planner& planner, const Node& node, const SpaceToDepth& op);
std::optional<View> plan_operator(Planner& planner, const Node& node, const ChannelShuffle& op);
std::optional<View> plan_operator(Planner& planner, const Node& node, const Relayout& op);
std::optional<View> plan_operator(Planner& planner, const Node& node, const MatMul& op);
std::optional<View> plan_operator(Planner& planner, const Node& node, const Reduce& op);
std::optional<View> plan_operator(Planner& planner, const Node& node, const ArgMax& op);
std::optional<View> plan_operator(Planner& planner, const Node& node, const Softmax& op);
std::optional<View> plan_operator(Planner& planner, const Node& node, const Normalize& op);
template <class Op>
std::optional<View> plan_operator(Planner& /*planner*/, const Node& /*node*/, const Op& /*op*/) {
  return std::nullopt;
}

// Has the parts of each concatenation of channels written straight into the whole.
void join_concatenations_in_place(Planner& planner);

// Both give the port's bytes, in its tensor's layout.
Address plan_input(Planner& planner, TensorId id);
Address plan_output(Planner& planner, TensorId id);

// Copies stored values between views of one shape.
void copy(Planner& planner, const View& from, const View& to);
// The view itself if it is dense in that order, otherwise a copy that is.
View dense(Planner& planner, const View& view, const AxisOrder& order);
// A tensor as rows of contiguous columns, an even distance apart. A copy is kept for its other readers.
View as_rows(Planner& planner, TensorId id, int64_t column_axis);

// Gives `to` the real values of `from`, in its own encoding.
void assign(Planner& planner, const View& from, const View& to);
// The view as a node's result: itself where the encodings agree, otherwise converted.
View deliver(Planner& planner, const View& view, TensorId result);
View as_floats(Planner& planner, const View& view);

// Whether all of the node's operands and its result are F32 or codes that kernels can read.
bool on_real_values(const Graph& graph, const Node& node);
// Whether a mean is taken of the codes themselves, as Android does when they keep their encoding.
bool averages_codes(const Graph& graph, const Node& node);

}  // namespace qport::runtime
