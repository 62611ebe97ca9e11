cmake_minimum_required(VERSION 3.25)
project(qport VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Quantizes vision models for phones and shows what accuracy was kept")

option(QPORT_RUNTIME_ONLY "Build only the IR and the runtime, as for a phone" OFF)
option(QPORT_TESTS "Build the tests" ON)
option(QPORT_WERROR "Treat warnings as errors" OFF)
option(QPORT_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(QPORT_FUZZ "Build the libFuzzer program; use the fuzz preset" OFF)

include(cmake/settings.cmake)

set(folders support ir runtime vision)
if(NOT QPORT_RUNTIME_ONLY)
  list(APPEND folders passes converter evaluation quantizer exporters report formats apps)
endif()
foreach(folder IN LISTS folders)
  add_subdirectory(${folder})
endforeach()

if(QPORT_TESTS)
  enable_testing()
  if(NOT QPORT_RUNTIME_ONLY)
    add_subdirectory(fuzz)
    list(APPEND folders fuzz install)
  endif()
  add_subdirectory(test)
endif()

include(cmake/install.cmake)
