find_package(nlohmann_json REQUIRED)
find_package(yaml-cpp REQUIRED)

qport_library(qport_import_common PUBLIC qport_ir PRIVATE qport_passes qport_runtime nlohmann_json::nlohmann_json yaml-cpp)
