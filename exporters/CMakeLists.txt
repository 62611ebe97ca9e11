add_subdirectory(onnx)
qport_library(qport_exporters GLOB *.cpp PUBLIC qport_ir qport_onnx_export PRIVATE qport_runtime qport_passes)
