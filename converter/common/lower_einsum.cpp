// Einstein summation as transposes, sums and matrix products.
#include <algorithm>
#include <cctype>
#include <map>

#include "converter/common/lowerings.h"
#include "support/limits.h"
#include "support/messages.h"

namespace qport::lower {
namespace {

constexpr std::string_view kEllipsis = "...";
// The axes under an ellipsis get digits for labels, the last axis the last digit, so that they broadcast.
constexpr std::string_view kEllipsisLabels = "01234567";
static_assert(kEllipsisLabels.size() == kMaxRank);

// A tensor with a label for each axis.
struct Term {
  TensorId tensor;
  std::string labels;
};

bool has_label(std::string_view labels, char label) { return labels.find(label) != std::string_view::npos; }

template <class Predicate>
std::string labels_where(std::string labels, Predicate wanted) {
  std::erase_if(labels, std::not_fn(wanted));
  return labels;
}

std::string written_out(std::string labels, size_t ellipsis_axes) {
  const size_t ellipsis = labels.find(kEllipsis);
  if (ellipsis != std::string::npos) labels.erase(ellipsis, kEllipsis.size());
  require(std::ranges::all_of(labels, [](unsigned char letter) { return std::isalpha(letter) != 0; }),
          "a term may hold only letters and one ellipsis");
  if (ellipsis != std::string::npos)
    labels.insert(ellipsis, kEllipsisLabels.substr(kMaxRank - ellipsis_axes));
  return labels;
}

struct Equation {
  std::vector<Term> terms;
  std::string result;
};

Equation parse_equation(Importer& build, std::string equation, const std::vector<TensorId>& operands) {
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::string rest = equation.substr(0, arrow) + ",";
  require(std::ranges::count(rest, ',') == std::ssize(operands), "it needs a term for each of {} operands",
          operands.size());
  Equation parsed;
  std::string all_labels;
  size_t widest_ellipsis = 0;
  for (const TensorId operand : operands) {
    const std::string written = rest.substr(0, rest.find(','));
    rest.erase(0, written.size() + 1);
    const size_t rank = build.rank(operand);
    const size_t unnamed = rank - std::min(rank, written_out(written, 0).size());
    const Term& term = parsed.terms.emplace_back(Term{operand, written_out(written, unnamed)});
    require(term.labels.size() == rank, "'{}' does not fit {}", written, build.shape_text(operand));
    all_labels += term.labels;
    widest_ellipsis = std::max(widest_ellipsis, unnamed);
  }

  const auto is_lone_letter = [&](char label) {
    return !has_label(kEllipsisLabels, label) && std::ranges::count(all_labels, label) == 1;
  };
  std::ranges::sort(all_labels);
  const std::string implied = std::string(kEllipsis) + labels_where(all_labels, is_lone_letter);
  parsed.result =
      written_out(arrow == std::string::npos ? implied : equation.substr(arrow + 2), widest_ellipsis);
  for (const char label : parsed.result) {
    require(has_label(all_labels, label) && std::ranges::count(parsed.result, label) == 1,
            "the result's '{}' must stand once in it, and also in an operand", label);
  }
  return parsed;
}

class Contraction {
 public:
  Contraction(Importer& build, const std::vector<Term>& terms) : build_(build) {
    for (const Term& term : terms) {
      const Shape shape = build.shape(term.tensor);
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        const char label = term.labels[axis];
        require(std::ranges::count(term.labels, label) == 1, "a diagonal ('{}' twice) is not supported",
                label);
        int64_t& size = sizes_.try_emplace(label, 1).first->second;
        require(size == 1 || shape[axis] == 1 || size == shape[axis], "'{}' is both {} and {} long", label,
                size, shape[axis]);
        if (size == 1) size = shape[axis];
      }
    }
  }

  // Sums over the axes that are not wanted. An axis that broadcasts goes too, as another term has it whole.
  Term reduced(const Term& term, const std::string& wanted) {
    const Shape shape = build_.shape(term.tensor);
    Reduce sum{.kind = ReduceKind::Sum, .keep_dims = false};
    Term result{term.tensor, ""};
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      const char label = term.labels[axis];
      if (has_label(wanted, label) && shape[axis] == sizes_.at(label)) {
        result.labels += label;
      } else {
        sum.axes.push_back(axis);
      }
    }
    if (sum.axes.empty()) return result;
    const bool adds = std::ranges::any_of(sum.axes, [&](int64_t axis) { return shape[axis] != 1; });
    result.tensor = adds ? build_.add(sum, {term.tensor}) : squeeze(build_, term.tensor, sum.axes);
    return result;
  }

  Term product(Term a, Term b, const std::string& wanted) {
    if (build_.is_constant(a.tensor)) std::swap(a, b);  // weights on the right make a layer
    a = reduced(a, wanted + b.labels);
    b = reduced(b, wanted + a.labels);
    const auto in_a = [&](char label) { return has_label(a.labels, label); };
    const auto in_b = [&](char label) { return has_label(b.labels, label); };
    const auto is_wanted = [&](char label) { return has_label(wanted, label); };
    const std::string shared = labels_where(a.labels, in_b);
    const std::string batch = labels_where(shared, is_wanted);
    const std::string summed = labels_where(shared, std::not_fn(is_wanted));
    const std::string rows = labels_where(a.labels, std::not_fn(in_b));
    const std::string columns = labels_where(b.labels, std::not_fn(in_a));

    const TensorId left = grouped(a, {batch, rows, summed});
    TensorId right = grouped(b, {batch, summed, columns});
    if (cells(batch) == 1 && build_.is_constant(right)) right = squeeze(build_, right, {0});
    const TensorId result =
        summed.empty() ? build_.binary(BinaryKind::Mul, left, right) : matmul(build_, left, right);
    const std::string labels = batch + rows + columns;
    return {reshape(build_, result, sizes_of(labels)), labels};
  }

  TensorId ordered(const Term& term, const std::string& labels) {
    if (labels == term.labels) return term.tensor;
    std::vector<int64_t> order;
    for (const char label : labels) order.push_back(static_cast<int64_t>(term.labels.find(label)));
    return build_.transpose(term.tensor, order);
  }

 private:
  Shape sizes_of(const std::string& labels) const {
    Shape shape;
    for (const char label : labels) shape.push_back(sizes_.at(label));
    return shape;
  }
  int64_t cells(const std::string& labels) const { return element_count(sizes_of(labels)); }

  // With one axis for each group of labels.
  TensorId grouped(const Term& term, const std::vector<std::string>& groups) {
    Shape shape;
    for (const std::string& group : groups) shape.push_back(cells(group));
    return reshape(build_, ordered(term, join(groups, "")), shape);
  }

  Importer& build_;
  std::map<char, int64_t> sizes_;
};

}  // namespace

TensorId einsum(Importer& build, const std::string& equation, const std::vector<TensorId>& operands) {
  return within(text("the equation '{}'", equation), [&] {
    require(operands.size() <= kMaxNesting, "it has {} operands, and the limit is {}", operands.size(),
            kMaxNesting);
    const auto [terms, labels] = parse_equation(build, equation, operands);
    Contraction contraction(build, terms);
    Term result = terms.front();
    for (size_t next = 1; next < terms.size(); ++next) {
      std::string wanted = labels;
      for (size_t later = next + 1; later < terms.size(); ++later) wanted += terms[later].labels;
      result = contraction.product(result, terms[next], wanted);
    }
    return contraction.ordered(contraction.reduced(result, labels), labels);
  });
}

}  // namespace qport::lower
