// Operators on single elements. A block that fits the first-level cache is decoded, changed and encoded
// again.
#include <algorithm>

#include "runtime/reference/reference.h"
#include "runtime/steps/coding.h"
#include "runtime/steps/steps.h"

namespace qport::runtime {
namespace {

constexpr int64_t kBlockValues = 2048;
constexpr int64_t kBlocksPerTask = 8;

// function(first operand), or activation(combination(first, second)).
struct Formula {
  Function function;
  std::optional<kernels::Combination> combination;
};

// The operands and then the result, as rows of contiguous columns inside outer loops.
struct Blocking {
  LoopNest outer;
  LoopNest::Loop rows;
  int64_t columns;
};

class ElementwiseStep {
 public:
  ElementwiseStep(const Planner& planner, const Formula& formula, const std::vector<View>& views,
                  Blocking blocking)
      : kernels_(&planner.kernels()),
        formula_(formula),
        blocking_(std::move(blocking)),
        block_rows_(std::max<int64_t>(kBlockValues / blocking_.columns / kernels_->lanes * kernels_->lanes,
                                      ceil_div(kBlockValues / 2, blocking_.columns))),
        pieces_(ceil_div(blocking_.rows.count, block_rows_ * kBlocksPerTask)),
        writer_(Writer::for_reals(*kernels_, formula.function.is_activation() ? formula.function : Function{},
                                  views.back().type, blocking_.columns, planner.graph().rounding)),
        result_(views.back().address) {
    const int64_t block_bytes = block_rows_ * blocking_.columns * kernels::kSumBytes;
    for (size_t i = 0; i + 1 < views.size(); ++i) {
      const bool dense_floats =
          !views[i].type.quantized() && blocking_.rows.pitches[i] == blocking_.columns * kernels::kSumBytes;
      operands_.push_back({views[i].address, Reader(*kernels_, views[i].type, blocking_.columns),
                           workspace_.reserve(block_bytes), dense_floats});
    }
    reals_ = workspace_.reserve(block_bytes);
  }

  int64_t tasks() const { return blocking_.outer.iterations() * pieces_; }
  int64_t workspace_bytes() const { return workspace_.bytes(); }

  void run(int64_t task, std::byte* workspace) const {
    const int64_t first = task % pieces_ * block_rows_ * kBlocksPerTask;
    const int64_t end = std::min(first + block_rows_ * kBlocksPerTask, blocking_.rows.count);
    auto* reals = reinterpret_cast<float*>(workspace + reals_);
    for (int64_t row = first; row < end; row += block_rows_) {
      const Block block = {task / pieces_, row, std::min(block_rows_, end - row), row == first};
      const int64_t count = block.rows * blocking_.columns;
      if (formula_.combination) {
        kernels_->combine(
            {*formula_.combination, read(0, block, workspace), read(1, block, workspace), 0, reals, count});
      } else {
        operands_[0].reader.read(source(0, block), block.rows, reals);
      }
      if (!formula_.function.is_activation()) {
        for (float& value : std::span(reals, count)) value = reference::evaluate(formula_.function, value);
      }
      const size_t result = operands_.size();
      writer_.write(reals, block.rows,
                    {result_.get() + offset(result, block), blocking_.rows.pitches[result]});
    }
  }

 private:
  struct Operand {
    Address address;
    Reader reader;
    int64_t reals;
    bool dense_floats;
  };

  struct Block {
    int64_t iteration;
    int64_t first_row;
    int64_t rows;
    bool opens_task;
  };

  int64_t offset(size_t index, const Block& block) const {
    return blocking_.outer.offset(index, block.iteration) + block.first_row * blocking_.rows.pitches[index];
  }

  kernels::Input source(size_t index, const Block& block) const {
    return {operands_[index].address.get() + offset(index, block), blocking_.rows.pitches[index]};
  }

  const float* read(size_t index, const Block& block, std::byte* workspace) const {
    const Operand& operand = operands_[index];
    const kernels::Input from = source(index, block);
    if (operand.dense_floats) return reinterpret_cast<const float*>(from.data);
    auto* reals = reinterpret_cast<float*>(workspace + operand.reals);
    if (from.pitch != 0) {
      operand.reader.read(from, block.rows, reals);
    } else if (block.opens_task) {
      // Every row is the same, in all of the task's blocks.
      operand.reader.read(from, 1, reals);
      const int64_t count = block.rows * blocking_.columns;
      for (int64_t done = blocking_.columns; done < count; done *= 2) {
        std::copy_n(reals, std::min(done, count - done), reals + done);
      }
    }
    return reals;
  }

  const kernels::KernelSet* kernels_;
  Formula formula_;
  Blocking blocking_;
  int64_t block_rows_;
  int64_t pieces_;
  Writer writer_;
  Address result_;
  std::vector<Operand> operands_;
  WorkspaceLayout workspace_;
  int64_t reals_ = 0;
};

// The axis whose channels have scales of their own. The result's comes first.
std::optional<int64_t> scaled_axis(const std::vector<View>& views) {
  for (size_t i = views.size(); i-- > 0;) {
    if (views[i].type.quant.per_channel()) return views[i].type.quant.axis;
  }
  return std::nullopt;
}

// The order of the first operand that is not repeated, with the scaled axis innermost.
AxisOrder working_order(std::vector<View> operands, const TensorType& result) {
  const auto full =
      std::ranges::max_element(operands, {}, [](const View& view) { return view.type.elements(); });
  AxisOrder order = full->type.rank() == result.rank() ? full->order() : plain_order(result.rank());
  if (result.rank() == 4 && full->type.rank() == 4 && full->is_dense(channels_last()))
    order = channels_last();
  for (View& operand : operands) operand = operand.broadcast(result.shape);
  operands.push_back({.type = result});
  const std::optional<int64_t> axis = scaled_axis(operands);
  return axis ? with_innermost(order, *axis) : order;
}

// A copy of an operand that is contiguous along the columns. It still repeats along the other axes.
View with_contiguous_columns(Planner& planner, const View& view, const AxisOrder& order) {
  View once = view;
  for (const int64_t axis : order) {
    if (view.pitches[axis] == 0 && axis != order.back()) once = once.sliced(axis, {0, 1, 1});
  }
  return dense(planner, once, order).broadcast(view.shape());
}

LoopNest loops_over(const std::vector<View>& views, const AxisOrder& order) {
  std::vector<Shape> pitches;
  pitches.reserve(views.size());
  for (const View& view : views) pitches.push_back(view.pitches);
  return {views.back().shape(), order, pitches};
}

// Without per-channel scales, a long run in which each view is contiguous or constant is simply many rows.
std::optional<Blocking> flat_blocking(const std::vector<View>& views, const AxisOrder& order) {
  constexpr int64_t kLongRun = 256;
  LoopNest nest = loops_over(views, order);
  const LoopNest::Loop run = nest.take_innermost();
  for (size_t i = 0; i < views.size(); ++i) {
    if (run.pitches[i] != 0 && run.pitches[i] != views[i].element_bytes()) return std::nullopt;
  }
  if (run.count < kLongRun && !nest.counts.empty()) return std::nullopt;
  return Blocking{nest, run, 1};
}

void compute(Planner& planner, const Formula& formula, std::vector<View> views, const View& result) {
  for (View& view : views) view = view.broadcast(result.shape());
  views.push_back(result);
  const std::optional<int64_t> scaled = scaled_axis(views);
  AxisOrder order = result.order();
  std::optional<Blocking> blocking = scaled ? std::nullopt : flat_blocking(views, order);
  if (!blocking) {
    const auto last_long =
        std::find_if(order.rbegin(), order.rend(), [&](int64_t axis) { return result.shape()[axis] > 1; });
    const int64_t axis = scaled ? *scaled : *last_long;
    order = with_innermost(order, axis);
    for (View& view : std::span(views).first(views.size() - 1)) {
      if (view.type.quant.per_channel() && view.type.quant.axis != axis) view = as_floats(planner, view);
      if (!view.is_contiguous_along(axis)) view = with_contiguous_columns(planner, view, order);
    }
    if (!result.is_contiguous_along(axis)) views.back() = planner.allocate(result.type, order);
    order.pop_back();
    LoopNest nest = loops_over(views, order);
    const LoopNest::Loop rows = nest.take_innermost();
    blocking = Blocking{nest, rows, result.shape()[axis]};
  }
  planner.add(make_step(text("ELEMENTWISE:{}", planner.kernels().name),
                        ElementwiseStep(planner, formula, views, *blocking)),
              views);
  if (views.back().address != result.address) copy(planner, views.back(), result);
}

View compute_result(Planner& planner, const Formula& formula, const std::vector<View>& operands,
                    TensorId id) {
  View result = planner.result(id, working_order(operands, planner.graph().type(id)));
  compute(planner, formula, operands, result);
  return result;
}

std::vector<View> operands_of(Planner& planner, const Node& node) {
  std::vector<View> operands;
  operands.reserve(node.inputs.size());
  for (const TensorId input : node.inputs) operands.push_back(planner.view(input));
  return operands;
}

std::optional<kernels::Combination> combination_of(BinaryKind kind) {
  using enum kernels::Combination;
  switch (kind) {
    case BinaryKind::Add: return Add;
    case BinaryKind::Sub: return Sub;
    case BinaryKind::Mul: return Mul;
    case BinaryKind::Div: return Div;
    case BinaryKind::Max: return Max;
    case BinaryKind::Min: return Min;
    case BinaryKind::PRelu: return PRelu;
    default: return std::nullopt;
  }
}

// Android adds and multiplies codes in fixed point.
bool is_android_arithmetic(const Graph& graph, const Node& node, const Binary& op) {
  const auto plain_codes = [&](TensorId id) {
    return graph.type(id).quantized() && !graph.type(id).quant.per_channel();
  };
  return graph.rounding == Rounding::Nnapi && op.kind <= BinaryKind::Mul && plain_codes(node.output) &&
         std::ranges::all_of(node.inputs, plain_codes);
}

}  // namespace

bool on_real_values(const Graph& graph, const Node& node) {
  const auto real = [&](TensorId id) { return is_real(graph.type(id).dtype); };
  return real(node.output) && std::ranges::all_of(node.inputs, real);
}

void assign(Planner& planner, const View& from, const View& to) {
  if (same_meaning(from.type, to.type)) return copy(planner, from, to);
  compute(planner, {}, {from}, to);
}

View deliver(Planner& planner, const View& view, TensorId result) {
  return same_meaning(view.type, planner.graph().type(result)) ? view
                                                               : compute_result(planner, {}, {view}, result);
}

View as_floats(Planner& planner, const View& view) {
  if (!view.type.quantized()) return view;
  const TensorType type = {.shape = view.shape()};
  View floats = planner.allocate(type, working_order({view}, type));
  compute(planner, {}, {view}, floats);
  return floats;
}

std::optional<View> plan_operator(Planner& planner, const Node& node, const Convert& /*op*/) {
  if (!on_real_values(planner.graph(), node)) return std::nullopt;
  return deliver(planner, planner.view(node.inputs[0]), node.output);
}

std::optional<View> plan_operator(Planner& planner, const Node& node, const Unary& op) {
  if (!on_real_values(planner.graph(), node)) return std::nullopt;
  return compute_result(planner, {op.function}, operands_of(planner, node), node.output);
}

std::optional<View> plan_operator(Planner& planner, const Node& node, const Binary& op) {
  const std::optional<kernels::Combination> combination = combination_of(op.kind);
  if (!combination || !on_real_values(planner.graph(), node) ||
      is_android_arithmetic(planner.graph(), node, op)) {
    return std::nullopt;
  }
  return compute_result(planner, {op.activation, combination}, operands_of(planner, node), node.output);
}

}  // namespace qport::runtime
