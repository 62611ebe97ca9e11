// The calls that compile and run a model. An app may pass weights, settings and sizes as inputs, so the model
// becomes a graph only at execution; the session is kept for as long as those stay the same.
#include <algorithm>
#include <cstring>
#include <mutex>

#include "exporters/nnapi/host/library.h"
#include "exporters/nnapi/reader/to_graph.h"
#include "exporters/nnapi/validator.h"
#include "runtime/session.h"

namespace qport::nnapi::host {
namespace {

// An input or an output of one execution. A null buffer leaves it out.
template <class Byte>
struct Argument {
  Operand operand;
  std::span<Byte> buffer;
  std::shared_ptr<void> mapping;
  bool is_set = false;
};
using Input = Argument<const std::byte>;
using Output = Argument<std::byte>;

class Engine {
 public:
  explicit Engine(std::shared_ptr<const Model> model)
      : model_(std::move(model)), parameters_(find_parameters(*model_)) {}

  const Model& model() const { return *model_; }

  std::vector<Array> run(const std::vector<Input>& inputs) {
    std::vector<Array> data;
    std::vector<Operand> given;
    for (size_t i = 0; i < inputs.size(); ++i) {
      Operand& operand = given.emplace_back(inputs[i].operand);
      operand.omitted = !inputs[i].buffer.data();
      if (operand.omitted) continue;
      const Array values = decode(operand, inputs[i].buffer);
      if (parameters_[model_->inputs[i]]) {
        operand.value = encode(operand, values);
      } else {
        data.push_back(values);
      }
    }
    const std::lock_guard lock(mutex_);
    if (!session_ || given != prepared_for_) prepare(given);
    return session_->run(data);
  }

 private:
  void prepare(const std::vector<Operand>& given) {
    session_.reset();
    Model bound = *model_;
    for (size_t i = 0; i < given.size(); ++i) bound.operands[bound.inputs[i]] = given[i];
    std::erase_if(bound.inputs,
                  [&](OperandId id) { return bound.operands[id].omitted || bound.operands[id].value; });
    session_.emplace(to_graph(bound));
    prepared_for_ = given;
  }

  std::shared_ptr<const Model> model_;
  std::vector<bool> parameters_;
  std::mutex mutex_;
  std::optional<Session> session_;
  std::vector<Operand> prepared_for_;
};

}  // namespace
}  // namespace qport::nnapi::host

using namespace qport;
using namespace qport::nnapi;
using namespace qport::nnapi::host;

struct ANeuralNetworksCompilation {
  std::shared_ptr<Engine> engine;
  bool finished = false;
};

struct ANeuralNetworksExecution {
  std::shared_ptr<Engine> engine;
  std::vector<Input> inputs;
  std::vector<Output> outputs;
  bool reusable = false;
  bool started = false;
  std::vector<Shape> output_shapes;  // of the last computation, unless it failed
};

struct ANeuralNetworksEvent {
  int result;
};

namespace {

void require_unfinished(const ANeuralNetworksCompilation* compilation) {
  require_state(!given(compilation).finished, "the compilation is finished, and cannot be changed");
}

ANeuralNetworksExecution& unstarted(ANeuralNetworksExecution* execution) {
  require_state(!given(execution).started, "the execution has started, and cannot be changed");
  return *execution;
}

// A type given with an argument may only fill in unknown sizes.
Operand refined(Operand operand, const ANeuralNetworksOperandType* type) {
  if (!type) return operand;
  const Operand exact = operand_from(*type);
  require(exact.type == operand.type && exact.scale == operand.scale &&
              exact.zero_point == operand.zero_point && operand.allows_shape(exact.shape),
          "the given type is not the operand's");
  operand.shape = exact.shape;
  return operand;
}

template <class Byte>
void set_argument(std::vector<Argument<Byte>>& arguments, int32_t index,
                  const ANeuralNetworksOperandType* type, std::span<Byte> buffer,
                  std::shared_ptr<void> mapping = {}) {
  require(index >= 0 && index < std::ssize(arguments), "the index is {}, but the model lists {}", index,
          arguments.size());
  require_state(!arguments[index].is_set, "the argument is set already");
  const Operand operand = refined(arguments[index].operand, type);
  if (buffer.data() && operand.has_known_shape()) {
    require(buffer.size() == operand.bytes(), "the buffer has {} bytes, but the operand takes {}",
            buffer.size(), operand.bytes());
  } else {
    require(!buffer.data() || !std::is_const_v<Byte>, "the input's shape is not known; give its type");
  }
  arguments[index] = {operand, buffer, std::move(mapping), true};
}

std::vector<Array> run_engine(ANeuralNetworksExecution& execution) {
  try {
    return execution.engine->run(execution.inputs);
  } catch (const Refusal& refusal) {
    throw Failure(ANEURALNETWORKS_OP_FAILED, refusal.what());
  }
}

void start(ANeuralNetworksExecution& execution) {
  require_state(!execution.started || execution.reusable,
                "an execution runs once, unless it is made reusable");
  require(std::ranges::all_of(execution.inputs, &Input::is_set) &&
              std::ranges::all_of(execution.outputs, &Output::is_set),
          "not every input and output is set");
  execution.started = true;
  execution.output_shapes.clear();
}

void compute(ANeuralNetworksExecution& execution) {
  const std::vector<Array> results = run_engine(execution);
  for (const Array& result : results) execution.output_shapes.push_back(result.shape());
  for (size_t i = 0; i < results.size(); ++i) {
    const Output& output = execution.outputs[i];
    if (!output.buffer.data()) continue;
    if (!output.operand.allows_shape(results[i].shape())) {
      throw Failure(ANEURALNETWORKS_OP_FAILED,
                    text("output {} has shape {}", i, to_string(results[i].shape())));
    }
    const Array bytes = encode(output.operand, results[i]);
    if (bytes.bytes().size() > output.buffer.size()) {
      throw Failure(ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE,
                    text("output {} needs {} bytes", i, bytes.bytes().size()));
    }
    std::memcpy(output.buffer.data(), bytes.bytes().data(), bytes.bytes().size());
  }
}

const Shape& output_shape(const ANeuralNetworksExecution* execution, int32_t index) {
  require_state(!given(execution).output_shapes.empty(), "the execution has not been computed");
  require(index >= 0 && index < std::ssize(execution->output_shapes), "there is no output {}", index);
  return execution->output_shapes[index];
}

}  // namespace

int ANeuralNetworksCompilation_create(ANeuralNetworksModel* model, ANeuralNetworksCompilation** compilation) {
  return guarded(__func__, [&] {
    given(compilation) = nullptr;
    require_state(given(model).finished, "the model is not finished");
    *compilation = new ANeuralNetworksCompilation{std::make_shared<Engine>(model->model)};
  });
}

int ANeuralNetworksCompilation_createForDevices(ANeuralNetworksModel* model,
                                                const ANeuralNetworksDevice* const* devices,
                                                uint32_t device_count,
                                                ANeuralNetworksCompilation** compilation) {
  const int result = guarded(__func__, [&] { check_devices(devices, device_count); });
  return result == ANEURALNETWORKS_NO_ERROR ? ANeuralNetworksCompilation_create(model, compilation) : result;
}

void ANeuralNetworksCompilation_free(ANeuralNetworksCompilation* compilation) { delete compilation; }

int ANeuralNetworksCompilation_setPreference(ANeuralNetworksCompilation* compilation, int32_t preference) {
  return guarded(__func__, [&] {
    require_unfinished(compilation);
    require(preference >= 0 && preference <= ANEURALNETWORKS_PREFER_SUSTAINED_SPEED,
            "there is no preference {}", preference);
  });
}

int ANeuralNetworksCompilation_setCaching(ANeuralNetworksCompilation* compilation, const char* folder,
                                          const uint8_t* token) {
  return guarded(__func__, [&] {
    given(folder);
    given(token);
    require_unfinished(compilation);
  });
}

int ANeuralNetworksCompilation_finish(ANeuralNetworksCompilation* compilation) {
  return guarded(__func__, [&] {
    require_unfinished(compilation);
    compilation->finished = true;
  });
}

int ANeuralNetworksExecution_create(ANeuralNetworksCompilation* compilation,
                                    ANeuralNetworksExecution** execution) {
  return guarded(__func__, [&] {
    given(execution) = nullptr;
    require_state(given(compilation).finished, "the compilation is not finished");
    ANeuralNetworksExecution created = {compilation->engine};
    const Model& model = created.engine->model();
    for (const OperandId id : model.inputs) created.inputs.push_back({model.operands[id]});
    for (const OperandId id : model.outputs) created.outputs.push_back({model.operands[id]});
    *execution = new ANeuralNetworksExecution(std::move(created));
  });
}

void ANeuralNetworksExecution_free(ANeuralNetworksExecution* execution) { delete execution; }

int ANeuralNetworksExecution_setReusable(ANeuralNetworksExecution* execution, bool reusable) {
  return guarded(__func__, [&] { unstarted(execution).reusable = reusable; });
}

int ANeuralNetworksExecution_setInput(ANeuralNetworksExecution* execution, int32_t index,
                                      const ANeuralNetworksOperandType* type, const void* buffer,
                                      size_t length) {
  return guarded(__func__, [&] {
    if (length > 0) given(static_cast<const std::byte*>(buffer));
    set_argument(unstarted(execution).inputs, index, type, {static_cast<const std::byte*>(buffer), length});
  });
}

int ANeuralNetworksExecution_setOutput(ANeuralNetworksExecution* execution, int32_t index,
                                       const ANeuralNetworksOperandType* type, void* buffer, size_t length) {
  return guarded(__func__, [&] {
    if (length > 0) given(static_cast<std::byte*>(buffer));
    set_argument(unstarted(execution).outputs, index, type, {static_cast<std::byte*>(buffer), length});
  });
}

int ANeuralNetworksExecution_setInputFromMemory(ANeuralNetworksExecution* execution, int32_t index,
                                                const ANeuralNetworksOperandType* type,
                                                const ANeuralNetworksMemory* memory, size_t offset,
                                                size_t length) {
  return guarded(__func__, [&] {
    const std::span<const std::byte> buffer = part_of(given(memory), offset, length);
    set_argument(unstarted(execution).inputs, index, type, buffer, memory->mapping);
  });
}

int ANeuralNetworksExecution_setOutputFromMemory(ANeuralNetworksExecution* execution, int32_t index,
                                                 const ANeuralNetworksOperandType* type,
                                                 const ANeuralNetworksMemory* memory, size_t offset,
                                                 size_t length) {
  return guarded(__func__, [&] {
    require(given(memory).writable, "the memory was not created with PROT_WRITE");
    set_argument(unstarted(execution).outputs, index, type, part_of(*memory, offset, length),
                 memory->mapping);
  });
}

int ANeuralNetworksExecution_compute(ANeuralNetworksExecution* execution) {
  return guarded(__func__, [&] {
    start(given(execution));
    compute(*execution);
  });
}

int ANeuralNetworksExecution_startCompute(ANeuralNetworksExecution* execution, ANeuralNetworksEvent** event) {
  const char* call = __func__;
  return guarded(call, [&] {
    given(event) = nullptr;
    start(given(execution));
    *event = new ANeuralNetworksEvent{guarded(call, [&] { compute(*execution); })};
  });
}

int ANeuralNetworksExecution_getOutputOperandRank(ANeuralNetworksExecution* execution, int32_t index,
                                                  uint32_t* rank) {
  return guarded(__func__, [&] { given(rank) = output_shape(execution, index).size(); });
}

int ANeuralNetworksExecution_getOutputOperandDimensions(ANeuralNetworksExecution* execution, int32_t index,
                                                        uint32_t* dimensions) {
  return guarded(__func__, [&] { std::ranges::copy(output_shape(execution, index), &given(dimensions)); });
}

int ANeuralNetworksEvent_wait(ANeuralNetworksEvent* event) {
  return event ? event->result : ANEURALNETWORKS_UNEXPECTED_NULL;
}

void ANeuralNetworksEvent_free(ANeuralNetworksEvent* event) { delete event; }
