// Small models, and the way through a target and back.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "formats/formats.h"
#include "ir/builder.h"
#include "quantizer/options.h"
#include "test/common/helpers.h"

namespace qport::test {

struct Destination {
  std::string target;
  std::optional<int> api_level;

  TargetRules rules() const { return target_rules(target, api_level); }
  std::string label() const { return api_level ? text("{} {}", target, *api_level) : target; }
};

inline const Destination kNnapi = {"nnapi", 30};
inline const Destination kOldNnapi = {"nnapi", 29};
inline const Destination kHiai = {"hiai"};
inline const Destination kLiteRt = {"litert"};
inline const std::vector<Destination> kDestinations = {kNnapi, kOldNnapi, kHiai, kLiteRt};

// A builder with one float input, and seeded weights.
class Net : public Builder {
 public:
  Net(Graph& graph, const Shape& shape) : Builder(graph), x(input("image", {.shape = shape})) {}

  TensorId weights(const Shape& shape) { return constant(random_.floats(shape)); }
  TensorId conv(TensorId source, int64_t outputs, int64_t kernel = 3, const ConvBias& op = same_size({}, 1));
  TensorId deconv(int64_t outputs, Size2 kernel, const Deconv& op);
  TensorId dense(TensorId source, int64_t outputs);
  TensorId apply(Operator op) { return add(std::move(op), {x}); }

  static ConvBias same_size(Function activation, int64_t groups = 1) {
    return {{.pad_rule = PadRule::SameUpper}, groups, activation};
  }

  const TensorId x;

 private:
  Array filter(const Shape& shape);

  Random random_;
};

inline const Shape kFeatureMap = {1, 4, 9, 8};

// The outputs are what the function returns.
Graph make_model(const std::function<std::vector<TensorId>(Net&)>& body, const Shape& input = kFeatureMap);

std::vector<Array> random_inputs(const Graph& graph, uint64_t seed = 7);

// Lowered for the destination, and calibrated on inputs like random_inputs().
Graph quantized_for(Graph graph, const Destination& destination, bool per_tensor = false);
Graph quantized_for(Graph graph, const Destination& destination, const QuantizeOptions& options);

// If QPORT_KEEP_EXPORTS names a folder, a single file is also left there for test/vendors, with an input and
// the outputs that it must give.
Graph exported_and_read(const Graph& graph, const Destination& destination);

// In dB, with both graphs run by the reference.
double agreement(const Graph& expected, const Graph& actual);

std::string content_of(const Path& file);

}  // namespace qport::test
