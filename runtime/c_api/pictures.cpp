// Pictures in, and boxes out.
#include <algorithm>

#include "runtime/c_api/handle.h"
#include "support/messages.h"
#include "vision/box_decoding.h"
#include "vision/frame.h"
#include "vision/placement.h"
#include "vision/preprocess.h"

namespace qport::c_api {
namespace {

// The C enums are in the order of the C++ ones, which .qpm files fix.
static_assert(int{QPORT_FIT_LINE} == static_cast<int>(ImageFit::Line) &&
              int{QPORT_COLOR_GRAY} == static_cast<int>(ColorOrder::Gray) &&
              int{QPORT_INTERPOLATION_NEAREST} == static_cast<int>(Interpolation::Nearest) &&
              int{QPORT_PIXELS_YUV420_VIDEO} == static_cast<int>(PixelFormat::Yuv420Video));

Preprocessing recorded_steps(const Graph& graph, size_t index) {
  const Port& port = graph.inputs[index];
  const Shape& shape = graph.shape(port.tensor);
  const Preprocessing& recorded = graph.preprocessing;
  require(shape.size() == 4 && shape[0] == 1, "the input '{}' has the shape {}, which is not one picture's",
          port.name, to_string(shape));
  require(
      recorded.pixel_input || !recorded.mean.empty() || !recorded.deviation.empty(),
      "the model does not record how pictures are normalized; quantize it on pictures, or convert it with "
      "--mean and --std");
  return resolve_preprocessing(recorded, shape);
}

qport_preprocessing describe(const Preprocessing& steps, const Shape& shape) {
  const Extent extent = input_extent(steps, shape);
  const auto channels = static_cast<int32_t>(element_count(shape) / (extent.height * extent.width));
  qport_preprocessing described = {
      .width = static_cast<int32_t>(extent.width),
      .height = static_cast<int32_t>(extent.height),
      .channels = channels,
      .channels_last = 1,
      .fit = static_cast<int32_t>(steps.fit.value()),
      .interpolation = static_cast<int32_t>(steps.interpolation.value()),
      .color = channels == 1 ? QPORT_COLOR_GRAY : QPORT_COLOR_RGB,
      .crop_ratio = steps.crop_ratio.value_or(kDefaultCropRatio),
      .deviation = {1, 1, 1},
  };
  if (steps.pixel_input) return described;
  described.channels_last = steps.layout == ImageLayout::ChannelsLast ? 1 : 0;
  described.color = static_cast<int32_t>(steps.color.value());
  for (size_t channel = 0; channel < std::size(described.mean); ++channel) {
    described.mean[channel] = steps.mean[channel % steps.mean.size()];
    described.deviation[channel] = steps.deviation[channel % steps.deviation.size()];
  }
  return described;
}

Frame frame_of(const qport_picture& picture) {
  require(picture.format >= QPORT_PIXELS_RGBA && picture.format <= QPORT_PIXELS_YUV420_VIDEO,
          "the picture's format is {}, which is no qport_pixel_format", picture.format);
  Frame frame = {static_cast<PixelFormat>(picture.format), picture.height, picture.width, picture.rotation};
  const auto given = [](int32_t stride) {
    return stride == 0 ? std::nullopt : std::optional<int64_t>(stride);
  };
  for (size_t index = 0; index < frame.planes.size(); ++index) {
    const qport_plane& plane = picture.planes[index];
    frame.planes[index] = {
        {static_cast<const uint8_t*>(plane.bytes), plane.bytes != nullptr ? plane.size : 0},
        given(plane.row_stride),
        given(plane.pixel_stride)};
  }
  return frame;
}

BoxFormat box_format_of(const Metadata& metadata, const std::vector<Array>& outputs, Extent input) {
  using enum DeclaredTask;
  DetectorHints hints = {.is_detector = true};
  if (!metadata.class_names.empty()) hints.classes = std::ssize(metadata.class_names);
  const DeclaredTask task = metadata.task.value_or(Boxes);
  std::optional<BoxFormat> format;
  if (task == Boxes || task == BoxesWithMasks || task == BoxesWithKeypoints)
    format = recognize_box_format({&outputs, 1}, input, hints);
  require(format.has_value(),
          "the outputs are not upright boxes in a form that qport knows; decode them from qport_view_output");
  return *format;
}

std::vector<Detection> detect(qport_session& handle, const DecodingLimits& limits) {
  std::vector<Array> outputs;
  for (size_t index = 0; index < handle.outputs.size(); ++index) outputs.push_back(handle.output(index));
  require(handle.run_picture.has_value(), "the last run had no picture; call qport_set_picture before it");
  const auto [index, upright] = *handle.run_picture;
  const Graph& graph = handle.session.graph();
  const Preprocessing& steps = handle.picture_inputs[index].value().steps;
  const Extent input = input_extent(steps, graph.shape(graph.inputs[index].tensor));
  if (!handle.box_format) handle.box_format = box_format_of(graph.metadata, outputs, input);

  const Placement place = place_picture(upright, input, steps);
  const auto inside = [](float fraction) { return std::clamp(fraction, 0.0F, 1.0F); };
  std::vector<Detection> found = decode_boxes(*handle.box_format, outputs, input, limits);
  for (Detection& detection : found) {
    const Box box = place.to_fractions(detection.box);
    detection.box = Box{inside(box.left), inside(box.top), inside(box.right), inside(box.bottom)}.scaled(
        static_cast<float>(upright.width), static_cast<float>(upright.height));
  }
  // These lay in a letterbox's margin.
  std::erase_if(found, [](const Detection& detection) { return detection.box.area() <= 0; });
  return found;
}

}  // namespace

std::optional<PictureInput> picture_input(const Graph& graph, size_t index) {
  try {
    const Preprocessing steps = recorded_steps(graph, index);
    return PictureInput{steps, describe(steps, graph.shape(graph.inputs[index].tensor))};
  } catch (const Refusal&) {
    return std::nullopt;  // qport_set_picture gives the reason
  }
}

}  // namespace qport::c_api

using namespace qport;
using namespace qport::c_api;

const qport_preprocessing* qport_input_preprocessing(const qport_session* session, size_t index) {
  if (session == nullptr || index >= session->picture_inputs.size()) return nullptr;
  const std::optional<PictureInput>& input = session->picture_inputs[index];
  return input ? &input->described : nullptr;
}

qport_status qport_set_picture(qport_session* session, size_t index, const qport_picture* picture) {
  return guarded([&] {
    require_pointer(session, "session");
    require_pointer(picture, "picture");
    require_port(session->inputs, index);
    const Graph& graph = session->session.graph();
    const Preprocessing steps = recorded_steps(graph, index);
    Picture upright = upright_picture(frame_of(*picture));
    const GivenPicture given = {index, {upright.height, upright.width}};
    session->set_input(index, preprocess(std::move(upright), steps, graph.shape(graph.inputs[index].tensor)));
    session->next_picture = given;
  });
}

size_t qport_class_count(const qport_session* session) {
  return session ? session->session.graph().metadata.class_names.size() : 0;
}

const char* qport_class_name(const qport_session* session, size_t index) {
  if (index >= qport_class_count(session)) return nullptr;
  return session->session.graph().metadata.class_names[index].c_str();
}

qport_status qport_get_boxes(qport_session* session, float least_confidence, float most_overlap,
                             qport_box* boxes, size_t capacity, size_t* count) {
  return guarded([&] {
    require_pointer(count, "count");
    *count = 0;
    require_pointer(session, "session");
    if (capacity > 0) require_pointer(boxes, "boxes");
    require(least_confidence >= 0 && least_confidence <= 1 && most_overlap >= 0 && most_overlap <= 1,
            "the confidence is {} and the overlap {}, but both must be from 0 to 1", least_confidence,
            most_overlap);
    for (const auto& [box, label, confidence] : detect(*session, {least_confidence, most_overlap, capacity}))
      boxes[(*count)++] = {box.left, box.top, box.right, box.bottom, confidence, static_cast<int32_t>(label)};
  });
}
