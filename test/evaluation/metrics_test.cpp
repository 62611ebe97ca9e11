#include "evaluation/metrics.h"

#include <catch2/catch.hpp>
#include <cmath>

#include "test/common/helpers.h"

namespace qport {
namespace {

// [1, 50, 10]: four boxes in pixels, then six values from `lowest` to `highest`.
Array boxes_beside(float lowest, float highest) {
  test::Random random;
  Array output({.shape = {1, 50, 10}});
  int64_t at = 0;
  for (float& value : output.mutable_values<float>())
    value = at++ % 10 < 4 ? random.real(0, 640) : random.real(lowest, highest);
  return output;
}

TEST_CASE("a deviation gives SQNR, cosine and largest error, in one piece or merged") {
  Deviation whole;
  whole.add(Array::floats({2}, {3, 4}), Array::floats({2}, {3, 4.5F}));
  CHECK(whole.sqnr_db() == Approx(20));
  CHECK(whole.cosine() == Approx(27 / (5 * std::sqrt(29.25))));
  CHECK(whole.largest_error == 0.5);

  Deviation first;
  Deviation second;
  first.add(Array::scalar(3), Array::scalar(3));
  second.add(Array::scalar(4), Array::scalar(4.5F));
  CHECK(first.sqnr_db() == kIdenticalDb);
  first.merge(second);
  CHECK(first.sqnr_db() == whole.sqnr_db());
}

TEST_CASE("a NaN on one side only is the worst result") {
  Deviation deviation;
  deviation.add(Array::floats({3}, {1, NAN, INFINITY}), Array::floats({3}, {1, NAN, INFINITY}));
  CHECK(deviation.sqnr_db() == kIdenticalDb);
  deviation.add(Array::scalar(1), Array::scalar(NAN));
  CHECK(deviation.sqnr_db() == -kIdenticalDb);
}

TEST_CASE("scores that are lost beside boxes are judged on their own") {
  const Array expected = boxes_beside(0, 1);
  const std::vector<OutputPart> parts = find_parts({&expected, 1});
  REQUIRE(parts == std::vector<OutputPart>{{2, 0, 4, false}, {2, 4, 10, true}});
  CHECK(parts[1].label() == "[:, :, 4:10]");

  OutputDeviation deviation(parts);
  deviation.add(expected, quantize(expected, DataType::QU8, {.scale = 640.0F / 255}));
  CHECK(deviation.whole.sqnr_db() > 45);
  CHECK(deviation.worst_sqnr_db() == Approx(0).margin(1e-9));
}

TEST_CASE("small logits beside boxes are a part, and an output of one kind has none") {
  const Array joined = boxes_beside(-8, 2);
  CHECK(find_parts({&joined, 1}) == std::vector<OutputPart>{{2, 0, 4}, {2, 4, 10}});
  test::Random random;
  for (const Array& output :
       {random.floats({1, 10}, -1, 3), random.floats({1, 4, 9, 9}, -5, 5), random.floats({1, 50, 6}, 0, 1)}) {
    CHECK(find_parts({&output, 1}).empty());
  }
}

TEST_CASE("equal scores do not all count as the top class") {
  const std::vector<float> scores = {1, 5, 5, 2, 0};
  CHECK(top_class(scores) == 1);
  CHECK(in_top_k(scores, 1, 1));
  CHECK_FALSE(in_top_k(scores, 2, 1));
  CHECK(in_top_k(scores, 3, 3));
  CHECK_FALSE(in_top_k(scores, 0, 3));
}

TEST_CASE("the interval of a proportion is Wilson's") {
  CHECK(Proportion{80, 100}.lower_bound() == Approx(71.12).margin(0.01));
  CHECK(Proportion{80, 100}.upper_bound() == Approx(86.66).margin(0.01));
  CHECK(Proportion{0, 10}.upper_bound() == Approx(27.75).margin(0.01));
}

}  // namespace
}  // namespace qport
