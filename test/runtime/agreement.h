// Random graphs, and holding every kernel set against the reference on them.
#pragma once

#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

#include "ir/builder.h"
#include "test/common/helpers.h"

namespace qport::test {

template <class T>
T pick(Random& random, std::initializer_list<T> choices) {
  return choices.begin()[random.integer(0, std::ssize(choices) - 1)];
}

void for_seeds(int count, const std::function<void(Random&)>& check);

// Codes that span about [-extent, extent], half the time with a scale and zero point for each channel.
Encoding random_encoding(Random& random, DataType dtype, int64_t channels, int64_t axis = 1,
                         float extent = 1);
TensorId random_input(Builder& build, Random& random, DataType dtype, const Shape& shape, int64_t axis = 1);
std::vector<Array> random_inputs(Random& random, const Graph& graph);

// A layer whose sums have about the spread of its source. Filters take all the codes that their type has.
TensorId random_layer(Builder& build, Random& random, const Operator& op, TensorId source,
                      const Shape& filter_shape, DataType filter_type, const Encoding& result,
                      std::optional<TensorId> residual = {});

enum class Match : uint8_t { Exactly, Closely };

// Runs the graph on every kernel set, planned for one thread and for three. Both must give the same bytes,
// and match the reference. Returns the algorithms that ran.
std::string check_against_reference(const Graph& graph, std::span<const Array> inputs, Match match,
                                    const std::string& algorithm = {});

}  // namespace qport::test
