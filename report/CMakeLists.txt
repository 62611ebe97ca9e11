find_package(nlohmann_json 3 REQUIRED)
qport_library(qport_report PUBLIC qport_evaluation qport_runtime PRIVATE nlohmann_json::nlohmann_json)
