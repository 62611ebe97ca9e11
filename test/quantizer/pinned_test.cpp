// Each target's accuracy, under its real rules, held to half a decibel either way. A figure that falls is a
// loss. One that rises must be entered too, or it could be lost again unnoticed.
#include <catch2/catch.hpp>

#include "evaluation/samples/sample_set.h"
#include "formats/formats.h"
#include "test/quantizer/uneven_nets.h"

namespace qport::test {
namespace {

struct Pin {
  std::string_view target;
  std::string_view model;
  double sqnr_db;
  QuantizeOptions options = {};
};

// A failure shows the figure to enter.
const Pin kPins[] = {
    // clang-format off
    {"native", "demo", 45.4},
    {"native", "mobilenet", 43.1},
    {"native", "detector", 35.5},
    {"native", "excited", 35.1},
    {"native", "convnext", 33.8},
    {"litert", "demo", 40.8},
    {"litert", "mobilenet", 38.4},
    {"litert", "detector", 29.6},
    {"litert", "excited", 30.5},
    {"litert", "convnext", 32.0},
    {"nnapi", "demo", 40.9},
    {"nnapi", "mobilenet", 39.2},
    {"nnapi", "detector", 29.6},
    {"nnapi", "excited", 30.5},
    {"nnapi", "convnext", 31.7},
    {"hiai", "demo", 45.5},
    {"hiai", "mobilenet", 45.4},
    {"hiai", "detector", 33.2},
    {"hiai", "excited", 35.1},
    {"hiai", "convnext", 35.3},
    {"onnx", "demo", 40.8},
    {"onnx", "mobilenet", 38.5},
    {"onnx", "detector", 29.5},
    {"onnx", "excited", 30.4},
    {"onnx", "convnext", 31.8},
    {"native", "mobilenet", 43.6, {.fast = true}},
    {"native", "detector", 24.5, {.weights = DataType::QS4}},
    {"native", "detector", 15.7, {.activations = DataType::QS4}},
    {"native", "mobilenet", 42.0, {.per_tensor = true}},
    // clang-format on
};

double demo_sqnr(const Pin& pin) {
  const Graph model = open_model(source_path("data/fashion/model.onnx")).graph;
  const auto samples_in = [&](const char* folder) {
    return SampleSet(model, {{source_path(folder).string()}, {.mean = {0}, .deviation = {255}}});
  };
  const Graph quantized = quantized_for(pin.target, model, samples_in("data/fashion/calib"), pin.options);
  return sqnr_on(samples_in("data/fashion/eval"), model, quantized);
}

double seeded_sqnr(const Pin& pin) {
  const UnevenNet net(pin.model);
  return net.unseen_sqnr(quantized_for(pin.target, net.graph, net.samples(), pin.options));
}

TEST_CASE("each target keeps its pinned accuracy", "[pins]") {
  for (const Pin& pin : kPins) {
    const double figure = pin.model == "demo" ? demo_sqnr(pin) : seeded_sqnr(pin);
    INFO(text("row {}: {} on {} gives {:.1f}", &pin - kPins, pin.target, pin.model, figure));
    CHECK(figure == Approx(pin.sqnr_db).margin(0.5));
  }
}

TEST_CASE("every target has pins") {
  for (const Format& format : all_formats()) {
    if (!format.target) continue;
    CAPTURE(format.target->name);
    CHECK(std::ranges::count(kPins, format.target->name, &Pin::target) > 0);
  }
}

}  // namespace
}  // namespace qport::test
