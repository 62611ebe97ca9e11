// States each kind of layer as convolutions, and chooses the algorithm for each.
#include "runtime/layers/layers.h"

#include <algorithm>
#include <numeric>

#include "runtime/layers/convolution.h"
#include "runtime/steps/steps.h"

namespace qport::runtime {
namespace {

using FilterSource = std::function<Filter()>;

// The transforms pay only over enough channels, and the larger filter only over enough tiles.
bool winograd_pays(const kernels::KernelSet& kernels, const Convolution& problem, const Filter& filter) {
  constexpr int64_t kLeastChannels = 8;
  constexpr int64_t kLeastPixels = 36;
  if (can_multiply_bytes(kernels.byte_gemm, problem, filter) && !kernels.winograd_beats_bytes) return false;
  const Size2 size = spatial_size(problem.result.shape());
  return filter.inputs >= kLeastChannels && std::min(size.height, size.width) > 2 &&
         size.height * size.width >= kLeastPixels;
}

PackedFilter choose_and_pack(const Planner& planner, const Convolution& problem, Filter filter) {
  if (problem.source.type.quantized()) filter.measure();
  const kernels::KernelSet& kernels = planner.kernels();
  const std::string& forced = planner.options().algorithm;
  if (forced != "gemm" && depthwise_applies(problem, filter))
    return pack_for_depthwise(kernels, problem, filter);
  const bool wants_winograd = forced == "winograd" || (forced != "gemm" && forced != "direct" &&
                                                       winograd_pays(kernels, problem, filter));
  if (wants_winograd && winograd_applies(problem, filter)) return pack_for_winograd(kernels, problem, filter);
  const bool direct =
      forced != "gemm" && problem.groups == 1 && problem.dilations.width == 1 && problem.kernel.width > 1;
  return pack_for_gemm(kernels, problem, filter, direct ? Algorithm::Direct : Algorithm::Gemm);
}

// `part` tells the convolutions of one node apart. The filter is read only if it is not packed yet.
void plan_convolution(Planner& planner, Convolution problem, int64_t part, const FilterSource& filter) {
  std::shared_ptr<const PackedFilter>& packed = planner.cached_filter(part);
  if (!packed) packed = std::make_shared<PackedFilter>(choose_and_pack(planner, problem, filter()));
  std::vector<View> views = {problem.source};
  for (const View* view : problem.result_views()) views.push_back(*view);
  switch (packed->algorithm) {
    case Algorithm::Winograd: return planner.add(winograd_step(planner, problem, packed), views);
    case Algorithm::Depthwise: return planner.add(depthwise_step(planner, problem, packed), views);
    case Algorithm::Gemm:
    case Algorithm::Direct: return planner.add(gemm_step(planner, problem, packed), views);
  }
}

// Rows of features as a feature map that is one pixel wide.
View as_column(const View& rows) {
  const int64_t axis = std::ssize(rows.shape()) - 1;
  const int64_t pitch = rows.row_pitch(axis).value();
  View column = {rows.address, rows.type, {0, rows.element_bytes(), pitch, pitch}};
  column.type.shape = {1, rows.shape()[axis], rows.type.elements() / rows.shape()[axis], 1};
  column.type.quant.axis = 1;
  return column;
}

// Along one axis, the results phase, phase + stride, ... of a deconvolution are a convolution with some of
// its taps. With none, they hold only the bias.
struct Phase {
  std::vector<int64_t> taps;
  int64_t dilation = 1;
  int64_t padding = 0;
};

Phase phase_of(int64_t phase, int64_t kernel, int64_t stride, int64_t dilation, int64_t pad) {
  Phase found = {.dilation = dilation / std::gcd(stride, dilation)};
  for (int64_t tap = kernel - 1; tap >= 0; --tap) {
    const int64_t distance = tap * dilation - pad - phase;
    if (distance % stride != 0) continue;
    if (found.taps.empty()) found.padding = distance / stride;
    found.taps.push_back(tap);
  }
  return found;
}

Size2 phase_kernel(const Phase& rows, const Phase& columns) {
  return {std::max<int64_t>(std::ssize(rows.taps), 1), std::max<int64_t>(std::ssize(columns.taps), 1)};
}

// The output channels are those of each column phase in turn.
Filter phase_filter(const Filter& whole, const Phase& rows, std::span<const Phase> columns) {
  Filter part = {whole.outputs * std::ssize(columns), whole.inputs, phase_kernel(rows, columns[0]),
                 whole.groups};
  for (const Phase& column : columns) {
    for (int64_t output = 0; output < whole.outputs; ++output) {
      for (const int64_t y : rows.taps) {
        for (const int64_t x : column.taps) {
          const auto tap =
              whole.channel(output).subspan((y * whole.size.width + x) * whole.inputs, whole.inputs);
          part.weights.insert(part.weights.end(), tap.begin(), tap.end());
        }
      }
    }
    part.bias.insert(part.bias.end(), whole.bias.begin(), whole.bias.end());
  }
  part.weights.resize(part.outputs * part.taps() * part.inputs);
  return part;
}

// When each source pixel makes its own run of result pixels, that run is one pixel with more channels.
bool can_join_column_phases(Convolution problem, const Deconv& op) {
  const auto dense = [](const View* view) {
    return view->pitches[3] == view->shape()[1] * view->element_bytes();
  };
  return problem.groups == 1 && problem.kernel.width == op.window.strides.width &&
         op.window.dilations.width == 1 && op.window.pads.left == 0 &&
         problem.result.shape()[3] % op.window.strides.width == 0 &&
         std::ranges::all_of(problem.result_views(), dense);
}

void plan_phases(Planner& planner, const Convolution& whole, const Deconv& op, const FilterSource& filter) {
  const auto [strides, dilations, pad_rule, pads] = op.window;
  const Size2 size = spatial_size(whole.result.shape());
  std::vector<Phase> columns;
  for (int64_t x = 0; x < std::min(strides.width, size.width); ++x) {
    columns.push_back(phase_of(x, whole.kernel.width, strides.width, dilations.width, pads.left));
  }
  const int64_t joined = can_join_column_phases(whole, op) ? strides.width : 1;
  std::optional<Filter> read;
  for (int64_t y = 0; y < std::min(strides.height, size.height); ++y) {
    const Phase rows = phase_of(y, whole.kernel.height, strides.height, dilations.height, pads.top);
    for (int64_t x = 0; x < std::ssize(columns); x += joined) {
      Convolution problem = whole;
      problem.kernel = phase_kernel(rows, columns[x]);
      problem.dilations = {rows.dilation, columns[x].dilation};
      problem.top = rows.padding;
      problem.left = columns[x].padding;
      for (View* view : problem.result_views()) {
        *view = view->sliced(2, {y, ceil_div(size.height - y, strides.height), strides.height})
                    .sliced(3, {x, ceil_div(size.width - x, strides.width), strides.width});
        view->type.shape[1] *= joined;
      }
      // A joined filter has a number of its own, after those of the single phases.
      plan_convolution(planner, problem, y * (strides.width + 1) + (joined > 1 ? strides.width : x), [&] {
        if (!read) read = filter();
        return phase_filter(*read, rows, std::span(columns).subspan(x, joined));
      });
    }
  }
}

// Kernels stage the padding too, which is wasteful only for windows that no real model has.
bool has_modest_window(const Window& window, const Shape& source, const Shape& filter, bool transposed) {
  constexpr int64_t kMostPhases = 1024;
  constexpr int64_t kFreeValues = 1 << 24;
  constexpr double kMostGrowth = 16;
  if (transposed && window.strides.height * window.strides.width > kMostPhases) return false;
  const Pads pads = resolve_pads(window, spatial_size(source), spatial_size(filter));
  const int64_t height =
      source[2] + pads.top + pads.bottom + dilated_extent(filter[2], window.dilations.height);
  const int64_t width =
      source[3] + pads.left + pads.right + dilated_extent(filter[3], window.dilations.width);
  const double padded =
      static_cast<double>(height) * static_cast<double>(width) * static_cast<double>(source[1]);
  return padded <= kFreeValues + kMostGrowth * static_cast<double>(element_count(source));
}

bool has_full_bias(const Graph& graph, const Node& node) {
  return graph.type(node.inputs[kBias]).elements() != graph.shape(node.inputs[kFilter])[0];
}

bool has_kernels(const Graph& graph, const Node& node) {
  const Shape& source = graph.shape(node.inputs[kSource]);
  const Shape& filter = graph.shape(node.inputs[kFilter]);
  if (has_full_bias(graph, node) && graph.type(node.inputs[kSource]).dtype == DataType::QS16) return false;
  if (const auto* conv = node.as<ConvBias>()) return has_modest_window(conv->window, source, filter, false);
  if (const auto* deconv = node.as<Deconv>()) return has_modest_window(deconv->window, source, filter, true);
  return true;
}

reference::Requantization epilogue_of(const Graph& graph, const Node& node) {
  const Function& activation = *activation_of(node.op);
  const TensorType& source = graph.type(node.inputs[kSource]);
  if (!source.quantized()) return {.activation = activation, .channels = {{}}};
  return reference::make_requantization(activation, source, graph.type(node.inputs[kFilter]),
                                        graph.type(node.output), node.has_residual(), graph.rounding);
}

}  // namespace

std::optional<View> plan_layer(Planner& planner, const Node& node) {
  const Graph& graph = planner.graph();
  if (!has_kernels(graph, node)) return std::nullopt;
  const size_t rank = graph.type(node.output).rank();
  const int64_t axis = layer_channel_axis(node.op, rank);
  const Array& weights = *graph.constant(node.inputs[kFilter]);
  const View result = planner.result(node.output, with_innermost(plain_order(rank), axis));
  Convolution problem = {.source = as_rows(planner, node.inputs[kSource], axis),
                         .result = result,
                         .groups = layer_groups(node.op),
                         .epilogue = epilogue_of(graph, node)};
  if (node.has_residual()) problem.residual = as_rows(planner, node.inputs[kResidual], axis);
  Array bias = *graph.constant(node.inputs[kBias]);
  if (has_full_bias(graph, node)) {
    problem.full_bias = as_rows(planner, node.inputs[kBias], axis);
    bias = Array({.shape = {weights.shape()[0]}});
  }
  const FilterSource filter = [&] { return read_filter(weights, bias, problem.groups); };

  if (node.as<Dense>() != nullptr) {
    problem.source = as_column(problem.source);
    for (View* view : problem.result_views()) *view = as_column(*view);
  } else {
    problem.kernel = spatial_size(weights.shape());
  }
  if (const auto* conv = node.as<ConvBias>()) {
    const Pads pads = resolve_pads(conv->window, spatial_size(problem.source.shape()), problem.kernel);
    problem.strides = conv->window.strides;
    problem.dilations = conv->window.dilations;
    problem.top = pads.top;
    problem.left = pads.left;
  }
  if (const auto* deconv = node.as<Deconv>()) {
    plan_phases(planner, problem, *deconv, filter);
  } else {
    plan_convolution(planner, problem, 0, filter);
  }
  weights.release_pages();  // the kernels read their packed copy
  return result;
}

}  // namespace qport::runtime
