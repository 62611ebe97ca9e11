find_package(nlohmann_json 3 REQUIRED)
find_library(UTF8PROC utf8proc REQUIRED)
qport_library(qport_evaluation GLOB labels/*.cpp measures/*.cpp running/*.cpp samples/*.cpp tasks/*.cpp verdict/*.cpp
              PUBLIC qport_runtime qport_vision PRIVATE nlohmann_json::nlohmann_json ${UTF8PROC} ${CMAKE_DL_LIBS})

# libvips brings about a hundred shared libraries, which take longer to load than most commands take to
# run. So they are in a module that is loaded with the first image, from ../lib/qport beside the program.
find_package(PkgConfig REQUIRED)
pkg_check_modules(VIPS REQUIRED vips-cpp>=8.13)
add_library(qport_image_codec MODULE samples/codec/image_codec.cpp)
target_include_directories(qport_image_codec PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(qport_image_codec SYSTEM PRIVATE ${VIPS_INCLUDE_DIRS})
target_link_libraries(qport_image_codec PRIVATE ${VIPS_LINK_LIBRARIES})
set_target_properties(qport_image_codec PROPERTIES PREFIX "" OUTPUT_NAME image_codec
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/qport)
add_dependencies(qport_evaluation qport_image_codec)
