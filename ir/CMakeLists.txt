# FlatBuffers is used through its headers and its compiler, so the host's package serves a cross build.
find_program(FLATC flatc REQUIRED)
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
add_custom_command(OUTPUT ${generated}/qpm_generated.h
                   COMMAND ${FLATC} --cpp --scoped-enums -o ${generated} ${CMAKE_CURRENT_SOURCE_DIR}/file/qpm.fbs
                   DEPENDS file/qpm.fbs)

qport_library(qport_ir PUBLIC qport_support)
target_sources(qport_ir PRIVATE ${generated}/qpm_generated.h)
target_include_directories(qport_ir SYSTEM PRIVATE ${generated})
target_compile_options(qport_ir PRIVATE -idirafter${FLATBUFFERS_INCLUDE_DIR})
