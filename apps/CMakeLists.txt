qport_library(qport_apps GLOB *.cpp
              PUBLIC qport_formats qport_quantizer qport_report
              PRIVATE qport_runtime)

find_package(CLI11 2 REQUIRED)
find_package(Threads REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(qport ${sources})
target_link_libraries(qport PRIVATE qport_apps CLI11::CLI11 Threads::Threads)
set_source_files_properties(cli/main.cpp PROPERTIES COMPILE_DEFINITIONS QPORT_VERSION="${PROJECT_VERSION}")
# CLI11 is large and runs once, so optimizing it would only slow the build.
set_source_files_properties(cli/parser.cpp PROPERTIES COMPILE_OPTIONS -O0)
