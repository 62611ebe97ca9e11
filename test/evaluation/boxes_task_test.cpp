#include <catch2/catch.hpp>

#include "test/evaluation/task_bench.h"

namespace qport {
namespace {

using Catch::Contains;

constexpr int64_t kAnchors = 8 * 8 + 4 * 4 + 2 * 2;

// YOLOv8's output for three classes and an input of 64 x 64.
Array yolo_output(const std::vector<Detection>& objects) {
  Array output({.shape = {1, 7, kAnchors}});
  const std::span<float> values = output.mutable_values<float>();
  for (int64_t anchor = 0; anchor < kAnchors; ++anchor) {
    const auto [box, label, confidence] =
        anchor < std::ssize(objects) ? objects[anchor] : Detection{{30, 30, 34, 34}};
    const std::array sides = {(box.left + box.right) / 2, (box.top + box.bottom) / 2, box.right - box.left,
                              box.bottom - box.top};
    for (size_t side = 0; side < sides.size(); ++side) values[side * kAnchors + anchor] = sides[side];
    values[(4 + label) * kAnchors + anchor] = confidence;
  }
  return output;
}

// Pictures of 200 x 100 in a letterbox. Each has an object of class 1 in its left half, which the reference
// finds in all twelve and the model in the first six.
struct LetterboxedScenes : test::TaskBench {
  LetterboxedScenes() : TaskBench({1, 3, 64, 64}, 12, {100, 200}) {
    fit = ImageFit::Letterbox;
    const Array found = yolo_output({{{0, 16, 32, 48}, 1, 0.9F}});
    for (int picture = 0; picture < 12; ++picture) add(found, picture < 6 ? found : yolo_output({}));
  }

  TaskFigures by_coco(std::string_view categories, int id,
                      std::string_view size = R"("width": 200, "height": 100,)") const {
    std::vector<std::string> images;
    std::vector<std::string> annotations;
    for (int picture = 0; picture < 12; ++picture) {
      images.push_back(text(R"({{"id": {0}, {1} "file_name": "val2017\\{0:02}.png"}})", picture, size));
      annotations.push_back(
          text(R"({{"image_id": {}, "category_id": {}, "bbox": [0, 0, 100, 100], "segmentation": [[1]]}})",
               picture, id));
    }
    const std::string coco = text(R"({{"images": [{}], "annotations": [{}], "categories": [{}]}})",
                                  join(images), join(annotations), categories);
    return figures({.labels = saved("coco.json", "\xEF\xBB\xBF" + coco)});
  }

  TaskFigures by_yolo(std::string_view lines) const {
    for (int picture = 0; picture < 12; ++picture) saved(text("labels/{:02}.txt", picture), lines);
    saved("labels/classes.txt", "ant\nbee\ncat\n");
    return figures({.labels = folder / "labels"});
  }
};

void check_half_is_found(const TaskFigures& figures) {
  CHECK(figures.scores.at(0).reference.value == 100);
  CHECK(figures.scores.at(0).model.value == Approx(100 * 51.0 / 101));  // recall 0 to 0.5, of 101 levels
  CHECK_FALSE(figures.label_fault);
}

TEST_CASE("boxes are kept, lost or new, and one that only crosses the threshold is kept") {
  test::TaskBench bench({1, 3, 64, 64}, 1);
  const Box first = {0, 0, 20, 20};
  const Box second = {40, 0, 60, 20};
  const Box third = {0, 40, 20, 60};
  bench.metadata.class_names = {"ant", "bee", "cat"};
  bench.add(yolo_output({{first, 0, 0.9F}, {second, 1, 0.26F}, {third, 2, 0.8F}}),
            yolo_output({{first, 0, 0.9F}, {second, 1, 0.24F}, {third, 1, 0.8F}}));
  const ChosenTask chosen = bench.choose();
  CHECK(chosen.description() == "YOLOv8 boxes of 3 classes");
  const Illustration shown = chosen.task->illustrate(bench.answers.front());
  CHECK(shown.summary == "2 kept, 1 lost, 1 new");
  CHECK(shown.boxes.at(1).caption == "cat: 0.80");
  CHECK(shown.boxes.at(1).change == Change::Lost);
  CHECK(bench.figures().agreement->value ==
        Approx((100 + 50 + 0) / 3.0));  // a false bee ranks above the true one
}

TEST_CASE("a detector is graded by its boxes") {
  const auto grade_with = [](int lost_of_40) {
    test::TaskBench bench({1, 3, 64, 64}, 1);
    const Array found = yolo_output({{{0, 0, 20, 20}, 0, 0.9F}});
    for (int picture = 0; picture < 40; ++picture)
      bench.add(found, picture < lost_of_40 ? yolo_output({}) : found);
    return bench.figures().judgement->grade;
  };
  CHECK(grade_with(1) == Grade::Good);
  CHECK(grade_with(12) == Grade::Fair);
  CHECK(grade_with(32) == Grade::Poor);
}

TEST_CASE("COCO's boxes follow the picture into the letterbox, whatever their categories' ids") {
  LetterboxedScenes scenes;
  check_half_is_found(scenes.by_coco(R"({"id": 0}, {"id": 1}, {"id": 2})", 1));
  check_half_is_found(scenes.by_coco(R"({"id": 1}, {"id": 17}, {"id": 90})", 17, ""));
  check_half_is_found(scenes.by_coco(R"({"id": 0}, {"id": 1}, {"id": 2}, {"id": 3})", 2));
  check_half_is_found(
      scenes.by_coco(R"({"id": "1", "name": null})", 1, R"("width": "200", "height": null,)"));
  CHECK_THROWS_WITH(scenes.by_coco(R"({"id": 17})", 17),
                    Contains("coco.json") && Contains("list every class"));
  scenes.metadata.class_names = {"ant", "honey bee", "cat"};
  check_half_is_found(scenes.by_coco(R"({"id": 17, "name": "Honey_Bee"})", 17));
  CHECK_THROWS_WITH(scenes.figures({.labels = scenes.saved("labels.csv", "00.png,1\n")}),
                    Contains("COCO JSON"));
}

TEST_CASE("YOLO text files are read as tools and people write them") {
  const LetterboxedScenes scenes;
  for (const char* lines :
       {"1 0.25 0.5 0.5 1\n", "\r\n1.0\t0.25\t0.5\t0.5\t1\r\n", "1 0,25 0,5 0,5 1", "1;0,25;0,5;0,5;1",
        "1, 0.25, 0.5, 0.5, 1", "class x y w h\n1 0.25 0.5 0.5 1 0.93", "1 0 0 0.5 0 0.5 1 0.1 0.7",
        "1 0.25 0.5 0.5 1 0.1 0.1 2 0.2 0.2 2"}) {
    INFO(lines);
    check_half_is_found(scenes.by_yolo(lines));
  }
  CHECK_THROWS_WITH(scenes.by_yolo("1 50 50 100 100"),
                    Contains("00.txt: line 1") && Contains("not in pixels"));
  CHECK_THROWS_WITH(scenes.by_yolo("3 0.25 0.5 0.5 1"), Contains("0 to 2"));
}

TEST_CASE("box labels that the reference does not fit are noticed") {
  const LetterboxedScenes scenes;
  CHECK(scenes.by_yolo("2 0.25 0.5 0.5 1").label_fault.value().kind == LabelFault::Kind::Shifted);
  CHECK(scenes.by_yolo("1 0.75 0.5 0.5 1").label_fault.value().kind == LabelFault::Kind::PoorReference);
}

}  // namespace
}  // namespace qport
