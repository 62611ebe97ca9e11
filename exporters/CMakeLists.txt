find_package(Protobuf REQUIRED)
find_package(nlohmann_json REQUIRED)
add_subdirectory(onnx)

# The templates of the generated sources are built into the library.
file(GLOB templates CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */templates/*.in)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${templates})
foreach(template IN LISTS templates)
  file(READ ${template} content)
  string(APPEND template_entries "      {\"${template}\", R\"template(${content})template\"},\n")
endforeach()
configure_file(common/templates.cpp.in templates.cpp @ONLY)

protobuf_generate_cpp(om_source om_header hiai/om.proto)
qport_library(qport_exporters
              GLOB common/*.cpp
                   nnapi/*.cpp nnapi/reader/*.cpp nnapi/writer/*.cpp
                   hiai/*.cpp hiai/reader/*.cpp hiai/writer/*.cpp
              PUBLIC qport_passes qport_onnx_export
              PRIVATE qport_evaluation qport_import_common protobuf::libprotobuf nlohmann_json::nlohmann_json)
target_sources(qport_exporters PRIVATE ${om_source} ${om_header} ${CMAKE_CURRENT_BINARY_DIR}/templates.cpp)
target_include_directories(qport_exporters SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(qport_exporters PUBLIC nnapi/host/include)

add_subdirectory(litert)
add_subdirectory(nnapi/host)
