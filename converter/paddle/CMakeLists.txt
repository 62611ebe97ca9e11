find_package(Protobuf REQUIRED)
find_package(nlohmann_json REQUIRED)
protobuf_generate_cpp(proto_source proto_header paddle_program.proto)

qport_library(qport_paddle_import PUBLIC qport_ir
              PRIVATE qport_import_common protobuf::libprotobuf nlohmann_json::nlohmann_json)
target_sources(qport_paddle_import PRIVATE ${proto_source} ${proto_header})
target_include_directories(qport_paddle_import SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
