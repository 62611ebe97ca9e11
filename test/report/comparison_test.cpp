#include "report/comparison.h"

#include <catch2/catch.hpp>
#include <cmath>

#include "evaluation/samples/npy.h"
#include "evaluation/samples/preprocess.h"
#include "report/views/views.h"
#include "test/evaluation/fixtures.h"

namespace qport {
namespace {

using Catch::Contains;

constexpr float kFineStep = 1.0F / 127;

// Rounds a tensor to a step, if one is given, and marks it as the source's tensor of this name.
TensorId layer_result(Builder& build, TensorId id, const std::string& name, std::optional<float> step) {
  if (step) id = build.convert(id, {DataType::QS8, {.scale = *step}});
  build.graph().tensors[id].origin.name = name;
  return step ? build.convert(id, {}) : id;
}

// Each layer negates its input and is rounded to its step. With no steps, the float model of that depth.
Graph chain(const std::vector<float>& steps, size_t depth = 6, const std::string& prefix = "layer") {
  Graph graph;
  Builder build(graph);
  TensorId x = build.input("x", {.shape = {1, 4, 4, 4}});
  for (size_t layer = 0; layer < depth; ++layer) {
    x = layer_result(build, build.unary({FunctionKind::Neg}, x), text("{}{}", prefix, layer),
                     steps.empty() ? std::nullopt : std::optional(steps[layer]));
  }
  build.output("y", x);
  return graph;
}

// Adds a constant to each channel's mean.
Graph biased_means(std::initializer_list<float> bias) {
  Graph graph = test::channel_means({1, 3, 2, 2});
  Builder build(graph);
  TensorId& output = graph.outputs.front().tensor;
  output = build.binary(BinaryKind::Add, output, build.constant(Array::floats({3, 1, 1}, bias)));
  return graph;
}

Comparison compare(const std::vector<Graph>& graphs, const SampleOptions& samples,
                   const CompareOptions& options = {}) {
  const SampleSet set(graphs.front(), samples);
  std::vector<ComparedModel> models;
  for (const Graph& graph : graphs)
    models.push_back({text("model{}", models.size()), "qpm", ModelForm::Native, 1000, graph, set});
  return compare_models(models, options);
}

Comparison compare_on(const Array& inputs, const std::vector<Graph>& graphs,
                      const CompareOptions& options = {}) {
  const test::ScratchFolder folder;
  write_npy(folder / "inputs.npy", inputs);
  return compare(graphs, {{folder.path()}}, options);
}

Array noise(float limit = 1) { return test::Random().floats({64, 4, 4, 4}, -limit, limit); }

std::vector<std::string> causes(const Comparison& comparison) {
  std::vector<std::string> words;
  for (const Finding& finding : comparison.findings) words.push_back(finding.cause);
  return words;
}

// Twenty pictures of each class, in which red, green or blue is the strongest by 10 to 200.
void write_colour_classes(const Path& folder) {
  for (int label = 0; label < 3; ++label) {
    for (int strength = 1; strength <= 20; ++strength) {
      const auto level = [&](int channel) {
        return static_cast<uint8_t>(channel == label ? 10 * strength : 0);
      };
      test::write_plain_picture(folder / text("{}/{:02}.png", label, strength), level(0), level(1), level(2));
    }
  }
}

TEST_CASE("fine rounding is graded good, at the SQNR that theory gives") {
  const Comparison comparison = compare_on(noise(), {chain({}), chain(std::vector(6, kFineStep))});
  const ModelResult& model = comparison.models[1];
  CHECK(model.measured.worst_sqnr_db() == Approx(20 * std::log10(2 / kFineStep)).margin(0.3));
  CHECK(comparison.grade == Grade::Good);
  CHECK(comparison.findings.empty());
  CHECK(model.analysis.layers.size() == 6);
}

TEST_CASE("one coarse layer is named, and its error is told from what it passes on") {
  std::vector<float> steps(6, kFineStep);
  steps[2] = 0.5F;
  const Comparison comparison = compare_on(noise(), {chain({}), chain(steps)});
  const std::vector<LayerResult>& layers = comparison.models[1].analysis.layers;
  const double coarse_db = 20 * std::log10(2 / 0.5);
  CHECK(layers[1].accumulated.sqnr_db() > 45);
  CHECK(layers[2].alone.sqnr_db() == Approx(coarse_db).margin(0.5));
  CHECK(layers[2].output_sqnr_db.value() == Approx(coarse_db).margin(1));
  CHECK(layers[4].alone.sqnr_db() > 45);
  CHECK(layers[4].accumulated.sqnr_db() == Approx(coarse_db).margin(0.5));
  REQUIRE(causes(comparison) == std::vector<std::string>{"sensitive_layer"});
  // Its reader too, or the tensor between them would still be rounded.
  CHECK(comparison.findings[0].flags == "--keep-float 'layer2' --keep-float 'layer3'");
}

TEST_CASE("one noisy output among sound ones is fair, but alone it is poor") {
  std::vector<Graph> graphs = {chain({}, 2), chain({kFineStep, 0.9F}, 2)};  // 7 dB
  CHECK(compare_on(noise(), graphs).grade == Grade::Poor);
  for (Graph& graph : graphs) graph.outputs.push_back({"early", graph.nodes.front().output});
  CHECK(compare_on(noise(), graphs).grade == Grade::Fair);
}

TEST_CASE("many coarse layers are not blamed on one") {
  const Comparison comparison =
      compare_on(noise(), {chain({}), chain({0.2F, 0.27F, 0.22F, 0.31F, 0.24F, 0.29F})});
  CHECK(causes(comparison) == std::vector<std::string>{"spread_error"});
}

TEST_CASE("data outside the calibrated range is recognised") {
  const Comparison comparison = compare_on(noise(2), {chain({}), chain(std::vector(6, kFineStep))});
  CHECK(causes(comparison).at(0) == "out_of_range");
  const LayerResult& first = comparison.models[1].analysis.layers.front();
  CHECK(first.clipped.percent() == Approx(50).margin(4));
  int64_t inside = 0;
  for (size_t bin = 16; bin < 48; ++bin) inside += first.histogram.value().counts[bin];
  CHECK(inside == first.clipped.trials - first.clipped.hits);
}

TEST_CASE("a rescaled slice of channels is held against the right source values") {
  Graph graph;
  Builder build(graph);
  const TensorId negated = build.unary({FunctionKind::Neg}, build.input("x", {.shape = {1, 4, 4, 4}}));
  const TensorId gains = build.constant(Array::floats({2, 1, 1}, {8, 8}));
  const TensorId rounded = build.convert(build.binary(BinaryKind::Mul, build.slice(negated, 1, 2, 4), gains),
                                         {DataType::QS8, {.scale = 1}});
  graph.tensors[rounded].origin = {"layer0", {8, 8}, {2, 3}};
  const TensorId restored = build.binary(BinaryKind::Div, build.convert(rounded, {}), gains);
  build.output("y", build.add(Concat{}, {build.slice(negated, 1, 0, 2), restored}));

  const LayerAnalysis analysis = compare_on(noise(), {chain({}, 1), graph}).models[1].analysis;
  REQUIRE(analysis.layers.size() == 1);
  CHECK(analysis.layers[0].alone.sqnr_db() == Approx(20 * std::log10(16)).margin(0.6));
  CHECK(analysis.layers[0].output_sqnr_db.value() == Approx(analysis.output_sqnr_db).margin(0.01));
}

TEST_CASE("scores that vanish beside boxes fail the limit") {
  const auto detector = [](std::optional<float> step) {
    Graph graph;
    Builder build(graph);
    const TensorId unit = build.unary({FunctionKind::Sigmoid},
                                      build.reshape(build.input("x", {.shape = {1, 4, 4, 4}}), {1, 4, 16}));
    const TensorId boxes = build.binary(BinaryKind::Mul, unit, build.scalar(640));
    build.output("y", layer_result(build, build.add(Concat{}, {boxes, unit}), "joined", step));
    return graph;
  };
  const Comparison comparison = compare_on(noise(), {detector({}), detector(5)}, {{.min_sqnr = 20}});
  CHECK(comparison.models[1].measured.outputs[0].deviation.whole.cosine() > 0.999);
  CHECK(comparison.grade == Grade::Poor);
  CHECK(causes(comparison).at(0) == "hidden_damage");
  CHECK_FALSE(comparison.limits_hold());
}

TEST_CASE("a segmentation map is judged by its pixels") {
  const auto segmenter = [](float threshold) {
    Graph graph;
    Builder build(graph);
    const TensorId gray = build.input("x", {.shape = {1, 1, 8, 8}});
    const TensorId background = build.binary(BinaryKind::Sub, build.scalar(2 * threshold), gray);
    build.output("y", build.add(Concat{}, {background, gray}));
    return graph;
  };
  std::vector<float> ramp;
  for (int pixel = 0; pixel < 64; ++pixel) ramp.push_back(static_cast<float>(pixel));
  const Comparison comparison =
      compare_on(Array::floats({1, 1, 8, 8}, ramp), {segmenter(47.5F), segmenter(55.5F)});
  const MapFigures& map = comparison.models[1].measured.task.maps.at(0);
  CHECK(map.same_pixels == 87.5);
  CHECK(map.mean_iou == Approx(50 * (48.0 / 56 + 8.0 / 16)));
  CHECK_THAT(html_view(comparison), Contains(R"(<path class=lost d="M0 6h8v1H0"/>)"));
}

TEST_CASE("a classifier's top-1, agreement and changed samples are counted") {
  const test::ScratchFolder folder;
  write_colour_classes(folder.path());
  const std::vector<Graph> graphs = {biased_means({0, 0, 0}), biased_means({35, 0, 0})};
  const Comparison comparison = compare(graphs, {{folder.path()}, test::raw_pixels()}, {{.max_drop = 9}});
  const ModelResult& model = comparison.models[1];
  const TaskFigures& figures = model.measured.task;
  CHECK(figures.scores.at(0).reference.value == 100);
  CHECK(figures.scores.at(0).model.value == 90);
  CHECK(figures.scores.at(1).model.value == 100);
  CHECK(figures.agreement->value == 90);
  CHECK(figures.drop->value == 10);
  CHECK(figures.drop->margin() == Approx(8.0).margin(0.05));
  CHECK_THAT(model.missed_limits.at(0), Contains("--max-drop 9"));
  CHECK(model.changed.at(0).name == "1/01.png");
  CHECK(model.changed.at(0).shown.actual == "0");
  CHECK_THAT(html_view(comparison), Contains("data:image/jpeg;base64,/9j/"));
  CHECK_THROWS_WITH(compare_on(noise(), {chain({}), chain({})}, {{.max_drop = 1}}), Contains("needs a task"));
}

TEST_CASE("a few answers that agree do not make a noisy model good") {
  const Array red = Array::floats({1, 3, 2, 2}, {9, 9, 9, 9, 0, 0, 0, 0, 0, 0, 0, 0});
  const Comparison comparison = compare_on(red, {biased_means({0, 0, 0}), biased_means({0, 2, 0})});
  CHECK(comparison.models[1].measured.task.agreement->value == 100);
  CHECK(comparison.grade == Grade::Fair);
}

TEST_CASE("the other channel order is suggested when the reference scores poorly") {
  const test::ScratchFolder folder;
  write_colour_classes(folder.path());
  const Graph graph = test::channel_means({1, 3, 2, 2});
  const Comparison comparison =
      compare({graph, graph}, {{folder.path()}, overlay({.color = ColorOrder::Bgr}, test::raw_pixels())});
  REQUIRE(causes(comparison) == std::vector<std::string>{"wrong_preprocessing"});
  CHECK_THAT(comparison.findings[0].flags, Contains("--color rgb"));
  CHECK(comparison.grade != Grade::Good);
}

TEST_CASE("labels that miss a background class are recognised") {
  const test::ScratchFolder folder;
  write_colour_classes(folder / "all");
  std::filesystem::remove_all(folder / "all/0");
  std::filesystem::rename(folder / "all/1", folder / "all/0");
  std::filesystem::rename(folder / "all/2", folder / "all/1");
  const Graph graph = test::channel_means({1, 3, 2, 2});
  CHECK(causes(compare({graph, graph}, {{folder / "all"}, test::raw_pixels()})) ==
        std::vector<std::string>{"shifted_labels"});
}

TEST_CASE("names from a model stay text in every view") {
  const std::string name = "<script>'[\x1B\xFF";
  const Comparison comparison = compare_on(noise(), {chain({}, 2, name), chain({kFineStep, 0.5F}, 2, name)});
  CHECK_THAT(html_view(comparison), !Contains("<script") && Contains("&lt;script&gt;&#39;[\uFFFD\uFFFD1"));
  CHECK_THAT(json_view(comparison).dump(), Contains("<script>'[\\u001b\uFFFD1"));
  CHECK(comparison.findings.at(0).flags ==
        "--keep-float '<script>'\\''\\[\x1B\xFF"
        "1'");
}

TEST_CASE("models with other outputs are refused") {
  CHECK_THROWS_WITH(compare_on(noise(), {chain({}), test::channel_means({1, 4, 4, 4})}),
                    Contains("[1, 4, 1, 1] in model1"));
}

}  // namespace
}  // namespace qport
