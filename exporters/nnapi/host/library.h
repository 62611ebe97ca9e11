// What the host library's calls share: the objects behind the handles, and the way from errors to codes.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "exporters/nnapi/model.h"
#include "support/messages.h"

struct ANeuralNetworksMemory {
  std::span<std::byte> bytes;
  std::shared_ptr<void> mapping;
  bool writable = false;
};

struct ANeuralNetworksModel {
  std::shared_ptr<qport::nnapi::Model> model = std::make_shared<qport::nnapi::Model>();
  bool finished = false;
};

namespace qport::nnapi::host {

// A refusal with another code than BAD_DATA.
class Failure : public std::runtime_error {
 public:
  Failure(int result, const std::string& message) : std::runtime_error(message), code(result) {}
  int code;
};

// Runs one call's body. What it throws becomes a result code, and a line on standard error where Android
// would write to its log.
int guarded(const char* call, const std::function<void()>& body);

template <class T>
T& given(T* pointer) {
  if (!pointer) throw Failure(ANEURALNETWORKS_UNEXPECTED_NULL, "an argument is null");
  return *pointer;
}

template <class T>
std::span<const T> given_list(const T* values, size_t count) {
  return count == 0 ? std::span<const T>() : std::span(&given(values), count);
}

void require_state(bool holds, const char* problem);

Operand operand_from(const ANeuralNetworksOperandType& type);
std::span<std::byte> part_of(const ANeuralNetworksMemory& memory, size_t offset, size_t length);
void check_devices(const ANeuralNetworksDevice* const* devices, uint32_t count);

}  // namespace qport::nnapi::host
