// Operators that compute on elements, or along axes.
#pragma once

#include <algorithm>
#include <vector>

#include "ir/function.h"
#include "ir/operators/facts.h"

namespace qport {

// [..., M, K] times [..., K, N]. Both have rank 2 or more, and the leading axes broadcast.
// ir/integer_product.h says when it multiplies codes.
struct MatMul {
  static OperatorFacts facts() {
    return {"MatMul", Takes::Reals, Gives::Values, Axes::Positional, Flow::Mixed, IntegerForm::Product};
  }
};

struct Unary {
  Function function;
  OperatorFacts facts() const {
    const IntegerForm form = function.suits_integers() ? IntegerForm::OwnScale : IntegerForm::None;
    return {"Unary", Takes::Numbers, Gives::Values, Axes::Ignored, Flow::Elementwise, form};
  }
  void fields(auto& field) { field(function); }
};

enum class BinaryKind : uint8_t {
  Add,
  Sub,
  Mul,
  Div,  // truncates integers
  Pow,
  Max,
  Min,
  PRelu,  // the second operand is the slope below zero
  Mod,    // takes the divisor's sign
  Equal,
  Less,
  LessOrEqual,
};

// NumPy broadcasting. Operands are both real (F32 or quantized) or both of one integer type.
struct Binary {
  BinaryKind kind = BinaryKind::Add;
  Function activation;  // a clamp at most
  bool is_any_of(std::initializer_list<BinaryKind> kinds) const {
    return std::ranges::count(kinds, kind) > 0;
  }
  bool compares() const { return is_any_of({BinaryKind::Equal, BinaryKind::Less, BinaryKind::LessOrEqual}); }
  // Whether Android's arithmetic works on the codes themselves.
  bool has_fixed_point_form() const { return is_any_of({BinaryKind::Add, BinaryKind::Sub, BinaryKind::Mul}); }
  OperatorFacts facts() const {
    using enum BinaryKind;
    IntegerForm form = IntegerForm::None;
    if (is_any_of({Add, Sub, Mul, Max, Min, PRelu})) form = IntegerForm::OwnScale;
    if (kind == Div) form = IntegerForm::RoundedResult;
    return {"Binary",      Takes::Numbers,    compares() ? Gives::Truth : Gives::Values,
            Axes::Ignored, Flow::Elementwise, form};
  }
  void fields(auto& field) {
    field.choice("kind", kind, BinaryKind::LessOrEqual);
    field(activation);
  }
};

// Operands: an I32 condition, the value where it holds, and the value elsewhere. All broadcast.
struct Select {
  static OperatorFacts facts() {
    return {"Select",      Takes::ConditionAndNumbers, Gives::Values,
            Axes::Ignored, Flow::Elementwise,          IntegerForm::None};
  }
};

enum class ReduceKind : uint8_t { Mean, Sum, Max, Min, L2, Product };

struct Reduce {
  ReduceKind kind = ReduceKind::Mean;
  std::vector<int64_t> axes;  // exactly these; none reduces nothing
  bool keep_dims = true;
  OperatorFacts facts() const {
    const IntegerForm form =
        kind == ReduceKind::Mean || kind == ReduceKind::Max ? IntegerForm::OwnScale : IntegerForm::None;
    return {"Reduce", Takes::Numbers, Gives::Values, Axes::Named, Flow::Mixed, form};
  }
  void fields(auto& field) {
    field.choice("kind", kind, ReduceKind::Product);
    field.axis_set("axes", axes);
    field("keep_dims", keep_dims);
  }
};

// Gives I64.
struct ArgMax {
  int64_t axis = 0;
  bool keep_dims = true;
  bool last_of_equals = false;
  static OperatorFacts facts() {
    return {"ArgMax", Takes::Numbers, Gives::Indices, Axes::Named, Flow::Mixed, IntegerForm::None};
  }
  void fields(auto& field) {
    field.axis("axis", axis);
    field("keep_dims", keep_dims);
    field("last_of_equals", last_of_equals);
  }
};

// The indices of the `count` largest or smallest elements along the axis, the most extreme first. Of equals
// the first comes first, and NaN is the largest. A Gather gives their values.
struct TopK {
  int64_t axis = 0;
  int64_t count = 1;
  bool largest = true;
  static OperatorFacts facts() {
    return {"TopK", Takes::Numbers, Gives::Indices, Axes::Named, Flow::Mixed, IntegerForm::None};
  }
  void fields(auto& field) {
    field.axis("axis", axis);
    field("count", count);
    field("largest", largest);
  }
};

// A line that is all minus infinity gives zeros.
struct Softmax {
  int64_t axis = 1;
  bool logarithm = false;
  static OperatorFacts facts() {
    return {"Softmax", Takes::Reals, Gives::Values, Axes::Named, Flow::Mixed, IntegerForm::RoundedResult};
  }
  void fields(auto& field) {
    field.axis("axis", axis);
    field("logarithm", logarithm);
  }
};

// (x - mean) / sqrt(variance + epsilon) over first_axis and all after it. With a Mul and an Add, this is
// layer, instance or group normalization.
struct Normalize {
  int64_t first_axis = 1;
  float epsilon = 1e-5F;
  static OperatorFacts facts() {
    return {"Normalize",      Takes::Reals, Gives::Values,
            Axes::Positional, Flow::Mixed,  IntegerForm::RoundedResult};
  }
  void fields(auto& field) {
    field("first_axis", first_axis);
    field("epsilon", epsilon);
  }
};

// x / (bias + alpha / size * the sum of squares over `size` neighbouring channels) ^ beta.
struct Lrn {
  int64_t size = 1;
  float alpha = 1e-4F;
  float beta = 0.75F;
  float bias = 1;
  static OperatorFacts facts() {
    return {"Lrn", Takes::Reals, Gives::Values, Axes::Positional, Flow::Mixed, IntegerForm::None};
  }
  void fields(auto& field) {
    field("size", size);
    field("alpha", alpha);
    field("beta", beta);
    field("bias", bias);
  }
};

// The same values in the result tensor's element type: quantize, dequantize, requantize, or a cast that
// truncates toward zero.
struct Convert {
  static OperatorFacts facts() {
    return {"Convert", Takes::Numbers, Gives::Values, Axes::Ignored, Flow::Elementwise, IntegerForm::None};
  }
};

}  // namespace qport
