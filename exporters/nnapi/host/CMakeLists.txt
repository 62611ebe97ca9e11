# libneuralnetworks.so for a PC, with its header beside it as an app's build expects.
set(host_folder ${PROJECT_BINARY_DIR}/nnapi-host)
configure_file(include/android/NeuralNetworks.h ${host_folder}/include/android/NeuralNetworks.h COPYONLY)

add_library(neuralnetworks SHARED model_calls.cpp execution_calls.cpp)
set_target_properties(neuralnetworks PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${host_folder})
target_include_directories(neuralnetworks INTERFACE include)
target_link_libraries(neuralnetworks PRIVATE qport_exporters qport_runtime)
target_link_options(neuralnetworks PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed)
