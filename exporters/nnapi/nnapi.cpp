#include "exporters/nnapi/nnapi.h"

#include "exporters/common/manifest.h"
#include "exporters/nnapi/model_file.h"
#include "exporters/nnapi/reader/to_graph.h"
#include "exporters/nnapi/signatures.h"
#include "exporters/nnapi/writer/c_source.h"
#include "exporters/nnapi/writer/from_graph.h"
#include "passes/rewrites/rewrites.h"
#include "support/messages.h"

namespace qport::nnapi {
namespace {

// The operators that run in integers, each with the operation whose rule for scales it must obey. MEAN, which
// truncates, and SOFTMAX, whose step is 1/256 however long the axis, are better left in float.
const std::pair<OperatorKey, int32_t> kIntegerOperators[] = {
    {ConvBias{}, ANEURALNETWORKS_CONV_2D},
    {Deconv{}, ANEURALNETWORKS_TRANSPOSE_CONV_2D},
    {Dense{}, ANEURALNETWORKS_FULLY_CONNECTED},
    {Pool{PoolKind::Max}, ANEURALNETWORKS_MAX_POOL_2D},
    {AdaptivePool{PoolKind::Max}, ANEURALNETWORKS_MAX_POOL_2D},
    {Pool{PoolKind::Average}, ANEURALNETWORKS_AVERAGE_POOL_2D},
    {AdaptivePool{PoolKind::Average}, ANEURALNETWORKS_AVERAGE_POOL_2D},
    {Resize{}, ANEURALNETWORKS_RESIZE_BILINEAR},
    {Binary{BinaryKind::Add}, ANEURALNETWORKS_ADD},
    {Binary{BinaryKind::Sub}, ANEURALNETWORKS_SUB},
    {Binary{BinaryKind::Mul}, ANEURALNETWORKS_MUL},
    {Binary{BinaryKind::Max}, ANEURALNETWORKS_MAXIMUM},
    {Binary{BinaryKind::Min}, ANEURALNETWORKS_MINIMUM},
    {Binary{BinaryKind::PRelu}, ANEURALNETWORKS_PRELU},
    {Unary{{FunctionKind::Clamp}}, ANEURALNETWORKS_RELU},
    {Unary{{FunctionKind::Sigmoid}}, ANEURALNETWORKS_LOGISTIC},
    {Unary{{FunctionKind::Tanh}}, ANEURALNETWORKS_TANH},
    {Unary{{FunctionKind::HardSwish}}, ANEURALNETWORKS_HARD_SWISH},
    {Reduce{ReduceKind::Max}, ANEURALNETWORKS_REDUCE_MAX},
    {Reduce{ReduceKind::Min}, ANEURALNETWORKS_REDUCE_MIN},
    {Concat{}, ANEURALNETWORKS_CONCATENATION},
    {Reshape{}, ANEURALNETWORKS_RESHAPE},
    {Transpose{}, ANEURALNETWORKS_TRANSPOSE},
    {Slice{}, ANEURALNETWORKS_SLICE},
    {Pad{}, ANEURALNETWORKS_PAD},
    {Gather{}, ANEURALNETWORKS_GATHER},
    {Tile{}, ANEURALNETWORKS_TILE},
    {DepthToSpace{}, ANEURALNETWORKS_DEPTH_TO_SPACE},
    {SpaceToDepth{}, ANEURALNETWORKS_SPACE_TO_DEPTH},
    {ChannelShuffle{}, ANEURALNETWORKS_CHANNEL_SHUFFLE},
};

TargetRules rules(std::optional<int> api_level) {
  const int level = api_level.value_or(kDefaultApiLevel);
  require(
      level == kOldestApiLevel || level == kDefaultApiLevel,
      "API level {} is not one that qport writes for; use {} for Android 10, or {} for Android 11 and later",
      level, kOldestApiLevel, kDefaultApiLevel);
  TargetRules rules = {.name = std::string(kName),
                       .api_level = level,
                       .rounding = Rounding::FixedPoint,
                       .activation_types = {DataType::QS8, DataType::QU8},
                       .weight_types = {DataType::QS8},
                       .per_channel_activations = false,
                       .per_channel_dense = true,  // written as a 1x1 convolution
                       .float_layer_results = false,
                       .filter_zero_points = true,
                       .time_for_copies = 0.15,  // a judgement
                       .unlisted_operators = ScaleRule::FloatOnly};
  if (level == kOldestApiLevel) rules.activation_types = {DataType::QU8};
  for (const auto& [key, code] : kIntegerOperators) rules.operators[key] = signature_of(code).scales;
  return rules;
}

std::vector<Rewriter::Rule> early_rewrites(const TargetRules& rules) {
  using enum FunctionKind;
  std::vector lacking = {Silu, Leaky, HardSigmoid};
  std::vector resizes = {CoordinateRule::Asymmetric};
  if (rules.api_level == kOldestApiLevel) {
    lacking.push_back(HardSwish);
  } else {
    resizes.insert(resizes.end(), {CoordinateRule::HalfPixel, CoordinateRule::AlignCorners});
  }
  std::vector<Rewriter::Rule> all = {passes::fold_constants,
                                     passes::remove_identities,
                                     rewrites::unfuse_layers,
                                     simplify_convolutions,
                                     rewrites::reorder_pixel_shuffles,
                                     rewrites::expand_functions(lacking),
                                     rewrites::simplify_pools,
                                     rewrites::simplify_resizes(resizes, resizes),
                                     rewrites::simplify_reductions,
                                     rewrites::simplify_indexing({PadMode::Constant}),
                                     rewrites::limit_rank};
  if (rules.api_level == kOldestApiLevel) all.emplace_back(split_large_averages);
  return all;
}

std::vector<Rewriter::Rule> float_rewrites(const TargetRules& rules) {
  using enum FunctionKind;
  std::vector lacking = {Gelu, GeluTanh, Mish, Softplus, Erf, Reciprocal, Ceil, Round, Sign, Cos};
  if (rules.api_level == kOldestApiLevel) lacking.push_back(Elu);
  return {rewrites::expand_arithmetic,   rewrites::expand_functions(lacking),
          rewrites::expand_statistics,   rewrites::tile_operands({}),
          rewrites::unroll_matmuls,      rewrites::unroll_recurrences(/*keeps_codes=*/false),
          rewrites::expand_grid_samples, rewrites::simplify_rankings};
}

Export write(const Graph& graph, const TargetRules& rules) {
  const Manifest manifest = manifest_of(graph, rules);
  const Model model = from_graph(graph, rules.api_level.value());
  const PackedValues values = pack_values(model);
  std::vector<ExportedFile> files = write_c_sources(graph, model, values, manifest);
  files.push_back({std::string(kWeightsFile), values.weights.content()});
  files.push_back({std::string(kModelFile), to_json(model, values)});
  files.push_back({std::string(kManifestFile), to_json(manifest)});
  return {std::move(files)};
}

}  // namespace

Target target() {
  return {.name = kName,
          .api_levels = "30 has signed int8 (default), 29 has uint8",
          .rules = rules,
          .rewrites = early_rewrites,
          .float_rewrites = float_rewrites,
          .write = write};
}

bool is_export(const Path& path) { return is_export_folder(path, kName); }

Graph read_export(const Path& folder) {
  const Manifest manifest = read_manifest(folder);
  const Model model = read_model(folder, rules(manifest.api_level).api_level.value());
  Graph graph = within(folder.string(), [&] { return to_graph(model); });
  graph.target = kName;
  within(folder.string(), [&] { restore_interface(graph, manifest); });
  return with_stored_origins(std::move(graph), folder);
}

}  // namespace qport::nnapi
