// The host library through its C calls, against answers worked out from NNAPI's definition.
#include <android/NeuralNetworks.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <catch2/catch.hpp>

#include "test/common/helpers.h"

namespace qport::test {
namespace {

constexpr int kOk = ANEURALNETWORKS_NO_ERROR;
constexpr int32_t kCodes = ANEURALNETWORKS_TENSOR_QUANT8_ASYMM_SIGNED;
constexpr int32_t kFloats = ANEURALNETWORKS_TENSOR_FLOAT32;
using Ids = std::vector<uint32_t>;

class App {
 public:
  App() { REQUIRE(ANeuralNetworksModel_create(&model) == kOk); }
  App(const App&) = delete;
  App& operator=(const App&) = delete;
  ~App() {
    ANeuralNetworksExecution_free(execution);
    ANeuralNetworksCompilation_free(compilation);
    ANeuralNetworksModel_free(model);
  }

  int try_operand(int32_t code, const Ids& shape, float scale = 0, int32_t zero_point = 0) {
    const ANeuralNetworksOperandType type = {code, static_cast<uint32_t>(shape.size()), shape.data(), scale,
                                             zero_point};
    return ANeuralNetworksModel_addOperand(model, &type);
  }
  uint32_t operand(int32_t code, const Ids& shape, float scale = 0, int32_t zero_point = 0) {
    REQUIRE(try_operand(code, shape, scale, zero_point) == kOk);
    return count_++;
  }
  template <class T>
  uint32_t constant(uint32_t id, const std::vector<T>& values) {
    REQUIRE(ANeuralNetworksModel_setOperandValue(model, id, values.data(), values.size() * sizeof(T)) == kOk);
    return id;
  }
  // The operands, followed by INT32 settings.
  int operation(int32_t code, Ids inputs, const std::vector<int32_t>& settings, uint32_t output) {
    for (const int32_t value : settings)
      inputs.push_back(constant(operand(ANEURALNETWORKS_INT32, {}), std::vector{value}));
    return ANeuralNetworksModel_addOperation(model, code, inputs.size(), inputs.data(), 1, &output);
  }

  int finish(const Ids& inputs, uint32_t output) {
    REQUIRE(ANeuralNetworksModel_identifyInputsAndOutputs(model, inputs.size(), inputs.data(), 1, &output) ==
            kOk);
    if (const int result = ANeuralNetworksModel_finish(model)) return result;
    REQUIRE(ANeuralNetworksCompilation_create(model, &compilation) == kOk);
    return ANeuralNetworksCompilation_finish(compilation);
  }

  template <class T>
  int run(const std::vector<std::vector<T>>& inputs, std::vector<T>& output) {
    ANeuralNetworksExecution_free(execution);
    REQUIRE(ANeuralNetworksExecution_create(compilation, &execution) == kOk);
    for (size_t i = 0; i < inputs.size(); ++i) {
      REQUIRE(ANeuralNetworksExecution_setInput(execution, i, nullptr, inputs[i].data(),
                                                inputs[i].size() * sizeof(T)) == kOk);
    }
    REQUIRE(ANeuralNetworksExecution_setOutput(execution, 0, nullptr, output.data(),
                                               output.size() * sizeof(T)) == kOk);
    return ANeuralNetworksExecution_compute(execution);
  }

  ANeuralNetworksModel* model = nullptr;
  ANeuralNetworksCompilation* compilation = nullptr;
  ANeuralNetworksExecution* execution = nullptr;

 private:
  uint32_t count_ = 0;
};

// Four rows through one weight of 1, with a multiplier of 1/4.
int run_quarter(float bias_scale, std::vector<int8_t>& output) {
  App app;
  const Ids inputs = {app.operand(kCodes, {4, 1}, 0.5F),
                      app.constant<int8_t>(app.operand(kCodes, {1, 1}, 0.5F), {1}),
                      app.constant<int32_t>(app.operand(ANEURALNETWORKS_TENSOR_INT32, {1}, bias_scale), {0})};
  const uint32_t result = app.operand(kCodes, {4, 1}, 1);
  REQUIRE(app.operation(ANEURALNETWORKS_FULLY_CONNECTED, inputs, {0}, result) == kOk);
  REQUIRE(app.finish({inputs[0]}, result) == kOk);
  return app.run<int8_t>({{1, 2, 5, -6}}, output);
}

TEST_CASE("the host rounds twice, as Android does", "[targets]") {
  std::vector<int8_t> output(4);
  REQUIRE(run_quarter(0.25F, output) == kOk);
  // 5 / 4 becomes 2.5, then 3, then 1.5, then 2.
  CHECK(output == std::vector<int8_t>{1, 1, 2, -2});
}

TEST_CASE("a wrong bias scale builds and compiles, and fails at execution", "[targets]") {
  std::vector<int8_t> output(4);
  CHECK(run_quarter(0.25F * (1 + 5e-7F), output) == kOk);
  CHECK(run_quarter(0.25F * (1 + 2e-6F), output) == ANEURALNETWORKS_OP_FAILED);
}

TEST_CASE("SAME padding puts the odd cell last, and weights may change between executions", "[targets]") {
  App app;
  const Ids inputs = {app.operand(kFloats, {1, 1, 3, 1}), app.operand(kFloats, {1, 1, 2, 1}),
                      app.constant<float>(app.operand(kFloats, {1}), {0})};
  const uint32_t result = app.operand(kFloats, {1, 1, 3, 1});
  REQUIRE(app.operation(ANEURALNETWORKS_CONV_2D, inputs, {ANEURALNETWORKS_PADDING_SAME, 1, 1, 0}, result) ==
          kOk);
  REQUIRE(app.finish({inputs[0], inputs[1]}, result) == kOk);
  std::vector<float> output(3);
  REQUIRE(app.run<float>({{1, 2, 3}, {1, 10}}, output) == kOk);
  CHECK(output == std::vector<float>{21, 32, 3});
  REQUIRE(app.run<float>({{1, 2, 3}, {2, 0}}, output) == kOk);
  CHECK(output == std::vector<float>{2, 4, 6});
  CHECK(ANeuralNetworksExecution_compute(app.execution) == ANEURALNETWORKS_BAD_STATE);
}

TEST_CASE("bad operands and operations are refused while building", "[targets]") {
  constexpr int kBad = ANEURALNETWORKS_BAD_DATA;
  App app;
  CHECK(app.try_operand(kCodes, {2}, 0) == kBad);
  CHECK(app.try_operand(kCodes, {2}, 1, 128) == kBad);
  CHECK(app.try_operand(ANEURALNETWORKS_INT32, {1}) == kBad);
  CHECK(ANeuralNetworksModel_addOperand(app.model, nullptr) == ANEURALNETWORKS_UNEXPECTED_NULL);

  const uint32_t codes = app.operand(kCodes, {2}, 0.5F);
  const uint32_t floats = app.operand(kFloats, {2});
  const uint32_t deep = app.operand(kFloats, {1, 1, 1, 1, 2});
  CHECK(app.operation(ANEURALNETWORKS_ADD, {codes, floats}, {0}, codes) == kBad);
  CHECK(app.operation(ANEURALNETWORKS_ADD, {floats, floats}, {}, floats) == kBad);
  CHECK(app.operation(ANEURALNETWORKS_ADD, {deep, deep}, {0}, deep) == kBad);
  CHECK(app.operation(ANEURALNETWORKS_MUL, {codes, codes}, {0}, app.operand(kCodes, {2}, 0.25F)) == kBad);
  CHECK(app.operation(ANEURALNETWORKS_RELU, {99}, {}, floats) == kBad);
  CHECK(ANeuralNetworksModel_setOperandValue(app.model, floats, &kBad, sizeof kBad) == kBad);
  CHECK(ANeuralNetworksCompilation_create(app.model, &app.compilation) == ANEURALNETWORKS_BAD_STATE);
}

TEST_CASE("operations may come in any order, but not in a cycle", "[targets]") {
  const bool cycle = GENERATE(false, true);
  App app;
  const Ids ids = {app.operand(kFloats, {2}), app.operand(kFloats, {2}), app.operand(kFloats, {2})};
  REQUIRE(app.operation(ANEURALNETWORKS_RELU, {ids[1]}, {}, ids[2]) == kOk);
  REQUIRE(app.operation(ANEURALNETWORKS_NEG, {cycle ? ids[2] : ids[0]}, {}, ids[1]) == kOk);
  REQUIRE(app.finish({ids[0]}, ids[2]) == (cycle ? ANEURALNETWORKS_BAD_DATA : kOk));
  if (cycle) return;
  std::vector<float> output(2);
  REQUIRE(app.run<float>({{-3, 4}}, output) == kOk);
  CHECK(output == std::vector<float>{3, 0});
}

TEST_CASE("constants may come from a file, and an unknown output size is reported", "[targets]") {
  const ScratchFolder scratch;
  const std::vector<float> stored = {0, 10, 20};
  write_file(scratch / "weights", std::as_bytes(std::span(stored)));
  const int file = open((scratch / "weights").c_str(), O_RDONLY);
  ANeuralNetworksMemory* memory = nullptr;
  REQUIRE(ANeuralNetworksMemory_createFromFd(12, PROT_READ, file, 0, &memory) == kOk);
  close(file);

  App app;
  const Ids ids = {app.operand(kFloats, {2}), app.operand(kFloats, {2}), app.operand(kFloats, {0})};
  CHECK(ANeuralNetworksModel_setOperandValueFromMemory(app.model, ids[1], memory, 8, 8) ==
        ANEURALNETWORKS_BAD_DATA);
  REQUIRE(ANeuralNetworksModel_setOperandValueFromMemory(app.model, ids[1], memory, 4, 8) == kOk);
  REQUIRE(app.operation(ANEURALNETWORKS_ADD, {ids[0], ids[1]}, {0}, ids[2]) == kOk);
  REQUIRE(app.finish({ids[0]}, ids[2]) == kOk);

  std::vector<float> output(1);
  CHECK(app.run<float>({{1, 2}}, output) == ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE);
  uint32_t size = 0;
  ANeuralNetworksExecution_getOutputOperandDimensions(app.execution, 0, &size);
  output.resize(size);
  REQUIRE(app.run<float>({{1, 2}}, output) == kOk);
  CHECK(output == std::vector<float>{11, 22});
  ANeuralNetworksMemory_free(memory);
}

}  // namespace
}  // namespace qport::test
