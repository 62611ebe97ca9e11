#include "quantizer/weights/matrix.h"

#define EIGEN_DONT_PARALLELIZE
#include <Eigen/Cholesky>
#include <cstring>

#include "ir/builder.h"
#include "runtime/session.h"

namespace qport::quantizer {
namespace {

constexpr int64_t kWorthASession = 1 << 21;  // multiply-accumulates; a judgement, for speed

// Eigen is column-major, so it sees each of these matrices transposed.
Eigen::Map<Eigen::MatrixXf> transposed_view(Matrix& matrix) {
  return {matrix.values.data(), matrix.columns, matrix.rows};
}
Eigen::Map<const Eigen::MatrixXf> transposed_view(const Matrix& matrix) {
  return {matrix.values.data(), matrix.columns, matrix.rows};
}

// For as many rows of `left` as the product has. In pieces, so that the session's own buffers stay small.
void multiply_on_runtime(const Matrix& left, const Matrix& right, const std::string& isa, Matrix& product) {
  constexpr int64_t kMostRows = 1024;
  const int64_t pieces = (product.rows + kMostRows - 1) / kMostRows;
  const int64_t rows = (product.rows + pieces - 1) / pieces;
  Graph graph;
  Builder build(graph);
  const Array filter =
      Array::borrow({.shape = {right.rows, right.columns}}, std::as_bytes(std::span(right.values)));
  build.output("product", build.layer(Dense{}, build.input("left", {.shape = {rows, left.columns}}), filter));
  Session session(std::move(graph), {.isa = isa});
  for (int64_t first = 0; first < product.rows; first += rows) {
    const int64_t count = std::min(rows, product.rows - first);
    std::memcpy(session.input(0).data(), left.row(first).data(), count * left.columns * sizeof(float));
    session.run();
    std::memcpy(product.row(first).data(), session.output(0).data(), count * product.columns * sizeof(float));
  }
}

// matrix * matrix^T, at least from the diagonal up.
Matrix times_own_transpose(const Matrix& matrix, const std::string& isa) {
  constexpr int64_t kBandRows = 192;  // with fewer, copying the rest of the matrix costs more than is saved
  if (matrix.rows <= kBandRows) return times_transposed(matrix, matrix, isa);
  Matrix product(matrix.rows, matrix.rows);
  for (int64_t first = 0; first < matrix.rows; first += kBandRows) {
    const int64_t count = std::min(kBandRows, matrix.rows - first);
    Matrix band(first + count, count);
    multiply_on_runtime(matrix, matrix.row_block(first, count), isa, band);
    transposed_view(product).block(first, 0, count, band.rows) = transposed_view(band);
  }
  return product;
}

Matrix transposed_rows(const Matrix& matrix, int64_t first, int64_t count) {
  constexpr int64_t kTile = 16;  // rows that stay in cache while their columns are read
  Matrix transposed(matrix.columns, count);
  for (int64_t top = 0; top < count; top += kTile) {
    const int64_t end = std::min(top + kTile, count);
    for (int64_t k = 0; k < matrix.columns; ++k) {
      for (int64_t row = top; row < end; ++row) transposed(k, row) = matrix(first + row, k);
    }
  }
  return transposed;
}

// The kernels run through a product's whole depth for each tile, at half their speed once that leaves the
// cache. So a sum over thousands of rows is taken in pieces.
template <class Product>
Matrix sum_over_rows(int64_t rows, const Product& product_of) {
  constexpr int64_t kPiece = 500;  // not a power of two, whose rows would share cache sets
  Matrix sum = product_of(0, std::min(kPiece, rows));
  for (int64_t first = kPiece; first < rows; first += kPiece)
    sum += product_of(first, std::min(kPiece, rows - first));
  return sum;
}

}  // namespace

Matrix Matrix::row_block(int64_t first, int64_t count) const {
  Matrix block(count, columns);
  std::copy_n(values.begin() + first * columns, block.values.size(), block.values.begin());
  return block;
}

Matrix& Matrix::operator+=(const Matrix& other) {
  transposed_view(*this) += transposed_view(other);
  return *this;
}

Matrix& Matrix::operator-=(const Matrix& other) {
  transposed_view(*this) -= transposed_view(other);
  return *this;
}

Matrix times_transposed(const Matrix& left, const Matrix& right, const std::string& isa) {
  Matrix product(left.rows, right.rows);
  if (left.rows * right.rows * left.columns >= kWorthASession) {
    multiply_on_runtime(left, right, isa, product);
  } else {
    transposed_view(product).noalias() = transposed_view(right).transpose() * transposed_view(left);
  }
  return product;
}

Matrix transposed_times(const Matrix& left, const Matrix& right, const std::string& isa) {
  const int64_t rows = std::min(left.rows, right.rows);
  if (rows * left.columns * right.columns >= kWorthASession) {
    return sum_over_rows(rows, [&](int64_t first, int64_t count) {
      return times_transposed(transposed_rows(left, first, count), transposed_rows(right, first, count), isa);
    });
  }
  Matrix product(left.columns, right.columns);
  transposed_view(product).noalias() =
      transposed_view(right).leftCols(rows) * transposed_view(left).leftCols(rows).transpose();
  return product;
}

Matrix gram(const Matrix& matrix, const std::string& isa) {
  if (matrix.rows * matrix.columns * matrix.columns < kWorthASession)
    return transposed_times(matrix, matrix, isa);
  Matrix product = sum_over_rows(matrix.rows, [&](int64_t first, int64_t count) {
    return times_own_transpose(transposed_rows(matrix, first, count), isa);
  });
  for (int64_t row = 0; row < product.rows; ++row) {
    for (int64_t k = 0; k < row; ++k) product(row, k) = product(k, row);
  }
  return product;
}

std::optional<Matrix> cholesky(const Matrix& matrix) {
  const Eigen::LLT<Eigen::MatrixXf> factors(transposed_view(matrix));
  Matrix upper(matrix.rows, matrix.columns);
  transposed_view(upper) = factors.matrixL();
  if (factors.info() != Eigen::Success || !transposed_view(upper).allFinite()) return std::nullopt;
  return upper;
}

Matrix solve_with_cholesky(const Matrix& upper, Matrix right_sides) {
  const auto lower = transposed_view(upper);
  lower.triangularView<Eigen::Lower>().solveInPlace(transposed_view(right_sides));
  lower.transpose().triangularView<Eigen::Upper>().solveInPlace(transposed_view(right_sides));
  return right_sides;
}

float dot(std::span<const float> first, std::span<const float> second) {
  using Vector = Eigen::Map<const Eigen::VectorXf>;
  return Vector(first.data(), std::ssize(first)).dot(Vector(second.data(), std::ssize(second)));
}

}  // namespace qport::quantizer
