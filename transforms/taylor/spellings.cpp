#include "transforms/taylor/spellings.hpp"

#include <cmath>

#include "lamina/detail/flat_control.hpp"
#include "lamina/ops/reduction.hpp"
#include "src/graph/identity.hpp"
#include "src/ops/linalg.hpp"
#include "transforms/derivative_rules/linalg_determinant.hpp"
#include "transforms/derivative_rules/linear_operands.hpp"
#include "transforms/jvp.hpp"
#include "transforms/scalar/derived_tape.hpp"
#include "transforms/scalar/inlining.hpp"
#include "transforms/taylor/series.hpp"

namespace lamina::detail {
namespace {

// Each bit of the exponent costs up to two products.
constexpr double max_multiplied_power = 1 << 16;

// Binary powering divides by nothing, and so is right at and near 0.
Tensor whole_power(const Tensor& x, std::int64_t exponent) {
  if (exponent <= 1) return exponent == 1 ? x : filled_like(x, 1);
  const Tensor even = unary(UnaryFn::Square, whole_power(x, exponent / 2));
  return exponent % 2 == 0 ? even : even * x;
}

// Scaling and squaring, where the jvp rule would double the matrix for each order. Up to a norm of 1, derivative k of
// the Taylor polynomial of degree m is off by the fraction 1 / (m - k + 1)!.
Tensor exp_by_squaring(const Tensor& a) {
  constexpr std::int64_t degree_for_value = 18;
  constexpr std::int64_t max_squarings = std::numeric_limits<double>::max_exponent;
  const std::int64_t degree = degree_for_value + ask_pending_derivatives();
  const std::int64_t rows = a.ndim() - 2;
  const Tensor norm = reduce(Combiner::Max, reduce(Combiner::Sum, abs(stop_gradient(a)), {rows}), {rows});
  const Tensor squarings = per_matrix(ceil(log2(where(isfinite(norm) & (norm > 1), norm, 1))));
  const Tensor small = a * exp2(-squarings);
  const Tensor identity = identity_like(a);

  const auto horner_step = [&](const TensorList& sum, const TensorList& step) {
    const Tensor divisor = move_to(convert(degree - 1 - step[0], a.dtype()), a.device());
    return TensorList{identity + matrix_product(small, sum[0]) / divisor};
  };
  const Tensor polynomial = flat_scan(horner_step, {identity + small / degree}, {}, degree - 1, {})[0];

  const auto goes_on = [&](const TensorList& x) { return any(x[1] > 0); };
  const auto square_step = [&](const TensorList& x) {
    return TensorList{where(x[1] > 0, matrix_product(x[0], x[0]), x[0]), x[1] - 1};
  };
  return flat_while_loop(goes_on, square_step, {polynomial, squarings}, {.max_steps = max_squarings})[0];
}

// The operands are those of MatrixExp.
Tensor exp_along_directions(TensorList operands) {
  if (operands[0].numel() == 0) return operands[0];
  if (operands.size() == 1) return exp_by_squaring(operands[0]);
  const Tensor direction = operands.back();
  operands.pop_back();
  const auto along_the_others = [](const TensorList& x) { return TensorList{exp_along_directions(x)}; };
  return run_forward(taylor_name, duals_of(operands, {direction}), along_the_others)[0].tangent_or_zeros();
}

}  // namespace

Tensor spelled_for_series(const Primitive& primitive, const Inputs& operands, const Flags& varies) {
  if (is_one_of<Fma>(primitive)) return operands[0] * operands[1] + operands[2];
  if (applies(primitive, BinaryFn::Pow)) {
    const double exponent = repeated_number(operands[1]).value_or(-1);
    const bool is_whole = exponent >= 0 && exponent <= max_multiplied_power && exponent == std::floor(exponent);
    return is_whole ? whole_power(operands[0], static_cast<std::int64_t>(exponent)) : Tensor();
  }
  if (const auto* op = std::get_if<Determinant>(&primitive); op != nullptr && op->part == DeterminantPart::Value)
    return rows_of(operands[0].shape()) > closed_form_size ? determinant_at_any_rank(operands[0]) : Tensor();
  if (const auto* op = std::get_if<TapeValue>(&primitive)) return run_inlined(*op->tape, operands[0]);
  if (const auto* op = std::get_if<TapeSlope>(&primitive); op != nullptr && varies[0]) {
    const Tensor live = convert(operands[1], float64);
    return run_inlined(*tape_of(*op), concat(Inputs::of(operands[0], live, operands[2]), live.ndim() - 1));
  }
  if (is_one_of<MatrixExp>(primitive) && !is_linear_in(primitive, varies))
    return exp_along_directions(copies_of(operands));
  return {};
}

}  // namespace lamina::detail
