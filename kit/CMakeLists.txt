# The source kit, in qport-kit/ of the build folder: all that an app needs to build the runtime on any host.
set(runtime_folders support ir runtime vision)
list(JOIN runtime_folders " " kit_folders)
set(kit_top ${CMAKE_CURRENT_BINARY_DIR}/CMakeLists.txt)
configure_file(CMakeLists.txt.in ${kit_top} @ONLY)

get_directory_property(generated DIRECTORY ${PROJECT_SOURCE_DIR}/ir DEFINITION QPM_GENERATED_DIR)
set(copy ${CMAKE_COMMAND} -E copy)
set(copy_folder ${CMAKE_COMMAND} -E copy_directory)
set(copy_sources)
foreach(folder IN LISTS runtime_folders ITEMS java)
  list(APPEND copy_sources COMMAND ${copy_folder} ${PROJECT_SOURCE_DIR}/${folder} ${QPORT_KIT}/${folder})
endforeach()

add_custom_target(kit ALL
                  COMMAND ${CMAKE_COMMAND} -E rm -rf ${QPORT_KIT}
                  ${copy_sources}
                  COMMAND ${copy_folder} ${FMT_INCLUDE_DIR}/fmt ${QPORT_KIT}/include/fmt
                  COMMAND ${copy_folder} ${FLATBUFFERS_INCLUDE_DIR}/flatbuffers ${QPORT_KIT}/include/flatbuffers
                  COMMAND ${copy} ${generated}/qpm_generated.h ${QPORT_KIT}/include
                  COMMAND ${copy} ${PROJECT_SOURCE_DIR}/cmake/settings.cmake ${QPORT_KIT}/cmake/settings.cmake
                  COMMAND ${copy} ${kit_top} ${CMAKE_CURRENT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/LICENSE
                          ${QPORT_KIT}
                  VERBATIM)
add_dependencies(kit qport_ir)
