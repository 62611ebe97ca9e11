// Ports, values and runs.
#include "runtime/c_api/qport.h"

#include <algorithm>

#include "runtime/c_api/handle.h"
#include "support/limits.h"
#include "support/messages.h"

namespace qport::c_api {
namespace {

const qport_port* port_at(const std::vector<qport_port>& ports, size_t index) {
  return index < ports.size() ? &ports[index] : nullptr;
}

void require_buffer_fits(const std::vector<qport_port>& ports, size_t index, const float* values,
                         size_t count) {
  require_port(ports, index);
  require(count == ports[index].elements, "'{}' has {} elements, but 'count' is {}", ports[index].name,
          ports[index].elements, count);
  if (count > 0) require_pointer(values, "values");
}

}  // namespace
}  // namespace qport::c_api

using namespace qport;
using namespace qport::c_api;

const char* qport_version(void) { return QPORT_VERSION; }

qport_status qport_use_pool(qport_session* session, qport_parallel_for parallel_for, void* pool) {
  return guarded([&] {
    require_pointer(session, "session");
    session->executor->use(parallel_for, pool);
  });
}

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
    session->set_input(index, {values, count});
  });
}

qport_status qport_run(qport_session* session) {
  return guarded([&] {
    require_pointer(session, "session");
    for (size_t index = 0; index < session->inputs.size(); ++index) {
      require(session->input_is_set[index],
              "the input '{}' has no values; call qport_set_input or qport_set_picture first",
              session->inputs[index].name);
    }
    session->has_run = false;
    std::ranges::fill(session->lent_outputs, std::nullopt);
    session->run_picture = session->next_picture;
    session->session.run();
    session->has_run = true;
  });
}

qport_status qport_get_output(const qport_session* session, size_t index, float* values, size_t count) {
  return guarded([&] {
    require_pointer(session, "session");
    require_buffer_fits(session->outputs, index, values, count);
    const Array output = session->output(index);
    std::ranges::copy(output.values<float>(), values);
  });
}

qport_status qport_view_output(qport_session* session, size_t index, const float** values) {
  return guarded([&] {
    require_pointer(values, "values");
    *values = nullptr;
    require_pointer(session, "session");
    require_port(session->outputs, index);
    std::optional<Array>& lent = session->lent_outputs[index];
    if (!lent) lent = session->output(index);
    *values = lent->values<float>().data();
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
    session->start_afresh();
  });
}
