qport_test(runtime qport_runtime qport_vision qport_c_api)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  find_path(SIMDE_INCLUDE_DIR simde/x86/avx512/dpbusd.h REQUIRED)
  get_directory_property(kernel_options DIRECTORY ${PROJECT_SOURCE_DIR}/runtime DEFINITION kernel_options)
  set_source_files_properties(emulated_vnni.cpp PROPERTIES COMPILE_OPTIONS "${kernel_options};-mavx2;-mfma")
endif()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|aarch64|arm64")
  add_test(NAME kernel_symbols
           COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} "-DOBJECTS=$<TARGET_OBJECTS:qport_runtime>"
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/check_kernel_symbols.cmake)
endif()

# Under qemu, one run for each kind of Arm core. Emulation is slow, so the random cases take fewer seeds, and
# the newer cores repeat only the layers: nothing else has kernels of its own for them.
if(CMAKE_CROSSCOMPILING_EMULATOR MATCHES "qemu-aarch64")
  set_tests_properties(runtime PROPERTIES ENVIRONMENT "QEMU_CPU=cortex-a53;QPORT_TEST_SEEDS=20")
  foreach(cpu cortex-a76 max)
    add_test(NAME runtime_${cpu} COMMAND runtime_test --filenames-as-tags "[#layers_test]")
    set_tests_properties(runtime_${cpu} PROPERTIES ENVIRONMENT "QEMU_CPU=${cpu};QPORT_TEST_SEEDS=20")
  endforeach()
elseif(CMAKE_CROSSCOMPILING_EMULATOR)
  set_tests_properties(runtime PROPERTIES ENVIRONMENT QPORT_TEST_SEEDS=10)
endif()
