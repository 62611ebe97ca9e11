#include "converter/common/size_recorder.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "ir/geometry.h"

namespace qport {

// Turns the tensors of the lowered graph into steps. They are numbered in the order in which they were made.
class RecordWriter {
 public:
  explicit RecordWriter(const SizeRecorder& notes)
      : notes_(notes), graph_(notes.graph_), uses_(graph_), steps_(graph_.tensors.size()) {}

  SizeRecord write() {
    for (const Port& port : graph_.inputs) {
      steps_[port.tensor] = add({SizeStep::Kind::Input, {port.name, Convert{}}, shape_only(port.tensor)});
    }
    for (TensorId id = 0; id < graph_.tensors.size(); ++id) {
      if (const auto computed = notes_.from_sizes_.find(id); computed != notes_.from_sizes_.end()) {
        steps_[id] = add(computed->second);
      } else if (const std::optional<size_t> producer = uses_.producer(id)) {
        add_node(graph_.nodes[*producer]);
      }
    }
    for (const SizeTie& tie : notes_.ties_) {
      if (steps_[tie.step]) add_tie(tie.kind, tie.step, tie.other, tie.node);
    }
    for (const Port& port : graph_.outputs) {
      tie_if_from_sizes(port.tensor, port.name);
      record_.outputs.push_back({port.name, step_of(port.tensor)});
    }
    add_origins();
    for (const auto& [key, node] : ties_) {
      const auto [step, kind, other] = key;
      record_.ties.push_back({kind, step, other, node});
    }
    return std::move(record_);
  }

 private:
  Tensor shape_only(TensorId id) const { return {.type = {.shape = graph_.shape(id)}}; }

  uint32_t add(SizeStep step) {
    for (TensorId& operand : step.node.inputs) operand = step_of(operand);
    record_.steps.push_back(std::move(step));
    return static_cast<uint32_t>(record_.steps.size() - 1);
  }

  // A constant gets its step when it is first read. Weights of one shape share it.
  uint32_t step_of(TensorId id) {
    if (steps_[id]) return *steps_[id];
    if (const auto small = notes_.small_operands_.find(id); small != notes_.small_operands_.end()) {
      steps_[id] = add({.kind = SizeStep::Kind::Constant,
                        .tensor = {.type = small->second.type(), .value = small->second}});
      return *steps_[id];
    }
    const auto [shared, is_new] = weights_.try_emplace(graph_.shape(id));
    if (is_new) shared->second = add({.kind = SizeStep::Kind::Constant, .tensor = shape_only(id)});
    return shared->second;
  }

  void add_tie(SizeTie::Kind kind, TensorId id, uint32_t other, const std::string& node) {
    ties_.try_emplace({step_of(id), kind, other}, node);
  }

  void tie_if_from_sizes(TensorId id, const std::string& node) {
    if (notes_.follows_sizes(id)) add_tie(SizeTie::Kind::Value, id, 0, node);
  }

  bool is_fixed(TensorId id) const {
    return !steps_[id] || notes_.follows_sizes(id) || notes_.small_operands_.contains(id);
  }

  // Most nodes give the shape of an operand at every size, and need no step of their own.
  std::optional<TensorId> operand_of_same_shape(const Node& node) const {
    if (node.as<Unary>() || node.as<Convert>()) return node.inputs[0];
    if (!node.as<Binary>() || is_fixed(node.inputs[0]) == is_fixed(node.inputs[1])) return std::nullopt;
    const TensorId data = node.inputs[is_fixed(node.inputs[0]) ? 1 : 0];
    return graph_.shape(data) == graph_.shape(node.output) ? std::optional(data) : std::nullopt;
  }

  void add_node(const Node& node) {
    for (const TensorId operand : node.inputs) tie_if_from_sizes(operand, node.name);
    if (const std::optional<TensorId> twin = operand_of_same_shape(node)) {
      steps_[node.output] = steps_[*twin];
      return;
    }
    SizeStep step = {SizeStep::Kind::Operation, node};
    if (const auto sizes = notes_.followed_.find(node.output); sizes != notes_.followed_.end()) {
      step.kind = SizeStep::Kind::Followed;
      step.node.inputs.push_back(sizes->second);
    } else if (const auto merged = notes_.regrouped_.find(node.output); merged != notes_.regrouped_.end()) {
      step = {SizeStep::Kind::Regrouped,
              {.name = node.name, .op = Convert{}, .inputs = node.inputs},
              {},
              merged->second};
    }
    steps_[node.output] = add(std::move(step));
    tie_what_passes_rely_on(node);
  }

  // The passes judge by the shapes that they see. Whatever else they change shows in a later tensor's shape.
  void tie_what_passes_rely_on(const Node& node) {
    const TensorId x = node.inputs[0];
    const Shape& from = graph_.shape(x);
    const Shape& to = graph_.shape(node.output);
    const auto tie_axis = [&](TensorId id, uint32_t axis) {
      add_tie(SizeTie::Kind::Axis, id, axis, node.name);
    };

    // They remove a node that does nothing, a chain of reshapes that ends where it began, and what is empty.
    if (node.as<Slice>() || node.as<Resize>() || node.as<Reshape>()) {
      TensorId earlier = x;
      constexpr int kLongestChain = 16;
      for (int length = 0; node.as<Reshape>() && graph_.shape(earlier) != to && length < kLongestChain;
           ++length) {
        const std::optional<size_t> before = uses_.producer(earlier);
        if (before && graph_.nodes[*before].as<Reshape>()) earlier = graph_.nodes[*before].inputs[0];
      }
      if (graph_.shape(earlier) == to)
        add_tie(SizeTie::Kind::SameShape, node.output, step_of(earlier), node.name);
    }
    for (uint32_t axis = 0; axis < to.size(); ++axis) {
      if (to[axis] == 0) tie_axis(node.output, axis);
    }
    // They make a global pool of a window that covers the map, and move work across a reshape of a flat map.
    for (uint32_t axis = 2; from.size() == 4 && axis < 4; ++axis) {
      const bool covers = node.as<Pool>() && node.as<Pool>()->kernel == spatial_size(from);
      if (covers || (node.as<Reshape>() && from[axis] == 1)) tie_axis(x, axis);
    }
  }

  // Paddle may give one name to several tensors.
  void add_origins() {
    std::map<std::string, std::set<uint32_t>> named;
    for (TensorId id = 0; id < graph_.tensors.size(); ++id) {
      const std::string& name = graph_.tensors[id].origin.name;
      if (!name.empty() && !is_fixed(id)) named[name].insert(*steps_[id]);
    }
    for (const auto& [name, steps] : named) {
      if (steps.size() == 1) record_.origins.push_back({name, *steps.begin()});
    }
  }

  const SizeRecorder& notes_;
  const Graph& graph_;
  Uses uses_;
  std::vector<std::optional<uint32_t>> steps_;  // of each tensor
  std::map<Shape, uint32_t> weights_;
  std::map<std::tuple<uint32_t, SizeTie::Kind, uint32_t>, std::string> ties_;
  SizeRecord record_;
};

void SizeRecorder::note_sizes(TensorId sizes, TensorId of) {
  from_sizes_[sizes] = {SizeStep::Kind::SizesOf,
                        {.name = node_, .op = Convert{}, .inputs = {of}},
                        {.type = {graph_.type(sizes).dtype}}};
}

void SizeRecorder::note_folded(const Node& node) {
  if (std::ranges::none_of(node.inputs, [&](TensorId id) { return follows_sizes(id); })) return;
  const auto is_small = [&](TensorId id) {
    return graph_.type(id).elements() <= kMaxSizeValues && !graph_.type(id).quantized();
  };
  const auto is_small_value = [&](TensorId id) { return is_small(id) && graph_.constant(id) != nullptr; };
  if (!is_small(node.output) || !std::ranges::all_of(node.inputs, is_small_value)) {
    for (const TensorId operand : node.inputs) tie_value(operand);
    return;
  }
  for (const TensorId operand : node.inputs) {
    if (!follows_sizes(operand)) small_operands_.emplace(operand, *graph_.constant(operand));
  }
  from_sizes_[node.output] = {SizeStep::Kind::Arithmetic, node, {.type = {graph_.type(node.output).dtype}}};
}

void SizeRecorder::tie_axis(TensorId id, int64_t axis) {
  if (graph_.constant(id) == nullptr)
    ties_.push_back({SizeTie::Kind::Axis, id, static_cast<uint32_t>(axis), node_});
}

void SizeRecorder::tie_value(TensorId id) {
  if (follows_sizes(id)) ties_.push_back({SizeTie::Kind::Value, id, 0, node_});
}

SizeRecord SizeRecorder::record() const { return RecordWriter(*this).write(); }

void attach_size_record(SizeRecord record, Graph& graph) {
  std::set<std::string_view> origins;
  for (const Tensor& tensor : graph.tensors) origins.insert(tensor.origin.name);
  std::erase_if(record.origins, [&](const Port& origin) { return !origins.contains(origin.name); });
  graph.size_record = std::make_shared<const SizeRecord>(std::move(record));
}

}  // namespace qport
