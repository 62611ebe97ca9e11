#include <catch2/catch.hpp>
#include <cmath>

#include "test/common/helpers.h"
#include "vision/box_decoding.h"
#include "vision/placement.h"

namespace qport {
namespace {

constexpr Extent kInput = {64, 96};
constexpr int64_t kCells = 8 * 12 + 4 * 6 + 2 * 3;
// Every form below holds this one object, of class 2 and confidence 0.72.
constexpr Box kObject = {24, 8, 56, 40};

using Rows = std::vector<std::vector<float>>;

Array table_of(const Rows& rows, bool transposed = false) {
  const auto height = std::ssize(rows);
  const auto width = std::ssize(rows.front());
  Array table({.shape = transposed ? Shape{1, width, height} : Shape{1, height, width}});
  for (int64_t row = 0; row < height; ++row) {
    for (int64_t column = 0; column < width; ++column)
      table.mutable_values<float>()[transposed ? column * height + row : row * width + column] =
          rows[row][column];
  }
  return table;
}

Rows with_object(int64_t count, const std::vector<float>& background, int64_t at, std::vector<float> object) {
  Rows rows(count, background);
  rows[at] = std::move(object);
  return rows;
}

void check_form(std::string_view name, const std::vector<Array>& outputs) {
  const std::optional<BoxFormat> format = recognize_box_format(std::vector(1, outputs), kInput);
  REQUIRE(format);
  CHECK(format->name() == name);
  const std::vector<Detection> found = decode_boxes(*format, outputs, kInput);
  REQUIRE(found.size() == 1);
  CHECK(overlap(found[0].box, kObject) == Approx(1));
  CHECK(found[0].label == 2);
  CHECK(found[0].confidence == Approx(0.72));
}

TEST_CASE("YOLOv8's output is decoded in either orientation, in pixels or in fractions") {
  const Rows pixels =
      with_object(kCells, {50, 30, 9, 9, 1e-5F, 1e-5F, 1e-5F}, 7, {40, 24, 32, 32, 0.01F, 0.1F, 0.72F});
  check_form("YOLOv8", {table_of(pixels, true)});
  check_form("YOLOv8", {table_of(pixels)});
  check_form("YOLOv8", {table_of(with_object(kCells, {0.5F, 0.5F, 0.1F, 0.1F, 0, 0, 0}, 7,
                                             {40.0F / 96, 24.0F / 64, 32.0F / 96, 0.5F, 0, 0, 0.72F}),
                                 true)});
}

TEST_CASE("mask coefficients after the scores are not taken for classes") {
  check_form("YOLOv8", {table_of(with_object(kCells, {50, 30, 9, 9, 0, 0, 0, -1, 0.9F}, 7,
                                             {40, 24, 32, 32, 0, 0, 0.72F, 2, 0.9F}),
                                 true)});
}

TEST_CASE("YOLOv5's scores are multiplied by its objectness") {
  check_form("YOLOv5", {table_of(with_object(3 * kCells, {50, 30, 9, 9, 1e-4F, 0.3F, 0.3F, 0.3F}, 200,
                                             {40, 24, 32, 32, 0.9F, 0.1F, 0.1F, 0.8F}))});
}

TEST_CASE("YOLOX's offsets are placed on the grid of their stride") {
  const int64_t cell = 8 * 12 + 1 * 6 + 2;  // at stride 16, row 1 and column 2
  const float size = std::log(2.0F);
  check_form("YOLOX", {table_of(with_object(kCells, {-0.2F, 0.5F, 1, 1, 1e-4F, 0.3F, 0.3F, 0.3F}, cell,
                                            {0.5F, 0.5F, size, size, 0.9F, 0.1F, 0.1F, 0.8F}))});
}

TEST_CASE("boxes that the model has decoded are taken as they are") {
  check_form("decoded", {table_of(with_object(10, {0, 0, 0, 0, 0, 0}, 0, {24, 8, 56, 40, 0.72F, 2}))});
  check_form("decoded", {table_of(with_object(10, {-1, 0, 0, 0, 0, 0}, 0, {2, 0.72F, 24, 8, 56, 40}))});
  const Array corners = table_of(with_object(10, {1, 1, 5, 5}, 3, {24, 8, 56, 40}));
  check_form("decoded",
             {table_of(with_object(10, {0}, 3, {2})), corners, table_of(with_object(10, {0}, 3, {0.72F}))});
  check_form("decoded", {corners, table_of(with_object(10, {0, 0, 0}, 3, {0, 0.1F, 0.72F}), true)});
}

TEST_CASE("other outputs are not taken for boxes") {
  test::Random random;
  for (const Array& output : {random.floats({1, 1000}), random.floats({1, kCells, 32}, -5, 5),
                              random.floats({1, kCells, 80}, 0, 0.05F), random.floats({1, 40, 97}, 0, 1)}) {
    INFO(to_string(output.shape()));
    CHECK_FALSE(recognize_box_format(std::vector(1, std::vector{output}), kInput));
  }
}

TEST_CASE("a box is suppressed only by a more confident one of its class") {
  const Box near = {0, 0, 10, 9};  // 0.9 of the first
  const Box half = {0, 0, 10, 5};
  const std::vector<Detection> found = {
      {near, 0, 0.8F}, {{0, 0, 10, 10}, 0, 0.9F}, {near, 1, 0.7F}, {half, 0, 0.6F}};
  std::vector<float> kept;
  for (const Detection& detection : suppress(found, 0.7, 100)) kept.push_back(detection.confidence);
  CHECK(kept == std::vector{0.9F, 0.7F, 0.6F});
  CHECK(suppress(found, 0.7, 2).size() == 2);
}

TEST_CASE("a picture's boxes follow it into the input, and back") {
  const Box whole = {0, 0, 1, 1};
  CHECK(place_picture({100, 200}, {64, 64}, {.fit = ImageFit::Stretch}).to_input(whole) == Box{0, 0, 64, 64});
  const Placement letterbox = place_picture({100, 200}, {64, 64}, {.fit = ImageFit::Letterbox});
  CHECK(letterbox.to_input(whole) == Box{0, 16, 64, 48});
  CHECK(letterbox.to_fractions({32, 32, 64, 48}) == Box{0.5F, 0.5F, 1, 1});
  CHECK(place_picture({512, 1024}, {224, 224}, {.fit = ImageFit::Crop}).to_input(whole) ==
        Box{-144, -16, 368, 240});
}

}  // namespace
}  // namespace qport
