// Qr, Eigh and Svd, in float64 whatever the dtype and with the CPU's choice of signs. NVIDIA's libraries never see a
// matrix that is not finite.
#include <cmath>

#include "src/cuda/checks.hpp"
#include "src/cuda/elementwise.hpp"
#include "src/cuda/linalg_matrices.hpp"
#include "src/cuda/shape.hpp"

namespace lamina::detail::gpu {
namespace {

void run(std::string_view function, Grid grid, std::initializer_list<Argument> arguments) {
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

// Leaves r in the upper triangle of a, and returns the leading columns of q.
Matrices triangularise(const Matrices& a, std::int64_t q_columns) {
  const std::int64_t steps = std::min(a.rows, a.columns);
  const Tensor weights = a.empty_for_each({steps}, float64);
  Matrices q(with_core_shape(type_of(a.tensor), {a.rows, q_columns}));
  if (!a.suits_library()) {
    run("factor_householder", a.team_grid(), {a.data(), Argument::pointer(weights), a.batch()});
    run("multiply_reflections", grid_for(a.count * q_columns),
        {q.data(), q_columns, a.data(), Argument::pointer(weights), a.batch()});
    return q;
  }
  for (std::int64_t i = 0; i < a.count; ++i) a.driver().geqrf(a[i], row_of<double>(weights, i, steps));
  if (q_columns == 0) return q;
  const std::int64_t last = a.tensor.ndim() - 1;
  copy_into(q.tensor, constant_like(q.tensor, 0));
  copy_into(slice_of(q.tensor, last, 0, steps), slice_of(a.tensor, last, 0, steps));
  for (std::int64_t i = 0; i < a.count; ++i) a.driver().orgqr(q[i], steps, row_of<double>(weights, i, steps));
  return q;
}

// Each element or row of x times its factor.
Tensor scaled(const Tensor& x, const Tensor& factors) {
  const Tensor column = reshaped(factors, joined(factors.shape(), Shape{1}));
  return kernel(Binary{BinaryFn::Mul}, x, view_of(Broadcast{x.shape()}, column));
}

Tensor converted(const Tensor& x, DType dtype) { return x.dtype() == dtype ? x : kernel(Convert{dtype}, x); }

// Square matrices as u diag(values) v^T, in no order. The vectors are rows here.
class Spectrum {
 public:
  enum class Kind : std::uint8_t { Symmetric, General };

  // It overwrites a, which has been divided by the units.
  Spectrum(const Matrices& a, const Tensor& units, Kind kind, bool vectors)
      : values(a.empty_for_each({a.rows}, float64)), axis_(values.ndim() - 1) {
    const std::int64_t sides = vectors ? 1 + int{kind == Kind::General} : 0;
    const Tensor infos = a.empty_for_each({}, int32);
    u = a.empty_for_each({sides > 1 ? a.rows : 0, a.rows}, float64);
    v = a.empty_for_each({sides > 0 ? a.rows : 0, a.rows}, float64);
    if (a.suits_library()) {
      call_library(a, kind, vectors, infos);
    } else {
      run("diagonalise", a.team_grid(),
          {a.data(), Argument::pointer(values), Argument::pointer(u), Argument::pointer(v), Argument::pointer(infos),
           sides, a.batch()});
    }
    units_ = kernel(Select{}, kernel(Convert{boolean}, infos), constant_like(units, NAN), units);
    keys_ = kind == Kind::General ? kernel(Unary{UnaryFn::Abs}, values) : values;
    order_ = kernel(ArgSort{axis_, kind == Kind::General, 0, a.rows}, keys_);
  }

  Tensor sorted(const Tensor& rows) const { return kernel(Gather{axis_, axis_}, rows, order_); }
  Tensor sorted_values() const { return scaled(sorted(keys_), units_); }

  Tensor signs_for(const Tensor& rows) const {
    Tensor signs = empty({erased(rows.shape(), axis_ + 1), float64, rows.device()});
    const Tensor units = view_of(Broadcast{signs.shape()}, reshaped(units_, joined(units_.shape(), Shape{1})));
    run("choose_signs", grid_for(signs.numel()),
        {Argument::pointer(signs), signs.numel(), rows, rows.shape().back(), units});
    return signs;
  }

  Tensor values, u, v;

 private:
  void call_library(const Matrices& a, Kind kind, bool vectors, const Tensor& infos) {
    for (std::int64_t i = 0; i < a.count; ++i) {
      auto* const own = row_of<double>(values, i, a.rows);
      const auto of = [&](const Tensor& x) { return vectors ? row_of<double>(x, i, a.rows * a.rows) : nullptr; };
      if (kind == Kind::Symmetric) a.driver().syevd(a[i], own, vectors, row_of<int>(infos, i));
      else a.driver().gesvd(a[i], own, of(u), of(v), row_of<int>(infos, i));
    }
    v = transposed(kind == Kind::Symmetric ? a.tensor : v);
  }

  std::int64_t axis_;
  Tensor units_, keys_, order_;
};

}  // namespace

TensorList kernel(const Qr& op, const Tensor& a) {
  const TypeList types = result_type(op, type_of(a));
  const Tensor q = empty(types[0]);
  const Tensor r = empty(types[1]);
  if (q.numel() == 0) return {q, r};
  const Matrices factors = Matrices::copy_of(a, float64);
  const Tensor units = normalise(factors, false);
  const Matrices reflected = triangularise(factors, columns_of(q.shape()));
  run("finish_qr", grid_for(std::max(q.numel(), r.numel())),
      {Argument::pointer(q), Argument::pointer(r), reflected.columns, reflected.data(), factors.data(),
       Argument::pointer(units), factors.batch()});
  return {q, r};
}

TensorList kernel(const Eigh& op, const Tensor& a) {
  const Matrices symmetric = Matrices::symmetric_part_of(a, float64);
  const Spectrum spectrum(symmetric, normalise(symmetric, true), Spectrum::Kind::Symmetric, op.vectors);
  const Tensor values = converted(spectrum.sorted_values(), a.dtype());
  if (!op.vectors) return {values};
  const Tensor v = spectrum.sorted(spectrum.v);
  return {values, transposed(converted(scaled(v, spectrum.signs_for(v)), a.dtype()))};
}

// With a = q r and r = w diag(s) v^T, u is q w and then the rest of q. So it is orthogonal whatever the rank.
TensorList kernel(const Svd& op, const Tensor& a) {
  const Matrices factors = Matrices::copy_of(a, float64);
  const Tensor units = normalise(factors, true);
  const std::int64_t n = factors.columns;
  const std::int64_t axis = a.ndim() - 2;
  const bool vectors = op.vectors != SingularVectors::None;
  const std::int64_t u_columns = op.vectors == SingularVectors::Full ? factors.rows : n;
  const Tensor q = transposed(triangularise(factors, vectors ? u_columns : 0).tensor);

  const Tensor top = slice_of(factors.tensor, axis, 0, n);
  const Tensor is_upper =
      kernel(Compare{Comparison::Le}, iota(top.shape(), axis, a.device()), iota(top.shape(), axis + 1, a.device()));
  const Matrices r = Matrices::copy_of(kernel(Select{}, is_upper, top, constant_like(top, 0)), float64);
  const Spectrum spectrum(r, units, Spectrum::Kind::General, vectors);
  const Tensor values = converted(spectrum.sorted_values(), a.dtype());
  if (!vectors) return {values};

  const Tensor v = spectrum.sorted(spectrum.v);
  const Tensor signs = spectrum.signs_for(v);
  const Tensor flips = kernel(Binary{BinaryFn::CopySign}, constant_like(signs, 1), spectrum.sorted(spectrum.values));
  const Tensor w = scaled(scaled(spectrum.sorted(spectrum.u), flips), signs);
  const Tensor leading = kernel(MatMul{}, w, slice_of(q, axis, 0, n));
  const Tensor rest = slice_of(q, axis, n, u_columns - n);
  const Tensor oriented = scaled(rest, spectrum.signs_for(rest));
  const Tensor u = kernel(Concat{axis}, Inputs::of(leading, oriented));
  return {values, transposed(converted(u, a.dtype())), transposed(converted(scaled(v, signs), a.dtype()))};
}

}  // namespace lamina::detail::gpu
