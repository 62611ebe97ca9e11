// The preprocessing, names and tasks that training frameworks ship with their models.
#include "converter/common/shipped_settings.h"

#include <onnx/onnx_pb.h>

#include <catch2/catch.hpp>

#include "test/common/helpers.h"
#include "test/converter/onnx_text.h"

namespace qport::test {
namespace {

using Words = std::vector<std::string>;

ShippedSettings settings_of_file(const std::string& name, std::string_view yaml) {
  const ScratchFolder folder;
  write_file(folder / name, yaml);
  return settings_in_paddle_folder(folder.path());
}

TEST_CASE("Ultralytics' metadata gives names, the task, open sizes and the preprocessing") {
  onnx::ModelProto model;
  REQUIRE(
      model.ParseFromString(onnx_bytes("g (float[N, 3, H, W] x) => (float[N, 3, H, W] y) { y = Relu(x) }")));
  for (const auto& [key, value] : {std::pair{"author", "Ultralytics"},
                                   {"task", "detect"},
                                   {"imgsz", "[32, 64]"},
                                   {"names", "{0: 'a, b', 1: \"potter's wheel\", 2: 'null'}"}}) {
    onnx::StringStringEntryProto& entry = *model.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  }
  const Graph graph = import_bytes(model.SerializeAsString());
  CHECK(graph.shape(graph.inputs[0].tensor) == Shape{1, 3, 32, 64});
  CHECK(graph.metadata.task == DeclaredTask::Boxes);
  CHECK(graph.metadata.class_names == Words{"a, b", "potter's wheel", "null"});
  CHECK(graph.preprocessing == Preprocessing{.fit = ImageFit::Letterbox, .mean = {0}, .deviation = {255}});
  CHECK(!import_bytes(model.SerializeAsString(), {.outputs = {"y"}}).metadata.task);
}

TEST_CASE("other tools' metadata gives no preprocessing") {
  const ShippedSettings settings = settings_in_properties({{"character", "a\r\n \r\n好"}, {"names", "{{"}});
  CHECK(settings.metadata == Metadata{.task = DeclaredTask::Text, .alphabet = {"a", " ", "好"}});
  CHECK(settings.preprocessing == Preprocessing{});
}

TEST_CASE("PaddleClas's steps become a crop and a normalization on 0..255") {
  const ShippedSettings settings = settings_of_file("inference.yml", R"(
PreProcess:
  transform_ops:
  - ResizeImage: {resize_short: 256, interpolation: bicubic}
  - CropImage: {size: 192}
  - NormalizeImage: {mean: [0.2, 0.4, 0.6], std: [1, 1, 2], order: '', scale: 1./255.}
  - ToCHWImage: null
PostProcess:
  Topk: {topk: 5, label_list: [cat, dog]})");
  CHECK(settings.metadata == Metadata{DeclaredTask::Classes, {"cat", "dog"}, {}, "inference.yml"});
  CHECK(settings.preprocessing == Preprocessing{.fit = ImageFit::Crop,
                                                .interpolation = Interpolation::Bicubic,
                                                .mean = {51, 102, 153},
                                                .deviation = {255, 255, 510},
                                                .crop_ratio = 0.75F});
}

TEST_CASE("PaddleOCR's recognizer gives its alphabet and pads its lines") {
  const ShippedSettings settings = settings_of_file("inference.yml", R"(
PreProcess:
  transform_ops:
  - DecodeImage: {channel_first: false, img_mode: BGR}
  - MultiLabelEncode: {gtc_encode: NRTRLabelEncode}
  - RecResizeImg: {image_shape: [3, 48, 320]}
  - KeepKeys: {keep_keys: [image]}
PostProcess:
  name: CTCLabelDecode
  character_dict: ['0', '''', ~, y])");
  CHECK(settings.metadata.alphabet == Words{"0", "'", "~", "y"});
  CHECK(settings.picture_size == Size2{48, 320});
  CHECK(
      settings.preprocessing ==
      Preprocessing{.fit = ImageFit::Line, .color = ColorOrder::Bgr, .mean = {127.5}, .deviation = {127.5}});
}

TEST_CASE("PaddleDetection and PaddleSeg order their sizes differently, and have their own defaults") {
  const ShippedSettings detector = settings_of_file("infer_cfg.yml", R"(
arch: YOLO
Preprocess:
- {type: Resize, interp: 1, keep_ratio: false, target_size: [320, 640]}
- {type: NormalizeImage, is_scale: true, norm_type: none, mean: [9, 9, 9], std: [9, 9, 9]}
- type: Permute
label_list: [person])");
  CHECK(detector.picture_size == Size2{320, 640});
  CHECK(detector.preprocessing == Preprocessing{.fit = ImageFit::Stretch, .mean = {0}, .deviation = {255}});

  const ShippedSettings segmenter = settings_of_file(
      "deploy.yaml", "Deploy: {transforms: [{type: Resize, target_size: [256, 144]}, {type: Normalize}]}");
  CHECK(segmenter.metadata.task == DeclaredTask::Mask);
  CHECK(segmenter.picture_size == Size2{144, 256});
  CHECK(segmenter.preprocessing.deviation == Floats{127.5});
}

TEST_CASE("steps that qport cannot follow, or a damaged file, give a warning and no preprocessing") {
  const auto [yaml, cause] = GENERATE(table<std::string, std::string>(
      {{"Preprocess: [{type: WarpAffine}]", "WarpAffine"}, {"Preprocess: [{", "infer_cfg.yml"}}));
  const Warnings warnings;
  CHECK(settings_of_file("infer_cfg.yml", yaml).preprocessing == Preprocessing{});
  CHECK_THAT(warnings.text, Catch::Contains(cause));
}

}  // namespace
}  // namespace qport::test
