find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)

qport_library(qport_onnx_export PUBLIC qport_ir PRIVATE qport_import_common qport_passes qport_runtime onnx_proto)
