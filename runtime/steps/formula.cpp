#include "runtime/steps/formula.h"

#include <algorithm>

#include "runtime/reference/reference.h"
#include "runtime/steps/coding.h"

namespace qport::runtime {
namespace {

using kernels::kSumBytes;

constexpr int64_t kBlockValues = 2048;
constexpr int64_t kBlocksPerTask = 8;
constexpr int64_t kTableSize = 256;

// A slow function of 8-bit codes is looked up, unless its table would be larger than the tensor or the cache.
bool uses_table(const Formula& formula, const TensorType& source) {
  constexpr int64_t kMostEntries = 1 << 20;
  return !formula.function.is_activation() && info(source.dtype).bytes == 1 &&
         quantization_channels(source).size * kTableSize <= std::min(source.elements(), kMostEntries);
}

// Fills the table, and returns a type whose real values are the codes' indices into it.
TensorType fill_table(const Function& function, const TensorType& source, std::vector<float>& table) {
  const int32_t lowest = storage_of(source.dtype) == kernels::Storage::S8 ? -kTableSize / 2 : 0;
  TensorType indices = {source.dtype};
  for (int64_t c = 0; c < quantization_channels(source).size; ++c) {
    indices.quant.zero_points.push_back(lowest - static_cast<int32_t>(table.size()));
    for (int32_t code = lowest; code < lowest + kTableSize; ++code) {
      const float value = source.quant.step(c) * static_cast<float>(code - source.quant.zero_point(c));
      table.push_back(reference::evaluate(function, value));
    }
  }
  return indices;
}

// Each row is one value, repeated. It writes whole groups, so a little past the last row.
void fill_rows(kernels::Input values, int64_t rows, int64_t columns, float* reals) {
  constexpr int64_t kGroup = 16;
  for (int64_t row = 0; row < rows; ++row, reals += columns) {
    const float value = *reinterpret_cast<const float*>(values.data + row * values.pitch);
    for (int64_t column = 0; column < columns; column += kGroup) std::fill_n(reals + column, kGroup, value);
  }
}

bool rounds_as_android(const Planner& planner, const TensorType& result) {
  return planner.graph().rounding == Rounding::FixedPoint && result.quantized();
}

// An addend or factor that the writer can read where it lies, which saves two passes over the block.
std::optional<size_t> operand_for_writer(const Planner& planner, const Formula& formula,
                                         const std::vector<View>& views, const Blocking& blocking) {
  const TensorType& result = views.back().type;
  const bool commutes =
      formula.combination == kernels::Combination::Add || formula.combination == kernels::Combination::Mul;
  if (!commutes || rounds_as_android(planner, result)) return std::nullopt;
  for (const size_t i : {0, 1}) {
    const bool repeats = blocking.rows.pitches[i] == 0 || blocking.one_float_to_a_row.contains(i);
    if (!repeats && storage_of(views[i].type.dtype) == storage_of(result.dtype)) return i;
  }
  return std::nullopt;
}

Writer writer_for(const Planner& planner, const Formula& formula, const std::vector<View>& views,
                  std::optional<size_t> operand, int64_t columns) {
  const TensorType& result = views.back().type;
  if (operand) {
    return Writer::for_combining(planner.kernels(), formula.function, views[*operand].type,
                                 formula.combination == kernels::Combination::Mul, result, columns);
  }
  if (!formula.fixed_point) {
    const Function activation = formula.function.is_activation() ? formula.function : Function{};
    return Writer::for_reals(planner.kernels(), activation, result, columns, planner.graph().rounding);
  }
  const reference::Requantization::Channel constants = {
      .multiplier = formula.fixed_point->to_result,
      .zero_point = result.quant.zero_point(0),
      .lowest = reference::code_for(formula.function.low, result, 0, Rounding::FixedPoint),
      .highest = reference::code_for(formula.function.high, result, 0, Rounding::FixedPoint)};
  return {planner.kernels(),
          {reference::Requantization::Form::FixedPoint, {}, {constants}},
          false,
          result,
          nullptr,
          columns};
}

class FormulaStep {
 public:
  FormulaStep(const Planner& planner, const Formula& formula, const std::vector<View>& views,
              Blocking blocking)
      : kernels_(&planner.kernels()),
        formula_(formula),
        blocking_(std::move(blocking)),
        block_rows_(std::max<int64_t>(kBlockValues / blocking_.columns / kernels_->lanes * kernels_->lanes,
                                      ceil_div(kBlockValues / 2, blocking_.columns))),
        pieces_(ceil_div(blocking_.rows.count, block_rows_ * kBlocksPerTask)),
        writers_operand_(operand_for_writer(planner, formula, views, blocking_)),
        writer_(writer_for(planner, formula, views, writers_operand_, blocking_.columns)),
        result_(views.back().address),
        writer_does_all_(!formula.combination && formula.function.is_activation() &&
                         !views[0].type.quantized() && !rounds_as_android(planner, views.back().type)) {
    const int64_t block_bytes = block_rows_ * blocking_.columns * kSumBytes;
    for (size_t i = 0; i + 1 < views.size(); ++i) {
      TensorType type = views[i].type;
      if (formula.fixed_point) type.quant.scale = 1;
      if (uses_table(formula, type)) type = fill_table(formula.function, type, table_);
      const bool dense_floats =
          !type.quantized() && blocking_.rows.pitches[i] == blocking_.columns * kSumBytes;
      operands_.push_back({views[i].address, Reader(*kernels_, type, blocking_.columns),
                           workspace_.reserve(block_bytes), dense_floats});
    }
    reals_ = workspace_.reserve(block_bytes);
  }

  int64_t tasks() const { return blocking_.outer.iterations() * pieces_; }
  int64_t workspace_bytes() const { return workspace_.bytes(); }

  void run(int64_t task, std::byte* workspace) const {
    const int64_t first = task % pieces_ * block_rows_ * kBlocksPerTask;
    const int64_t end = std::min(first + block_rows_ * kBlocksPerTask, blocking_.rows.count);
    const int64_t step = reads_one_row() ? end - first : block_rows_;
    for (int64_t row = first; row < end; row += step) {
      const Block block = {task / pieces_, row, std::min(step, end - row), row == first};
      if (writer_does_all_) {
        writer_.write({.sums = source(0, block),
                       .result = result(block),
                       .rows = block.rows,
                       .columns = blocking_.columns});
      } else if (writers_operand_) {
        combine_in_writer(*writers_operand_, block, workspace);
      } else {
        run_in_passes(block, workspace);
      }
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

  // Then no block has to be held, and the writer can take all of a task's rows at once.
  bool reads_one_row() const {
    return writers_operand_ && blocking_.rows.pitches[1 - *writers_operand_] == 0 &&
           !writer_.prefers_dense_sums();
  }

  void combine_in_writer(size_t operand, const Block& block, std::byte* workspace) const {
    Block held = block;
    if (reads_one_row()) held.rows = 1;
    const auto* other = reinterpret_cast<const std::byte*>(read(1 - operand, held, workspace));
    writer_.write({.sums = {other, reads_one_row() ? 0 : blocking_.columns * kSumBytes},
                   .residual = source(operand, block),
                   .result = result(block),
                   .rows = block.rows,
                   .columns = blocking_.columns});
  }

  void run_in_passes(const Block& block, std::byte* workspace) const {
    auto* reals = reinterpret_cast<float*>(workspace + reals_);
    if (formula_.combination) {
      combine(*formula_.combination, read(0, block, workspace), read(1, block, workspace), reals,
              block.rows * blocking_.columns);
    } else {
      operands_[0].reader.read(source(0, block), block.rows, reals);
      apply_slow_function(reals, block.rows * blocking_.columns);
    }
    writer_.write(reals, block.rows, result(block));
  }

  void combine(kernels::Combination combination, const float* first, const float* second, float* result,
               int64_t count) const {
    if (!formula_.fixed_point) return kernels_->combine({combination, first, second, 0, result, count});
    const auto& [headroom, left, right, to_result] = *formula_.fixed_point;
    kernels_->combine_fixed_point({combination,
                                   {first, left.mantissa, left.exponent},
                                   {second, right.mantissa, right.exponent},
                                   headroom,
                                   reinterpret_cast<int32_t*>(result),
                                   count});
  }

  // An activation is left to the writer.
  void apply_slow_function(float* values, int64_t count) const {
    if (formula_.function.is_activation()) return;
    if (!table_.empty()) return kernels_->look_up(table_.data(), values, count);
    for (float& value : std::span(values, count)) value = reference::evaluate(formula_.function, value);
  }

  int64_t offset(size_t index, const Block& block) const {
    return blocking_.outer.offset(index, block.iteration) + block.first_row * blocking_.rows.pitches[index];
  }

  kernels::Input source(size_t index, const Block& block) const {
    return {operands_[index].address.get() + offset(index, block), blocking_.rows.pitches[index]};
  }

  kernels::Output result(const Block& block) const {
    return {result_.get() + offset(operands_.size(), block), blocking_.rows.pitches[operands_.size()]};
  }

  const float* read(size_t index, const Block& block, std::byte* workspace) const {
    const Operand& operand = operands_[index];
    const kernels::Input from = source(index, block);
    auto* reals = reinterpret_cast<float*>(workspace + operand.reals);
    if (blocking_.one_float_to_a_row.contains(index)) {
      fill_rows(from, block.rows, blocking_.columns, reals);
      return reals;
    }
    if (operand.dense_floats) return reinterpret_cast<const float*>(from.data);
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
  std::optional<size_t> writers_operand_;
  Writer writer_;
  Address result_;
  bool writer_does_all_;  // the only operand is floats, which it can read where they lie
  std::vector<Operand> operands_;
  std::vector<float> table_;
  WorkspaceLayout workspace_;
  int64_t reals_ = 0;
};

}  // namespace

Step formula_step(const Planner& planner, const Formula& formula, const std::vector<View>& views,
                  const Blocking& blocking) {
  std::string name =
      text("{}:{}", uses_table(formula, views[0].type) ? "TABLE" : "ELEMENTWISE", planner.kernels().name);
  return make_step(std::move(name), FormulaStep(planner, formula, views, blocking));
}

}  // namespace qport::runtime
