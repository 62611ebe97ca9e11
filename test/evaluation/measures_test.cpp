#include <catch2/catch.hpp>
#include <cmath>

#include "evaluation/measures/average_precision.h"
#include "evaluation/measures/output_parts.h"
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

TEST_CASE("outputs that hold only NaN do not agree") {
  Deviation deviation;
  deviation.add(Array::floats({2}, {NAN, NAN}), Array::floats({2}, {NAN, NAN}));
  CHECK(deviation.sqnr_db() == -kIdenticalDb);
}

TEST_CASE("no sample drowns the others' SQNR, and a silent one does not spoil it") {
  std::vector<Deviation> samples(99, {.signal = 2, .noise = 1});
  samples.push_back({.signal = 1e5, .noise = 1});
  CHECK(sqnr_by_sample(samples).value == Approx(10 * std::log10((99 * 2 + 8) / 99.0)).margin(0.01));
  samples.back() = {.signal = 0, .noise = 1};
  CHECK(sqnr_by_sample(samples).value == Approx(10 * std::log10(99 * 2 / 100.0)));
}

TEST_CASE("the jackknife gives a mean Student's interval") {
  const Estimate mean = jackknife(10, [](const SampleFilter& counts) {
    Proportion sum;
    for (int64_t sample = 0; sample < 10; ++sample) {
      if (counts(sample)) sum.merge({sample, 100});
    }
    return sum.percent();
  });
  CHECK(mean.value == 4.5);
  CHECK(mean.margin() == Approx(2.262 * 3.0277 / std::sqrt(10)).epsilon(0.005));
}

TEST_CASE("mAP is pycocotools', with crowds, doubles and wrong classes") {
  RankedBoxes ranked;
  for (int picture = 0; picture < 12; ++picture) {
    std::vector<TrueBox> truth;
    std::vector<Detection> found;
    for (int object = 0; object <= picture % 4; ++object) {
      const int n = picture * 7 + object * 3;
      const auto box = [&](double left, double top, double width, double height) {
        left += 40 * object;
        top += 5 * picture;
        return Box{float(left), float(top), float(left + width), float(top + height)};
      };
      truth.push_back({box(0, 0, 30, 20), n % 3, n % 11 == 0});
      if (n % 5 != 0)
        found.push_back({box(n % 7, n % 4 * 0.7, 30, 20), (n + (n % 13 == 0 ? 1 : 0)) % 3,
                         float(0.99 - n * 37 % 90 / 100.0 - object / 1000.0)});
      if (n % 4 == 0) found.push_back({box(1, 1, 27, 17), n % 3, float(0.0555 + n / 200.0)});
    }
    ranked.add_picture(match_boxes(truth, suppress(found, 1, found.size())));
  }
  ranked.rank();
  CHECK(ranked.mean_ap([](size_t /*picture*/) { return true; }) == Approx(42.4461).margin(0.001));
}

TEST_CASE("the interval of a proportion is Wilson's") {
  CHECK(Proportion{80, 100}.estimate().low == Approx(71.12).margin(0.01));
  CHECK(Proportion{80, 100}.estimate().high == Approx(86.66).margin(0.01));
  CHECK(Proportion{0, 10}.estimate().high == Approx(27.75).margin(0.01));
}

}  // namespace
}  // namespace qport
