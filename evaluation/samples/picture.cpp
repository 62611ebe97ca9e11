#include "evaluation/samples/picture.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>

#include "evaluation/samples/codec/image_codec.h"
#include "support/limits.h"
#include "support/messages.h"

namespace qport {
namespace {

const ImageCodec* open_codec() {
  const Path file = std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() /
                    "lib/qport/image_codec.so";
  void* module = dlopen(file.c_str(), RTLD_LAZY);
  const void* codec = module == nullptr ? nullptr : dlsym(module, "qport_image_codec");
  if (codec == nullptr)
    refuse("cannot load the image codecs, so qport is not fully installed: {}", dlerror());
  return static_cast<const ImageCodec*>(codec);
}

const ImageCodec& codec() {
  static const ImageCodec* const loaded = open_codec();
  return *loaded;
}

Picture decode(const Path& path, bool draft) {
  const FileContent file = read_file(path);
  require(!file.bytes.empty(), "{} is empty", path.string());
  Picture picture;
  const DecodeStatus status = codec().decode(file.bytes, draft, picture);
  require(status != DecodeStatus::TooLarge, "{} is larger than the limit of {} pixels", path.string(),
          kMaxImagePixels);
  require(status != DecodeStatus::Unknown,
          "{} is not a JPEG, PNG, HEIC, AVIF, WebP, TIFF, BMP, GIF or PNM picture", path.string());
  require(status == DecodeStatus::Done, "{} is cut off or damaged", path.string());
  return picture;
}

}  // namespace

bool has_image_extension(const Path& path) {
  constexpr auto kExtensions = std::to_array<std::string_view>(
      {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm", ".pbm",
       ".pnm", ".jp2", ".gif", ".heic", ".heif", ".avif"});
  return std::ranges::count(kExtensions, lower_case(path.extension().string())) > 0;
}

Picture read_picture(const Path& path) { return decode(path, false); }

void check_picture(const Path& path) { decode(path, true); }

std::string encode_picture(const Picture& picture, const std::string& extension) {
  return codec().encode(picture, extension);
}

void load_image_codec() { codec(); }

}  // namespace qport
