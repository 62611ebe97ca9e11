// What the C API's functions share: the state behind a qport_session, and the way from exceptions to
// statuses.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "runtime/c_api/qport.h"
#include "runtime/session.h"
#include "support/thread_pool.h"
#include "vision/box_format.h"

namespace qport::c_api {

// The app's pool once it has given one. Until then our own, whose threads start with the first run.
class AppExecutor final : public Executor {
 public:
  void use(qport_parallel_for parallel_for, void* pool) {
    parallel_for_ = parallel_for;
    pool_ = pool;
  }
  void run(int workers, const Job& job) override;

 private:
  ThreadPool own_;
  qport_parallel_for parallel_for_ = nullptr;
  void* pool_ = nullptr;
};

// How pictures reach one input.
struct PictureInput {
  Preprocessing steps;
  qport_preprocessing described;
};

// Nothing if the input takes no picture, or the file does not say how to normalize one.
std::optional<PictureInput> picture_input(const Graph& graph, size_t index);

struct GivenPicture {
  size_t input;
  Extent upright;
};

// No exception may cross into C. This keeps the message for qport_last_error().
qport_status guarded(const std::function<void()>& action) noexcept;

void require_pointer(const void* pointer, const char* name);
void require_port(const std::vector<qport_port>& ports, size_t index);

}  // namespace qport::c_api

struct qport_session {
  // The graph has been verified.
  qport_session(qport::Graph graph, int threads);

  // After opening and after resizing.
  void start_afresh();
  void set_input(size_t index, std::span<const float> values);
  // Plain floats. They are the runtime's own bytes unless the port has another type.
  qport::Array output(size_t index) const;

  std::shared_ptr<qport::c_api::AppExecutor> executor;
  qport::Session session;
  std::vector<qport_port> inputs;
  std::vector<qport_port> outputs;
  std::vector<std::optional<qport::c_api::PictureInput>> picture_inputs;
  std::vector<bool> input_is_set;
  std::vector<std::optional<qport::Array>> lent_outputs;
  bool has_run = false;
  std::optional<qport::c_api::GivenPicture> next_picture;
  std::optional<qport::c_api::GivenPicture> run_picture;  // the one that the outputs belong to
  std::optional<qport::BoxFormat> box_format;
};
