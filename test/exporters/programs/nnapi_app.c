/* An app that loads an export under the options named on its command line, and prints the status. It is
 * linked with --wrap, which puts the functions below between the export and NNAPI. */
#include <android/NeuralNetworks.h>
#include <stdio.h>
#include <string.h>

#include "model.h"

static const char* driver = "";
static float* first_output;

int __real_ANeuralNetworksExecution_compute(ANeuralNetworksExecution* execution);
int __real_ANeuralNetworksExecution_setOutput(ANeuralNetworksExecution* execution, int32_t index,
                                              const ANeuralNetworksOperandType* type, void* buffer,
                                              size_t bytes);

int __wrap_ANeuralNetworksExecution_setOutput(ANeuralNetworksExecution* execution, int32_t index,
                                              const ANeuralNetworksOperandType* type, void* buffer,
                                              size_t bytes) {
  if (index == 0) first_output = buffer;
  return __real_ANeuralNetworksExecution_setOutput(execution, index, type, buffer, bytes);
}

int __wrap_ANeuralNetworksExecution_compute(ANeuralNetworksExecution* execution) {
  const int result = __real_ANeuralNetworksExecution_compute(execution);
  for (size_t i = 0; i < nnapi_model_outputs[0].bytes / sizeof(float); ++i) {
    if (strcmp(driver, "imprecise") == 0) first_output[i] *= i % 2 ? 1.02F : 0.98F;
    if (strcmp(driver, "wrong") == 0) first_output[i] *= -1;
  }
  return result;
}

int __wrap_ANeuralNetworksCompilation_setCaching(ANeuralNetworksCompilation* compilation, const char* folder,
                                                 const uint8_t* token) {
  (void)compilation;
  printf("cache in %s as %.32s\n", folder, (const char*)token);
  return ANEURALNETWORKS_NO_ERROR;
}

int main(int argc, char** argv) {
  static float weights[NNAPI_MODEL_WEIGHTS_BYTES / sizeof(float) + 1];
  FILE* file = fopen("weights.bin", "rb");
  const size_t bytes = fread(weights, 1, sizeof weights, file);
  (void)fclose(file);

  ANeuralNetworksDevice* device = NULL;
  const char* name = NULL;
  ANeuralNetworks_getDevice(0, &device);
  ANeuralNetworksDevice_getName(device, &name);
  nnapi_model_options options = {.devices = &name, .preference = NNAPI_MODEL_PREFER_LOW_POWER};
  for (int i = 1; i < argc; ++i) {
    if (strcmp(argv[i], "absent-device") == 0) name = "abacus";
    if (strstr(argv[i], "-device")) options.device_count = 1;
    if (strcmp(argv[i], "cache") == 0) options.cache_folder = "cache";
    if (strcmp(argv[i], "unchecked") == 0) options.skip_self_check = true;
  }
  driver = argv[argc - 1];

  nnapi_model* model = NULL;
  const nnapi_model_status status = nnapi_model_create_with(weights, bytes, &options, &model);
  printf("%s\n", status.code ? status.where : "loaded");
  nnapi_model_free(model);
  return status.code;
}
