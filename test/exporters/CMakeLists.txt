qport_test(exporters qport_formats qport_litert qport_quantizer qport_runtime neuralnetworks)

# Some tests build the generated sources, as their users will.
set(tools QPORT_C_COMPILER="${CMAKE_C_COMPILER}" QPORT_CXX_COMPILER="${CMAKE_CXX_COMPILER}"
          QPORT_CMAKE="${CMAKE_COMMAND}" QPORT_NNAPI_HOST="${PROJECT_BINARY_DIR}/nnapi-host")
if(QPORT_SANITIZE)
  list(APPEND tools QPORT_C_FLAGS="-fsanitize=address,undefined")
else()
  list(APPEND tools QPORT_C_FLAGS="")
endif()
set_source_files_properties(generated_code_test.cpp PROPERTIES COMPILE_DEFINITIONS "${tools}")
