#include "src/ops/complex_linalg.hpp"

#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/reduction.hpp"
#include "lamina/ops/shape.hpp"
#include "src/ops/complex.hpp"
#include "src/ops/linalg.hpp"
#include "src/ops/reduction.hpp"

namespace lamina::detail {
namespace {

// Scaling the rows makes the diagonal 1, and then the real form is triangular too.
Tensor solve_triangular_complex(const TriangularSolve& op, const Tensor& a, const Tensor& b) {
  Tensor strict = op.upper ? triu(a, 1) : tril(a, -1);
  Tensor columns = b;
  if (!op.unit_diagonal) {
    const Tensor pivots = as_column(diagonal(a, 0, -2, -1));
    strict /= pivots;
    columns /= pivots;
  }
  return from_real_columns(bind(TriangularSolve{op.upper, true}, real_form(strict), real_columns(columns)));
}

Tensor complex_determinant(DeterminantPart part, const Tensor& a) {
  if (part == DeterminantPart::Value) return complex_factors(Factorisation::Determinant, a)[0];
  const TensorList factors = complex_factors(Factorisation::Lu, a);
  const Tensor pivots = diagonal(factors[0], 0, -2, -1);
  const Axes last{pivots.ndim() - 1};
  if (part == DeterminantPart::LogAbs) return reduce(Combiner::Sum, log(abs(pivots)), last);
  const Tensor is_swapped = factors[1] != iota(pivots.shape(), last[0], a.device()) + 1;
  const Tensor product = reduce(Combiner::Prod, where(is_swapped, -pivots, pivots) / abs(pivots), last);
  return where(factors[2] == 0, product / abs(product), 0);
}

}  // namespace

bool is_complex_result(Factorisation kind, std::size_t position) {
  using enum Factorisation;
  if (kind == Lu || kind == CompleteLu) return position == 0;
  return position > 0 || (kind != Eigh && kind != Svd && kind != FullSvd);
}

TensorList complex_factors(Factorisation kind, const Tensor& a) {
  const Tensor parts = interleaved(a);
  TensorList results = bind_all(ComplexFactors{kind}, Inputs::of(parts));
  for (std::size_t i = 0; i < results.size(); ++i)
    if (is_complex_result(kind, i)) results[i] = from_interleaved(results[i]);
  return results;
}

Tensor resolution_of_values(const Tensor& values) {
  const double rounding = (8.0 + static_cast<double>(values.shape().back())) * epsilon_of(values.dtype());
  return rounding * reduce(Combiner::Max, abs(as_constant(values)), {values.ndim() - 1});
}

TensorList bind_complex_linalg(const Primitive& primitive, const Inputs& inputs) {
  const Tensor& a = inputs[0];
  const auto on_real_form = [&] { return bind_all(primitive, TensorList{real_form(a)}); };
  if (is_one_of<Cholesky>(primitive)) {
    const TensorList results = on_real_form();
    const auto [re, im] = split_complex(from_real_form(results[0]));
    return {complex_of(re, tril(im, -1)), floor_divide(results[1] + 1, 2)};
  }
  if (is_one_of<MatrixExp>(primitive) && inputs.size() == 1) return {from_real_form(on_real_form()[0])};
  if (const auto* op = std::get_if<TriangularSolve>(&primitive)) return {solve_triangular_complex(*op, a, inputs[1])};
  // Its factors are those of the real form; see Factored::of. The transpose of that form is the adjoint's.
  if (const auto* op = std::get_if<Solve>(&primitive)) {
    const auto flipped = [&](const Tensor& x) { return op->transposed ? conjugate(x) : x; };
    return {
        flipped(from_real_columns(bind(*op, real_form(a), inputs[1], inputs[2], real_columns(flipped(inputs[3])))))};
  }
  if (const auto* op = std::get_if<Determinant>(&primitive)) return {complex_determinant(op->part, a)};
  if (const auto* op = std::get_if<Lu>(&primitive))
    return complex_factors(op->complete_pivoting ? Factorisation::CompleteLu : Factorisation::Lu, a);
  if (const auto* op = std::get_if<Qr>(&primitive))
    return complex_factors(op->complete ? Factorisation::CompleteQr : Factorisation::Qr, a);
  if (const auto* op = std::get_if<Eigh>(&primitive))
    return op->vectors ? complex_factors(Factorisation::Eigh, a) : TensorList{means_of_pairs(on_real_form()[0])};
  if (const auto* op = std::get_if<Svd>(&primitive)) {
    if (op->vectors == SingularVectors::None) return {means_of_pairs(on_real_form()[0])};
    return complex_factors(op->vectors == SingularVectors::Full ? Factorisation::FullSvd : Factorisation::Svd, a);
  }
  return {};
}

}  // namespace lamina::detail
