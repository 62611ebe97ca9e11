#include "evaluation/codec/image_codec.h"

#include <opencv2/imgcodecs.hpp>

namespace qport {
namespace {

// OpenCV keeps blue first. The same swap serves both directions.
void swap_red_and_blue(const uint8_t* from, uint8_t* to, size_t pixels) {
  for (size_t pixel = 0; pixel < pixels; ++pixel, from += 3, to += 3) {
    to[0] = from[2];
    to[1] = from[1];
    to[2] = from[0];
  }
}

DecodeStatus decode(std::span<const std::byte> file, bool draft, Picture& picture) {
  cv::Mat image;
  try {
    const cv::_InputArray bytes(reinterpret_cast<const uint8_t*>(file.data()), static_cast<int>(file.size()));
    image = cv::imdecode(bytes, draft ? cv::IMREAD_REDUCED_COLOR_8 : cv::IMREAD_COLOR);
  } catch (const cv::Exception& error) {
    return error.func == "validateInputImageSize" ? DecodeStatus::TooLarge : DecodeStatus::Unreadable;
  }
  if (image.empty() || image.type() != CV_8UC3) return DecodeStatus::Unreadable;
  picture = {.height = image.rows, .width = image.cols, .pixels = std::vector<uint8_t>(image.total() * 3)};
  for (int row = 0; row < image.rows; ++row) {
    swap_red_and_blue(image.ptr(row), &picture.pixels[row * picture.width * 3], picture.width);
  }
  return DecodeStatus::Done;
}

std::string encode(const Picture& picture, const std::string& extension) {
  cv::Mat image(static_cast<int>(picture.height), static_cast<int>(picture.width), CV_8UC3);
  swap_red_and_blue(picture.pixels.data(), image.ptr(), image.total());
  std::vector<uint8_t> file;
  cv::imencode(extension, image, file, {cv::IMWRITE_JPEG_QUALITY, 85});
  return {file.begin(), file.end()};
}

}  // namespace
}  // namespace qport

const qport::ImageCodec qport_image_codec = {qport::decode, qport::encode};
