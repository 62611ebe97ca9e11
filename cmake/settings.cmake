# Compiler settings for the whole project, and the function that declares a folder's library.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# Kernels are vectorized by hand, so -O3 would cost build time and buy nothing.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

# A fused multiply-add rounds once where the reference rounds twice, which would change integer results.
add_compile_options(-ffp-contract=off)
# Designated initializers leave out the fields that keep their defaults.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 reports these inside the standard library's own string, vector and variant code.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict> -Wno-maybe-uninitialized -Wno-psabi)
  # It takes the sources that a unity build includes for headers.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-subobject-linkage>)
endif()
# Instrumented code draws false warnings.
if(QPORT_WERROR AND NOT QPORT_SANITIZE)
  add_compile_options(-Werror)
endif()
if(QPORT_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # This more than halves GCC's build time. AddressSanitizer finds most of what these checks would, and
    # the fuzzers, built with clang, keep them.
    add_compile_options(-fno-sanitize=null,vptr,pointer-overflow,alignment,object-size
                        --param=asan-instrumentation-with-call-threshold=0)
  endif()
endif()

if(CMAKE_SIZEOF_VOID_P EQUAL 4)
  add_compile_definitions(_FILE_OFFSET_BITS=64)
endif()
# Some Android devices have 16 KB pages, and NDKs before r28 align to 4 KB.
set(QPORT_PAGE_SIZE_OPTION LINKER:-z,max-page-size=16384)
if(QPORT_RUNTIME_ONLY)
  # This lets the linker leave out what libqport does not call.
  add_compile_options(-ffunction-sections -fdata-sections)
endif()

# qport_library(NAME [GLOB pattern...] [PUBLIC target...] [PRIVATE target...])
# A static library of the sources that the patterns match; by default, all under the current folder.
function(qport_library name)
  cmake_parse_arguments(arg "" "" "GLOB;PUBLIC;PRIVATE" ${ARGN})
  if(arg_GLOB)
    file(GLOB sources CONFIGURE_DEPENDS ${arg_GLOB})
  else()
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  endif()
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_link_libraries(${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()
