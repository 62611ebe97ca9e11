#include "test/runtime/agreement.h"

#include <algorithm>
#include <catch2/catch.hpp>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include "ir/verifier.h"
#include "runtime/kernels/kernel_sets.h"
#include "runtime/plan/plan.h"
#include "runtime/reference/reference.h"

namespace qport::test {

kernels::KernelSet emulated_vnni_set();

namespace {

std::vector<kernels::KernelSet> sets_to_test() {
  std::vector sets(kernels::available_sets().begin(), kernels::available_sets().end());
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) sets.push_back(emulated_vnni_set());
#endif
  return sets;
}

// Tasks may run in any order, and must stay within the workspace that they asked for.
void run_tasks_backwards(const runtime::Plan& plan) {
  constexpr int64_t kGuardBytes = 1024;
  constexpr auto kPattern = std::byte{0x7F};
  for (const runtime::Step& step : plan.steps()) {
    const runtime::Bytes workspace(step.workspace_bytes + kGuardBytes);
    std::memset(workspace.data(), static_cast<int>(kPattern), step.workspace_bytes + kGuardBytes);
    for (int64_t task = step.tasks - 1; task >= 0; --task) step.run(task, workspace.data());
    REQUIRE(std::ranges::count(std::span(workspace.data() + step.workspace_bytes, kGuardBytes), kPattern) ==
            kGuardBytes);
  }
}

std::vector<Array> run_plan(const runtime::Plan& plan, const Graph& graph, std::span<const Array> inputs,
                            void (*run)(const runtime::Plan&)) {
  for (size_t i = 0; i < inputs.size(); ++i) std::ranges::copy(inputs[i].bytes(), plan.input(i).data());
  run(plan);
  for (size_t i = 0; i < inputs.size(); ++i)
    REQUIRE((Array::borrow(inputs[i].type(), plan.input(i)) == inputs[i]));
  std::vector<Array> outputs;
  for (const Port& port : graph.outputs)
    outputs.push_back(Array::copy_of(graph.type(port.tensor), plan.output(outputs.size())));
  return outputs;
}

std::string summary(const Graph& graph) {
  std::string lines;
  for (const Node& node : graph.nodes) {
    lines += operator_label(node.op);
    for (const TensorType& type : graph.input_types(node)) lines += " " + to_string(type);
    lines += " -> " + to_string(graph.type(node.output)) + "\n";
  }
  return lines;
}

float half_range(DataType dtype) { return static_cast<float>(1 << (info(dtype).bits - 1)); }

}  // namespace

void for_seeds(int count, const std::function<void(Random&)>& check) {
  if (const char* limit = std::getenv("QPORT_TEST_SEEDS")) count = std::min(count, std::stoi(limit));
  for (int seed = 1; seed <= count; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    check(random);
  }
}

Encoding random_encoding(Random& random, DataType dtype, int64_t channels, int64_t axis, float extent) {
  if (!is_quantized(dtype)) return {dtype};
  const auto zero_point = [&] {
    const int32_t margin = static_cast<int32_t>(half_range(dtype)) / 2;
    return static_cast<int32_t>(
        random.integer(info(dtype).lowest_code + margin, info(dtype).highest_code - margin));
  };
  Quantization quant = {.scale = extent / half_range(dtype) * random.real(0.8F, 1.2F)};
  if (random.coin()) {
    quant.zero_points = {zero_point()};
    return {dtype, quant};
  }
  quant.axis = axis;
  for (int64_t c = 0; c < channels; ++c) {
    quant.factors.push_back(random.real(0.5F, 1.5F));
    quant.zero_points.push_back(zero_point());
  }
  return {dtype, quant};
}

TensorId random_input(Builder& build, Random& random, DataType dtype, const Shape& shape, int64_t axis) {
  const Layout layout = shape.size() == 4 && random.coin() ? kNhwc : Layout{};
  return build.input(text("input{}", build.graph().inputs.size()),
                     {dtype, shape, random_encoding(random, dtype, shape[axis], axis).quant, layout});
}

std::vector<Array> random_inputs(Random& random, const Graph& graph) {
  std::vector<Array> inputs;
  for (const Port& port : graph.inputs) {
    const TensorType& type = graph.type(port.tensor);
    const Array plain =
        type.quantized() ? random.codes({type.dtype, type.shape, type.quant}) : random.floats(type.shape);
    inputs.push_back(plain.in_layout(type.layout));
  }
  return inputs;
}

TensorId random_layer(Builder& build, Random& random, const Operator& op, TensorId source,
                      const Shape& filter_shape, DataType filter_type, const Encoding& result,
                      std::optional<TensorId> residual) {
  const int64_t outputs = filter_shape[0];
  const float extent = 2 / std::sqrt(static_cast<float>(split_at(filter_shape, 0).inner));
  Array filter;
  Array bias;
  if (is_quantized(filter_type)) {
    Quantization quant = random_encoding(random, filter_type, outputs, 0, extent).quant;
    if (info(filter_type).lowest_code < 0) quant.zero_points.assign(quant.zero_points.size(), 0);
    filter = random.codes({filter_type, filter_shape, quant});
    const Quantization bias_quant = bias_quantization(build.type(source).quant, quant);
    bias = quantize(random.floats({outputs}, -0.2F, 0.2F), DataType::QS32, bias_quant);
  } else {
    filter = random.floats(filter_shape, -extent, extent);
    bias = random.floats({outputs}, -0.2F, 0.2F);
  }
  std::vector<TensorId> inputs = {source, build.constant(filter), build.constant(bias)};
  if (residual) inputs.push_back(*residual);
  return build.add(op, inputs, result);
}

std::string check_against_reference(const Graph& graph, std::span<const Array> inputs, Match match,
                                    const std::string& algorithm) {
  constexpr double kFloatDecibels = 100;
  INFO(summary(graph));
  verify(graph);
  const std::vector<Array> expected = reference::run(graph, inputs);
  std::string algorithms;
  for (const kernels::KernelSet& set : sets_to_test()) {
    runtime::FilterCache filters;
    const runtime::PlanOptions alone = {&set, 1, algorithm};
    const runtime::PlanOptions shared = {&set, 3, algorithm};
    const runtime::Plan plan(graph, alone, filters);
    for (const runtime::Step& step : plan.steps()) algorithms += step.algorithm + " ";
    INFO(algorithms);
    const std::vector<Array> outputs =
        run_plan(plan, graph, inputs, [](const runtime::Plan& all) { all.run(); });
    if (match == Match::Exactly) {
      REQUIRE((outputs == expected));
    } else {
      REQUIRE(sqnr(expected, outputs) > kFloatDecibels);
    }
    REQUIRE((run_plan(runtime::Plan(graph, shared, filters), graph, inputs, run_tasks_backwards) == outputs));
  }
  return algorithms;
}

}  // namespace qport::test
