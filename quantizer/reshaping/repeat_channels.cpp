// A network's first maps have few channels, and one or two of those often bring most of its noise. No formula
// foresees which: their errors come in patches, where the picture is smooth. So each is measured.

#include "ir/rewriter.h"
#include "quantizer/probe.h"
#include "quantizer/reshaping/added_layers.h"
#include "quantizer/reshaping/bundles.h"
#include "quantizer/reshaping/reshaping.h"
#include "quantizer/scales/encodings.h"

namespace qport::quantizer {
namespace {

// Each channel costs a run of the network to measure, and wider maps spread their noise evenly.
constexpr int64_t kWidestBundle = 32;
constexpr size_t kMostBundles = 4;
constexpr size_t kProbeSamples = 4;
constexpr int64_t kChannelsAtOnce = 8;  // a vector of the usual kernels
// Each 1% of time has to remove this many percent of the noise. On calibration images, 4 cost YOLOX-Nano and
// the PP-OCRv3 detector 0.7 and 0.9 dB against this.
constexpr double kNoiseForCopies = 2;
// Four samples can blame one channel for nearly everything. On altered calibration lines, a text recognizer
// kept 1.2 dB more with this limit than with none, and needed a tenth of the copies.
constexpr int kMostCopies = 8;

std::vector<Bundle> narrow_bundles(const Graph& graph, const Uses& uses) {
  std::vector<Bundle> bundles = find_bundles(graph, uses);
  std::erase_if(bundles, [&](const Bundle& bundle) {
    const auto is_map = [&](TensorId id) {
      return graph.type(id).elements() > graph.shape(id)[0] * bundle.channels;
    };
    return bundle.channels > kWidestBundle || std::ranges::none_of(bundle.tensors, is_map);
  });
  bundles.resize(std::min(bundles.size(), kMostBundles));
  return bundles;
}

// Measures what the roundings of the equalized graph cost.
class RoundingProbe {
 public:
  RoundingProbe(const Calibration& calibration, const Settings& settings, const UsedSamples& samples)
      : plan_(calibration.graph, settings),
        encodings_(calibration, plan_, settings),
        probe_(calibration.graph, samples, kProbeSamples) {}

  double harm_of_all() {
    return harm_where(0, [](TensorId) { return true; }, {});
  }
  // Bundles must come in their order.
  double harm_of(const Bundle& bundle, std::optional<int64_t> channel = {}) {
    return harm_where(
        *bundle.nodes.begin(), [&](TensorId id) { return bundle.tensors.contains(id); }, channel);
  }

 private:
  double harm_where(size_t first_node, const std::function<bool(TensorId)>& is_rounded,
                    std::optional<int64_t> channel) {
    return probe_.harm_of(first_node, [&](Graph& tail) {
      rewrite(tail, [&](Rewriter& edit, const Node& node) -> std::optional<TensorId> {
        if (!is_rounded(node.output) || !plan_.tensors[node.output].has_codes) return std::nullopt;
        return with_rounding_error(edit, edit.add(node.op, node.inputs), encodings_.of(node.output), channel);
      });
    });
  }

  // Clipping is left out, since copies do not mend it. So is a map's mean error, which biases remove.
  static TensorId with_rounding_error(Builder& build, TensorId x, const Encoding& encoding,
                                      std::optional<int64_t> channel) {
    const auto real = [&](int32_t code) {
      return static_cast<float>(code - encoding.quant.zero_point(0)) * encoding.quant.scale;
    };
    const DataTypeInfo& codes = info(encoding.dtype);
    TensorId error =
        build.binary(BinaryKind::Sub, build.convert(build.convert(x, encoding), {}),
                     build.unary(Function::clamp(real(codes.lowest_code), real(codes.highest_code)), x));
    const Shape shape = build.shape(x);
    if (shape.size() == 4 && shape[2] * shape[3] > 1)
      error = build.binary(BinaryKind::Sub, error, build.add(AdaptivePool{PoolKind::Average}, {error}));
    if (channel) {
      std::vector<float> mask(shape[1]);
      mask[*channel] = 1;
      error = build.binary(BinaryKind::Mul, error, build.constant(Array::floats({1, shape[1], 1, 1}, mask)));
    }
    return build.binary(BinaryKind::Add, x, error);
  }

  Plan plan_;
  Encodings encodings_;
  Probe probe_;
};

// The errors of a channel's copies are independent, so their mean has its noise divided by their number.
struct Copies {
  std::vector<double> harms;  // by channel, with no copy
  std::vector<int> counts = std::vector(harms.size(), 1);
  double work_of_a_step = 0;  // as a share of the graph's

  double noise() const {
    return std::inner_product(harms.begin(), harms.end(), counts.begin(), 0.0, std::plus(), std::divides());
  }

  bool has_room() const {
    return std::ssize(channels()) + kChannelsAtOnce <= kMostCopies * std::ssize(harms);
  }

  Copies one_step_more() const {
    Copies more = *this;
    const auto saving = [&](size_t c) {
      return std::pair(more.counts[c] < kMostCopies, harms[c] / more.counts[c] / (more.counts[c] + 1));
    };
    for (int64_t added = 0; added < kChannelsAtOnce; ++added)
      ++more.counts[std::ranges::max(std::views::iota(size_t{0}, harms.size()), {}, saving)];
    return more;
  }

  ChannelList channels() const {
    ChannelList list;
    for (int64_t c = 0; c < std::ssize(counts); ++c) list.insert(list.end(), counts[c], c);
    return list;
  }
};

double work_of_a_step(const Graph& graph, const Bundle& bundle) {
  double work = 0;
  for (const size_t index : bundle.nodes) work += work_of(graph, graph.nodes[index]);
  for (const size_t index : bundle.readers)
    work += static_cast<double>(multiply_accumulates(graph, graph.nodes[index]));
  return work / static_cast<double>(bundle.channels) * kChannelsAtOnce / work_of(graph);
}

// Spends the time a step at a time, where it removes most.
void add_copies(std::vector<Copies>& bundles, double noise, double work_left) {
  while (true) {
    const auto saving = [](const Copies& copies) { return copies.noise() - copies.one_step_more().noise(); };
    const auto worth = [&](const Copies& copies) {
      const bool is_possible = copies.has_room() && copies.work_of_a_step <= work_left;
      return is_possible ? saving(copies) / noise / copies.work_of_a_step : 0;
    };
    Copies& best = *std::ranges::max_element(bundles, {}, worth);
    if (!(worth(best) > kNoiseForCopies)) return;
    noise -= saving(best);
    work_left -= best.work_of_a_step;
    best = best.one_step_more();
  }
}

}  // namespace

void repeat_sensitive_channels(Graph& graph, const Settings& settings, UsedSamples& samples, size_t bins) {
  const double most_work = settings.rules.time_for_copies;
  const std::vector<Bundle> bundles = narrow_bundles(graph, Uses(graph));
  if (bundles.empty() || most_work == 0 || settings.activations == DataType::QS16) return;
  Pilot pilot(graph, samples, bins);
  if (std::optional<Graph> equalized = equalize_ranges(pilot.calibration, settings))
    pilot.calibration = Calibration(std::move(*equalized), pilot.samples, bins);
  const Calibration& even = pilot.calibration;
  // Equalization adds only layers that keep channels apart, so these stand for the graph's own, one by one.
  const std::vector<Bundle> twins = narrow_bundles(even.graph, even.uses);
  if (!std::ranges::equal(twins, bundles, {}, &Bundle::channels, &Bundle::channels)) return;

  RoundingProbe probe(even, settings, pilot.samples);
  const double whole_noise = probe.harm_of_all();
  std::vector<Copies> copies;
  for (const Bundle& bundle : twins) {
    const double work = work_of_a_step(even.graph, bundle);
    const double harm = work <= most_work ? probe.harm_of(bundle) : 0;
    std::vector<double> harms;
    for (int64_t c = 0; c < bundle.channels && harm > kNoiseForCopies * work * whole_noise; ++c)
      harms.push_back(probe.harm_of(bundle, c));
    // Errors that meet in an activation do more harm together than apart.
    const double apart = std::accumulate(harms.begin(), harms.end(), 0.0);
    for (double& of_channel : harms) of_channel *= apart > 0 ? harm / apart : 0;
    copies.push_back({.harms = std::move(harms), .work_of_a_step = work});
  }
  const double noise_of_bundles =
      std::transform_reduce(copies.begin(), copies.end(), 0.0, std::plus(), std::mem_fn(&Copies::noise));
  add_copies(copies, std::max(whole_noise, noise_of_bundles), most_work);
  for (size_t k = 0; k < bundles.size(); ++k) {
    const ChannelList channels = copies[k].channels();
    if (std::ssize(channels) > bundles[k].channels) repeat_channels(graph, bundles[k], channels);
  }
  remove_dead_code(graph);
}

}  // namespace qport::quantizer
