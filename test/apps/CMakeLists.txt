find_package(nlohmann_json 3 REQUIRED)
qport_test(apps qport_apps qport_exporters qport_evaluation nlohmann_json::nlohmann_json)
add_dependencies(apps_test qport)
