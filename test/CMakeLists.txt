# One Catch2 program for each folder here, which mirrors the folder that it tests.

find_path(CATCH2_INCLUDE_DIR catch2/catch.hpp REQUIRED)
# Tests spend their time in the libraries, so they are built for build speed.
add_compile_options($<$<CONFIG:Release>:-O0> -idirafter${CATCH2_INCLUDE_DIR})
add_compile_definitions(CATCH_CONFIG_FAST_COMPILE)

qport_library(qport_test_common GLOB common/*.cpp PUBLIC qport_ir)
set_source_files_properties(common/source_dir.cpp PROPERTIES
                            COMPILE_DEFINITIONS QPORT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
if(CMAKE_CROSSCOMPILING)
  # Debian's prebuilt main is for the host.
  file(CONFIGURE OUTPUT catch_main.cpp CONTENT "#define CATCH_CONFIG_MAIN\n#include <catch2/catch.hpp>\n")
  add_library(catch_main STATIC ${CMAKE_CURRENT_BINARY_DIR}/catch_main.cpp)
else()
  find_package(Catch2 2 REQUIRED)
  add_library(catch_main ALIAS Catch2::Catch2WithMain)
endif()

# qport_test(FOLDER library...) makes FOLDER_test from every source under the current folder.
function(qport_test folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${folder}_test ${sources})
  target_link_libraries(${folder}_test PRIVATE ${ARGN} qport_test_common catch_main)
  # Pinned figures take minutes under the sanitizers, and reach no code that other tests do not.
  add_test(NAME ${folder} COMMAND ${folder}_test $<$<BOOL:${QPORT_SANITIZE}>:~[pins]> COMMAND_EXPAND_LISTS)
endfunction()

foreach(folder IN LISTS folders)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()
