// Qr, Eigh and Svd, in float64 whatever the dtype and with the CPU's choice of signs. NVIDIA's libraries never see a
// matrix that is not finite.
#include <cmath>

#include "src/cuda/elementwise.hpp"
#include "src/cuda/linalg_matrices.hpp"
#include "src/cuda/shape.hpp"

namespace lamina::detail::gpu {
namespace {

void run(std::string_view function, Grid grid, const std::vector<Argument>& arguments) {
  static const std::string& library = linalg_library(
#include "cuda/linalg_orthogonal.inc"
  );
  launch(library, function, grid, arguments);
}

// Returns the units.
Tensor normalise(const Matrices& a, bool scales) {
  Tensor units = a.empty_for_each({}, float64);
  run("normalise", a.team_grid(), {a.data(), Argument::pointer(units), scales, a.batch()});
  return units;
}

// Vectors as long as the columns of `a`, this many for each matrix.
Matrices vectors_for(const Matrices& a, std::int64_t count) {
  return Matrices(with_core_shape(type_of(a.tensor), {a.rows, count}));
}

// Turns a into r, with zeros below it, and returns the leading columns of q.
Matrices triangularise(const Matrices& a, std::int64_t q_columns) {
  const std::int64_t steps = std::min(a.rows, a.columns);
  const Tensor weights = a.empty_for_each({steps}, float64);
  Matrices q = vectors_for(a, q_columns);
  if (a.suits_library()) {
    for (std::int64_t i = 0; i < a.count; ++i) a.driver().geqrf(a[i], row_of<double>(weights, i, steps));
    if (q_columns > 0) {
      const std::int64_t last = a.tensor.ndim() - 1;
      copy_into(q.tensor, constant_like(q.tensor, 0));
      copy_into(slice_of(q.tensor, last, 0, steps), slice_of(a.tensor, last, 0, steps));
      for (std::int64_t i = 0; i < a.count; ++i) a.driver().orgqr(q[i], steps, row_of<double>(weights, i, steps));
    }
  } else {
    run("factor_householder", a.team_grid(), {a.data(), Argument::pointer(weights), q.data(), q.batch(), a.batch()});
  }
  run("finish_qr", a.team_grid(), {a.data(), q.data(), q.batch(), a.batch()});
  return q;
}

// Each example of x times its factor.
Tensor scaled(const Tensor& x, const Tensor& factors, DType dtype) {
  Shape shape = factors.shape();
  shape.resize(x.shape().size(), 1);
  const Tensor product = kernel(Binary{BinaryFn::Mul}, x, view_of(Broadcast{x.shape()}, reshaped(factors, shape)));
  return dtype == float64 ? product : kernel(Convert{dtype}, product);
}

// Square matrices as u diag(values) v^T.
class Spectrum {
 public:
  // It overwrites a, which has been divided by its units.
  Spectrum(const Matrices& a, bool is_symmetric, bool vectors)
      : u(vectors_for(a, vectors && !is_symmetric ? a.rows : 0)),
        v_(vectors_for(a, vectors ? a.rows : 0)),
        values_(a.empty_for_each({a.rows}, float64)),
        infos_(filled_memory({batch_shape(a.tensor.shape()), int32, a.tensor.device()}, 0)),
        is_symmetric_(is_symmetric),
        vectors_(vectors) {
    if (a.suits_library()) {
      call_library(a);
    } else if (a.rows > 0) {
      run("diagonalise", a.team_grid(),
          {a.data(), is_symmetric, Argument::pointer(values_), u.data(), u.batch(), v_.data(), v_.batch(),
           Argument::pointer(infos_), a.batch()});
    }
  }

  // The primitive's, where the matrices that were decomposed had the size of `a`.
  TensorList results(const Matrices& a, const Tensor& units, DType dtype) const {
    run("finish_spectrum", a.team_grid(),
        {Argument::pointer(values_), is_symmetric_, u.data(), u.batch(), v_.data(), v_.batch(), a.batch()});
    const Tensor factors = kernel(Select{}, kernel(Convert{boolean}, infos_), constant_like(units, NAN), units);
    TensorList list{scaled(values_, factors, dtype)};
    if (!vectors_) return list;
    const Tensor one_or_nan = kernel(Binary{BinaryFn::Div}, factors, factors);
    if (!is_symmetric_) list.push_back(scaled(u.tensor, one_or_nan, dtype));
    list.push_back(scaled(v_.tensor, one_or_nan, dtype));
    return list;
  }

  Matrices u;

 private:
  void call_library(const Matrices& a) {
    for (std::int64_t i = 0; i < a.count; ++i) {
      auto* const own = row_of<double>(values_, i, a.rows);
      const auto of = [&](const Matrices& x) {
        return vectors_ ? row_of<double>(x.tensor, i, a.rows * a.rows) : nullptr;
      };
      if (is_symmetric_) a.driver().syevd(a[i], own, vectors_, row_of<int>(infos_, i));
      else a.driver().gesvd(a[i], own, of(u), of(v_), row_of<int>(infos_, i));
    }
    if (vectors_) v_ = is_symmetric_ ? a : Matrices::copy_of(transposed(v_.tensor), float64);
  }

  Matrices v_;
  Tensor values_, infos_;
  bool is_symmetric_, vectors_;
};

}  // namespace

TensorList kernel(const Qr& op, const Tensor& a) {
  const TypeList types = result_type(op, type_of(a));
  if (numel_of(types[0].shape) == 0) return {empty(types[0]), empty(types[1])};
  const Matrices r = Matrices::copy_of(a, float64);
  const Tensor units = normalise(r, false);
  const Matrices q = triangularise(r, columns_of(types[0].shape));
  return {scaled(q.tensor, units, a.dtype()), scaled(slice_of(r.tensor, a.ndim() - 2, 0, q.columns), units, a.dtype())};
}

TensorList kernel(const Eigh& op, const Tensor& a) {
  const Matrices symmetric = Matrices::symmetric_part_of(a, float64);
  const Tensor units = normalise(symmetric, true);
  return Spectrum(symmetric, true, op.vectors).results(symmetric, units, a.dtype());
}

// With a tall a = q r and r = w diag(s) v^T, u is q w and then the rest of q. So it is orthogonal whatever the rank.
TensorList kernel(const Svd& op, const Tensor& a) {
  const Matrices factors = Matrices::copy_of(a, float64);
  const Tensor units = normalise(factors, true);
  const std::int64_t n = factors.columns;
  const bool vectors = op.vectors != SingularVectors::None;
  if (factors.rows == n) return Spectrum(factors, false, vectors).results(factors, units, a.dtype());

  const std::int64_t u_columns = op.vectors == SingularVectors::Full ? factors.rows : n;
  const Matrices q = triangularise(factors, vectors ? u_columns : 0);
  Spectrum spectrum(Matrices::copy_of(slice_of(factors.tensor, a.ndim() - 2, 0, n), float64), false, vectors);
  if (vectors) {
    const Tensor leading = slice_of(q.tensor, a.ndim() - 1, 0, n);
    copy_into(leading, kernel(MatMul{}, leading, spectrum.u.tensor));
    spectrum.u = q;
  }
  return spectrum.results(factors, units, a.dtype());
}

}  // namespace lamina::detail::gpu
