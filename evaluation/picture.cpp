#include "evaluation/picture.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "evaluation/codec/image_codec.h"
#include "support/limits.h"
#include "support/messages.h"

namespace qport {
namespace {

const ImageCodec* open_codec() {
  // OpenCV reads this as it loads, and then checks each file's header before it allocates.
  setenv("OPENCV_IO_MAX_IMAGE_PIXELS", std::to_string(kMaxImagePixels).c_str(), 1);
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

// OpenCV fills the missing part of a cut-off JPEG with gray and reports success, so look for the end marker.
// Segments are stepped over by their length, since one may hold a thumbnail with an end marker of its own.
bool reaches_end_of_jpeg(std::string_view file) {
  constexpr uint8_t kFirstRestart = 0xD0;
  constexpr uint8_t kEndOfImage = 0xD9;
  const auto byte = [&](size_t at) { return static_cast<uint8_t>(file[at]); };
  for (size_t at = file.find('\xFF'); at < file.size() - 1; at = file.find('\xFF', at + 1)) {
    const uint8_t marker = byte(at + 1);
    if (marker == kEndOfImage) return true;
    const bool has_length = marker > 1 && marker != 0xFF && (marker < kFirstRestart || marker > kEndOfImage);
    if (has_length && at + 3 < file.size()) at += 1 + byte(at + 2) * 256 + byte(at + 3);
  }
  return false;
}

Picture decode(const Path& path, bool draft) {
  const FileContent file = read_file(path);
  require(!file.bytes.empty(), "{} is empty", path.string());
  const bool jpeg = file.text().starts_with("\xFF\xD8");
  require(!jpeg || reaches_end_of_jpeg(file.text()), "{} is cut off before the end of its picture",
          path.string());
  Picture picture;
  const DecodeStatus status = codec().decode(file.bytes, draft && jpeg, picture);
  require(status != DecodeStatus::TooLarge, "{} is larger than the limit of {} pixels", path.string(),
          kMaxImagePixels);
  require(status == DecodeStatus::Done,
          "{} is damaged, or is not a JPEG, PNG, BMP, WebP, TIFF or PNM picture", path.string());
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
