// The calls that describe a model, and those for devices and memory.
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>

#include "exporters/nnapi/host/library.h"
#include "exporters/nnapi/signatures.h"
#include "exporters/nnapi/validator.h"

struct ANeuralNetworksDevice {
  const char* name = "qport-host";
  const char* version = "1";
};

namespace qport::nnapi::host {
namespace {

ANeuralNetworksDevice the_device;

Model& unfinished(ANeuralNetworksModel* handle) {
  require_state(!given(handle).finished, "the model is finished, and cannot be changed");
  return *handle->model;
}

Operand& operand_at(ANeuralNetworksModel* handle, int32_t index) {
  Model& model = unfinished(handle);
  require(index >= 0 && index < std::ssize(model.operands), "there is no operand {}", index);
  return model.operands[index];
}

void set_value(Operand& operand, const Array& bytes) {
  require(operand.has_known_shape(), "a constant's shape must be known, but is {}", to_string(operand.shape));
  require(bytes.bytes().size() == operand.bytes(), "the value has {} bytes, but the operand takes {}",
          bytes.bytes().size(), operand.bytes());
  operand.value = bytes;
  operand.omitted = false;
}

std::vector<OperandId> operand_list(const uint32_t* ids, uint32_t count) {
  const std::span<const uint32_t> list = given_list(ids, count);
  return {list.begin(), list.end()};
}

int report(const char* call, const std::exception& error, int code) {
  std::fprintf(stderr, "libneuralnetworks: %s: %s\n", call, error.what());
  return code;
}

}  // namespace

int guarded(const char* call, const std::function<void()>& body) {
  try {
    body();
    return ANEURALNETWORKS_NO_ERROR;
  } catch (const Failure& failure) {
    return report(call, failure, failure.code);
  } catch (const Refusal& refusal) {
    return report(call, refusal, ANEURALNETWORKS_BAD_DATA);
  } catch (const std::bad_alloc& error) {
    return report(call, error, ANEURALNETWORKS_OUT_OF_MEMORY);
  } catch (const std::exception& error) {
    return report(call, error, ANEURALNETWORKS_OP_FAILED);
  }
}

void require_state(bool holds, const char* problem) {
  if (!holds) throw Failure(ANEURALNETWORKS_BAD_STATE, problem);
}

Operand operand_from(const ANeuralNetworksOperandType& type) {
  require(type.dimensions || type.dimensionCount == 0, "the dimensions are null");
  Operand operand = {type.type, Shape(type.dimensions, type.dimensions + type.dimensionCount), type.scale,
                     type.zeroPoint};
  check_operand(operand);
  return operand;
}

std::span<std::byte> part_of(const ANeuralNetworksMemory& memory, size_t offset, size_t length) {
  const size_t size = memory.bytes.size();
  require(offset <= size && length <= size - offset, "{} bytes at {} do not lie within the memory's {}",
          length, offset, size);
  return memory.bytes.subspan(offset, length);
}

void check_devices(const ANeuralNetworksDevice* const* devices, uint32_t count) {
  given(devices);
  require(count == 1 && &given(devices[0]) == &the_device, "the list must hold the host's one device");
}

}  // namespace qport::nnapi::host

using namespace qport;
using namespace qport::nnapi;
using namespace qport::nnapi::host;

int ANeuralNetworks_getDeviceCount(uint32_t* count) {
  return guarded(__func__, [&] { given(count) = 1; });
}

int ANeuralNetworks_getDevice(uint32_t index, ANeuralNetworksDevice** device) {
  return guarded(__func__, [&] {
    given(device) = nullptr;
    require(index == 0, "there is no device {}", index);
    *device = &the_device;
  });
}

int ANeuralNetworksDevice_getName(const ANeuralNetworksDevice* device, const char** name) {
  return guarded(__func__, [&] { given(name) = given(device).name; });
}

int ANeuralNetworksDevice_getVersion(const ANeuralNetworksDevice* device, const char** version) {
  return guarded(__func__, [&] { given(version) = given(device).version; });
}

int ANeuralNetworksDevice_getType(const ANeuralNetworksDevice* device, int32_t* type) {
  return guarded(__func__, [&] {
    given(device);
    given(type) = ANEURALNETWORKS_DEVICE_CPU;
  });
}

int ANeuralNetworksDevice_getFeatureLevel(const ANeuralNetworksDevice* device, int64_t* level) {
  return guarded(__func__, [&] {
    given(device);
    given(level) = ANEURALNETWORKS_FEATURE_LEVEL_4;
  });
}

int ANeuralNetworksMemory_createFromFd(size_t size, int protect, int fd, size_t offset,
                                       ANeuralNetworksMemory** memory) {
  return guarded(__func__, [&] {
    given(memory) = nullptr;
    struct stat file = {};
    require(size > 0 && fstat(fd, &file) == 0, "the size must be positive and the descriptor open");
    const auto file_size = static_cast<size_t>(file.st_size);
    require(!S_ISREG(file.st_mode) || (offset <= file_size && size <= file_size - offset),
            "{} bytes at {} do not lie within the file's {}", size, offset, file_size);
    void* start = mmap(nullptr, size, protect, MAP_SHARED, fd, static_cast<off_t>(offset));
    if (start == MAP_FAILED) {
      throw Failure(ANEURALNETWORKS_UNMAPPABLE, "the file cannot be mapped with that offset and protection");
    }
    const std::shared_ptr<void> mapping(start, [size](void* address) { munmap(address, size); });
    *memory = new ANeuralNetworksMemory{
        {static_cast<std::byte*>(start), size}, mapping, (protect & PROT_WRITE) != 0};
  });
}

void ANeuralNetworksMemory_free(ANeuralNetworksMemory* memory) { delete memory; }

int ANeuralNetworksModel_create(ANeuralNetworksModel** model) {
  return guarded(__func__, [&] {
    given(model);
    *model = new ANeuralNetworksModel;
  });
}

void ANeuralNetworksModel_free(ANeuralNetworksModel* model) { delete model; }

int ANeuralNetworksModel_addOperand(ANeuralNetworksModel* model, const ANeuralNetworksOperandType* type) {
  return guarded(__func__, [&] { unfinished(model).operands.push_back(operand_from(given(type))); });
}

int ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(
    ANeuralNetworksModel* model, int32_t index, const ANeuralNetworksSymmPerChannelQuantParams* channels) {
  return guarded(__func__, [&] {
    const std::span<const float> scales = given_list(given(channels).scales, channels->scaleCount);
    Operand operand = operand_at(model, index);
    operand.channel_axis = channels->channelDim;
    operand.channel_scales.assign(scales.begin(), scales.end());
    check_channel_scales(operand);
    operand_at(model, index) = std::move(operand);
  });
}

int ANeuralNetworksModel_setOperandValue(ANeuralNetworksModel* model, int32_t index, const void* buffer,
                                         size_t length) {
  return guarded(__func__, [&] {
    const std::span<const std::byte> bytes = given_list(static_cast<const std::byte*>(buffer), length);
    Operand& operand = operand_at(model, index);
    if (!buffer) {
      operand.value.reset();
      operand.omitted = true;
      return;
    }
    const Array borrowed = raw_bytes(bytes);
    const bool copied = length <= ANEURALNETWORKS_MAX_SIZE_OF_IMMEDIATELY_COPIED_VALUES;
    set_value(operand, copied ? Array::copy_of(borrowed.type(), bytes) : borrowed);
  });
}

int ANeuralNetworksModel_setOperandValueFromMemory(ANeuralNetworksModel* model, int32_t index,
                                                   const ANeuralNetworksMemory* memory, size_t offset,
                                                   size_t length) {
  return guarded(__func__, [&] {
    const std::span<const std::byte> bytes = part_of(given(memory), offset, length);
    set_value(operand_at(model, index), raw_bytes(bytes, memory->mapping));
  });
}

int ANeuralNetworksModel_addOperation(ANeuralNetworksModel* model, ANeuralNetworksOperationType type,
                                      uint32_t input_count, const uint32_t* inputs, uint32_t output_count,
                                      const uint32_t* outputs) {
  return guarded(__func__, [&] {
    Model& built = unfinished(model);
    const Operation operation = {type, operand_list(inputs, input_count), operand_list(outputs, output_count),
                                 text("number {}", built.operations.size())};
    within(signature_of(type).name, [&] { check_operation(built, operation); });
    built.operations.push_back(operation);
  });
}

int ANeuralNetworksModel_identifyInputsAndOutputs(ANeuralNetworksModel* model, uint32_t input_count,
                                                  const uint32_t* inputs, uint32_t output_count,
                                                  const uint32_t* outputs) {
  return guarded(__func__, [&] {
    Model& built = unfinished(model);
    built.inputs = operand_list(inputs, input_count);
    built.outputs = operand_list(outputs, output_count);
    check_indices(built, built.inputs);
    check_indices(built, built.outputs);
  });
}

int ANeuralNetworksModel_relaxComputationFloat32toFloat16(ANeuralNetworksModel* model, bool /*allow*/) {
  return guarded(__func__, [&] { unfinished(model); });
}

int ANeuralNetworksModel_finish(ANeuralNetworksModel* model) {
  return guarded(__func__, [&] {
    finish(unfinished(model));
    model->finished = true;
  });
}

int ANeuralNetworksModel_getSupportedOperationsForDevices(const ANeuralNetworksModel* model,
                                                          const ANeuralNetworksDevice* const* devices,
                                                          uint32_t device_count, bool* supported) {
  return guarded(__func__, [&] {
    check_devices(devices, device_count);
    require_state(given(model).finished, "the model is not finished");
    std::fill_n(&given(supported), model->model->operations.size(), true);
  });
}
