find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)

qport_library(qport_onnx_import PUBLIC qport_ir PRIVATE qport_import_common onnx_proto)
