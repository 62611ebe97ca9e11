#include "runtime/resizing.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <unordered_map>

#include "ir/attributes.h"
#include "ir/geometry.h"
#include "ir/pixel_input.h"
#include "ir/shape_rules.h"
#include "runtime/size_replay.h"
#include "support/messages.h"

namespace qport {
namespace {

std::vector<Shape> shapes_of_inputs(const Graph& graph) {
  std::vector<Shape> shapes;
  for (const Port& port : graph.inputs) shapes.push_back(graph.shape(port.tensor));
  return shapes;
}

std::string shapes_text(std::span<const Shape> shapes) {
  std::vector<std::string> words;
  for (const Shape& shape : shapes) words.push_back(to_string(shape));
  return join(words, " and ");
}

bool same_rows(const Shape& first, const Shape& second) {
  return first.size() == second.size() &&
         (first.empty() || std::equal(first.begin() + 1, first.end(), second.begin() + 1));
}

// Where nothing is known of the source, the batch can still change if each row is computed from itself alone.

bool names_first_axis(const Operator& op, size_t rank) {
  std::vector<int64_t> places(rank);
  std::iota(places.begin(), places.end(), 1);
  const std::vector<Attribute> all_moved = attributes_of(with_axes_moved(op, places, rank + 1));
  places.front() = 0;
  return all_moved != attributes_of(with_axes_moved(op, places, rank + 1));
}

bool keeps_rows_apart(const Node& node, size_t rank) {
  switch (facts_of(node.op).axes) {
    case Axes::Ignored:
    case Axes::FeatureMap: return true;
    case Axes::Named: return !names_first_axis(node.op, rank);
    case Axes::Positional: break;
  }
  if (const auto* transpose = node.as<Transpose>()) return transpose->order.front() == 0;
  if (const auto* normalize = node.as<Normalize>()) return normalize->first_axis > 0;
  if (const auto* gather = node.as<Gather>()) return gather->axis > 0;
  return node.as<Reshape>() || node.as<Dense>() || node.as<MatMul>() || node.as<ChannelShuffle>();
}

void require_only_batch_changed(const Graph& before, const Graph& after) {
  const auto batch = [](const Graph& graph, TensorId id) {
    return graph.shape(id).empty() ? 0 : graph.shape(id).front();
  };
  const TensorId first = before.inputs.front().tensor;
  const auto follows_batch = [&](TensorId id) {
    return same_rows(before.shape(id), after.shape(id)) && batch(before, id) > 0 &&
           batch(before, first) > 0 && batch(before, id) % batch(before, first) == 0 &&
           batch(after, id) == batch(before, id) / batch(before, first) * batch(after, first);
  };
  const std::string& reason = before.size_record->fixed_because;
  for (const Port& port : before.inputs) require(follows_batch(port.tensor), "{}", reason);
  for (const Node& node : before.nodes) {
    const size_t rank = std::max<size_t>(before.shape(node.inputs.front()).size(), 1);
    require(follows_batch(node.output) && keeps_rows_apart(node, rank), "{}", reason);
  }
}

// A pixel port that was added after the import is NHWC, whatever the source's input is.
std::vector<Shape> replayed(const Graph& graph, std::vector<Shape> inputs) {
  const std::vector<SizeStep>& steps = graph.size_record->steps;
  for (size_t index = 0; index < std::min(inputs.size(), steps.size()); ++index) {
    const TensorId port = graph.inputs[index].tensor;
    const Shape& imported = steps[index].tensor.type.shape;
    if (is_pixel_port(graph, port) && inputs[index].size() == 4 && imported.size() == 4 &&
        imported.back() != graph.shape(port).back()) {
      inputs[index] = source_shape(inputs[index], graph.preprocessing);
    }
  }
  return runtime::replay_sizes(*graph.size_record, inputs);
}

// Infers the graph's shapes anew, and holds each tensor that has an origin against the source's. A Reshape or
// a Resize whose own rule does not lead there is given the source's sizes.
class SourceFollower {
 public:
  SourceFollower(Graph& graph, std::span<const Shape> inputs)
      : graph_(graph),
        record_(*graph.size_record),
        now_(replayed(graph, shapes_of_inputs(graph))),
        next_(replayed(graph, {inputs.begin(), inputs.end()})) {
    for (const Port& origin : record_.origins) steps_[origin.name] = origin.tensor;
    for (uint32_t index = 0; index < record_.steps.size(); ++index) {
      const SizeStep& step = record_.steps[index];
      const bool reshapes = step.kind == SizeStep::Kind::Regrouped || step.node.as<Reshape>();
      if (reshapes && step.kind != SizeStep::Kind::Arithmetic) reshapes_.emplace(step.node.name, index);
    }
    for (const Tensor& tensor : graph.tensors) old_shapes_.push_back(tensor.type.shape);
    for (size_t index = 0; index < inputs.size(); ++index) assign(graph.inputs[index].tensor, inputs[index]);
  }

  void follow() {
    for (Node& node : graph_.nodes) within(describe(node), [&] { follow(node); });
    for (const Port& port : graph_.outputs) {
      const auto source = std::ranges::find(record_.outputs, port.name, &Port::name);
      if (source == record_.outputs.end()) continue;
      require_as_source(graph_.shape(port.tensor), source_shape(port.tensor, source->tensor));
    }
    for (uint32_t index = 0; index < record_.steps.size(); ++index) {
      const SizeStep& step = record_.steps[index];
      if (step.kind != SizeStep::Kind::Followed || !step.node.as<Resize>() || resized_.contains(index))
        continue;
      const bool idle =
          now_[index] == now_[step.node.inputs[0]] && next_[index] == next_[step.node.inputs[0]];
      require(idle || same_rows(now_[index], next_[index]), "node '{}' computes the size to which it resizes",
              step.node.name);
    }
  }

 private:
  void assign(TensorId id, const Shape& shape) {
    graph_.tensors[id].type.shape = shape;
    check_type(graph_.type(id));
  }

  // An axis on which the graph differs from its source, as when channels were split, keeps its size.
  std::optional<Shape> source_shape(TensorId id, uint32_t step) const {
    Shape shape = old_shapes_[id];
    if (shape.size() != now_[step].size() || shape.size() != next_[step].size()) return std::nullopt;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == now_[step][axis]) shape[axis] = next_[step][axis];
    }
    return shape;
  }

  static void require_as_source(const Shape& shape, const std::optional<Shape>& source) {
    require(!source || shape == source, "it would give {} where the source has {}", to_string(shape),
            to_string(source.value_or(shape)));
  }

  void take_source_sizes(Node& node, uint32_t step, const Shape& source) {
    if (node.as<Reshape>()) node.op = Reshape{source, /*literal_zero=*/element_count(source) == 0};
    auto* resize = std::get_if<Resize>(&node.op);
    if (resize == nullptr || record_.steps[step].kind != SizeStep::Kind::Followed) return;
    resized_.insert(step);
    if (infer_shape(node.op, graph_.input_types(node)) != source) resize->size = spatial_size(source);
  }

  // A tensor whose values a pass has changed has no origin, but a Reshape is still known by its name.
  std::optional<uint32_t> step_of(const Node& node) const {
    if (const auto step = steps_.find(graph_.tensors[node.output].origin.name); step != steps_.end())
      return step->second;
    if (!node.as<Reshape>() || reshapes_.count(node.name) != 1) return std::nullopt;
    const uint32_t step = reshapes_.find(node.name)->second;
    return now_[step] == old_shapes_[node.output] ? std::optional(step) : std::nullopt;
  }

  void follow(Node& node) {
    const std::optional<uint32_t> step = step_of(node);
    const std::optional<Shape> source = step ? source_shape(node.output, *step) : std::nullopt;
    if (source) take_source_sizes(node, *step, *source);
    const Shape shape = infer_shape(node.op, graph_.input_types(node));
    require_as_source(shape, source);
    // Sizes that are written out would also fit a map whose height and width have changed places.
    const TensorId operand = node.inputs.front();
    if (!source && node.as<Reshape>() && same_rows(shape, old_shapes_[node.output])) {
      require(same_rows(graph_.shape(operand), old_shapes_[operand]), "it has the sizes {} built in",
              to_string(shape));
    }
    assign(node.output, shape);
  }

  Graph& graph_;
  const SizeRecord& record_;
  std::vector<Shape> now_;  // of the record's steps
  std::vector<Shape> next_;
  std::vector<Shape> old_shapes_;  // of the graph's tensors
  std::unordered_map<std::string, uint32_t> steps_;
  std::unordered_multimap<std::string, uint32_t> reshapes_;  // by the names of their nodes
  std::set<uint32_t> resized_;
};

void resize_as_recorded(Graph& graph, std::span<const Shape> shapes) {
  const SizeRecord& record = *graph.size_record;
  const Graph before = graph;
  if (!record.fixed_because.empty()) {
    require(std::ranges::equal(shapes_of_inputs(graph), shapes, same_rows), "{}", record.fixed_because);
  }
  if (record.steps.empty()) {
    reshape_inputs(graph, shapes);
  } else {
    SourceFollower(graph, shapes).follow();
  }
  if (!record.fixed_because.empty()) require_only_batch_changed(before, graph);
}

}  // namespace

void resize_inputs(Graph& graph, std::span<const Shape> shapes) {
  if (!graph.size_record || shapes.size() != graph.inputs.size()) return reshape_inputs(graph, shapes);
  const std::vector<Shape> old_shapes = shapes_of_inputs(graph);
  if (std::ranges::equal(old_shapes, shapes)) return;
  try {
    resize_as_recorded(graph, shapes);
  } catch (const Refusal& refusal) {
    refuse("the model for {} cannot take {}: {}; make one from its source with that --input-shape",
           shapes_text(old_shapes), shapes_text(shapes), refusal.what());
  }
}

}  // namespace qport
