qport_library(qport_fuzz_readers GLOB readers.cpp
              PUBLIC qport_test_common
              PRIVATE qport_evaluation qport_formats qport_runtime)

if(QPORT_FUZZ)
  add_executable(qport_fuzzer fuzzer.cpp)
  target_link_libraries(qport_fuzzer PRIVATE qport_fuzz_readers)
  target_link_options(qport_fuzzer PRIVATE -fsanitize=fuzzer)
endif()
