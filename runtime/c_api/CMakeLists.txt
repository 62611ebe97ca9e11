# libqport: the runtime behind a C interface. Nothing else is exported, so no C++ type is part of the contract.
add_library(qport_c_api SHARED handle.cpp opening.cpp pictures.cpp qport.cpp)
add_library(qport::runtime ALIAS qport_c_api)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(qport_c_api PROPERTIES
                      OUTPUT_NAME qport
                      EXPORT_NAME runtime
                      VERSION ${PROJECT_VERSION}
                      SOVERSION 0
                      LINK_DEPENDS ${exports})
target_compile_definitions(qport_c_api PRIVATE QPORT_VERSION="${PROJECT_VERSION}")
target_include_directories(qport_c_api INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_link_libraries(qport_c_api PRIVATE qport_runtime qport_vision)
target_link_options(qport_c_api PRIVATE LINKER:--version-script=${exports},--gc-sections ${QPORT_PAGE_SIZE_OPTION})
if(PROJECT_IS_TOP_LEVEL)
  set_target_properties(qport_c_api PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endif()
