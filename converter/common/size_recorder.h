// Notes, while a source model is lowered, how it follows its input sizes. ir/size_record.h says what for.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/size_record.h"

namespace qport {

class SizeRecorder {
 public:
  explicit SizeRecorder(const Graph& graph) : graph_(graph) {}

  // The source node that the notes from here on are for.
  void set_node(std::string name) { node_ = std::move(name); }

  // Whether a constant was computed from a tensor's sizes, and so would differ at another input size.
  bool follows_sizes(TensorId id) const { return from_sizes_.contains(id); }

  void note_sizes(TensorId sizes, TensorId of);
  // Call it before the node's operands lose their values.
  void note_folded(const Node& node);
  // `result` is a Reshape or Resize to the value of `sizes`.
  void note_followed(TensorId result, TensorId sizes) { followed_[result] = sizes; }
  // `result` is a Reshape whose axis i is made of the operand's next merged[i] axes.
  void note_regrouped(TensorId result, std::vector<int64_t> merged) {
    regrouped_[result] = std::move(merged);
  }

  // The lowering has built these into the graph.
  void tie_axis(TensorId id, int64_t axis);
  void tie_value(TensorId id);

  // Of the graph as it was lowered, before anything is removed from it.
  SizeRecord record() const;

 private:
  friend class RecordWriter;

  const Graph& graph_;
  std::string node_;
  std::map<TensorId, SizeStep> from_sizes_;  // here and in the ties, operands are tensors and not yet steps
  std::map<TensorId, Array> small_operands_;
  std::map<TensorId, TensorId> followed_;
  std::map<TensorId, std::vector<int64_t>> regrouped_;
  std::vector<SizeTie> ties_;
};

// Gives the record to the simplified graph, without the names of the tensors that are gone.
void attach_size_record(SizeRecord record, Graph& graph);

}  // namespace qport
