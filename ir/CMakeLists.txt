# FlatBuffers is used through its headers and its compiler, so the host's package serves a cross build.
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)
# The source kit brings this header along.
if(NOT QPM_GENERATED_DIR)
  find_program(FLATC flatc REQUIRED)
  set(QPM_GENERATED_DIR ${CMAKE_CURRENT_BINARY_DIR}/generated)
  add_custom_command(OUTPUT ${QPM_GENERATED_DIR}/qpm_generated.h
                     COMMAND ${FLATC} --cpp --scoped-enums -o ${QPM_GENERATED_DIR}
                             ${CMAKE_CURRENT_SOURCE_DIR}/file/qpm.fbs
                     DEPENDS file/qpm.fbs)
endif()

qport_library(qport_ir PUBLIC qport_support)
target_sources(qport_ir PRIVATE ${QPM_GENERATED_DIR}/qpm_generated.h)
target_include_directories(qport_ir SYSTEM PRIVATE ${QPM_GENERATED_DIR})
target_compile_options(qport_ir PRIVATE -idirafter${FLATBUFFERS_INCLUDE_DIR})
