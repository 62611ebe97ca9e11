find_package(nlohmann_json 3 REQUIRED)
find_library(UTF8PROC utf8proc REQUIRED)
qport_library(qport_evaluation GLOB *.cpp labels/*.cpp measures/*.cpp running/*.cpp samples/*.cpp tasks/*.cpp verdict/*.cpp
              PUBLIC qport_runtime qport_vision PRIVATE nlohmann_json::nlohmann_json ${UTF8PROC} ${CMAKE_DL_LIBS})

# OpenCV's codecs bring over a hundred shared libraries, which take longer to load than most commands take to
# run. So they are in a module that is loaded with the first image, from ../lib/qport beside the program.
# Debian has OpenCV's CMake package only in libopencv-dev, which installs all of OpenCV.
find_path(OPENCV_INCLUDE_DIR opencv2/imgcodecs.hpp PATH_SUFFIXES opencv4 REQUIRED)
find_library(OPENCV_CORE opencv_core REQUIRED)
find_library(OPENCV_IMGCODECS opencv_imgcodecs REQUIRED)
add_library(qport_image_codec MODULE codec/image_codec.cpp)
target_include_directories(qport_image_codec PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(qport_image_codec SYSTEM PRIVATE ${OPENCV_INCLUDE_DIR})
target_link_libraries(qport_image_codec PRIVATE ${OPENCV_CORE} ${OPENCV_IMGCODECS})
set_target_properties(qport_image_codec PROPERTIES PREFIX "" OUTPUT_NAME image_codec
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/qport)
add_dependencies(qport_evaluation qport_image_codec)
