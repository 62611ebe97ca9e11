#include "evaluation/samples/codec/image_codec.h"

#include <algorithm>
#include <iterator>
#include <sstream>
#include <vips/vips8>

#include "support/limits.h"

namespace qport {
namespace {

using vips::VImage;

constexpr int kDraftShrink = 8;

void start_vips() {
  static const bool started = [] {
    g_log_set_handler(
        "VIPS", G_LOG_LEVEL_WARNING, [](auto...) {}, nullptr);  // our message names the file
    VIPS_INIT("qport");
    vips_concurrency_set(1);  // pictures are read in parallel instead
    vips_cache_set_max(0);
    // Documents and drawings are not samples, whatever their file is called.
    vips_operation_block_set("VipsForeignLoad", TRUE);
    for (const std::string kind : {"Jpeg", "Png", "Webp", "Tiff", "Heif", "Ppm", "Jp2k", "Nsgif", "Magick"}) {
      vips_operation_block_set(("VipsForeignLoad" + kind).c_str(), FALSE);
    }
    return true;
  }();
  static_cast<void>(started);
}

// As Pillow converts: by arithmetic and not by colour profiles, and with alpha dropped.
VImage as_rgb_bytes(VImage image) {
  if (image.interpretation() == VIPS_INTERPRETATION_CMYK) {
    const double full = image.format() == VIPS_FORMAT_USHORT ? 65535 : 255;
    const VImage light = full - image;
    const VImage rgb = light.extract_band(0, VImage::option()->set("n", 3)) * light[3] * (255 / full / full);
    return rgb.rint().cast(VIPS_FORMAT_UCHAR);
  }
  if (image.get_typeof("ppm-max-value") != 0) {
    image = (image * (255 / image.get_double("ppm-max-value"))).rint().cast(VIPS_FORMAT_UCHAR);
    return image.bands() == 1 ? VImage::bandjoin({image, image, image}) : image;
  }
  return image.colourspace(VIPS_INTERPRETATION_sRGB)
      .extract_band(0, VImage::option()->set("n", 3))
      .cast(VIPS_FORMAT_UCHAR);
}

vips::VSource source_of(std::span<const std::byte> file) {
  return {vips_source_new_from_memory(file.data(), file.size())};
}

// The one format that libvips leaves to ImageMagick.
bool is_bmp(std::span<const std::byte> file) {
  return file.size() > 2 && file[0] == std::byte{'B'} && file[1] == std::byte{'M'};
}

// libvips reads the numbers that a PNM file in text lacks as zeros.
bool is_short_of_numbers(std::span<const std::byte> file, const VImage& image) {
  const std::string_view content(reinterpret_cast<const char*>(file.data()), file.size());
  if (!content.starts_with("P2") && !content.starts_with("P3")) return false;
  constexpr int64_t kHeaderWords = 4;
  std::istringstream words{std::string(content)};
  return std::distance(std::istream_iterator<std::string>(words), {}) <
         kHeaderWords + int64_t{image.width()} * image.height() * image.bands();
}

VImage open_image(std::span<const std::byte> file, vips::VOption* options) {
  options->set("access", VIPS_ACCESS_SEQUENTIAL)->set("fail_on", VIPS_FAIL_ON_ERROR);
  if (is_bmp(file)) return VImage::new_from_buffer(file.data(), file.size(), "", options);
  return VImage::new_from_source(source_of(file), "", options);
}

DecodeStatus decode_or_throw(std::span<const std::byte> file, bool draft, Picture& picture) {
  const char* loader = vips_foreign_find_load_source(source_of(file).get_source());
  if (loader == nullptr && !is_bmp(file)) return DecodeStatus::Unknown;
  VImage image = open_image(file, VImage::option());
  if (int64_t{image.width()} * image.height() > kMaxImagePixels) return DecodeStatus::TooLarge;
  if (is_short_of_numbers(file, image)) return DecodeStatus::Damaged;
  const bool jpeg = loader != nullptr && std::string_view(loader).starts_with("VipsForeignLoadJpeg");
  if (draft && jpeg && std::min(image.width(), image.height()) >= kDraftShrink) {
    image = open_image(file, VImage::option()->set("shrink", kDraftShrink));
  }

  image = as_rgb_bytes(image);
  if (!draft && vips_image_get_orientation(image.get_image()) != 1) image = image.copy_memory().autorot();
  picture = {.height = image.height(), .width = image.width()};
  picture.pixels.resize(picture.height * picture.width * 3);
  image.write(VImage::new_from_memory(picture.pixels.data(), picture.pixels.size(), image.width(),
                                      image.height(), 3, VIPS_FORMAT_UCHAR));
  return DecodeStatus::Done;
}

DecodeStatus decode(std::span<const std::byte> file, bool draft, Picture& picture) {
  start_vips();
  try {
    return decode_or_throw(file, draft, picture);
  } catch (const vips::VError&) {
    vips_error_clear();
    return DecodeStatus::Damaged;
  }
}

std::string encode(const Picture& picture, const std::string& extension) {
  start_vips();
  std::vector<uint8_t> pixels = picture.pixels;
  const VImage image = VImage::new_from_memory(pixels.data(), pixels.size(), static_cast<int>(picture.width),
                                               static_cast<int>(picture.height), 3, VIPS_FORMAT_UCHAR);
  void* bytes = nullptr;
  size_t size = 0;
  image.write_to_buffer(extension.c_str(), &bytes, &size, VImage::option()->set("Q", 85)->set("strip", true));
  std::string file(static_cast<const char*>(bytes), size);
  g_free(bytes);
  return file;
}

}  // namespace
}  // namespace qport

const qport::ImageCodec qport_image_codec = {qport::decode, qport::encode};
