#include "converter/common/source_model.h"

#include <algorithm>
#include <map>
#include <unordered_set>
#include <utility>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "passes/passes.h"
#include "support/limits.h"
#include "support/messages.h"

namespace qport {
namespace {

using Names = std::unordered_set<std::string>;

constexpr size_t kMostListed = 8;  // examples of one kind in a message

std::string abridged(std::vector<std::string> items, std::string_view separator = ", ") {
  if (const size_t count = items.size(); count > kMostListed) {
    items.resize(kMostListed);
    items.push_back(text("and {} more", count - kMostListed));
  }
  return join(items, separator);
}

std::string display_name(const SourceNode& node) {
  return node.name.empty() && !node.outputs.empty() ? node.outputs.front() : node.name;
}

// Input shapes.

std::string to_string(const DeclaredShape& shape) {
  std::vector<std::string> sizes;
  for (const std::optional<int64_t>& size : shape) sizes.push_back(size ? std::to_string(*size) : "?");
  return text("[{}]", join(sizes));
}

// The declared shape with its open sizes taken from a sample. The batch stays 1.
std::optional<Shape> completed_shape(const SourceInput& input, Shape sample) {
  if (input.shape && input.shape->size() == sample.size() + 1 && !sample.empty()) {
    sample.insert(sample.begin(), 1);  // one sample without its batch axis, or many without their one channel
    if (input.shape->at(1) == 1) sample[1] = 1;
  }
  if (sample.empty() || (input.shape && input.shape->size() != sample.size())) return std::nullopt;
  sample[0] = 1;
  for (size_t axis = 0; input.shape && axis < sample.size(); ++axis) {
    const int64_t declared = (*input.shape)[axis].value_or(sample[axis]);
    if (axis > 0 && declared != sample[axis]) return std::nullopt;
    sample[axis] = declared;
  }
  return sample;
}

std::map<std::string, Shape> shapes_by_input(const SourceModel& model, const ImportOptions& options) {
  std::vector<std::string> names;
  for (const SourceInput& input : model.inputs) names.push_back(input.name);

  std::map<std::string, Shape> shapes;
  for (const InputShape& given : options.input_shapes) {
    if (given.name.empty()) continue;
    require(std::ranges::count(names, given.name) > 0, "--input-shape names '{}', but the inputs are: {}",
            given.name, abridged(names));
    require(shapes.emplace(given.name, given.shape).second, "--input-shape names '{}' twice", given.name);
  }
  for (const InputShape& given : options.input_shapes) {
    if (!given.name.empty()) continue;
    const auto next = std::ranges::find_if(names, [&](const auto& name) { return !shapes.contains(name); });
    require(next != names.end(), "--input-shape is given {} times, but the inputs are only: {}",
            options.input_shapes.size(), abridged(names));
    shapes[*next] = given.shape;
  }
  for (size_t index = 0; index < std::min(names.size(), options.sample_shapes.size()); ++index) {
    const std::optional<Shape> shape = completed_shape(model.inputs[index], options.sample_shapes[index]);
    if (shape) shapes.emplace(names[index], *shape);
  }
  for (const SourceInput& input : model.inputs) {
    const std::optional<Size2> size = model.shipped.picture_size;
    if (!size || !input.shape || input.shape->size() != 4 || !input.shape->at(1)) continue;
    const DeclaredShape& declared = *input.shape;
    shapes.emplace(input.name, Shape{declared[0].value_or(1), *declared[1],
                                     declared[2].value_or(size->height), declared[3].value_or(size->width)});
  }
  return shapes;
}

Shape input_shape(const SourceInput& input, const std::map<std::string, Shape>& given) {
  if (const auto found = given.find(input.name); found != given.end()) {
    const Shape& shape = found->second;
    if (input.shape && input.shape->size() != shape.size()) {
      refuse("--input-shape gives {}, but the model declares {}; give one size for each axis",
             qport::to_string(shape), to_string(*input.shape));
    }
    return shape;
  }
  require(input.shape.has_value(), "the model does not declare its shape; give it with --input-shape");
  Shape shape;
  for (const std::optional<int64_t>& size : *input.shape) {
    const bool is_batch = shape.empty();
    require(size || is_batch, "the model leaves sizes open in {}; give them with --input-shape {}=N,N,...",
            to_string(*input.shape), input.name);
    shape.push_back(size.value_or(1));
  }
  return shape;
}

// What the outputs need.

struct Needed {
  std::vector<const SourceNode*> nodes;
  Names tensors;
};

void require_cuts_exist(const SourceModel& model, const std::vector<std::string>& cuts) {
  if (cuts.empty()) return;
  Names known;
  for (const SourceInput& input : model.inputs) known.insert(input.name);
  for (const SourceNode& node : model.nodes) known.insert(node.outputs.begin(), node.outputs.end());
  for (const std::string& cut : cuts) {
    if (!cut.empty() && known.contains(cut)) continue;
    const auto node = std::ranges::find(model.nodes, cut, &SourceNode::name);
    if (node != model.nodes.end()) {
      refuse("--outputs takes tensors, but '{}' is a node; its results are: {}", cut, join(node->outputs));
    }
    refuse("--outputs names '{}', but the model has no such tensor; its own outputs are: {}", cut,
           abridged(model.outputs));
  }
}

Needed find_needed(const SourceModel& model, const std::vector<std::string>& outputs) {
  Needed needed{.tensors = {outputs.begin(), outputs.end()}};
  Names wanted = needed.tensors;  // read later and not yet traced to a node, since names may be reused
  for (auto node = model.nodes.rbegin(); node != model.nodes.rend(); ++node) {
    size_t provided = 0;
    for (const std::string& name : node->outputs) provided += wanted.erase(name);
    if (provided == 0) continue;
    needed.nodes.push_back(&*node);
    for (const std::string& name : node->inputs) {
      if (name.empty()) continue;
      wanted.insert(name);
      needed.tensors.insert(name);
    }
  }
  std::ranges::reverse(needed.nodes);
  return needed;
}

// Lowers all that can be lowered, so that one message can tell everything that is in the way.
class Conversion {
 public:
  Conversion(Graph& graph, const SourceModel& model, const Needed& needed)
      : build_(graph, model.read_weight), needed_(needed) {}

  void add_input(const SourceInput& input, const std::map<std::string, Shape>& given) {
    try {
      const Shape shape = input_shape(input, given);
      // ONNX's bytes come in as F32, but an export with --pixel-input keeps its port.
      const bool takes_pixels = build_.graph().preprocessing.pixel_input && input.dtype == DataType::F32 &&
                                shape.size() == 4 && (shape[3] == 3 || shape[3] == 1);
      const TensorId port =
          build_.input(input.name, {takes_pixels ? DataType::QU8 : input.dtype, shape, input.quant});
      build_.define(input.name, takes_pixels ? build_.convert(port, {}) : port);
      inputs_.insert(input.name);
    } catch (const Refusal& refusal) {
      faults_.push_back(text("input '{}': {}", input.name, refusal.what()));
      missing_.insert(input.name);
    }
  }

  void add_node(const SourceNode& node) {
    if (!node.lower) unsupported_[node.type].push_back(text("'{}'", display_name(node)));
    const auto is_missing = [&](const std::string& name) { return missing_.contains(name); };
    if (node.lower && std::ranges::none_of(node.inputs, is_missing) && try_lower(node)) return;
    for (const std::string& name : node.inputs) offer_cut(name);
    for (const std::string& name : node.outputs) {
      if (!name.empty()) missing_.insert(name);
    }
  }

  void add_outputs(const std::vector<std::string>& names) {
    if (!faults_.empty() || !unsupported_.empty()) {
      for (const std::string& name : names) offer_cut(name);
      refuse("{}", explanation());
    }
    for (const std::string& name : names) build_.output(name, build_.tensor(name));
  }

  SizeRecord size_record() { return build_.sizes().record(); }

 private:
  bool try_lower(const SourceNode& node) {
    try {
      build_.set_name(display_name(node));
      node.lower(build_);
      build_.fold();
      for (const std::string& name : node.outputs) {
        require(!needed_.tensors.contains(name) || build_.is_defined(name),
                "its result '{}' is used, but is not supported", name);
      }
      return true;
    } catch (const Refusal& refusal) {
      faults_.push_back(text("node '{}' ({}): {}", display_name(node), node.type, refusal.what()));
      return false;
    }
  }

  // Worth cutting at is what was computed from the inputs, whole numbers such as a detector's classes
  // included. A mask only repeats what its scores say.
  void offer_cut(const std::string& name) {
    if (!build_.is_defined(name) || missing_.contains(name) || inputs_.contains(name)) return;
    const TensorId id = build_.tensor(name);
    if (build_.is_constant(id) || build_.type(id).elements() == 0 || is_mask(id)) return;
    if (offered_.insert(name).second) cuts_.push_back(name);
  }

  bool is_mask(TensorId id) {
    for (std::optional<Node> node; build_.dtype(id) == DataType::I32; id = node->inputs[0]) {
      node = build_.producer(id);
      if (!node || node->as<Select>()) break;
      if (facts_of(node->op).gives == Gives::Truth) return true;
    }
    return false;
  }

  std::string explanation() const {
    std::vector<std::string> lines;
    if (!unsupported_.empty())
      lines.emplace_back("these operators are not supported (see docs/operators.md):");
    for (const auto& [type, nodes] : unsupported_) {
      lines.push_back(text("  {}: {} {}", type, nodes.size() == 1 ? "node" : "nodes", abridged(nodes)));
    }
    if (!faults_.empty()) lines.push_back(abridged(faults_, "\n"));
    if (!cuts_.empty()) {
      lines.push_back(text("To convert the model up to there, cut it with --outputs {}", join(cuts_, ",")));
    }
    return join(lines, "\n");
  }

  Importer build_;
  const Needed& needed_;
  Names inputs_;
  Names missing_;  // results of nodes that were not lowered
  Names offered_;
  std::vector<std::string> cuts_;
  std::vector<std::string> faults_;
  std::map<std::string, std::vector<std::string>> unsupported_;  // nodes by operator
};

std::pair<Graph, SizeRecord> lower_model(const SourceModel& model, const ImportOptions& options) {
  const bool cut = !options.outputs.empty();
  const std::vector<std::string>& outputs = cut ? options.outputs : model.outputs;
  require(!outputs.empty(), "the model has no outputs; name some with --outputs");
  require_cuts_exist(model, options.outputs);
  const std::map<std::string, Shape> given = shapes_by_input(model, options);
  const Needed needed = find_needed(model, outputs);

  Graph graph{
      .name = model.name, .preprocessing = model.shipped.preprocessing, .metadata = model.shipped.metadata};
  if (cut) graph.metadata.task.reset();
  Conversion conversion(graph, model, needed);
  for (const SourceInput& input : model.inputs) {
    if (!cut || needed.tensors.contains(input.name)) conversion.add_input(input, given);
  }
  for (const SourceNode* node : needed.nodes) conversion.add_node(*node);
  conversion.add_outputs(outputs);
  SizeRecord record = conversion.size_record();
  return {std::move(graph), std::move(record)};
}

}  // namespace

Graph import_model(const SourceModel& model, const ImportOptions& options) {
  require(model.nodes.size() <= kMaxNodes, "the model has {} nodes, and the limit is {}", model.nodes.size(),
          kMaxNodes);
  auto [graph, size_record] = lower_model(model, options);
  remove_dead_code(graph);
  passes::make_layers_integer(graph);
  passes::simplify(graph);
  attach_size_record(std::move(size_record), graph);
#ifdef __GLIBC__
  malloc_trim(0);  // glibc would hold on to the replaced weights, as much again as the model
#endif
  return std::move(graph);
}

}  // namespace qport
