#include <catch2/catch.hpp>
#include <cmath>

#include "test/evaluation/task_bench.h"

namespace qport {
namespace {

using Catch::Contains;
using test::TaskBench;

template <class Function>
Array tabulated(Shape shape, Function value_at) {
  Array array({.shape = std::move(shape)});
  int64_t at = 0;
  for (float& value : array.mutable_values<float>()) value = static_cast<float>(value_at(at++));
  return array;
}

Array scores_for(int64_t top, int64_t runner_up = 9, float lead = 0.5F) {
  return tabulated({1, 10}, [&](int64_t at) { return at == top ? 1 : (at == runner_up ? 1 - lead : 0); });
}

Judgement judgement_of_classifier(int samples, int changed, float lead = 0.5F) {
  TaskBench bench({1, 3, 4, 4}, 1);
  for (int sample = 0; sample < samples; ++sample)
    bench.add(scores_for(sample % 5, 9, lead), scores_for(sample < changed ? 9 : sample % 5));
  return bench.figures().judgement.value();
}

TEST_CASE("a classifier is poor only beyond doubt, and near ties do not make it so") {
  CHECK(judgement_of_classifier(20, 0).settled);
  CHECK_FALSE(judgement_of_classifier(12, 0).settled);
  CHECK(judgement_of_classifier(20, 8).grade == Grade::Fair);
  CHECK(judgement_of_classifier(200, 80).grade == Grade::Poor);
  CHECK(judgement_of_classifier(200, 80, 0.01F).grade == Grade::Fair);
}

TEST_CASE("answers that are all the same do not vouch for a model") {
  TaskBench bench({1, 3, 4, 4}, 1);
  for (int sample = 0; sample < 50; ++sample) bench.add(scores_for(3), scores_for(3));
  CHECK_FALSE(bench.figures().judgement);
}

TEST_CASE("a score for each anchor, or a ranked list of scores, is not taken for classes") {
  for (const Array& output : {test::Random().floats({1, 1600, 1}), tabulated({1, 300}, [](int64_t at) {
                                return 1.0 / static_cast<double>(at + 1);
                              })}) {
    TaskBench bench({1, 3, 4, 4}, 1);
    bench.add(output, output);
    CHECK(bench.choose().kind == kPlainValues);
  }
}

TEST_CASE("equal scores do not all count as the top five") {
  TaskBench bench({1, 3, 4, 4}, 2);
  for (int sample = 0; sample < 2; ++sample) bench.add(scores_for(0), Array({.shape = {1, 10}}));
  CHECK(
      bench.figures({.labels = bench.saved("labels.txt", "00.png 4\n01.png 5\n")}).scores.at(1).model.value ==
      50);
}

// Twelve symbols: the blank, the digits and a space.
Array steps_of(std::string_view steps, bool blank_last = false) {
  const std::string_view symbols = blank_last ? "0123456789 -" : "-0123456789 ";
  return tabulated({1, std::ssize(steps), 12},
                   [&](int64_t at) { return symbols[at % 12] == steps[at / 12]; });
}

TEST_CASE("text is read by CTC and held against transcripts") {
  const bool blank_last = GENERATE(false, true);
  TaskBench bench({1, 3, 8, 32}, 4);
  for (const auto& [expected, actual] : {std::pair("11-1--2-", "-1--12--"),
                                         {"-3- -4--", "3 4- ---"},
                                         {"--5-6---", "--5-8---"},
                                         {"--7-----", "--7-----"}})
    bench.add(steps_of(expected, blank_last), steps_of(actual, blank_last));
  const Path alphabet =
      bench.saved("digits.txt", GENERATE("0123456789", "0\r\n1\r\n2\r\n3\r\n4\r\n5\r\n6\r\n7\r\n8\r\n9\r\n"));
  const Path labels = bench.saved(
      "lines.txt", GENERATE("00.png\t112\n01.png\t3 4\n02.png\t56\n03.png\t\"7\" 1\n",
                            "file,text\r\n00.png,112\r\n01.png,\"3 4\"\r\n02.png,56\r\n03.png,1\r\n",
                            "images/00.png 112\nimages/01.png 3 4\nimages/02.png 56\nimages/03.png 1\n"));
  CHECK(bench.choose().kind == "text");
  CHECK_THROWS_WITH(bench.choose({.labels = labels}), Contains("--alphabet"));
  const TaskFigures figures = bench.figures({.labels = labels, .alphabet = alphabet});
  CHECK(figures.agreement->value == 75);
  CHECK(figures.details.at(0).figure.value == Approx(100 * 8.0 / 9));
  CHECK(figures.scores.at(0).reference.value == 75);
  CHECK(figures.scores.at(0).model.value == 50);
}

TEST_CASE("an alphabet of another model is refused") {
  TaskBench bench({1, 3, 8, 32}, 1);
  bench.add(steps_of("--1-"), steps_of("--1-"));
  CHECK_THROWS_WITH(bench.choose({.alphabet = bench.saved("abc.txt", "abc")}),
                    Contains("3 symbols") && Contains("12"));
}

TEST_CASE("a mask is judged by overlap, as probabilities, logits or scores") {
  const int form = GENERATE(0, 1, 2);
  const auto mask_from = [&](int64_t first_row) {
    const auto inside = [&](int64_t at) { return at % 1024 / 32 >= first_row; };
    if (form == 0) return tabulated({1, 1, 32, 32}, inside);
    if (form == 1) return tabulated({32, 32}, [&](int64_t at) { return inside(at) ? 6 : -6; });
    return tabulated({1, 32, 32, 2}, [&](int64_t at) { return inside(at / 2) == (at % 2 == 1) ? 3 : -3; });
  };
  TaskBench bench({1, 3, 32, 32}, 1);
  bench.add(mask_from(24), mask_from(28));
  CHECK(bench.choose().kind == "mask");
  CHECK(bench.figures().maps.at(0).same_pixels == 87.5);
  CHECK(bench.figures().agreement->value == Approx(50 * (24.0 / 28 + 4.0 / 8)));
  CHECK(std::ranges::count(bench.choose().task->illustrate(bench.answers[0]).map, Change::Lost) == 4 * 32);

  bench.answers[0].actual = {mask_from(32)};
  CHECK(bench.figures().judgement->grade == Grade::Poor);
}

TEST_CASE("feature maps, heat maps and depths are not taken for masks") {
  test::Random random;
  for (const Array& output : {random.floats({1, 16, 16, 16}, -3, 3),
                              tabulated({1, 17, 8, 8}, [](int64_t at) { return at < 64 ? 0.1 : 0; }),
                              tabulated({1, 1, 32, 32}, [](int64_t at) { return 5 + at; })}) {
    TaskBench bench({1, 3, 32, 32}, 1);
    bench.add(output, output, random.floats({1, 3, 32, 32}));
    CHECK(bench.choose().kind == kPlainValues);
  }
}

TEST_CASE("an enlarged picture is judged by PSNR") {
  TaskBench bench({1, 1, 8, 8}, 1);
  const auto enlarged = [](double offset) {
    return tabulated({1, 1, 16, 16}, [&](int64_t at) { return at % 16 / 16.0 + offset; });
  };
  bench.add(enlarged(0), enlarged(0.01), tabulated({1, 1, 8, 8}, [](int64_t at) { return at % 8; }));
  CHECK(bench.choose().kind == "image");
  CHECK(bench.figures().details.at(0).figure.value == Approx(40).margin(0.01));
  bench.answers[0].actual = {enlarged(0.1)};
  CHECK(bench.figures().judgement->grade == Grade::Poor);
}

TEST_CASE("an embedding is judged by its direction, and must tell its samples apart") {
  // All share much of their direction, and the collapsed model gives only that.
  const auto vector_of = [](std::optional<int64_t> sample, float length) {
    return tabulated({1, 64}, [&](int64_t at) { return length * (at == sample ? -1.0F : 1.0F); });
  };
  TaskBench longer({1, 3, 4, 4}, 1);
  TaskBench collapsed({1, 3, 4, 4}, 1);
  for (int64_t sample = 0; sample < 30; ++sample) {
    longer.add(vector_of(sample, 1), vector_of(sample, 2));
    collapsed.add(vector_of(sample, 1), vector_of(0, 1));
  }
  CHECK(longer.choose().kind == "embedding");
  CHECK(longer.figures().agreement->value == Approx(100));
  CHECK(longer.figures().judgement->grade == Grade::Good);
  CHECK(collapsed.figures().agreement->value == Approx(100 * (1 + 29 * 60.0 / 64) / 30));
  CHECK(collapsed.figures().judgement->grade == Grade::Poor);
}

TEST_CASE("--task wins over the metadata, and that over the outputs") {
  TaskBench bench({1, 3, 4, 4}, 1);
  const Array row = test::Random().floats({1, 128});
  bench.add(row, row);
  CHECK(bench.choose().kind == "embedding");
  CHECK_THROWS_WITH(bench.choose({.kind = "embedding", .labels = bench.saved("labels.txt", "00.png 1")}),
                    Contains("--labels is for"));
  bench.metadata.task = DeclaredTask::Classes;
  CHECK(bench.choose().kind == "classes");
  CHECK(bench.choose().chosen_by == "metadata");
  CHECK(bench.choose({.kind = "values"}).task == nullptr);
  CHECK_THROWS_WITH(bench.choose({.kind = "boxes"}), Contains("--task boxes needs") && Contains("[1, 128]"));
}

}  // namespace
}  // namespace qport
