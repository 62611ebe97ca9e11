#include "ir/pixel_input.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "ir/builder.h"
#include "ir/verifier.h"

namespace qport {
namespace {

bool has_channels_first(const Preprocessing& steps) { return steps.layout == ImageLayout::ChannelsFirst; }
int64_t channel_axis_of(const Preprocessing& steps) { return has_channels_first(steps) ? 1 : 3; }

bool takes_pictures(const TensorType& type, const Preprocessing& steps) {
  if (type.rank() != 4 || (type.dtype != DataType::F32 && !type.quantized())) return false;
  const int64_t channels = type.shape[channel_axis_of(steps)];
  return channels == 3 || (channels == 1 && steps.color == ColorOrder::Gray);
}

// RGB to BGR, and back.
TensorId in_other_order(Builder& build, TensorId x, const Preprocessing& steps) {
  if (steps.color != ColorOrder::Bgr) return x;
  const Array backwards = Array::integers({DataType::I32, {3}}, std::vector<int64_t>{2, 1, 0});
  return build.add(Gather{channel_axis_of(steps)}, {x, build.constant(backwards)});
}

// With one value, or one for each channel.
TensorId combined(Builder& build, BinaryKind kind, TensorId x, const std::vector<float>& values,
                  const Preprocessing& steps) {
  const float neutral = kind == BinaryKind::Mul ? 1 : 0;
  if (std::ranges::count(values, neutral) == std::ssize(values)) return x;
  Shape shape(4, 1);
  shape[channel_axis_of(steps)] = std::ssize(values);
  return build.binary(kind, x, build.constant(Array::floats(shape, values)));
}

// Gives an input another port. `lead_in` builds the way from a new one, and its last node writes the old one.
void replace_port(Graph& graph, Port& port, const TensorType& type,
                  const std::function<TensorId(Builder&, TensorId)>& lead_in) {
  std::vector<Node> body = std::exchange(graph.nodes, {});
  Builder build(graph);
  build.set_name(port.name + "/pixels");
  const TensorId outer = graph.add_tensor({.name = port.name, .type = type});
  const TensorId x = lead_in(build, outer);
  const TensorType inner = build.type(port.tensor);
  if (inner.quantized()) build.convert(x, encoding_of(inner));
  graph.nodes.back().output = std::exchange(port.tensor, outer);
  std::ranges::move(body, std::back_inserter(graph.nodes));
}

}  // namespace

bool is_pixel_port(const Graph& graph, TensorId id) {
  const TensorType& type = graph.type(id);
  return graph.preprocessing.pixel_input && type.dtype == DataType::QU8 && type.rank() == 4 &&
         type.quant.scale == 1 && std::ranges::count(graph.inputs, id, &Port::tensor) > 0;
}

Shape source_shape(const Shape& pixels, const Preprocessing& built_in) {
  return has_channels_first(built_in) ? Shape{pixels[0], pixels[3], pixels[1], pixels[2]} : pixels;
}

void add_pixel_input(Graph& graph) {
  const Preprocessing steps = graph.preprocessing;
  std::vector<float> gains;
  for (const float deviation : steps.deviation) gains.push_back(1 / deviation);
  for (Port& port : graph.inputs) {
    const TensorType type = graph.type(port.tensor);
    if (!takes_pictures(type, steps)) continue;
    const Shape& own = type.shape;
    const Shape nhwc = has_channels_first(steps) ? Shape{own[0], own[2], own[3], own[1]} : own;
    replace_port(graph, port, {DataType::QU8, nhwc}, [&](Builder& build, TensorId pixels) {
      TensorId x = build.convert(pixels, {});
      if (has_channels_first(steps)) x = build.transpose(x, {0, 3, 1, 2});
      x = combined(build, BinaryKind::Sub, in_other_order(build, x, steps), steps.mean, steps);
      return combined(build, BinaryKind::Mul, x, gains, steps);
    });
  }
  graph.preprocessing.pixel_input = true;
  remove_dead_code(graph);
  verify(graph);
}

void add_source_input(Graph& graph) {
  const Preprocessing steps = graph.preprocessing;
  for (Port& port : graph.inputs) {
    if (!is_pixel_port(graph, port.tensor)) continue;
    replace_port(graph, port, {.shape = source_shape(graph.shape(port.tensor), steps)},
                 [&](Builder& build, TensorId x) {
                   x = combined(build, BinaryKind::Mul, x, steps.deviation, steps);
                   x = in_other_order(build, combined(build, BinaryKind::Add, x, steps.mean, steps), steps);
                   return has_channels_first(steps) ? build.transpose(x, {0, 2, 3, 1}) : x;
                 });
  }
  graph.preprocessing.pixel_input = false;
  remove_dead_code(graph);
  verify(graph);
}

}  // namespace qport
