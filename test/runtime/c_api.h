// What the tests of the C API share.
#pragma once

#include <catch2/catch.hpp>
#include <memory>
#include <vector>

#include "ir/file/qpm.h"
#include "runtime/c_api/qport.h"

namespace qport::test::c_api {

using Handle = std::unique_ptr<qport_session, decltype(&qport_close)>;
using Floats = std::vector<float>;

inline Handle open_graph(const Graph& graph, int threads = 1) {
  const std::vector<std::byte> bytes = serialize_qpm(graph);
  qport_session* session = nullptr;
  REQUIRE(qport_open_memory(bytes.data(), bytes.size(), threads, &session) == QPORT_OK);
  return {session, qport_close};
}

inline Floats output(const Handle& session, size_t index) {
  Floats values(qport_output(session.get(), index)->elements);
  REQUIRE(qport_get_output(session.get(), index, values.data(), values.size()) == QPORT_OK);
  return values;
}

inline void check_refused(qport_status status, const std::string& cause) {
  CHECK(status == QPORT_REFUSED);
  CHECK_THAT(qport_last_error(), Catch::Contains(cause));
}

}  // namespace qport::test::c_api
