#include "runtime/c_api/qport.h"

#include <algorithm>
#include <new>

#include "ir/file/qpm.h"
#include "runtime/reference/reference.h"
#include "runtime/session.h"
#include "support/limits.h"
#include "support/messages.h"

struct qport_session {
  qport::Session session;
  std::vector<qport_port> inputs;
  std::vector<qport_port> outputs;
  std::vector<bool> input_is_set;
  bool has_run = false;
};

namespace qport {
namespace {

std::string& last_error() {
  thread_local std::string message;
  return message;
}

// No exception may cross into C.
template <class Action>
qport_status guarded(Action&& action) noexcept {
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

std::vector<qport_port> describe_ports(const Graph& graph, const std::vector<Port>& ports) {
  std::vector<qport_port> described;
  for (const Port& port : ports) {
    const Shape& shape = graph.shape(port.tensor);
    described.push_back(
        {port.name.c_str(), {shape.size(), shape.data()}, static_cast<size_t>(element_count(shape))});
  }
  return described;
}

void start_afresh(qport_session& handle) {
  const Graph& graph = handle.session.graph();
  handle.inputs = describe_ports(graph, graph.inputs);
  handle.outputs = describe_ports(graph, graph.outputs);
  handle.input_is_set.assign(graph.inputs.size(), false);
  handle.has_run = false;
}

template <class Loader>
qport_status open(Loader&& load, int threads, qport_session** session) {
  return guarded([&] {
    require_pointer(session, "session");
    *session = nullptr;
    require(threads >= 0, "'threads' is {}, but must be 0 or more", threads);
    SessionOptions options;
    if (threads > 0) options.threads = threads;
    auto handle = std::make_unique<qport_session>(qport_session{Session(load(), options)});
    start_afresh(*handle);
    *session = handle.release();
  });
}

const qport_port* port_at(const std::vector<qport_port>& ports, size_t index) {
  return index < ports.size() ? &ports[index] : nullptr;
}

void require_buffer_fits(const std::vector<qport_port>& ports, size_t index, const float* values,
                         size_t count) {
  require(index < ports.size(), "the index is {}, but the model has only {} such ports", index, ports.size());
  require(count == ports[index].elements, "'{}' has {} elements, but 'count' is {}", ports[index].name,
          ports[index].elements, count);
  if (count > 0) require_pointer(values, "values");
}

// Copies values between two types of one shape.
void transfer(const TensorType& from, std::span<const std::byte> source, const TensorType& to,
              std::span<std::byte> destination) {
  const Array plain = Array::borrow(from, source).in_layout({});
  const Array converted = reference::evaluate(Convert{}, {&plain, 1}, {to.dtype, to.shape, to.quant});
  const Array stored = converted.in_layout(to.layout);
  std::ranges::copy(stored.bytes(), destination.begin());
}

bool is_plain_float(const TensorType& type) { return type.dtype == DataType::F32 && type.layout == Layout{}; }

}  // namespace
}  // namespace qport

using namespace qport;

const char* qport_version(void) { return QPORT_VERSION; }

const char* qport_last_error(void) { return last_error().c_str(); }

qport_status qport_open_file(const char* path, int threads, qport_session** session) {
  const auto load = [&] {
    require_pointer(path, "path");
    return load_qpm(path);
  };
  return open(load, threads, session);
}

qport_status qport_open_memory(const void* bytes, size_t size, int threads, qport_session** session) {
  const auto load = [&] {
    require_pointer(bytes, "bytes");
    require(size <= kMaxFileBytes, "the model has {} bytes, and the limit is {}", size, kMaxFileBytes);
    const auto* first = static_cast<const std::byte*>(bytes);
    const auto copy = std::make_shared<const std::vector<std::byte>>(first, first + size);
    return parse_qpm({*copy, copy});
  };
  return open(load, threads, session);
}

void qport_close(qport_session* session) { delete session; }

size_t qport_input_count(const qport_session* session) { return session ? session->inputs.size() : 0; }

size_t qport_output_count(const qport_session* session) { return session ? session->outputs.size() : 0; }

const qport_port* qport_input(const qport_session* session, size_t index) {
  return session ? port_at(session->inputs, index) : nullptr;
}

const qport_port* qport_output(const qport_session* session, size_t index) {
  return session ? port_at(session->outputs, index) : nullptr;
}

qport_status qport_set_input(qport_session* session, size_t index, const float* values, size_t count) {
  return guarded([&] {
    require_pointer(session, "session");
    require_buffer_fits(session->inputs, index, values, count);
    const Graph& graph = session->session.graph();
    const TensorType& type = graph.type(graph.inputs[index].tensor);
    const std::span<const std::byte> source = std::as_bytes(std::span(values, count));
    if (is_plain_float(type)) {
      std::ranges::copy(source, session->session.input(index).begin());
    } else {
      transfer({.shape = type.shape}, source, type, session->session.input(index));
    }
    session->input_is_set[index] = true;
  });
}

qport_status qport_run(qport_session* session) {
  return guarded([&] {
    require_pointer(session, "session");
    for (size_t index = 0; index < session->inputs.size(); ++index) {
      require(session->input_is_set[index], "the input '{}' has no values; call qport_set_input first",
              session->inputs[index].name);
    }
    session->has_run = false;
    session->session.run();
    session->has_run = true;
  });
}

qport_status qport_get_output(const qport_session* session, size_t index, float* values, size_t count) {
  return guarded([&] {
    require_pointer(session, "session");
    require_buffer_fits(session->outputs, index, values, count);
    require(session->has_run, "there are no outputs yet; call qport_run first");
    const Graph& graph = session->session.graph();
    const TensorType& type = graph.type(graph.outputs[index].tensor);
    const std::span<std::byte> destination = std::as_writable_bytes(std::span(values, count));
    if (is_plain_float(type)) {
      std::ranges::copy(session->session.output(index), destination.begin());
    } else {
      transfer(type, session->session.output(index), {.shape = type.shape}, destination);
    }
  });
}

qport_status qport_resize(qport_session* session, const qport_shape* shapes, size_t count) {
  return guarded([&] {
    require_pointer(session, "session");
    require_pointer(shapes, "shapes");
    require(count == session->inputs.size(), "'count' is {}, but the model has {} inputs", count,
            session->inputs.size());
    std::vector<Shape> input_shapes;
    for (const qport_shape& shape : std::span(shapes, count)) {
      require(shape.rank <= kMaxRank, "a shape has rank {}, and the limit is {}", shape.rank, kMaxRank);
      if (shape.rank > 0) require_pointer(shape.sizes, "sizes");
      input_shapes.emplace_back(shape.sizes, shape.sizes + shape.rank);
    }
    session->session.resize(input_shapes);
    start_afresh(*session);
  });
}
