#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "lamina/fields.hpp"
#include "lamina/tensor.hpp"

// Functions through the points (xp, fp), where xp is a vector that increases strictly. None of them branches.
namespace lamina {

class Real;

// Piecewise linear. Below and above xp it gives left and right, which by default are the ends of fp.
Tensor interp(const Tensor& x, const Tensor& xp, const Tensor& fp, std::optional<double> left = none,
              std::optional<double> right = none);
Real interp(const Real& x, const Tensor& xp, const Tensor& fp, std::optional<double> left = none,
            std::optional<double> right = none);
// These tables take the dtype and the device of x.
Real interp(const Real& x, std::span<const double> xp, std::span<const double> fp, std::optional<double> left = none,
            std::optional<double> right = none);
Real interp(const Real& x, std::span<const double> xp, std::span<const Real> fp, std::optional<double> left = none,
            std::optional<double> right = none);

// A piecewise cubic. Its first and last pieces go on beyond the knots.
struct CubicSpline {
  Tensor knots;         // [n]
  Tensor coefficients;  // [4, n - 1, ...]: element (k, i) multiplies (x - knots[i])^k.
  LAMINA_FIELDS(knots, coefficients)

  // The result has the dims of x, and then those of one value.
  Tensor operator()(const Tensor& x) const;
  Real operator()(const Real& x) const;
};

// The one with two continuous derivatives. fp has a value of any shape for each knot. With "not-a-knot" ends, the first
// two pieces are one cubic, as are the last two. With "natural" ends, the second derivative is 0 there.
CubicSpline cubic_spline(const Tensor& xp, const Tensor& fp, std::string_view ends = "not-a-knot");

}  // namespace lamina
