// A .tflite file whose structure has been verified. Only its first subgraph, the model itself, is read.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "exporters/litert/operations.h"
#include "ir/builder.h"
#include "support/files.h"

namespace qport::litert {

using TensorIndex = int32_t;
inline constexpr TensorIndex kLeftOut = -1;  // the format's mark for an optional input

struct FilePort {
  std::string name;
  TensorIndex tensor = 0;
};

struct FileOperator {
  Builtin code = Builtin::ADD;
  std::string type;  // the builtin's name, or the custom operator's
  std::vector<TensorIndex> inputs;
  std::vector<TensorIndex> outputs;
  const schema::Operator* stored = nullptr;
};

class File {
 public:
  explicit File(FileContent content);

  std::string_view content() const { return content_.text(); }
  const std::vector<FileOperator>& operators() const { return operators_; }
  const std::vector<FilePort>& inputs() const { return inputs_; }
  const std::vector<FilePort>& outputs() const { return outputs_; }
  // The bytes of a named buffer, or none.
  std::string_view metadata(std::string_view name) const;

  const schema::Tensor& tensor(TensorIndex index) const { return *tensors_[index]; }
  // No two are alike. A port has its name in the signature.
  const std::string& name(TensorIndex index) const { return names_[index]; }

  // As the IR has it: float16 is F32, truth values are I32, and plain bytes are codes of scale 1.
  Encoding encoding(TensorIndex index) const;
  // Nothing for a tensor that is computed.
  std::optional<Array> value(TensorIndex index);

 private:
  void read_operators(const schema::SubGraph& subgraph);
  void read_ports(const schema::SubGraph& subgraph);
  void name_tensors();
  std::vector<TensorIndex> indices(const flatbuffers::Vector<int32_t>* list, TensorIndex lowest);
  std::span<const std::byte> buffer(uint32_t index) const;

  FileContent content_;
  const schema::Model* model_ = nullptr;
  std::vector<const schema::Tensor*> tensors_;
  std::vector<std::string> names_;
  std::vector<FileOperator> operators_;
  std::vector<FilePort> inputs_;
  std::vector<FilePort> outputs_;
  // Tables may share their lists and buffers, so a small file could stand for any amount of work.
  size_t listed_ = 0;
  int64_t decoded_bytes_ = 0;
};

}  // namespace qport::litert
