#include "runtime/plan/planner.h"

#include <algorithm>

namespace qport::runtime {

Planner::Planner(Plan& plan, const Graph& graph, const PlanOptions& options, FilterCache& filters)
    : plan_(plan), graph_(graph), options_(options), filters_(filters), views_(graph.tensors.size()) {}

void Planner::add(Step step, const std::vector<View>& views) {
  for (const View& view : views) view.address.buffer->use_in(plan_.steps_.size());
  step.node = node_;
  plan_.steps_.push_back(std::move(step));
}

View Planner::view(TensorId id) {
  std::optional<View>& known = views_[id];
  if (!known) known = constant(graph_.tensors[id].value.value());
  return *known;
}

void Planner::define(TensorId id, const View& view) {
  views_[id] = View{view.address, without_layout(graph_.type(id)), view.pitches};
}

View Planner::allocate(const TensorType& type, const AxisOrder& order) {
  Buffer& buffer = plan_.buffers_.emplace_back();
  buffer.bytes = static_cast<int64_t>(type.bytes());
  return {{&buffer}, without_layout(type), dense_pitches(type, order)};
}

View Planner::constant(const Array& value) {
  const Array plain = value.in_layout({});
  View view = allocate(plain.type(), plain_order(plain.type().rank()));
  view.address.buffer->data = plan_.constants_.emplace_back(view.address.buffer->bytes).data();
  std::copy_n(plain.bytes().data(), plain.bytes().size(), view.address.get());
  return view;
}

View Planner::result(TensorId id, const AxisOrder& order) {
  if (concatenations_.contains(id)) return concatenations_.at(id);
  const auto place = places_.find(id);
  if (place == places_.end() || order != channels_last()) return allocate(graph_.type(id), order);

  const auto [whole, first_channel] = place->second;
  if (!concatenations_.contains(whole)) concatenations_.emplace(whole, allocate(graph_.type(whole), order));
  View part = concatenations_.at(whole).sliced(1, {first_channel, graph_.shape(id)[1], 1});
  const TensorType type = without_layout(graph_.type(id));
  if (!same_meaning(part.type, type)) return allocate(type, order);
  part.type = type;
  return part;
}

void Planner::place_in_concatenation(TensorId part, TensorId whole, int64_t first_channel) {
  places_.emplace(part, Place{whole, first_channel});
}

}  // namespace qport::runtime
