#include "quantizer/weights/refit.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/parallel.h"

namespace qport::quantizer {
namespace {

// The relevance-weighted sums of each output's error, over some of the rows.
struct ErrorSums {
  std::vector<double> weight;
  std::vector<double> first;
  std::vector<double> second;

  ErrorSums(const Matrix& errors, const Matrix& relevance, int64_t first_row, int64_t end_row)
      : weight(errors.columns), first(errors.columns), second(errors.columns) {
    for (int64_t row = first_row; row < end_row; ++row) {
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
      : original_(original), evidence_(evidence), correct_bias_(correct_bias), isa_(isa) {
    if (!evidence.is_linear || evidence.training_rows == 0) return;
    summary_ = {.codes = summarized(evidence.codes),
                .shortfall = summarized(evidence.shortfall),
                .relevance = summarized(evidence.relevance),
                .training_rows = 1};
    for (float& weight : summary_->relevance.row(0)) weight *= static_cast<float>(evidence.training_rows);
  }

  // Sets the bias shifts, and returns the error on the rows that were held out.
  double correct_and_score(RoundedRows& rounded) const {
    const GroupEvidence& rows = summary_ ? *summary_ : evidence_;
    Matrix lost = original_;
    lost -= rounded.values();
    Matrix errors = times_transposed(rows.codes, lost, isa_);
    errors += rows.shortfall;
    const ErrorSums training(errors, rows.relevance, 0, rows.training_rows);
    const ErrorSums held_out(errors, rows.relevance, rows.training_rows, errors.rows);
    double score = 0;
    for (int64_t o = 0; o < errors.columns; ++o) {
      const double shift = correct_bias_ ? training.first[o] / training.weight[o] : 0;
      score += evidence_.importance[o] *
               (held_out.second[o] - 2 * shift * held_out.first[o] + shift * shift * held_out.weight[o]);
      const double mean = (training.first[o] + held_out.first[o]) / (training.weight[o] + held_out.weight[o]);
      rounded.bias_shifts[o] = correct_bias_ && std::isfinite(mean) ? static_cast<float>(mean) : 0;
    }
    return score;
  }

 private:
  // The training rows give only a mean error. Where all count alike, their mean row gives the same.
  Matrix summarized(const Matrix& matrix) const {
    const int64_t training = evidence_.training_rows;
    std::vector<double> totals(matrix.columns);
    for (int64_t row = 0; row < training; ++row) {
      for (int64_t k = 0; k < matrix.columns; ++k) totals[k] += matrix(row, k);
    }
    Matrix rest = matrix.row_block(training - 1, matrix.rows - training + 1);
    for (int64_t k = 0; k < matrix.columns; ++k)
      rest(0, k) = static_cast<float>(totals[k] / static_cast<double>(training));
    return rest;
  }

  const Matrix& original_;
  const GroupEvidence& evidence_;
  bool correct_bias_;
  const std::string& isa_;
  std::optional<GroupEvidence> summary_;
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

// The weighted training rows, transposed. They are centred when the bias will take up any mean.
Matrix as_features(const Matrix& matrix, const std::vector<float>& weights, bool centred) {
  const int64_t rows = std::ssize(weights);
  std::vector<float> means(matrix.columns);
  for (int64_t row = 0; row < rows && centred; ++row) {
    for (int64_t k = 0; k < matrix.columns; ++k) means[k] += weights[row] * matrix(row, k);
  }
  std::vector<float> roots(rows);
  std::ranges::transform(weights, roots.begin(), [](float weight) { return std::sqrt(weight); });
  constexpr int64_t kTile = 32;  // rows that stay in cache while their columns are read
  Matrix features(matrix.columns, rows);
  for (int64_t first = 0; first < rows; first += kTile) {
    const int64_t end = std::min(first + kTile, rows);
    for (int64_t k = 0; k < matrix.columns; ++k) {
      for (int64_t row = first; row < end; ++row) features(k, row) = (matrix(row, k) - means[k]) * roots[row];
    }
  }
  return features;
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
      : order_(features.rows), inverse_order_(features.rows) {
    const Matrix covariance = times_own_transpose(features, isa);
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
    const float scarcity = static_cast<float>(size) / static_cast<float>(features.columns);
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
  const Matrix features = as_features(evidence.codes, row_weights, correct_bias);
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
      times_transposed(as_features(evidence.shortfall, row_weights, correct_bias), features, isa));
  consider(refitted);
  return best;
}

}  // namespace qport::quantizer
