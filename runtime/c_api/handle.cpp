#include "runtime/c_api/handle.h"

#include <algorithm>
#include <new>

#include "runtime/reference/reference.h"
#include "support/messages.h"

namespace qport::c_api {
namespace {

std::string& last_error() {
  thread_local std::string message;
  return message;
}

std::vector<qport_port> describe_ports(const Graph& graph, const std::vector<Port>& ports) {
  std::vector<qport_port> described;
  for (const Port& port : ports) {
    const Shape& shape = graph.shape(port.tensor);
    described.push_back(
        {port.name.c_str(), {shape.size(), shape.data()}, static_cast<size_t>(element_count(shape))});
  }
  return described;
}

// The same values in another type of the same shape.
Array converted(const Array& values, const TensorType& type) {
  if (values.type() == type) return values;
  if (type.quantized()) return quantize(values, type.dtype, type.quant).in_layout(type.layout);
  const Array plain = values.in_layout({});
  return reference::evaluate(Convert{}, {&plain, 1}, {type.dtype, type.shape, type.quant})
      .in_layout(type.layout);
}

}  // namespace

void AppExecutor::run(int workers, const Job& job) {
  if (parallel_for_ == nullptr) return own_.run(workers, job);
  const auto task = [](void* work, size_t index) {
    (*static_cast<const Job*>(work))(static_cast<int>(index));
  };
  parallel_for_(pool_, task, const_cast<Job*>(&job), workers);
}

qport_status guarded(const std::function<void()>& action) noexcept {
  try {
    action();
    return QPORT_OK;
  } catch (const Refusal& refusal) {
    last_error() = refusal.what();
    return QPORT_REFUSED;
  } catch (const std::bad_alloc&) {
    last_error() = "out of memory";
    return QPORT_OUT_OF_MEMORY;
  } catch (const std::exception& error) {
    last_error() = error.what();
    return QPORT_INTERNAL_ERROR;
  }
}

void require_pointer(const void* pointer, const char* name) {
  require(pointer != nullptr, "'{}' is NULL", name);
}

void require_port(const std::vector<qport_port>& ports, size_t index) {
  require(index < ports.size(), "the index is {}, but the model has only {} such ports", index, ports.size());
}

}  // namespace qport::c_api

using namespace qport;

const char* qport_last_error(void) { return c_api::last_error().c_str(); }

qport_session::qport_session(Graph graph, int threads)
    : executor(std::make_shared<c_api::AppExecutor>()),
      session(std::move(graph), {.threads = threads, .executor = executor, .verified = true}) {
  start_afresh();
}

void qport_session::start_afresh() {
  const Graph& graph = session.graph();
  inputs = c_api::describe_ports(graph, graph.inputs);
  outputs = c_api::describe_ports(graph, graph.outputs);
  picture_inputs.clear();
  for (size_t index = 0; index < inputs.size(); ++index)
    picture_inputs.push_back(c_api::picture_input(graph, index));
  input_is_set.assign(inputs.size(), false);
  lent_outputs.assign(outputs.size(), std::nullopt);
  has_run = false;
  next_picture.reset();
  box_format.reset();
}

void qport_session::set_input(size_t index, std::span<const float> values) {
  const TensorType& type = session.graph().type(session.graph().inputs[index].tensor);
  const Array stored = c_api::converted(Array::borrow({.shape = type.shape}, std::as_bytes(values)), type);
  std::ranges::copy(stored.bytes(), session.input(index).begin());
  input_is_set[index] = true;
  if (next_picture && next_picture->input == index) next_picture.reset();
}

Array qport_session::output(size_t index) const {
  c_api::require_port(outputs, index);
  require(has_run, "there are no outputs yet; call qport_run first");
  const TensorType& type = session.graph().type(session.graph().outputs[index].tensor);
  return c_api::converted(Array::borrow(type, session.output(index)), {.shape = type.shape});
}
