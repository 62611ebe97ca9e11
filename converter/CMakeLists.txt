add_subdirectory(passes)
add_subdirectory(common)
add_subdirectory(onnx)
add_subdirectory(paddle)

add_library(qport_converter INTERFACE)
target_link_libraries(qport_converter INTERFACE qport_onnx_import qport_paddle_import)
