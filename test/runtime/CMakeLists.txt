qport_test(runtime qport_runtime qport_c_api)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  find_path(SIMDE_INCLUDE_DIR simde/x86/avx512/dpbusd.h REQUIRED)
  get_directory_property(kernel_options DIRECTORY ${PROJECT_SOURCE_DIR}/runtime DEFINITION kernel_options)
  set_source_files_properties(emulated_vnni.cpp PROPERTIES COMPILE_OPTIONS "${kernel_options};-mavx2;-mfma")
endif()

add_test(NAME kernel_symbols
         COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} "-DOBJECTS=$<TARGET_OBJECTS:qport_runtime>"
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/check_kernel_symbols.cmake)
