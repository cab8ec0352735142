// The kernels that rest on Gaussian elimination and triangular matrices.
#include "src/cuda/linalg_matrices.hpp"
#include "src/cuda/shape.hpp"

namespace lamina::detail::gpu {
namespace {

void eliminate(std::string_view function, Grid grid, const std::vector<Argument>& arguments) {
  static const std::string& library = linalg_library(
#include "cuda/linalg_elimination.inc"
  );
  launch(library, function, grid, arguments);
}

Tensor zero_infos(const Tensor& a) { return filled_memory({batch_shape(a.shape()), int32, a.device()}, 0); }

void swap_in_place(const Tensor& pivots, const Matrices& x, bool undo) {
  if (x.tensor.numel() == 0) return;
  eliminate("swap_rows", grid_for(x.count * x.columns), {x.data(), x.batch(), pivots, pivots.shape().back(), undo});
}

void solve_in_place(const TriangularSolve& op, const Tensor& a, const Matrices& x) {
  if (x.tensor.numel() == 0) return;
  if (!Matrices::suit_library(x.count, x.rows, x.rows))
    return eliminate("substitute", grid_for(x.count * x.columns), {x.data(), x.batch(), a, op.upper, op.unit_diagonal});
  const Matrices triangles = Matrices::copy_of(a, a.dtype());
  for (std::int64_t i = 0; i < x.count; ++i) x.driver().trsm(triangles[i], x[i], op.upper, op.unit_diagonal);
}

}  // namespace

TensorList kernel(const Cholesky& /*op*/, const Tensor& a) {
  const Tensor infos = zero_infos(a);
  if (a.numel() == 0) return {empty(type_of(a)), infos};
  const Matrices l = Matrices::symmetric_part_of(a, a.dtype());
  if (l.suits_library())
    for (std::int64_t i = 0; i < l.count; ++i) l.driver().potrf(l[i], row_of<int>(infos, i));
  eliminate(l.suits_library() ? "finish_potrf" : "factor_cholesky", l.team_grid(),
            {l.data(), Argument::pointer(infos), l.batch()});
  return {l.tensor, infos};
}

TensorList kernel(const Lu& op, const Tensor& a) {
  const Matrices lu = Matrices::copy_of(a, a.dtype());
  const std::int64_t steps = std::min(lu.rows, lu.columns);
  const Tensor pivots = lu.empty_for_each({steps}, int32);
  TensorList results{lu.tensor, pivots, zero_infos(a)};
  if (op.complete_pivoting) results.push_back(empty(type_of(pivots)));
  if (steps == 0) return results;
  if (lu.suits_library() && !op.complete_pivoting) {
    for (std::int64_t i = 0; i < lu.count; ++i)
      lu.driver().getrf(lu[i], row_of<int>(pivots, i, steps), row_of<int>(results[2], i));
  } else {
    eliminate(
        "factor_lu", lu.team_grid(),
        {lu.data(), Argument::pointer(pivots), Argument::pointer(results.back()), op.complete_pivoting, lu.batch()});
  }
  eliminate("find_zero_pivots", grid_for(lu.count), {Argument::pointer(results[2]), lu.data(), lu.batch()});
  return results;
}

Tensor kernel(const SwapRows& op, const Tensor& pivots, const Tensor& b) {
  const Matrices x = Matrices::copy_of(b, b.dtype());
  swap_in_place(pivots, x, op.undo);
  return x.tensor;
}

Tensor kernel(const TriangularSolve& op, const Tensor& a, const Tensor& b) {
  const Matrices x = Matrices::copy_of(b, b.dtype());
  solve_in_place(op, a, x);
  return x.tensor;
}

Tensor kernel(const Solve& op, const Tensor& /*a*/, const Tensor& lu, const Tensor& pivots, const Tensor& b) {
  const Matrices x = Matrices::copy_of(b, b.dtype());
  const Tensor factors = op.transposed ? transposed(lu) : lu;
  if (!op.transposed) swap_in_place(pivots, x, false);
  solve_in_place({.upper = false, .unit_diagonal = !op.transposed}, factors, x);
  solve_in_place({.upper = true, .unit_diagonal = op.transposed}, factors, x);
  if (op.transposed) swap_in_place(pivots, x, true);
  return x.tensor;
}

Tensor kernel(const Determinant& op, const Tensor& /*a*/, const Tensor& lu, const Tensor& pivots) {
  Tensor out = empty(with_core_shape(type_of(lu), {}));
  const std::int64_t n = rows_of(lu.shape());
  if (n == 0) return constant_like(out, op.part == DeterminantPart::LogAbs ? 0 : 1);
  eliminate("determinant", grid_for(out.numel()),
            {Argument::pointer(out), out.numel(), lu, pivots, n, static_cast<int>(op.part)});
  return out;
}

Tensor kernel(const DiagonalSylvester&, const Tensor& /*p*/, const Tensor& /*q*/, const Tensor& sums, const Tensor& c) {
  return kernel(Binary{BinaryFn::Div}, c, sums);
}

}  // namespace lamina::detail::gpu
