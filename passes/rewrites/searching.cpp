#include <numeric>

#include "passes/rewrites/formula.h"
#include "passes/rewrites/rewrites.h"

namespace qport::rewrites {
namespace {

constexpr int64_t kLargestExactFloat = int64_t{1} << 24;

// One coordinate of each place, [N, places, 1], as a cell of the padded map and the way to the next cell.
struct GridAxis {
  Term cell;
  Term fraction;
};

GridAxis locate(const GridSample& op, Term coordinate, int64_t cells) {
  const auto size = static_cast<float>(cells);
  const float margin = op.repeats_edge ? 0 : 1;
  const Term position = (coordinate * ((op.align_corners ? size - 1 : size) / 2) + (size - 1) / 2)
                            .apply(Function::clamp(-margin, size - 1 + margin));
  const Term whole =
      position.apply(op.mode == ResizeMode::Nearest ? FunctionKind::Round : FunctionKind::Floor);
  return {op.repeats_edge ? whole : whole + margin, position - whole};
}

}  // namespace

Replacement expand_grid_samples(Rewriter& build, const Node& node) {
  const auto* op = node.as<GridSample>();
  if (!op) return std::nullopt;
  const Shape map = build.shape(node.inputs[0]);
  const Shape result = build.shape(node.output);
  const int64_t images = map[0];
  const int64_t places = result[2] * result[3];

  // A border of zeros stands for what lies outside. The last cell's neighbour, of weight 0, is one more.
  const int64_t margin = op->repeats_edge ? 0 : 1;
  const int64_t height = map[2] + 2 * margin + 1;
  const int64_t width = map[3] + 2 * margin + 1;
  if (images * height * width > kLargestExactFloat) return std::nullopt;
  const TensorId padded = pad_with_zeros(build, node.inputs[0], {margin, margin, margin + 1, margin + 1});
  const TensorId cells =
      build.reshape(build.transpose(padded, {0, 2, 3, 1}), {images * height * width, map[1]});

  const TensorId grid = build.reshape(node.inputs[1], {images, places, 2});
  const GridAxis x = locate(*op, {build, build.slice(grid, 2, 0, 1)}, map[3]);
  const GridAxis y = locate(*op, {build, build.slice(grid, 2, 1, 2)}, map[2]);
  std::vector<float> starts;
  for (int64_t image = 0; image < images; ++image)
    starts.push_back(static_cast<float>(image * height * width));
  const Term corner = y.cell * static_cast<float>(width) + x.cell +
                      Term(build, build.constant(Array::floats({images, 1, 1}, starts)));
  const auto read = [&](int64_t offset) {
    const Term index = offset == 0 ? corner : corner + static_cast<float>(offset);
    const TensorId list = build.convert(build.reshape(index.id(), {images * places}), {DataType::I32});
    return Term(build, build.reshape(build.add(Gather{0}, {cells, list}), {images, places, map[1]}));
  };
  const auto blend = [](Term low, Term high, Term weight) { return low + (high - low) * weight; };

  Term sampled = read(0);
  if (op->mode == ResizeMode::Linear) {
    const Term upper = blend(sampled, read(1), x.fraction);
    const Term below = read(width);
    sampled = blend(upper, blend(below, read(width + 1), x.fraction), y.fraction);
  }
  return build.reshape(build.transpose(sampled.id(), {0, 2, 1}), result);
}

Replacement simplify_rankings(Rewriter& build, const Node& node) {
  const auto* op = node.as<TopK>();
  if (!op) return std::nullopt;
  const TensorId x = node.inputs[0];
  if (!op->largest) return build.add(TopK{op->axis, op->count}, {build.unary({FunctionKind::Neg}, x)});
  const int64_t last = std::ssize(build.shape(x)) - 1;
  if (op->axis == last) return std::nullopt;
  std::vector<int64_t> order(last + 1);
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[op->axis], order[last]);
  return build.transpose(build.add(TopK{last, op->count}, {build.transpose(x, order)}), order);
}

}  // namespace qport::rewrites
