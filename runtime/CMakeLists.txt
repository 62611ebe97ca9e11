qport_library(qport_runtime GLOB *.cpp kernels/*.cpp layers/*.cpp plan/*.cpp reference/*.cpp steps/*.cpp
              PUBLIC qport_ir)
# This honours `#pragma omp simd`, and links no library.
target_compile_options(qport_runtime PRIVATE -fopenmp-simd)

set(kernel_options -O2)
if(QPORT_SANITIZE)
  # Checking each lane's arithmetic takes minutes to compile. Addresses are what kernels get wrong.
  set(kernel_options -O1 -fno-sanitize=undefined)
endif()

# kernel_source(FILE flag...) adds one instruction set. Only that file is built with its flags.
# It is optimized in every build type, since unoptimized vector templates are too slow even for tests.
# Its integers may wrap around, as the unused lanes of a last vector hold anything.
function(kernel_source file)
  target_sources(qport_runtime PRIVATE ${file})
  set_source_files_properties(${file} PROPERTIES COMPILE_OPTIONS "${kernel_options};-fwrapv;${ARGN}")
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma)
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  kernel_source(x86/avx2.cpp ${avx2})
  kernel_source(x86/avx2_folded.cpp ${avx2})
  kernel_source(x86/avx_vnni.cpp ${avx2} -mavxvnni)
  kernel_source(x86/avx512.cpp ${avx512})
  kernel_source(x86/avx512_vnni.cpp ${avx512} -mavx512vnni)
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  foreach(name neon products pairs bytes depthwise)
    kernel_source(neon/${name}.cpp)
  endforeach()
  kernel_source(neon/dot.cpp -march=armv8.2-a+dotprod)
  kernel_source(neon/i8mm.cpp -march=armv8.2-a+i8mm)
else()
  kernel_source(portable/portable.cpp)
endif()

add_subdirectory(c_api)
