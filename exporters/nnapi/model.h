// An NNAPI model as plain data. The writer builds one from a graph, and the host library from an app's calls.
#pragma once

#include <android/NeuralNetworks.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/array.h"
#include "passes/shapes.h"

namespace qport::nnapi {

using OperandId = uint32_t;

inline constexpr int kOldestApiLevel = 29;  // the first with filters that have a scale per channel
inline constexpr int kDefaultApiLevel = 30;

// How filters are stored, in terms of the IR's [O, I, H, W].
inline constexpr Layout kFilterLayout = kNhwc;
inline constexpr Layout kDepthwiseFilterLayout = {.order = {1, 2, 3, 0}};

struct OperandKind {
  int32_t code;
  std::string_view name;  // without ANEURALNETWORKS_
  bool is_tensor;
  size_t element_bytes;
  DataType dtype;  // in the IR, where a truth value is I32
};

// Refuses a code that the host does not have.
const OperandKind& operand_kind(int32_t code);

struct Operand {
  int32_t type = ANEURALNETWORKS_TENSOR_FLOAT32;
  Shape shape;  // a size of 0 is unknown, and so is a tensor's rank of 0
  float scale = 0;
  int32_t zero_point = 0;
  int64_t channel_axis = 0;
  std::vector<float> channel_scales;
  std::optional<Array> value;  // a constant's bytes, from raw_bytes()
  bool omitted = false;        // an optional argument that was left out

  bool has_known_shape() const;
  bool allows_shape(const Shape& exact) const;
  size_t bytes() const;
  TensorType tensor_type() const;
  bool operator==(const Operand&) const = default;
};

struct Operation {
  int32_t code = 0;
  std::vector<OperandId> inputs;
  std::vector<OperandId> outputs;
  std::string name;  // of the node that it came from; NNAPI itself has no names
};

struct Model {
  std::vector<Operand> operands;
  std::vector<Operation> operations;
  std::vector<OperandId> inputs;
  std::vector<OperandId> outputs;
};

// An operand's bytes need not be aligned, so they are held without a type.
Array raw_bytes(std::span<const std::byte> bytes, std::shared_ptr<const void> owner = {});

// Between an operand's bytes and the IR's values.
Array decode(const Operand& operand, std::span<const std::byte> bytes);
Array encode(const Operand& operand, const Array& values);

}  // namespace qport::nnapi
