#include "src/cpu/elementwise_special.hpp"

#include "src/compiler/c/special_functions.h"

namespace lamina::detail::host {

double erfinv(double y) { return lm_erfinv(y); }
double polygamma(double n, double x) { return lm_polygamma(n, x); }
double sinc_derivative(double n, double x) { return lm_sinc_derivative(n, x); }

}  // namespace lamina::detail::host
