#include <catch2/catch.hpp>

#include "evaluation/samples/npy.h"
#include "evaluation/samples/preprocess.h"
#include "test/evaluation/fixtures.h"

namespace qport {
namespace {

using Catch::Contains;
using test::fixture;

std::vector<float> npy_values(const Path& path) {
  return test::to_floats(dequantize(NpyFile::open(path).read_all()));
}

std::vector<float> pixels_of(const Picture& picture, const Preprocessing& chosen, const Shape& input) {
  return preprocess(picture, resolve_preprocessing(overlay(chosen, test::raw_pixels()), input), input);
}

int largest_difference(const Picture& first, const Picture& second) {
  REQUIRE(first.height == second.height);
  REQUIRE(first.width == second.width);
  int largest = 0;
  for (size_t at = 0; at < first.pixels.size(); ++at)
    largest = std::max(largest, std::abs(first.pixels[at] - second.pixels[at]));
  return largest;
}

TEST_CASE(".npy files of any width and order give the same values") {
  std::vector<float> ramp;
  for (int value = -5; value < 19; ++value) ramp.push_back(static_cast<float>(value));
  for (const std::string form : {"f2", "f4", "f8_big", "i1", "i2_big", "fortran"}) {
    INFO(form);
    CHECK(NpyFile::open(fixture("ramp_" + form + ".npy")).shape() == Shape{2, 3, 4});
    CHECK(npy_values(fixture("ramp_" + form + ".npy")) == ramp);
  }
  const test::ScratchFolder folder;
  write_npy(folder / "ramp.npy", Array::floats({2, 3, 4}, ramp));
  CHECK(read_file(folder / "ramp.npy").text() == read_file(fixture("ramp_f4.npy")).text());
}

TEST_CASE("a damaged .npy file is refused by name") {
  const test::ScratchFolder folder;
  const std::string whole(read_file(fixture("ramp_f4.npy")).text());
  for (size_t size = 0; size < whole.size(); size += 7) {
    write_file(folder / "cut.npy", whole.substr(0, size));
    CHECK_THROWS_WITH(NpyFile::open(folder / "cut.npy"), Contains("cut.npy"));
  }
  write_file(folder / "huge.npy", npy_header(DataType::F32, {1 << 30, 1 << 30, 1 << 30}));
  CHECK_THROWS_WITH(NpyFile::open(folder / "huge.npy"), Contains("limit"));
  write_file(folder / "complex.npy", std::string(whole).replace(whole.find("<f4"), 3, "<c8"));
  CHECK_THROWS_WITH(NpyFile::open(folder / "complex.npy"), Contains("<c8"));
}

TEST_CASE("resizing gives Pillow's bytes") {
  const Picture noise = read_picture(fixture("noise.png"));
  for (size_t kind = 0; kind < kInterpolationNames.size(); ++kind) {
    INFO(kInterpolationNames[kind]);
    CHECK(pixels_of(noise, {.interpolation = static_cast<Interpolation>(kind)}, {1, 20, 7, 3}) ==
          npy_values(fixture(text("stretch_{}.npy", kInterpolationNames[kind]))));
  }
  CHECK(pixels_of(noise, {}, {1, 1, 20, 7}) == npy_values(fixture("stretch_gray.npy")));
  CHECK(pixels_of(noise, {.fit = ImageFit::Crop}, {1, 8, 8, 3}) == npy_values(fixture("crop.npy")));
}

TEST_CASE("a letterbox keeps the proportions and centres the picture on gray") {
  const Picture wide{.height = 1, .width = 2, .pixels = std::vector<uint8_t>(6, 9)};
  CHECK(pixels_of(wide, {.fit = ImageFit::Letterbox}, {1, 1, 4, 4}) ==
        std::vector<float>{114, 114, 114, 114, 9, 9, 9, 9, 9, 9, 9, 9, 114, 114, 114, 114});
}

TEST_CASE("a text line keeps its proportions and is padded on the right, and a crop has a ratio") {
  const Picture dot{.height = 1, .width = 1, .pixels = {9, 9, 9}};
  CHECK(pixels_of(dot, {.fit = ImageFit::Line}, {1, 1, 2, 4}) ==
        std::vector<float>{9, 9, 128, 128, 9, 9, 128, 128});
  const Picture strip{.height = 1, .width = 3, .pixels = {1, 1, 1, 50, 50, 50, 200, 200, 200}};
  CHECK(pixels_of(strip, {.fit = ImageFit::Crop, .crop_ratio = 1}, {1, 1, 1, 1}) == std::vector<float>{50});
}

TEST_CASE("the mean and std are in the chosen channel order") {
  const Picture dot{.height = 1, .width = 1, .pixels = {200, 100, 50}};
  const Preprocessing bgr{.color = ColorOrder::Bgr, .mean = {10, 20, 40}, .deviation = {2, 4, 8}};
  CHECK(pixels_of(dot, bgr, {1, 3, 1, 2}) == std::vector<float>{20, 20, 20, 20, 20, 20});
  CHECK(resolve_preprocessing({}, {1, 3, 8, 8}).deviation == std::vector<float>{255});
  CHECK(resolve_preprocessing({.mean = {128}}, {1, 3, 8, 8}).deviation == std::vector<float>{1});
  CHECK_THROWS_WITH(resolve_preprocessing({.mean = {1, 2}}, {1, 3, 8, 8}), Contains("--mean has 2 values"));
  CHECK_THROWS_WITH(resolve_preprocessing({.deviation = {0}}, {1, 3, 8, 8}), Contains("--std"));
  CHECK_THROWS_WITH(resolve_preprocessing({}, {1, 4, 8, 8}), Contains(".npy"));
}

TEST_CASE("a phone's sideways photo, CMYK and YCCK equal their plain twin") {
  const Picture upright = read_picture(fixture("upright.png"));
  for (const std::string name : {"sideways.jpg", "sideways.webp", "sideways.heic", "sideways.avif",
                                 "cmyk.jpg", "ycck.jpg", "upright.bmp"}) {
    INFO(name);
    CHECK(largest_difference(read_picture(fixture(name)), upright) <= 5);
  }
}

TEST_CASE("a PNM file is scaled by its own maximum") {
  const test::ScratchFolder folder;
  for (const std::string content :
       {"P5 2 1 15\n\x03\x0F", "P2\n2 1\n1000\n200 1000\n", "P5 2 1 1285\n\x01\x01\x05\x05"}) {
    write_file(folder / "a.pgm", content);
    CHECK(read_picture(folder / "a.pgm").pixels == std::vector<uint8_t>{51, 51, 51, 255, 255, 255});
  }
  write_file(folder / "a.pgm", "P2\n2 2\n255\n1 2 3\n");
  CHECK_THROWS_WITH(read_picture(folder / "a.pgm"), Contains("cut off"));
}

TEST_CASE("a drawing is not rendered, whatever it is called") {
  const test::ScratchFolder folder;
  write_file(folder / "a.png", R"(<svg width="5" height="5"/>)");
  CHECK_THROWS_WITH(read_picture(folder / "a.png"), Contains("a.png"));
}

TEST_CASE("a 16-bit PNG is scaled to 8 bits") {
  Picture red = read_picture(fixture("upright.png"));
  for (size_t at = 0; at < red.pixels.size(); ++at) red.pixels[at] = red.pixels[at - at % 3];
  CHECK(largest_difference(read_picture(fixture("red_16_bit.png")), red) == 0);
}

TEST_CASE("a cut-off picture is refused, and bytes after a whole one are not") {
  const test::ScratchFolder folder;
  const Picture noise = read_picture(fixture("noise.png"));
  for (const std::string name :
       {"sideways.jpg", "noise.png", "upright.bmp", "sideways.webp", "sideways.heic", "sideways.avif"}) {
    const std::string whole(read_file(fixture(name)).text());
    write_file(folder / name, whole.substr(0, whole.size() - 30));
    CHECK_THROWS_WITH(check_picture(folder / name), Contains(name) && Contains("cut off"));
  }
  const std::string jpeg = encode_picture(noise, ".jpg");
  write_file(folder / "motion.jpg", jpeg + "a video follows");
  CHECK(read_picture(folder / "motion.jpg").width == noise.width);

  const std::string segment_with_end_marker("\xFF\xE5\x00\x04\xFF\xD9", 6);
  write_file(folder / "thumbnail.jpg", jpeg.substr(0, jpeg.size() - 60).insert(2, segment_with_end_marker));
  CHECK_THROWS_WITH(read_picture(folder / "thumbnail.jpg"), Contains("cut off"));
}

TEST_CASE("a picture with too many pixels is refused from its header") {
  const test::ScratchFolder folder;
  write_file(folder / "vast.pgm", "P5\n20000 20000\n255\n" + std::string(100, 'x'));
  CHECK_THROWS_WITH(read_picture(folder / "vast.pgm"), Contains("limit"));
}

}  // namespace
}  // namespace qport
