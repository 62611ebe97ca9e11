// Lets a rewrite write elementwise arithmetic as a formula: each operator appends a node.
#pragma once

#include "ir/builder.h"

namespace qport::rewrites {

class Term {
 public:
  Term(Builder& build, TensorId id) : build_(&build), id_(id) {}

  TensorId id() const { return id_; }
  Term constant(float value) const { return {*build_, build_->scalar(value)}; }
  Term apply(const Function& function) const { return {*build_, build_->unary(function, id_)}; }
  Term apply(FunctionKind kind) const { return apply(Function{kind}); }
  Term apply(Operator op) const { return {*build_, build_->add(std::move(op), {id_})}; }
  Term combine(BinaryKind kind, Term other, const Function& clamp = {}) const {
    return {*build_, build_->add(Binary{kind, clamp}, {id_, other.id_})};
  }
  // 1 where the comparison holds and 0 elsewhere, as a float.
  Term indicator(BinaryKind comparison, Term other) const {
    return {*build_, build_->convert(combine(comparison, other).id_, {})};
  }

  Term operator+(Term other) const { return combine(BinaryKind::Add, other); }
  Term operator-(Term other) const { return combine(BinaryKind::Sub, other); }
  Term operator*(Term other) const { return combine(BinaryKind::Mul, other); }
  Term operator/(Term other) const { return combine(BinaryKind::Div, other); }
  Term operator+(float value) const { return *this + constant(value); }
  Term operator*(float value) const { return *this * constant(value); }

 private:
  Builder* build_;
  TensorId id_;
};

}  // namespace qport::rewrites
