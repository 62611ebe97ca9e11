// The little linear algebra that the refit needs. No result depends on the thread count.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace qport::quantizer {

// Row-major.
struct Matrix {
  Matrix() = default;
  Matrix(int64_t row_count, int64_t column_count)
      : rows(row_count), columns(column_count), values(rows * columns) {}

  std::span<float> row(int64_t index) { return std::span(values).subspan(index * columns, columns); }
  std::span<const float> row(int64_t index) const {
    return std::span(values).subspan(index * columns, columns);
  }
  float& operator()(int64_t row_index, int64_t column) { return values[row_index * columns + column]; }
  float operator()(int64_t row_index, int64_t column) const { return values[row_index * columns + column]; }

  Matrix row_block(int64_t first, int64_t count) const;
  Matrix& operator+=(const Matrix& other);
  Matrix& operator-=(const Matrix& other);

  int64_t rows = 0;
  int64_t columns = 0;
  std::vector<float> values;
};

// left * right^T. Large products run on the runtime's dense kernels.
Matrix times_transposed(const Matrix& left, const Matrix& right, const std::string& isa);

// left^T * right, over as many rows as both have.
Matrix transposed_times(const Matrix& left, const Matrix& right, const std::string& isa);

// matrix^T * matrix, for little more than half the work.
Matrix gram(const Matrix& matrix, const std::string& isa);

// The upper triangular R with R^T R = matrix, if that is positive definite.
std::optional<Matrix> cholesky(const Matrix& matrix);

// The X with X R^T R = right_sides.
Matrix solve_with_cholesky(const Matrix& upper, Matrix right_sides);

float dot(std::span<const float> first, std::span<const float> second);

}  // namespace qport::quantizer
