#include "exporters/hiai/hiai.h"

#include <algorithm>

#include "exporters/common/manifest.h"
#include "exporters/hiai/om_file.h"
#include "exporters/hiai/reader/to_graph.h"
#include "exporters/hiai/writer/cpp_source.h"
#include "exporters/hiai/writer/from_graph.h"
#include "passes/rewrites/formula.h"
#include "passes/rewrites/rewrites.h"
#include "passes/shapes.h"
#include "support/messages.h"

namespace qport::hiai {
namespace {

using rewrites::Replacement;
using rewrites::Term;

TargetRules rules(std::optional<int> /*api_level*/) {
  return {.name = std::string(kName),
          .activation_types = {DataType::QU8},
          .weight_types = {DataType::QS8},
          .per_channel_activations = false,
          .per_channel_dense = true,  // written as a 1x1 convolution
          .float_between_layers = true,
          .operators = {{ConvBias{}, {}}, {Dense{}, {}}},
          .unlisted_operators = ScaleRule::FloatOnly};
}

// PRelu takes one constant slope for each channel of a feature map.
Replacement simplify_slopes(Rewriter& build, const Node& node) {
  const Term x(build, node.inputs[0]);
  const Term slopes(build, node.inputs[1]);
  const Shape shape = build.shape(x.id());
  const std::optional<Array> constant = build.value(slopes.id());
  const Function& clamp = node.as<Binary>()->activation;
  if (constant && shape == build.shape(node.output)) {
    if (shape.size() == 4 && padded_to_rank(constant->shape(), 4) == Shape{1, shape[1], 1, 1})
      return std::nullopt;
    if (constant->elements() == 1)
      return x.apply(Function::leaky(constant->values<float>()[0])).apply(clamp).id();
  }
  const Term below = x.apply(Function::clamp(-kInfinity, 0)) * slopes;
  return x.apply(Function::relu()).combine(BinaryKind::Add, below, clamp).id();
}

// The DDK's classes for two operands take less than the IR's Binary.
Replacement simplify_binaries(Rewriter& build, const Node& node) {
  const auto* binary = node.as<Binary>();
  if (!binary) return std::nullopt;
  const TensorId first = node.inputs[0];
  const TensorId second = node.inputs[1];
  const Shape shape = build.shape(node.output);
  if (binary->kind == BinaryKind::PRelu) return simplify_slopes(build, node);

  // Mul is known to broadcast only its second operand.
  const auto is_whole = [&](TensorId id) { return build.type(id).elements() == element_count(shape); };
  if (binary->kind == BinaryKind::Mul && !is_whole(first)) {
    if (is_whole(second)) return build.add(*binary, {second, first});
    return build.add(*binary, {rewrites::tiled_to(build, first, shape), second});
  }
  // Maximum and Minimum take no constant.
  const bool picks = binary->kind == BinaryKind::Max || binary->kind == BinaryKind::Min;
  if (!picks || (!build.value(first) && !build.value(second))) return std::nullopt;
  const TensorId less = build.binary(BinaryKind::Less, first, second);
  const TensorId picked = binary->kind == BinaryKind::Min ? build.add(Select{}, {less, first, second})
                                                          : build.add(Select{}, {less, second, first});
  return build.unary(binary->activation, picked);
}

// Everything between layers is in float, so nothing is lost by spelling it out before calibration.
std::vector<Rewriter::Rule> early_rewrites(const TargetRules& /*rules*/) {
  using enum FunctionKind;
  using enum CoordinateRule;
  return {passes::fold_constants, passes::remove_identities, rewrites::unfuse_layers,
          rewrites::expand_arithmetic,
          rewrites::expand_functions({Silu, HardSwish, HardSigmoid, Gelu, Mish, Softplus, Erf, Reciprocal}),
          rewrites::expand_statistics, rewrites::simplify_pools,
          // The half-pixel form of the nearest resize has a class only in later DDKs.
          rewrites::simplify_resizes({Asymmetric, HalfPixel, AlignCorners}, {Asymmetric, AlignCorners}),
          rewrites::simplify_reductions, rewrites::simplify_indexing({PadMode::Constant, PadMode::Reflect}),
          rewrites::flatten_matmuls, rewrites::limit_rank, simplify_binaries,
          rewrites::tile_operands({BinaryKind::Pow, BinaryKind::Max, BinaryKind::Min, BinaryKind::Equal,
                                   BinaryKind::Less, BinaryKind::LessOrEqual})};
}

// Unrolled before calibration, each step of a recurrence would become a layer with weights of its own.
std::vector<Rewriter::Rule> float_rewrites(const TargetRules& /*rules*/) {
  return {rewrites::unroll_recurrences(/*keeps_codes=*/false)};
}

Export write(const Graph& graph, const TargetRules& rules) {
  const Manifest manifest = manifest_of(graph, rules);
  Model model = from_graph(graph);
  model.manifest = to_json(manifest);
  std::vector<ExportedFile> files = {{std::string(kOmFile), serialize_om(model)}};
  std::ranges::move(write_cpp_sources(graph, model, manifest), std::back_inserter(files));
  files.push_back({std::string(kManifestFile), model.manifest});
  return {std::move(files)};
}

}  // namespace

Target target() {
  return {.name = kName,
          .rules = rules,
          .rewrites = early_rewrites,
          .float_rewrites = float_rewrites,
          .write = write};
}

bool is_export(const Path& path) { return is_export_folder(path, kName); }

Graph read_export(const Path& folder) { return with_stored_origins(read_om_file(folder / kOmFile), folder); }

bool is_om_file(const Path& path) { return !is_folder(path) && has_extension(path, ".om"); }

Graph read_om_file(const Path& file) {
  const FileContent content = read_file(file);
  return within(file.string(), [&] {
    const Model model = parse_om(content.text());
    Graph graph = to_graph(model);
    graph.name = file.stem().string();
    graph.target = kName;
    if (!model.manifest.empty()) restore_interface(graph, parse_manifest(model.manifest));
    return graph;
  });
}

}  // namespace qport::hiai
