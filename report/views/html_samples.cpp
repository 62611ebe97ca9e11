// The samples that changed most, each with what changed drawn over it.
#include <algorithm>

#include "evaluation/labels/unicode.h"
#include "evaluation/samples/picture.h"
#include "report/views/html.h"
#include "support/text.h"
#include "vision/preprocess.h"
#include "vision/resize.h"

namespace qport::html {
namespace {

constexpr int64_t kThumbnailSide = 192;
constexpr int64_t kMarkedThumbnailSide = 384;

struct ChangeStyle {
  Change change;
  std::string_view css_class;
  std::string_view word;
};
constexpr auto kChangeStyles = std::to_array<ChangeStyle>({{Change::Kept, "kept", "kept"},
                                                           {Change::Lost, "lost", "lost"},
                                                           {Change::New, "new", "new"},
                                                           {Change::OtherClass, "other", "another class"}});

// What the model saw, with its values spread over the levels of a picture.
std::optional<Picture> picture_of_input(const Array& input, const Preprocessing& steps) {
  const std::optional<Extent> size = picture_extent(input);
  if (!size) return std::nullopt;
  const bool planes = image_layout(input.shape()) == ImageLayout::ChannelsFirst;
  const int64_t channels = input.shape()[planes ? 1 : 3];
  const int64_t pixels = size->height * size->width;
  const bool reversed = steps.color == ColorOrder::Bgr && !steps.pixel_input;
  const auto [lowest, highest] = std::ranges::minmax(input.values<float>());
  Picture picture = {size->height, size->width, 3};
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    for (int64_t colour = 0; colour < 3; ++colour) {
      const int64_t channel = (reversed ? 2 - colour : colour) % channels;
      const float value =
          input.values<float>()[planes ? channel * pixels + pixel : pixel * channels + channel];
      picture.pixels.push_back(
          static_cast<uint8_t>(truncate_to_integer(255.0 * (value - lowest) / (highest - lowest))));
    }
  }
  return picture;
}

std::string image_tag(const Picture& whole, int64_t side) {
  const bool tiny = std::max(whole.height, whole.width) < kThumbnailSide / 2;
  const Picture small =
      scale_into(whole, side, side, tiny ? Interpolation::Nearest : Interpolation::Bilinear);
  return text(R"(<img alt="" src="{}">)", data_address("image/jpeg", encode_picture(small, ".jpg")));
}

// In percent of the picture, so that the captions keep their size. What changed lies on top.
std::string box_marks(const Illustration& shown, Extent input) {
  std::string marks;
  for (const ChangeStyle& style : kChangeStyles) {
    for (const Illustration::MarkedBox& marked : shown.boxes) {
      if (marked.change != style.change) continue;
      const Box box =
          marked.box.scaled(100 / static_cast<float>(input.width), 100 / static_cast<float>(input.height));
      const auto inside = [](float percent) { return std::clamp(percent, 0.0F, 100.0F); };
      marks += text(
          R"(<div class="box {0}" style="inset:{1:.1f}% {2:.1f}% {3:.1f}% {4:.1f}%" title="{0}: {5}">{6}</div>)",
          style.css_class, inside(box.top), 100 - inside(box.right), 100 - inside(box.bottom),
          inside(box.left), escaped(marked.caption),
          marked.change == Change::Kept ? "" : text("<span>{}</span>", escaped(marked.caption)));
    }
  }
  return marks;
}

// A path for each kind of change, made of the runs of pixels in each row.
std::string map_marks(const Illustration& shown) {
  const auto [height, width] = shown.map_size;
  const int64_t step = std::max(height, width) / kMarkedThumbnailSide + 1;
  std::string paths;
  for (const ChangeStyle& style : kChangeStyles) {
    std::string runs;
    for (int64_t y = 0; y < height; y += step) {
      for (int64_t x = 0; x < width; x += step) {
        const int64_t first = x;
        while (x < width && shown.map[y * width + x] == style.change) x += step;
        if (x > first) runs += text("M{} {}h{}v{}H{}", first, y, x - first, step, first);
      }
    }
    if (!runs.empty()) paths += text(R"(<path class={} d="{}"/>)", style.css_class, runs);
  }
  return text(R"(<svg viewBox="0 0 {} {}" preserveAspectRatio="none">{}</svg>)", width, height, paths);
}

bool has_marks(const ChangedSample& sample) {
  return !sample.shown.boxes.empty() || !sample.shown.map.empty();
}

bool is_line(const ChangedSample& sample) {
  constexpr int64_t kWidthsOfLine = 3;
  const std::optional<Extent> size = picture_extent(sample.input);
  return size && size->width >= kWidthsOfLine * size->height;
}

// Marks are in the input's pixels, so they go on the input and not on the file.
std::string thumbnail(const ChangedSample& sample, const Preprocessing& steps, bool large) {
  if (sample.picture && !has_marks(sample))
    return image_tag(read_picture(*sample.picture), large ? kMarkedThumbnailSide : kThumbnailSide);
  const std::optional<Picture> input = picture_of_input(sample.input, steps);
  if (!input) return {};
  if (!has_marks(sample)) return image_tag(*input, large ? kMarkedThumbnailSide : kThumbnailSide);
  return text("<div class=marked>{}{}</div>", image_tag(*input, kMarkedThumbnailSide),
              sample.shown.map.empty() ? box_marks(sample.shown, {input->height, input->width})
                                       : map_marks(sample.shown));
}

// Both readings, with what lies between their common start and end marked.
std::string changed_line(const std::string& expected, const std::string& actual) {
  const std::vector<std::string> before = characters_of(expected);
  const std::vector<std::string> after = characters_of(actual);
  const size_t start = std::ranges::mismatch(before, after).in1 - before.begin();
  const size_t end = std::mismatch(before.rbegin(), before.rend() - static_cast<ptrdiff_t>(start),
                                   after.rbegin(), after.rend() - static_cast<ptrdiff_t>(start))
                         .first -
                     before.rbegin();
  const auto marked = [&](std::span<const std::string> line, std::string_view whose, std::string_view tag) {
    return text("<span class=reading><span class=note>{4}</span>{1}<{0}>{2}</{0}>{3}</span>", tag,
                escaped(join(line.first(start), "")),
                escaped(join(line.subspan(start, line.size() - start - end), "")),
                escaped(join(line.last(end), "")), whose);
  };
  return marked(before, "reference", "del") + marked(after, "model", "ins");
}

std::string answer_text(const ChangedSample& sample) {
  const Illustration& shown = sample.shown;
  if (shown.expected == shown.actual) return text("<span>{}</span>", escaped(shown.actual + shown.summary));
  if (is_line(sample)) return changed_line(shown.expected, shown.actual);
  return text("<span>{} → {}</span>", escaped(shown.expected), escaped(shown.actual));
}

std::string marks_legend(const std::vector<ChangedSample>& samples) {
  const bool of_maps = !samples.front().shown.map.empty();
  std::string legend;
  for (const ChangeStyle& style : kChangeStyles) {
    if (of_maps || style.change != Change::OtherClass)
      legend += text("<span class={}>{}</span>", style.css_class, style.word);
  }
  return text("<p class=legend>{}</p>\n", legend);
}

}  // namespace

std::string sample_cards(const std::vector<ChangedSample>& samples, const Preprocessing& steps) {
  const bool marked = std::ranges::any_of(samples, has_marks);
  const bool lines = !marked && std::ranges::any_of(samples, is_line);
  std::string cards;
  for (const ChangedSample& sample : samples) {
    cards += text(
        R"(<figure title="{}">{}<figcaption><b>{}</b>{}<span class=note>{}</span><span class=note>{}</span></figcaption></figure>)"
        "\n",
        escaped(sample.name), thumbnail(sample, steps, marked || lines),
        escaped(Path(sample.name).filename().string()), answer_text(sample),
        sample.shown.label.empty() ? "" : "labelled " + escaped(sample.shown.label),
        decibel_text(sample.sqnr_db));
  }
  return text("{}<div class=\"cards {}\">\n{}</div>\n", marked ? marks_legend(samples) : "",
              marked ? "scenes" : (lines ? "lines" : "samples"), cards);
}

}  // namespace qport::html
