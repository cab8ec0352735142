#pragma once

#include <cmath>
#include <complex>
#include <concepts>
#include <numeric>

#include "lamina/real.hpp"

// Residuals that are written for Ceres call ceres::sqrt(x) and the like. A qualified name does not find Real's own
// functions, so they are declared in that namespace too. This needs no header of Ceres's.
namespace lamina::detail {

template <class... Arguments>
concept AnyIsReal = (std::same_as<Arguments, Real> || ...) && (std::convertible_to<Arguments, Real> && ...);

}  // namespace lamina::detail

namespace ceres {

// Once every argument is a Real, Real's own function is the better match. A name in this namespace hides the global one
// from Ceres's own code, so std's comes with it.
#define LAMINA_FORWARD(NAME)                         \
  template <class... Arguments>                      \
    requires lamina::detail::AnyIsReal<Arguments...> \
  auto NAME(const Arguments&... arguments) {         \
    return NAME(lamina::Real(arguments)...);         \
  }                                                  \
  using std::NAME
LAMINA_FORWARD(abs);
LAMINA_FORWARD(acos);
LAMINA_FORWARD(asin);
LAMINA_FORWARD(atan);
LAMINA_FORWARD(atan2);
LAMINA_FORWARD(cbrt);
LAMINA_FORWARD(ceil);
LAMINA_FORWARD(copysign);
LAMINA_FORWARD(cos);
LAMINA_FORWARD(cosh);
LAMINA_FORWARD(erf);
LAMINA_FORWARD(erfc);
LAMINA_FORWARD(exp);
LAMINA_FORWARD(exp2);
LAMINA_FORWARD(expm1);
LAMINA_FORWARD(floor);
LAMINA_FORWARD(fma);
LAMINA_FORWARD(fmax);
LAMINA_FORWARD(fmin);
LAMINA_FORWARD(fpclassify);
LAMINA_FORWARD(hypot);
LAMINA_FORWARD(isfinite);
LAMINA_FORWARD(isinf);
LAMINA_FORWARD(isnan);
LAMINA_FORWARD(log);
LAMINA_FORWARD(log10);
LAMINA_FORWARD(log1p);
LAMINA_FORWARD(log2);
LAMINA_FORWARD(pow);
LAMINA_FORWARD(signbit);
LAMINA_FORWARD(sin);
LAMINA_FORWARD(sinh);
LAMINA_FORWARD(sqrt);
LAMINA_FORWARD(tan);
LAMINA_FORWARD(tanh);
#undef LAMINA_FORWARD

// Those that Ceres has and Real does not.
#define LAMINA_DEFINE(NAME, RESULT, ...)             \
  template <class... Arguments>                      \
    requires lamina::detail::AnyIsReal<Arguments...> \
  auto NAME(const Arguments&... arguments) {         \
    const lamina::Real reals[] = {arguments...};     \
    const auto& [__VA_ARGS__] = reals;               \
    return RESULT;                                   \
  }                                                  \
  using std::NAME
LAMINA_DEFINE(fdim, where(a <= b, 0, a - b), a, b);
LAMINA_DEFINE(lerp, (1 - t) * a + t * b, a, b, t);
LAMINA_DEFINE(midpoint, a / 2 + b / 2, a, b);
LAMINA_DEFINE(norm, pow(x, 2), x);
LAMINA_DEFINE(isnormal, fpclassify(x) == FP_NORMAL, x);
LAMINA_DEFINE(isless, a < b, a, b);
LAMINA_DEFINE(islessequal, a <= b, a, b);
LAMINA_DEFINE(isgreater, a > b, a, b);
LAMINA_DEFINE(isgreaterequal, a >= b, a, b);
LAMINA_DEFINE(islessgreater, (a < b) | (a > b), a, b);
LAMINA_DEFINE(isunordered, isnan(a) | isnan(b), a, b);
#undef LAMINA_DEFINE

}  // namespace ceres
