find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)
find_path(ONNX_TEST_DATA node/test_abs/model.onnx PATH_SUFFIXES share/libonnx-testdata/data REQUIRED)

qport_test(converter qport_converter qport_import_common qport_passes qport_onnx_export qport_runtime onnx)
set_source_files_properties(onnx_cases_test.cpp PROPERTIES COMPILE_DEFINITIONS ONNX_TEST_DATA="${ONNX_TEST_DATA}")
