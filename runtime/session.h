// Runs a graph. A session prepares once and can then run many times, on one caller's thread at a time.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "support/executor.h"

namespace qport {

// Sees a tensor just after it is computed. The array is plain or NHWC, and is valid only during the call.
using Observer = std::function<void(TensorId, const Array&)>;

struct SessionOptions {
  std::optional<int> threads;  // default: thread_count()
  std::string isa;             // default: the best that this CPU has; "reference" forces the plain path
  std::string algorithm;       // forces a convolution algorithm on the layers that can use it
  Observer observer;           // called for each input and for every node's result
  std::shared_ptr<Executor> executor;  // default: a pool of the session's own
  bool verified = false;               // the caller has just verified the graph, as loading a .qpm does
};

// How one node is run.
struct LayerProfile {
  std::string name;
  std::string label;
  std::string algorithm;
  int64_t multiply_accumulates = 0;
  size_t workspace_bytes = 0;
  double milliseconds = 0;
};

// The names that SessionOptions::isa takes on this CPU, best first. The last is "reference".
std::vector<std::string> available_isas();
// The names that SessionOptions::algorithm takes, in any letter case.
std::vector<std::string> available_algorithms();

class Session {
 public:
  explicit Session(Graph graph, const SessionOptions& options = {});
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  const Graph& graph() const;
  std::string isa() const;
  // The arena of its tensors, and the threads' workspaces.
  int64_t working_bytes() const;

  // The buffers, in the ports' own types and layouts. They stay in place until resize().
  // A run leaves the inputs as they are.
  std::span<std::byte> input(size_t index);
  std::span<const std::byte> output(size_t index) const;
  void run();

  // Copies in, runs and copies out. Refuses arrays that do not have the ports' types.
  std::vector<Array> run(std::span<const Array> inputs);

  // Runs once, timing each step.
  std::vector<LayerProfile> profile();

  // Plans again for other input shapes, keeping the packed weights. A refusal leaves the session as it was.
  void resize(std::span<const Shape> input_shapes);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace qport
