#include "evaluation/samples/sample_set.h"

#include <catch2/catch.hpp>

#include "evaluation/samples/npy.h"
#include "test/evaluation/fixtures.h"

namespace qport {
namespace {

using Catch::Contains;
using Floats = std::vector<float>;
using test::channel_means;
using test::raw_pixels;
using test::write_plain_picture;

Floats loaded(const SampleSet& samples, size_t index, size_t input = 0) {
  return test::to_floats(samples.load(index)[input]);
}

Graph sum_of_two_inputs() {
  Graph graph;
  Builder build(graph);
  const TensorId left = build.input("left", {.shape = {1, 1, 1, 1}});
  build.output("sum", build.binary(BinaryKind::Add, left, build.input("right", {.shape = {1, 1, 1, 1}})));
  return graph;
}

TEST_CASE("an untidy folder gives the samples of a clean one, and names what it skips") {
  const test::ScratchFolder folder;
  write_plain_picture(folder / "b.PNG", 2);
  write_plain_picture(folder / "a/deep/图 片.png", 1);
  write_plain_picture(folder / ".thumbnails/a.png", 9);
  write_plain_picture(folder / "__MACOSX/a.png", 9);
  for (const std::string name : {".DS_Store", "._b.PNG", "notes.txt", "broken.jpg", "photo.heic"})
    write_file(folder / name, "no picture");
  std::filesystem::create_directory_symlink(folder.path(), folder / "a/circle");
  std::filesystem::create_symlink("nowhere", folder / "dangling.png");

  const test::Warnings warnings;
  const SampleSet samples(channel_means({1, 3, 1, 1}), {{folder.path()}, raw_pixels()});
  REQUIRE(samples.size() == 2);
  CHECK(samples.name(0) == "a/deep/图 片.png");
  CHECK(loaded(samples, 0) == Floats{1, 0, 0});
  CHECK(loaded(samples, 1) == Floats{2, 0, 0});
  CHECK_THAT(warnings.text, Contains("broken.jpg") && Contains("photo.heic") && Contains("dangling.png") &&
                                !Contains("notes"));
}

TEST_CASE("a folder with nothing usable is refused by name") {
  const test::ScratchFolder folder;
  const auto open = [&](const std::string& name) {
    return SampleSet(channel_means({1, 3, 1, 1}), {{folder / name}});
  };
  CHECK_THROWS_WITH(open("missing"), Contains("missing"));
  write_file(folder / "empty/notes.txt", "");
  CHECK_THROWS_WITH(open("empty"), Contains("empty holds no images"));
  write_npy(folder / "wrong/a.npy", Array({.shape = {1, 5, 2, 2}}));
  CHECK_THROWS_WITH(open("wrong"), Contains("[1, 5, 2, 2]") && Contains("[1, 3, 1, 1]"));
}

TEST_CASE("a model with one channel takes gray and colour pictures with one mean") {
  const test::ScratchFolder folder;
  write_plain_picture(folder / "colour.png", 255, 0, 0);
  write_file(folder / "gray.pgm", "P5\n1 1\n255\nZ");
  const SampleSet samples(channel_means({1, 1, 8, 8}), {{folder.path()}, {.mean = {10}}});
  CHECK(loaded(samples, 0) == Floats(64, 76 - 10));
  CHECK(loaded(samples, 1) == Floats(64, 'Z' - 10));
}

TEST_CASE("pictures with no normalization are refused") {
  const test::ScratchFolder folder;
  write_plain_picture(folder / "a.png", 255);
  CHECK_THROWS_WITH(SampleSet(channel_means({1, 3, 1, 1}), {{folder.path()}, {.fit = ImageFit::Crop}}),
                    Contains("--preset imagenet") && Contains("--std 255"));
}

TEST_CASE("a .npy file may leave out, or add, axes of size 1") {
  const test::ScratchFolder folder;
  const Shape stored = GENERATE(Shape{3, 2, 2}, Shape{3, 2, 2, 1}, Shape{3, 1, 2, 2});
  const Shape input = GENERATE(Shape{1, 1, 2, 2}, Shape{1, 2, 2, 1});
  write_npy(folder / "x.npy", Array::floats(stored, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}));
  const SampleSet samples(channel_means(input), {.sources = {folder / "x.npy"}, .exact = true});
  REQUIRE(samples.size() == 3);
  CHECK(samples.load(1).front() == Array::floats(input, {5, 6, 7, 8}));
}

void write_bytes_npy(const Path& path, const Shape& shape, const std::string& bytes) {
  std::string header = npy_header(DataType::I32, shape);
  write_file(path, header.replace(header.find("<i4"), 3, "|u1") + bytes);
}

TEST_CASE("image options apply to bytes in a .npy file, and are refused for floats") {
  const test::ScratchFolder folder;
  const Graph model = channel_means({1, 3, 1, 2});
  const auto open = [&](const std::string& name, const Preprocessing& chosen, bool demanded) {
    return SampleSet(
        model, {.sources = {folder / name}, .preprocessing = chosen, .preprocessing_demanded = demanded});
  };
  const Preprocessing halved = {.mean = {2}, .deviation = {2}};
  write_bytes_npy(folder / "planar.npy", {1, 3, 1, 2}, {2, 4, 6, 8, 10, 12});
  write_bytes_npy(folder / "interleaved.npy", {1, 2, 2, 3}, {2, 6, 10, 4, 8, 12, 2, 6, 10, 4, 8, 12});
  CHECK(loaded(open("planar.npy", halved, true), 0) == Floats{0, 1, 2, 3, 4, 5});
  CHECK(loaded(open("interleaved.npy", halved, false), 0) == Floats{0, 1, 2, 3, 4, 5});
  CHECK(loaded(open("planar.npy", {}, false), 0) == Floats{2, 4, 6, 8, 10, 12});
  CHECK_THROWS_WITH(open("planar.npy", {.color = ColorOrder::Bgr, .mean = {2}}, true), Contains("BGR"));

  write_npy(folder / "ready.npy", Array::floats({1, 3, 1, 2}, {1, 2, 3, 4, 5, 6}));
  CHECK(loaded(open("ready.npy", halved, false), 0) == Floats{1, 2, 3, 4, 5, 6});
  CHECK_THROWS_WITH(open("ready.npy", halved, true), Contains("ready.npy") && Contains("image options"));
}

TEST_CASE("a quantized port takes floats as real values, and integers as codes") {
  const test::ScratchFolder folder;
  Graph graph;
  Builder build(graph);
  build.output("y", build.input("x", {DataType::QU8, {1, 2}, {.scale = 0.5F, .zero_points = {10}}}));
  write_bytes_npy(folder / "a.npy", {1, 2}, {8, 14});
  write_npy(folder / "b.npy", Array::floats({1, 2}, {-1, 2}));
  const SampleSet samples(graph, {{folder.path()}});
  CHECK(samples.load(0).front().to_integers() == std::vector<int64_t>{8, 14});
  CHECK(samples.load(1) == samples.load(0));
}

TEST_CASE("the folders of several inputs pair by name, or by number, and never in part") {
  const test::ScratchFolder folder;
  const auto write_numbered = [&](const std::vector<std::pair<std::string, float>>& files) {
    for (const auto& [name, value] : files) write_npy(folder / (name + ".npy"), Array::floats({1}, {value}));
  };
  const auto second_of_first_run = [&](const std::string& left, const std::string& right) {
    return loaded(SampleSet(sum_of_two_inputs(), {{folder / left, folder / right}}), 0, 1);
  };
  write_numbered({{"a/cat", 1}, {"a/dog", 2}, {"b/cat", 1}, {"b/DOG", 2}, {"c/cat", 1}, {"c/eel", 3}});
  CHECK(second_of_first_run("a", "b") == Floats{1});
  CHECK_THROWS_WITH(second_of_first_run("a", "c"), Contains("dog.npy") && Contains("no partner"));
  write_numbered({{"l/left_09", 9}, {"l/left_10", 10}, {"r/right_9", 9}, {"r/right_10", 10}});
  CHECK(second_of_first_run("l", "r") == Floats{9});
}

TEST_CASE("an integer input gets the pixels as they are") {
  const test::ScratchFolder folder;
  write_plain_picture(folder / "a.png", 200, 7, 0);
  Graph graph;
  Builder build(graph);
  build.output("y", build.input("x", {.dtype = DataType::I32, .shape = {1, 1, 1, 3}}));
  const test::Warnings warnings;
  CHECK(SampleSet(graph, {{folder.path()}}).load(0).front().to_integers() == std::vector<int64_t>{200, 7, 0});
  CHECK(warnings.text.empty());
}

TEST_CASE("batches are gathered from files of any number of rows, and the last is filled up") {
  const test::ScratchFolder folder;
  write_npy(folder / "0/a.npy", Array::floats({2, 2, 1, 1}, {1, 2, 3, 4}));
  write_npy(folder / "1/b.npy", Array::floats({2, 1, 1}, {5, 6}));
  write_npy(folder / "1/c.npy", Array::floats({1, 2, 1, 1}, {7, 8}));
  const SampleSet samples(channel_means({3, 2, 1, 1}), {{folder.path()}});
  REQUIRE(samples.size() == 2);
  CHECK(loaded(samples, 0) == Floats{1, 2, 3, 4, 5, 6});
  CHECK(loaded(samples, 1) == Floats{7, 8, 1, 2, 3, 4});
  CHECK(samples.rows_in(1) == 1);
  CHECK(samples.row_name(1) == "0/a.npy[1]");
  CHECK_THROWS_WITH(SampleSet(channel_means({3, 2, 1, 1}), {.sources = {folder / "0/a.npy"}, .exact = true}),
                    Contains("multiple"));
}

TEST_CASE(".npy samples keep their own height and width") {
  const test::ScratchFolder folder;
  write_npy(folder / "a.npy", Array({.shape = {1, 3, 5, 5}}));
  write_npy(folder / "b.npy", Array({.shape = {3, 6, 7}}));
  const SampleSet samples(channel_means({1, 3, 5, 5}), {{folder.path()}});
  CHECK(samples.load(1).front().shape() == Shape{1, 3, 6, 7});
}

TEST_CASE("several inputs are paired in order, and stay paired past a damaged file") {
  const test::ScratchFolder folder;
  for (const int number : {1, 2, 3}) {
    write_npy(folder / text("left/{}.npy", number), Array::floats({1}, {static_cast<float>(number)}));
    write_npy(folder / text("right/{}.npy", number), Array::floats({1}, {static_cast<float>(-number)}));
  }
  write_file(folder / "left/1.npy", "damaged");
  write_file(folder / "right/2.npy", "damaged");
  const test::Warnings warnings;
  const SampleSet paired(sum_of_two_inputs(), {{folder.path()}});
  REQUIRE(paired.size() == 1);
  CHECK(loaded(paired, 0, 0) == Floats{3});
  CHECK(loaded(paired, 0, 1) == Floats{-3});

  const SampleSet repeated(sum_of_two_inputs(),
                           {{"right=" + (folder / "right/1.npy").string(), folder / "left"}});
  REQUIRE(repeated.size() == 2);
  CHECK(loaded(repeated, 1, 1) == Floats{-1});
  CHECK_THROWS_WITH(SampleSet(sum_of_two_inputs(), {{folder / "left"}}), Contains("'left', 'right'"));
  CHECK_THROWS_WITH(SampleSet(sum_of_two_inputs(), {{"lift=a.npy", "right=b.npy"}}),
                    Contains("no input 'lift'"));
}

}  // namespace
}  // namespace qport
