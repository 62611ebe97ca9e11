#include "quantizer/weights/patches.h"

#include <algorithm>

#include "ir/geometry.h"

namespace qport::quantizer {
namespace {

// Scatters whole numbers, the same way on every machine.
uint64_t scramble(uint64_t value) {
  value = (value + 1) * 0x9e3779b97f4a7c15;
  return ((value ^ (value >> 32)) * 0x9e3779b97f4a7c15) >> 32;
}

// One axis of a convolution or deconvolution.
struct Axis {
  bool transposed;
  int64_t size;
  int64_t stride;
  int64_t dilation;
  int64_t pad;

  std::optional<int64_t> source_of(int64_t result, int64_t tap) const {
    int64_t source = result * stride + tap * dilation - pad;
    if (transposed) {
      const int64_t shifted = result + pad - tap * dilation;
      if (shifted % stride != 0) return std::nullopt;
      source = shifted / stride;
    }
    return source >= 0 && source < size ? std::optional(source) : std::nullopt;
  }
};

std::vector<std::optional<int32_t>> window_cells(const Graph& graph, const Node& layer,
                                                 const std::vector<int64_t>& result_cells) {
  const auto* deconv = layer.as<Deconv>();
  const Window& window = deconv != nullptr ? deconv->window : layer.as<ConvBias>()->window;
  const Size2 input = spatial_size(graph.shape(layer.inputs[kSource]));
  const Size2 kernel = spatial_size(graph.shape(layer.inputs[kFilter]));
  const Size2 output = spatial_size(graph.shape(layer.output));
  const Pads pads = resolve_pads(window, input, kernel);
  const Axis rows = {deconv != nullptr, input.height, window.strides.height, window.dilations.height,
                     pads.top};
  const Axis columns = {deconv != nullptr, input.width, window.strides.width, window.dilations.width,
                        pads.left};
  std::vector<std::optional<int32_t>> cells;
  for (const int64_t cell : result_cells) {
    const int64_t batch = cell / output.width / output.height;
    for (int64_t ky = 0; ky < kernel.height; ++ky) {
      const std::optional<int64_t> y = rows.source_of(cell / output.width % output.height, ky);
      for (int64_t kx = 0; kx < kernel.width; ++kx) {
        const std::optional<int64_t> x = columns.source_of(cell % output.width, kx);
        cells.emplace_back();
        if (y && x) cells.back() = static_cast<int32_t>((batch * input.height + *y) * input.width + *x);
      }
    }
  }
  return cells;
}

}  // namespace

Patches::Patches(const Graph& graph, const Node& layer, size_t samples, int64_t wanted)
    : shape_(graph, layer), layout_(layer.as<Dense>() != nullptr ? Layout{} : kNhwc) {
  const int64_t cells = graph.type(layer.output).elements() / shape_.outputs;
  per_sample_ = std::min(cells, ceil_div(wanted, static_cast<int64_t>(samples)));
  // One place from each of equal parts of the map.
  for (size_t sample = 0; sample < samples; ++sample) {
    for (int64_t i = 0; i < per_sample_; ++i) {
      const int64_t first = i * cells / per_sample_;
      const auto length = static_cast<uint64_t>((i + 1) * cells / per_sample_ - first);
      result_cells_.push_back(first + static_cast<int64_t>(scramble(result_cells_.size()) % length));
    }
  }
  if (layer.as<Dense>() == nullptr) {
    source_cells_ = window_cells(graph, layer, result_cells_);
  } else {
    for (const int64_t cell : result_cells_) source_cells_.emplace_back(static_cast<int32_t>(cell));
  }
}

std::vector<Matrix> Patches::sources(const std::vector<Array>& arrays, const Units& units,
                                     int64_t first_group, int64_t groups) const {
  const int64_t inputs = shape_.group_inputs;
  const int64_t taps = shape_.taps;
  const int64_t first_channel = first_group * inputs;
  std::vector<Matrix> matrices(groups);
  for (Matrix& matrix : matrices) matrix = Matrix(std::ssize(result_cells_), shape_.fan_in());
  std::vector<float> centred(groups * inputs);
  with_storage_type(arrays[0].dtype(), [&]<class T>(T) {
    for (int64_t place = 0; place < std::ssize(result_cells_); ++place) {
      const T* map = arrays[place / per_sample_].values<T>().data() + first_channel;
      for (int64_t tap = 0; tap < taps; ++tap) {
        const std::optional<int32_t> cell = source_cells_[place * taps + tap];
        if (!cell) continue;
        const T* values = map + *cell * shape_.groups * inputs;
        for (int64_t c = 0; c < std::ssize(centred); ++c) {
          centred[c] = (static_cast<float>(values[c]) - units.zero_points[first_channel + c]) *
                       units.factors[first_channel + c];
        }
        for (int64_t group = 0; group < groups; ++group) {
          float* row = &matrices[group](place, tap);
          for (int64_t i = 0; i < inputs; ++i) row[i * taps] = centred[group * inputs + i];
        }
      }
    }
  });
  return matrices;
}

Matrix Patches::results(const std::vector<Array>& arrays, int64_t group) const {
  Matrix matrix(std::ssize(result_cells_), shape_.group_outputs());
  const Quantization& quant = arrays[0].type().quant;
  const int64_t first = group * matrix.columns;
  with_storage_type(arrays[0].dtype(), [&]<class T>(T) {
    for (int64_t place = 0; place < matrix.rows; ++place) {
      const T* values = &arrays[place / per_sample_].values<T>()[result_cells_[place] * shape_.outputs];
      for (int64_t c = first; c < first + matrix.columns; ++c) {
        matrix(place, c - first) =
            (static_cast<float>(values[c]) - static_cast<float>(quant.zero_point(c))) * quant.step(c);
      }
    }
  });
  return matrix;
}

}  // namespace qport::quantizer
