// Picking by indices that may be computed. Every form becomes a Gather along one axis, which all targets
// have.
#include <algorithm>

#include "converter/common/lowerings.h"
#include "support/messages.h"

namespace qport::lower {
namespace {

TensorId whole_number(Importer& build, int64_t value, TensorId like) {
  return build.constant(Array::integers({build.dtype(like), {}}, {&value, 1}));
}

TensorId times(Importer& build, TensorId indices, int64_t factor) {
  return factor == 1 ? indices : build.binary(BinaryKind::Mul, indices, whole_number(build, factor, indices));
}

// Whether the indices come from a search, so that none of them counts from the back.
bool are_found_positions(Importer& build, TensorId indices) {
  std::optional<Node> node = build.producer(indices);
  while (node && (node->as<Reshape>() || node->as<Tile>() || node->as<Transpose>() || node->as<Convert>())) {
    node = build.producer(node->inputs[0]);
  }
  return node && (node->as<TopK>() || node->as<ArgMax>());
}

TensorId counted_from_the_front(Importer& build, TensorId indices, int64_t size) {
  if (const std::optional<Array> known = build.value(indices)) {
    for (const int64_t index : known->to_integers()) cell_at(index, size);
  }
  if (are_found_positions(build, indices)) return indices;
  return build.binary(BinaryKind::Mod, indices, whole_number(build, size, indices));
}

// Adds to each position its own place along one of its axes, times the stride.
TensorId plus_own_place(Importer& build, TensorId positions, int64_t axis, int64_t stride) {
  const int64_t size = build.size(positions, axis);
  if (size == 1) return positions;
  std::vector<int64_t> offsets;
  for (int64_t place = 0; place < size; ++place) offsets.push_back(place * stride);
  const TensorId along =
      along_axis(build, build.integers(offsets, build.dtype(positions)), axis, build.rank(positions));
  return build.binary(BinaryKind::Add, positions, along);
}

// PyTorch picks whole rows by repeating a list of indices over the other axes. This finds that list.
OptionalId repeated_list(Importer& build, TensorId indices, int64_t axis) {
  const int64_t length = build.shape(indices)[axis];
  const std::optional<Node> tile = build.producer(indices);
  const TensorId list = tile && tile->as<Tile>() ? tile->inputs[0] : indices;
  if (build.shape(list)[axis] != length || build.type(list).elements() != length) return std::nullopt;
  return build.reshape(list, {length});
}

void require_indices(Importer& build, TensorId indices) {
  const DataType dtype = build.dtype(indices);
  require(dtype == DataType::I32 || dtype == DataType::I64, "the indices are {}, but must be integers",
          info(dtype).name);
}

}  // namespace

int64_t cell_at(int64_t index, int64_t size) {
  if (index < -size || index >= size) refuse("the index {} is outside an axis of {} cells", index, size);
  return index < 0 ? index + size : index;
}

TensorId gather_elements(Importer& build, TensorId data, TensorId indices, int64_t axis) {
  require_indices(build, indices);
  const Shape from = build.shape(data);
  const Shape shape = build.shape(indices);
  axis = normalize_axis(axis, from.size());
  bool fits = shape.size() == from.size();
  bool takes_whole_rows = true;
  for (int64_t other = 0; fits && other < std::ssize(from); ++other) {
    if (other == axis) continue;
    fits = shape[other] <= from[other];
    takes_whole_rows = takes_whole_rows && shape[other] == from[other];
  }
  require(fits, "the indices {} do not fit the data {}", to_string(shape), to_string(from));
  if (const OptionalId list = takes_whole_rows ? repeated_list(build, indices, axis) : std::nullopt) {
    return build.add(Gather{axis}, {data, counted_from_the_front(build, *list, from[axis])});
  }

  const Shape strides = row_major_strides(from);
  TensorId positions = times(build, counted_from_the_front(build, indices, from[axis]), strides[axis]);
  for (int64_t other = 0; other < std::ssize(from); ++other) {
    if (other != axis) positions = plus_own_place(build, positions, other, strides[other]);
  }
  return build.add(Gather{0}, {build.reshape(data, {element_count(from)}), positions});
}

TensorId gather_nd(Importer& build, TensorId data, TensorId indices, int64_t batch_axes) {
  require_indices(build, indices);
  const Shape from = build.shape(data);
  const Shape shape = build.shape(indices);
  require(batch_axes >= 0 && batch_axes < std::ssize(shape) && shape.back() >= 1 &&
              shape.back() <= std::ssize(from) - batch_axes &&
              std::equal(shape.begin(), shape.begin() + batch_axes, from.begin()),
          "the indices {} do not fit the data {} with {} batch axes", to_string(shape), to_string(from),
          batch_axes);
  const int64_t indexed_axes = batch_axes + shape.back();
  const Shape strides = row_major_strides({from.begin(), from.begin() + indexed_axes});

  OptionalId rows;
  for (int64_t axis = batch_axes; axis < indexed_axes; ++axis) {
    const TensorId index =
        build.slice(indices, std::ssize(shape) - 1, axis - batch_axes, axis - batch_axes + 1);
    const TensorId offset = times(build, counted_from_the_front(build, index, from[axis]), strides[axis]);
    rows = rows ? build.binary(BinaryKind::Add, *rows, offset) : offset;
  }
  for (int64_t axis = 0; axis < batch_axes; ++axis) rows = plus_own_place(build, *rows, axis, strides[axis]);
  return build.add(Gather{0}, {merge_axes(build, data, 0, indexed_axes - 1), squeeze(build, *rows, {-1})});
}

Ranking top_k(Importer& build, const TopK& op, TensorId x) {
  const TensorId indices = build.add(op, {x});
  return {gather_elements(build, x, indices, op.axis), indices};
}

TensorId grid_sample(Importer& build, GridSample op, TensorId source, TensorId grid, bool reflects) {
  if (reflects) {
    // A triangle wave folds each coordinate into -1 to 1.
    const TensorId phase = build.binary(BinaryKind::Mod, affine(build, grid, 1, -1), build.scalar(4));
    grid = affine(build, build.unary({FunctionKind::Abs}, affine(build, phase, 1, -2)), 1, -1);
    op.repeats_edge = true;
  }
  return build.add(op, {source, grid});
}

}  // namespace qport::lower
