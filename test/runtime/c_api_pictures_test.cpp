#include <catch2/catch.hpp>

#include "ir/builder.h"
#include "test/common/helpers.h"
#include "test/runtime/c_api.h"
#include "vision/preprocess.h"

namespace qport::test::c_api {
namespace {

using Levels = std::vector<uint8_t>;

// Gives back its input.
Graph mirror(const TensorType& input, const Preprocessing& steps = {.deviation = {1}}) {
  Graph graph = {.preprocessing = steps};
  Builder build(graph);
  build.output("seen", build.input("picture", input));
  return graph;
}

qport_plane plane_of(const Levels& bytes, int32_t row_stride = 0, int32_t pixel_stride = 0) {
  return {bytes.data(), bytes.size(), row_stride, pixel_stride};
}

Floats seen(const Graph& graph, const qport_picture& picture) {
  const Handle session = open_graph(graph);
  REQUIRE(qport_set_picture(session.get(), 0, &picture) == QPORT_OK);
  REQUIRE(qport_run(session.get()) == QPORT_OK);
  return output(session, 0);
}

TEST_CASE("A picture is turned clockwise by its rotation") {
  const Levels rows = {1, 2, 3, 0, 4, 5, 6};
  const auto turned = [&](int32_t rotation, const Shape& shape) {
    return seen(mirror({.shape = shape}, {.layout = ImageLayout::ChannelsFirst, .deviation = {1}}),
                {QPORT_PIXELS_GRAY, 3, 2, rotation, {plane_of(rows, 4)}});
  };
  CHECK(turned(0, {1, 1, 2, 3}) == Floats{1, 2, 3, 4, 5, 6});
  CHECK(turned(90, {1, 1, 3, 2}) == Floats{4, 1, 5, 2, 6, 3});
  CHECK(turned(180, {1, 1, 2, 3}) == Floats{6, 5, 4, 3, 2, 1});
  CHECK(turned(270, {1, 1, 3, 2}) == Floats{3, 6, 2, 5, 1, 4});
}

TEST_CASE("Colours are ordered and normalized as the model records, unless it takes pixels") {
  const Levels rgba = {10, 20, 30, 0, 40, 50, 60, 255};
  const qport_picture picture = {QPORT_PIXELS_RGBA, 2, 1, 0, {plane_of(rgba)}};
  Preprocessing steps = {.color = ColorOrder::Bgr, .mean = {30, 20, 0}, .deviation = {10}};
  const Graph graph = mirror({.shape = {1, 3, 1, 2}}, steps);
  CHECK(seen(graph, picture) == Floats{0, 3, 0, 3, 1, 4});
  CHECK(seen(graph, {QPORT_PIXELS_GRAY, 2, 1, 0, {plane_of(rgba)}}) == Floats{-2, -1, -1, 0, 1, 2});

  const Handle session = open_graph(graph);
  const qport_preprocessing* told = qport_input_preprocessing(session.get(), 0);
  REQUIRE(told != nullptr);
  CHECK(std::array{told->width, told->height, told->channels, told->channels_last} == std::array{2, 1, 3, 0});
  CHECK(told->color == QPORT_COLOR_BGR);
  CHECK(Floats{told->mean[0], told->mean[2], told->deviation[2]} == Floats{30, 0, 10});

  steps.pixel_input = true;
  steps.layout = ImageLayout::ChannelsFirst;
  CHECK(seen(mirror({DataType::QU8, {1, 1, 2, 3}}, steps), picture) == Floats{10, 20, 30, 40, 50, 60});
}

TEST_CASE("YUV planes give BT.601's colours, whether they are apart or interleaved") {
  // Red and blue, at an odd width.
  const Floats colours = {255, 0, 0, 255, 0, 0, 0, 0, 255};
  const Graph graph = mirror({.shape = {1, 1, 3, 3}});
  const auto check_colours = [&](const qport_picture& picture) {
    CHECK_THAT(seen(graph, picture), Catch::Approx(colours).margin(1.0));
  };
  const Levels luma = {76, 76, 29};
  check_colours({QPORT_PIXELS_YUV420, 3, 1, 0, {plane_of(luma), plane_of({85, 255}), plane_of({255, 107})}});
  const Levels nv21 = {255, 85, 107, 255};
  check_colours(
      {QPORT_PIXELS_YUV420, 3, 1, 0, {plane_of(luma), {&nv21[1], 3, 4, 2}, {nv21.data(), 3, 4, 2}}});
  check_colours({QPORT_PIXELS_YUV420_VIDEO,
                 3,
                 1,
                 0,
                 {plane_of({81, 81, 41}), plane_of({90, 240}), plane_of({240, 110})}});
}

TEST_CASE("The C API gives a model the tensor that calibration does") {
  const Preprocessing steps = {.fit = GENERATE(ImageFit::Stretch, ImageFit::Crop, ImageFit::Letterbox),
                               .interpolation = Interpolation::Bicubic,
                               .mean = {120},
                               .deviation = {60}};
  const Shape shape = {1, 3, 16, 12};
  Random random;
  Picture picture = {21, 40, 3, Levels(size_t{21} * 40 * 3)};
  for (uint8_t& level : picture.pixels) level = static_cast<uint8_t>(random.integer(0, 255));
  CHECK(seen(mirror({.shape = shape}, steps), {QPORT_PIXELS_RGB, 40, 21, 0, {plane_of(picture.pixels)}}) ==
        preprocess(picture, resolve_preprocessing(steps, shape), shape));
}

TEST_CASE("A picture that is not what it says is refused") {
  const Handle session = open_graph(mirror({.shape = {1, 3, 4, 4}}));
  const Levels bytes(24);
  const auto set = [&](const qport_picture& picture) {
    return qport_set_picture(session.get(), 0, &picture);
  };
  check_refused(set({QPORT_PIXELS_RGBA, 4, 2, 0, {plane_of(bytes)}}), "has 24 bytes");
  check_refused(set({QPORT_PIXELS_RGB, 4, 2, 0, {plane_of(bytes, 4)}}), "row stride is 4");
  check_refused(set({QPORT_PIXELS_RGB, 4, 2, 0, {plane_of(bytes, 12, -3)}}), "pixel stride is -3");
  check_refused(set({QPORT_PIXELS_YUV420, 4, 2, 0, {plane_of(bytes)}}), "the U plane has 0 bytes");
  check_refused(set({QPORT_PIXELS_RGB, 4, 2, 45, {plane_of(bytes)}}), "rotation is 45");
  check_refused(set({QPORT_PIXELS_RGB, 0, 2, 0, {plane_of(bytes)}}), "0 by 2");
  check_refused(set({35, 4, 2, 0, {plane_of(bytes)}}), "format is 35");

  const qport_picture picture = {QPORT_PIXELS_RGB, 4, 2, 0, {plane_of(bytes)}};
  const Handle unknown = open_graph(mirror({.shape = {1, 3, 4, 4}}, {}));
  CHECK(qport_input_preprocessing(unknown.get(), 0) == nullptr);
  check_refused(qport_set_picture(unknown.get(), 0, &picture), "does not record");
}

TEST_CASE("Boxes come in the upright picture's pixels, with their classes' names") {
  // YOLOv8's table for 64 x 64 pixels, with one dog that reaches into the letterbox's margin.
  constexpr int64_t kCells = 64 + 16 + 4;
  Floats table;
  for (const auto& [background, dog] :
       {std::pair{30.0F, 40.0F}, {30, 24}, {4, 24}, {4, 32}, {0.01F, 0.1F}, {0.01F, 0.9F}}) {
    table.push_back(dog);
    table.insert(table.end(), kCells - 1, background);
  }
  Graph graph = {.preprocessing = {.fit = ImageFit::Letterbox, .deviation = {255}},
                 .metadata = {.class_names = {"cat", "dog"}}};
  Builder build(graph);
  build.input("picture", {.shape = {1, 3, 64, 64}});
  build.output("table", build.constant(Array::floats({1, 6, kCells}, table)));
  const Handle session = open_graph(graph);

  const Levels sideways(size_t{256} * 128);
  const qport_picture picture = {QPORT_PIXELS_GRAY, 256, 128, 90, {plane_of(sideways)}};
  REQUIRE(qport_set_picture(session.get(), 0, &picture) == QPORT_OK);
  REQUIRE(qport_run(session.get()) == QPORT_OK);
  std::array<qport_box, 5> boxes = {};
  size_t count = 0;
  REQUIRE(qport_get_boxes(session.get(), 0.25F, 0.7F, boxes.data(), boxes.size(), &count) == QPORT_OK);
  REQUIRE(count == 1);
  const qport_box& box = boxes[0];
  CHECK(Floats{box.left, box.top, box.right, box.bottom, box.confidence} == Floats{48, 32, 128, 160, 0.9F});
  CHECK(std::string(qport_class_name(session.get(), box.class_index)) == "dog");
  CHECK(qport_class_name(session.get(), qport_class_count(session.get())) == nullptr);
}

}  // namespace
}  // namespace qport::test::c_api
