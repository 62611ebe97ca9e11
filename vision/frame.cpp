#include "vision/frame.h"

#include <algorithm>

#include "support/limits.h"
#include "support/messages.h"

namespace qport {
namespace {

// A plane that is known to hold its pixels.
class PlaneReader {
 public:
  PlaneReader(const Plane& plane, std::string_view name, int64_t height, int64_t width, int64_t pixel_bytes)
      : bytes_(plane.bytes.data()), pixel_stride_(plane.pixel_stride.value_or(pixel_bytes)) {
    require(pixel_stride_ >= pixel_bytes && pixel_stride_ <= kMaxFileBytes,
            "the {} plane's pixel stride is {}, but a pixel has {} byte(s)", name, pixel_stride_,
            pixel_bytes);
    // Android leaves out the gaps after a plane's last pixel.
    const int64_t row_bytes = (width - 1) * pixel_stride_ + pixel_bytes;
    row_stride_ = plane.row_stride.value_or(width * pixel_stride_);
    require(row_stride_ >= row_bytes && row_stride_ <= kMaxFileBytes,
            "the {} plane's row stride is {}, but a row has {} bytes", name, row_stride_, row_bytes);
    const auto needed = static_cast<uint64_t>((height - 1) * row_stride_ + row_bytes);
    require(plane.bytes.size() >= needed, "the {} plane has {} bytes, but {} rows of {} pixels need {}", name,
            plane.bytes.size(), height, width, needed);
  }

  const uint8_t* at(int64_t y, int64_t x) const { return bytes_ + y * row_stride_ + x * pixel_stride_; }

 private:
  const uint8_t* bytes_;
  int64_t pixel_stride_;
  int64_t row_stride_;
};

// Calls convert(y, x, the pixel's place in the upright picture) for each pixel of the frame.
template <class Convert>
Picture turned_upright(const Frame& frame, int64_t channels, const Convert convert) {
  const int64_t height = frame.height;
  const int64_t width = frame.width;
  const bool sideways = frame.rotation % 180 != 0;
  Picture picture{sideways ? width : height, sideways ? height : width, channels,
                  std::vector<uint8_t>(height * width * channels)};
  // Where the frame's first pixel goes, and how far a step down it or across it leads.
  struct Walk {
    int64_t first;
    int64_t down;
    int64_t across;
  };
  const Walk walk = std::array<Walk, 4>{{{0, width, 1},
                                         {height - 1, -1, height},
                                         {height * width - 1, -width, -1},
                                         {(width - 1) * height, 1, -height}}}[frame.rotation / 90];
  uint8_t* const pixels = picture.pixels.data();
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x)
      convert(y, x, pixels + (walk.first + y * walk.down + x * walk.across) * channels);
  }
  return picture;
}

template <int kChannels>
Picture from_interleaved(const Frame& frame, std::string_view name, int64_t pixel_bytes) {
  const PlaneReader plane(frame.planes[0], name, frame.height, frame.width, pixel_bytes);
  return turned_upright(frame, kChannels, [plane](int64_t y, int64_t x, uint8_t* to) {
    const uint8_t* from = plane.at(y, x);
    for (int channel = 0; channel < kChannels; ++channel) to[channel] = from[channel];
  });
}

// Each chroma sample serves its two by two pixels.
Picture from_yuv(const Frame& frame, int32_t black, double luma_gain, double chroma_gain) {
  constexpr int kBits = 16;
  const auto fixed = [](double value) { return static_cast<int32_t>(value * (1 << kBits) + 0.5); };
  const int32_t gain = fixed(luma_gain);
  const int32_t red_from_v = fixed(1.402 * chroma_gain);
  const int32_t green_from_u = fixed(0.344136 * chroma_gain);
  const int32_t green_from_v = fixed(0.714136 * chroma_gain);
  const int32_t blue_from_u = fixed(1.772 * chroma_gain);
  const auto level = [](int32_t value) { return static_cast<uint8_t>(std::clamp(value >> kBits, 0, 255)); };

  const PlaneReader y_plane(frame.planes[0], "Y", frame.height, frame.width, 1);
  const PlaneReader u_plane(frame.planes[1], "U", (frame.height + 1) / 2, (frame.width + 1) / 2, 1);
  const PlaneReader v_plane(frame.planes[2], "V", (frame.height + 1) / 2, (frame.width + 1) / 2, 1);
  return turned_upright(frame, 3, [=](int64_t y, int64_t x, uint8_t* to) {
    const int32_t luma = (*y_plane.at(y, x) - black) * gain + (1 << (kBits - 1));
    const int32_t u = *u_plane.at(y / 2, x / 2) - 128;
    const int32_t v = *v_plane.at(y / 2, x / 2) - 128;
    to[0] = level(luma + red_from_v * v);
    to[1] = level(luma - green_from_u * u - green_from_v * v);
    to[2] = level(luma + blue_from_u * u);
  });
}

}  // namespace

Picture upright_picture(const Frame& frame) {
  require(frame.height > 0 && frame.width > 0 && frame.height <= kMaxImagePixels / frame.width,
          "the picture is {} by {}, but must have from 1 to {} pixels", frame.width, frame.height,
          kMaxImagePixels);
  require(frame.rotation >= 0 && frame.rotation < 360 && frame.rotation % 90 == 0,
          "the rotation is {}, but must be 0, 90, 180 or 270", frame.rotation);
  switch (frame.format) {
    case PixelFormat::Rgba: return from_interleaved<3>(frame, "RGBA", 4);
    case PixelFormat::Rgb: return from_interleaved<3>(frame, "RGB", 3);
    case PixelFormat::Gray: return from_interleaved<1>(frame, "gray", 1);
    case PixelFormat::Yuv420Video: return from_yuv(frame, 16, 255.0 / 219, 255.0 / 224);
    case PixelFormat::Yuv420: break;
  }
  return from_yuv(frame, 0, 1, 1);
}

}  // namespace qport
