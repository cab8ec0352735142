#include "transforms/taylor/recurrences.hpp"

#include "lamina/ops/shape.hpp"
#include "src/dispatch/anchors.hpp"
#include "src/ops/linalg.hpp"
#include "transforms/derivative_rules/elementwise_arithmetic.hpp"
#include "transforms/derivative_rules/linear_operands.hpp"

namespace lamina::detail {
namespace {

using TermProduct = FunctionRef<Tensor(const Tensor&, const Tensor&)>;

// The compiler may regroup these sums, and fuse their products into them.
Tangent formula_sum(const Tangent& a, const Tangent& b, BinaryFn fn = BinaryFn::Add) {
  if (a && b) return bind(Binary{fn, Brackets::Formula}, *a, *b);
  return fn == BinaryFn::Add ? a + b : a - b;
}

// The terms a_j b_(k - j) of a Cauchy product, summed from j = first to last.
Tangent cauchy_sum(TermProduct product, const Series& a, const Series& b, std::size_t k, std::size_t first,
                   std::size_t last) {
  Tangent sum;
  for (std::size_t j = first; j <= last; ++j)
    if (const Tangent x = a.term(j), y = b.term(k - j); x && y) sum = formula_sum(sum, product(*x, *y));
  return sum;
}

// Each product of two different terms comes twice.
Tangent term_of_square(const Series& x, std::size_t k) {
  const auto times = [](const Tensor& a, const Tensor& b) { return elementwise::times(a, b); };
  const Tangent half = cauchy_sum(times, x, x, k, 0, (k - 1) / 2);
  return formula_sum(formula_sum(half, half), k % 2 == 0 ? cauchy_sum(times, x, x, k, k / 2, k / 2) : Tangent());
}

// A solve gives the y with A y = b, so A_0 y_k = b_k - sum A_j y_(k - j) over j > 0. These give that sum.
Tangent coupling(const TriangularSolve& op, const SeriesRefs& x, const Series& y, std::size_t k) {
  const std::int64_t skipped = op.unit_diagonal ? 1 : 0;
  const auto product = [&](const Tensor& a, const Tensor& b) {
    return matrix_product(op.upper ? triu(a, skipped) : tril(a, -skipped), b);
  };
  return cauchy_sum(product, *x[0], y, k, 1, k);
}

Tangent coupling(const Solve& op, const SeriesRefs& x, const Series& y, std::size_t k) {
  const auto product = [&](const Tensor& a, const Tensor& b) {
    return matrix_product(op.transposed ? matrix_transpose(a) : a, b);
  };
  return cauchy_sum(product, *x[0], y, k, 1, k);
}

Tangent coupling(const DiagonalSylvester&, const SeriesRefs& x, const Series& y, std::size_t k) {
  const auto product = [](const Tensor& a, const Tensor& b) { return matrix_product(a, b); };
  const bool has_q = rows_of(x[1]->value().shape()) > 0;
  return formula_sum(cauchy_sum(product, *x[0], y, k, 1, k),
                     has_q ? cauchy_sum(product, y, *x[1], k, 0, k - 1) : Tangent());
}

// (A y)[i + 1] = y[i + 1] - a[i] y[i]
Tangent coupling(const Recurrence& op, const SeriesRefs& x, const Series& y, std::size_t k) {
  const Shape& shape = y.value().shape();
  const Span from{.start = op.reverse ? 1 : 0, .size = shape[op.axis] - 1};
  const Span to{.start = op.reverse ? 0 : 1, .size = from.size};
  const auto product = [&](const Tensor& a, const Tensor& b) { return a * slice_axis(b, op.axis, from); };
  const Tangent carried = cauchy_sum(product, *x[0], y, k, 1, k);
  return carried ? embed_in_zeros(-*carried, shape, op.axis, to) : Tangent();
}

template <class P>
concept HasCoupling = requires(const P& op, const SeriesRefs& x, const Series& y) { coupling(op, x, y, 0); };

template <class P>
concept Bilinear = signature_v<P>.linearity == Linearity::Multilinear && signature_v<P>.arity == 2;

// For a primitive that is linear in one operand, and has the others as factors.
Tangent with_operand(const Primitive& primitive, const SeriesRefs& x, std::size_t position, const Tangent& term) {
  if (!term) return {};
  Inputs operands;
  for (std::size_t i = 0; i < x.size(); ++i) operands.push_back(i == position ? *term : x[i]->value());
  return bind_all(primitive, operands)[0];
}

// For one that is linear in all its floating operands together.
Tangent of_all_terms(const Primitive& primitive, const SeriesRefs& x, std::size_t k) {
  if (std::ranges::none_of(x, [&](const Series* each) { return static_cast<bool>(each->term(k)); })) return {};
  const auto operand = [&](const Series* each) {
    return is_floating(each->value().dtype()) ? each->term_or_zeros(k) : each->value();
  };
  return bind_all(primitive, list_of<TensorList>(x, operand))[0];
}

Tangent term_of_binary(const Binary& op, const SeriesRefs& x, const Series& y, std::size_t k) {
  using enum BinaryFn;
  const Series& a = *x[0];
  const Series& b = *x[1];
  const auto times = [](const Tensor& first, const Tensor& second) { return elementwise::times(first, second); };
  switch (op.fn) {
    case Mul: return &a == &b ? term_of_square(a, k) : cauchy_sum(times, a, b, k, 0, k);
    case Div: {
      const Tangent rest = formula_sum(a.term(k), cauchy_sum(times, b, y, k, 1, k), Sub);
      return with_operand(Binary{Div, Brackets::Formula}, x, 0, rest);
    }
    case Gate: return with_operand(op, x, 1, b.term(k));
    default: break;
  }
  if (!a.term(k) || !b.term(k)) return formula_sum(a.term(k), b.term(k), op.fn);
  return bind(op.brackets == Brackets::User ? Binary{op.fn, Brackets::UserInTangent} : op, *a.term(k), *b.term(k));
}

}  // namespace

bool has_recurrence(const Primitive& primitive, const Flags& varies) {
  using enum BinaryFn;
  const auto needs_no_linearity = []<class P>(const P&) { return Bilinear<P> || HasCoupling<P>; };
  return is_linear_in(primitive, varies) || applies(primitive, Mul, Div, Gate) || applies(primitive, UnaryFn::Square) ||
         std::visit(needs_no_linearity, primitive);
}

Tangent next_term(const Primitive& primitive, const SeriesRefs& operands, const Series& y) {
  const std::size_t k = y.terms.size();
  if (applies(primitive, UnaryFn::Square)) return term_of_square(*operands[0], k);
  return std::visit(
      [&]<class P>([[maybe_unused]] const P& op) -> Tangent {
        if constexpr (std::same_as<P, Binary>) {
          return term_of_binary(op, operands, y, k);
        } else if constexpr (Bilinear<P>) {
          const auto product = [&](const Tensor& a, const Tensor& b) { return bind(op, a, b); };
          return cauchy_sum(product, *operands[0], *operands[1], k, 0, k);
        } else if constexpr (HasCoupling<P>) {
          const Tangent rest = formula_sum(operands.back()->term(k), coupling(op, operands, y, k), BinaryFn::Sub);
          return with_operand(primitive, operands, operands.size() - 1, rest);
        } else if constexpr (std::same_as<P, MatrixExp> || signature_v<P>.linearity == Linearity::InLastOperand ||
                             signature_v<P>.linearity == Linearity::Multilinear) {
          const auto* const varying = std::ranges::find_if(operands, &Series::varies);
          return with_operand(primitive, operands, varying - operands.begin(), (*varying)->term(k));
        } else if constexpr (std::same_as<P, Tie>) {
          return operands[0]->term(k);
        } else if constexpr (std::same_as<P, Collective>) {
          // Every rank sends every term, since another's may not be 0.
          return bind(op, tied_to(operands[0]->term_or_zeros(k), operands[0]->value()));
        } else {
          return of_all_terms(primitive, operands, k);
        }
      },
      primitive);
}

}  // namespace lamina::detail
