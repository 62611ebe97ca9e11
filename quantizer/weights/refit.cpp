#include "quantizer/weights/refit.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/parallel.h"

namespace qport::quantizer {
namespace {

// The relevance-weighted sums of each output's error.
struct ErrorSums {
  std::vector<double> weight;
  std::vector<double> first;
  std::vector<double> second;

  ErrorSums(const Matrix& errors, const Matrix& relevance, int64_t rows)
      : weight(errors.columns), first(errors.columns), second(errors.columns) {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t o = 0; o < errors.columns; ++o) {
        const double weighted = double{relevance(row, o)} * errors(row, o);
        weight[o] += relevance(row, o);
        first[o] += weighted;
        second[o] += weighted * errors(row, o);
      }
    }
  }
};

// Judges roundings of one group's rows.
class Scorer {
 public:
  Scorer(const Matrix& original, const GroupEvidence& evidence, bool correct_bias, const std::string& isa)
      : original_(original),
        importance_(evidence.importance),
        correct_bias_(correct_bias),
        isa_(isa),
        shortfall_in_training_(evidence.shortfall, evidence.relevance, evidence.training_rows),
        codes_in_training_(weighted_code_sums(evidence, isa)),
        codes_(held_out(evidence, evidence.codes)),
        shortfall_(held_out(evidence, evidence.shortfall)),
        relevance_(held_out(evidence, evidence.relevance)) {}

  // Sets the bias shifts, and returns the error on the rows that were held out.
  double correct_and_score(RoundedRows& rounded) const {
    Matrix lost = original_;
    lost -= rounded.values();
    Matrix errors = times_transposed(codes_, lost, isa_);
    errors += shortfall_;
    const ErrorSums judged(errors, relevance_, errors.rows);
    double score = 0;
    for (int64_t o = 0; o < errors.columns; ++o) {
      const double weight = shortfall_in_training_.weight[o];
      const double error = shortfall_in_training_.first[o] +
                           dot(lost.row(o), codes_in_training_.row(codes_in_training_.rows > 1 ? o : 0));
      const double shift = correct_bias_ ? error / weight : 0;
      score += importance_[o] *
               (judged.second[o] - 2 * shift * judged.first[o] + shift * shift * judged.weight[o]);
      const double mean = (error + judged.first[o]) / (weight + judged.weight[o]);
      rounded.bias_shifts[o] = correct_bias_ && std::isfinite(mean) ? static_cast<float>(mean) : 0;
    }
    return score;
  }

 private:
  // The training rows give only a mean error, which is linear in the weights that are lost. This has a row
  // for each output, or one for all where their relevances are equal.
  static Matrix weighted_code_sums(const GroupEvidence& evidence, const std::string& isa) {
    if (!evidence.is_linear)
      return transposed_times(evidence.relevance.row_block(0, evidence.training_rows), evidence.codes, isa);
    Matrix sums(1, evidence.codes.columns);
    for (int64_t row = 0; row < evidence.training_rows; ++row) {
      for (int64_t k = 0; k < sums.columns; ++k) sums(0, k) += evidence.codes(row, k);
    }
    return sums;
  }

  static Matrix held_out(const GroupEvidence& evidence, const Matrix& matrix) {
    return matrix.row_block(evidence.training_rows, matrix.rows - evidence.training_rows);
  }

  const Matrix& original_;
  const std::vector<float>& importance_;
  bool correct_bias_;
  const std::string& isa_;
  ErrorSums shortfall_in_training_;
  Matrix codes_in_training_;
  Matrix codes_;  // these three of the rows that were held out
  Matrix shortfall_;
  Matrix relevance_;
};

// Least squares has one weight for a row, so the outputs' relevances are averaged. They sum to 1.
std::vector<float> training_weights(const GroupEvidence& evidence) {
  std::vector<float> weights(evidence.training_rows);
  for (int64_t row = 0; row < std::ssize(weights); ++row)
    weights[row] = dot(evidence.relevance.row(row), evidence.importance);
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (float& weight : weights) weight = static_cast<float>(weight / total);
  return weights;
}

// The weighted training rows. They are centred when the bias will take up any mean.
Matrix weighted_rows(const Matrix& matrix, const std::vector<float>& weights, bool centred) {
  const int64_t rows = std::ssize(weights);
  std::vector<float> means(matrix.columns);
  for (int64_t row = 0; row < rows && centred; ++row) {
    for (int64_t k = 0; k < matrix.columns; ++k) means[k] += weights[row] * matrix(row, k);
  }
  Matrix weighted(rows, matrix.columns);
  for (int64_t row = 0; row < rows; ++row) {
    const float root = std::sqrt(weights[row]);
    for (int64_t k = 0; k < matrix.columns; ++k) weighted(row, k) = (matrix(row, k) - means[k]) * root;
  }
  return weighted;
}

Matrix with_columns(const Matrix& matrix, const std::vector<int64_t>& order) {
  Matrix reordered(matrix.rows, matrix.columns);
  for (int64_t row = 0; row < matrix.rows; ++row) {
    for (int64_t k = 0; k < matrix.columns; ++k) reordered(row, k) = matrix(row, order[k]);
  }
  return reordered;
}

// The source's covariance, damped and factored, with its columns in order of rising variance.
class Covariance {
 public:
  Covariance(const Matrix& features, const std::string& isa)
      : order_(features.columns), inverse_order_(features.columns) {
    const Matrix covariance = gram(features, isa);
    const int64_t size = covariance.rows;
    for (int64_t k = 0; k < size; ++k) variances_.push_back(covariance(k, k));
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, {}, [&](int64_t k) { return variances_[k]; });

    // The ridge pulls towards the float weights, the more so the fewer rows there are for each unknown.
    // Its floor is a quarter of the variance that rounding gives a code. Both are judgements; GPTQ damps by
    // 0.01.
    constexpr float kRidge = 0.002F;
    constexpr float kRidgeFloor = 0.02F;
    const float mean_variance =
        std::accumulate(variances_.begin(), variances_.end(), 0.0F) / static_cast<float>(size);
    const float scarcity = static_cast<float>(size) / static_cast<float>(features.rows);
    const float ridge = mean_variance * (kRidge + scarcity) + kRidgeFloor;
    Matrix damped(size, size);
    for (int64_t i = 0; i < size; ++i) {
      inverse_order_[order_[i]] = i;
      for (int64_t j = 0; j < size; ++j) damped(i, j) = covariance(order_[i], order_[j]);
      damped(i, i) += ridge;
    }
    upper_ = cholesky(damped).value_or(Matrix());
  }

  bool usable() const { return upper_.rows > 0; }
  const std::vector<float>& variances() const { return variances_; }

  Matrix solve(const Matrix& right_sides) const {
    return with_columns(solve_with_cholesky(upper_, with_columns(right_sides, order_)), inverse_order_);
  }

  // Rounds the weights one by one, from the strongest input down, and lets the rest make up for each error.
  // This is Babai's nearest plane, known for neural networks as GPTQ.
  RoundedRows round(const LayerWeights& weights, const Matrix& rows, int64_t first_output) const {
    const std::vector<float> steps = weights.choose_steps(rows, first_output, variances_);
    Matrix codes = with_columns(rows, order_);
    parallel_for(rows.rows, [&](size_t index, size_t /*worker*/) {
      const std::span<float> row = codes.row(static_cast<int64_t>(index));
      std::vector<float> errors(row.size());
      for (int64_t k = std::ssize(row) - 1; k >= 0; --k) {
        const float wanted = row[k] / steps[index];
        row[k] = weights.nearest_code(wanted + dot(upper_.row(k).subspan(k), std::span(errors).subspan(k)) /
                                                   upper_(k, k));
        errors[k] = wanted - row[k];
      }
    });
    codes = with_columns(codes, inverse_order_);
    weights.limit_pairs(codes);
    return {std::move(codes), steps, std::vector<float>(rows.rows)};
  }

 private:
  std::vector<float> variances_;
  std::vector<int64_t> order_;
  std::vector<int64_t> inverse_order_;
  Matrix upper_;
};

}  // namespace

FittedGroup fit_group(const LayerWeights& weights, int64_t group, const GroupEvidence& evidence, bool refit,
                      bool correct_bias, const std::string& isa) {
  const int64_t first_output = group * weights.shape().group_outputs();
  const Matrix original = weights.rows().row_block(first_output, weights.shape().group_outputs());
  FittedGroup best = {weights.round_to_nearest(original, first_output)};
  const Scorer scorer(original, evidence, correct_bias, isa);
  double least = scorer.correct_and_score(best.rows);
  if (!refit) return best;

  const std::vector<float> row_weights = training_weights(evidence);
  const Matrix features = weighted_rows(evidence.codes, row_weights, correct_bias);
  const Covariance covariance(features, isa);
  if (!covariance.usable()) return best;
  const auto consider = [&](const Matrix& rows) {
    RoundedRows rounded = covariance.round(weights, rows, first_output);
    const double score = scorer.correct_and_score(rounded);
    if (!(score < least)) return;
    least = score;
    best = {std::move(rounded), true};
  };
  consider(original);
  Matrix refitted = original;
  refitted += covariance.solve(
      transposed_times(weighted_rows(evidence.shortfall, row_weights, correct_bias), features, isa));
  consider(refitted);
  return best;
}

}  // namespace qport::quantizer
