// Interpolation at a Real, by the ops on tensors.
#include "lamina/ops/interpolation.hpp"

#include "lamina/creation.hpp"
#include "lamina/real.hpp"
#include "src/ops/validation.hpp"

namespace lamina {

using namespace detail;

namespace {

// A constant has no dtype or device of its own, and takes those of the table.
Tensor point_for(const Tensor& table, const Real& x) {
  if (!is_constant(x)) return x.tensor();
  return move_to(convert(x.tensor(), floating_dtype(table.dtype())), table.device());
}

Tensor typed_like(const Tensor& numbers, const Tensor& like) {
  return move_to(convert(numbers, like.dtype()), like.device());
}

}  // namespace

Real interp(const Real& x, const Tensor& xp, const Tensor& fp, std::optional<double> left,
            std::optional<double> right) {
  const OpScope op("interp", xp, fp);
  return interp(point_for(xp, x), xp, fp, left, right);
}

Real interp(const Real& x, std::span<const double> xp, std::span<const double> fp, std::optional<double> left,
            std::optional<double> right) {
  const OpScope op("interp");
  const Tensor at = x.tensor();
  return interp(at, typed_like(tensor(xp), at), typed_like(tensor(fp), at), left, right);
}

Real interp(const Real& x, std::span<const double> xp, std::span<const Real> fp, std::optional<double> left,
            std::optional<double> right) {
  const OpScope op("interp");
  const Tensor values = pack(fp);
  const Tensor at = point_for(values, x);
  return interp(at, typed_like(tensor(xp), at), typed_like(values, at), left, right);
}

Real CubicSpline::operator()(const Real& x) const {
  const OpScope op("cubic_spline", knots, coefficients);
  return (*this)(point_for(knots, x));
}

}  // namespace lamina
