# libqport_jni: what the Java classes in src/ load. It uses only libqport's C API.
add_library(qport_jni SHARED jni/native.c)
target_link_libraries(qport_jni PRIVATE qport::runtime)
# JNI fixes each function's parameters.
target_compile_options(qport_jni PRIVATE -Wno-unused-parameter)
target_link_options(qport_jni PRIVATE ${QPORT_PAGE_SIZE_OPTION})
if(NOT ANDROID)
  # Only the headers are used. CMake's FindJNI would ask for AWT, which a headless JDK lacks.
  find_program(JAVAC javac REQUIRED)
  file(REAL_PATH ${JAVAC} javac)
  cmake_path(GET javac PARENT_PATH jdk_programs)
  target_include_directories(qport_jni SYSTEM PRIVATE ${jdk_programs}/../include ${jdk_programs}/../include/linux)
endif()
