// The families of operators that evaluate() chooses between. All arrays here are plain.
#pragma once

#include <span>

#include "ir/geometry.h"
#include "ir/graph.h"

namespace qport::reference {

using Operands = std::span<const Array>;

// These give the result's own type.
Array layer(const Operator& op, Operands in, const TensorType& result, Rounding rounding);
Array android_binary(const Binary& op, Operands in, const TensorType& result);
Array android_mean(const Reduce& op, const Array& input, const TensorType& result);
Array android_average(const PoolSpans& spans, const Array& input, const TensorType& result);
Array android_quantize(const Array& floats, const TensorType& result);

// Takes any real type, and gives F32.
Array pool(PoolKind kind, const PoolSpans& spans, const Array& input);

// The operands have one encoding for the whole tensor, which the result keeps.
using Movement = std::variant<Reshape, Transpose, Concat, Slice, Pad, Gather, Tile, DepthToSpace,
                              SpaceToDepth, ChannelShuffle>;
Array move_data(const Movement& op, Operands in, const Shape& shape);
Array broadcast(const Array& input, const Shape& shape);

// The rest take F32 or, where the operator allows it, integers.
Array unary(const Function& function, const Array& input);
Array binary(const Binary& op, Operands in, const Shape& shape);
Array select(Operands in, const Shape& shape);
Array reduce(const Reduce& op, const Array& input, const Shape& shape);
Array arg_max(const ArgMax& op, const Array& input, const Shape& shape);
Array softmax(const Softmax& op, const Array& input);
Array normalize(const Normalize& op, const Array& input);
Array lrn(const Lrn& op, const Array& input);
Array mat_mul(const Array& left, const Array& right, const Shape& shape);
Array resize(const Resize& op, const Array& input);
Array top_k(const TopK& op, const Array& input, const Shape& shape);
Array grid_sample(const GridSample& op, const Array& map, const Array& grid, const Shape& shape);
Array recurrent(const Recurrent& op, Operands in, const Shape& shape);

}  // namespace qport::reference
