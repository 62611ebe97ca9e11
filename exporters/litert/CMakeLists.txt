find_package(ZLIB REQUIRED)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(headers ${generated}/schema_generated.h ${generated}/metadata_generated.h)
add_custom_command(OUTPUT ${headers}
                   COMMAND ${FLATC} --cpp --scoped-enums --gen-object-api -o ${generated}
                           ${CMAKE_CURRENT_SOURCE_DIR}/schema.fbs ${CMAKE_CURRENT_SOURCE_DIR}/metadata.fbs
                   DEPENDS schema.fbs metadata.fbs)

qport_library(qport_litert PUBLIC qport_exporters PRIVATE qport_import_common qport_passes ZLIB::ZLIB)
target_sources(qport_litert PRIVATE ${headers})
target_include_directories(qport_litert SYSTEM PUBLIC ${generated})
