#include "src/cpu/elementwise_formulas.hpp"

#include "src/compiler/c/special_functions.h"

namespace lamina::detail::host::formula {

#define LAMINA_UNARY(Fn, name, exposure, facts, value, tangent) \
  double Fn(double x) { return value; }
#include "lamina/detail/unary_functions.def"
#define LAMINA_BINARY(Fn, name, exposure, value, tangent) \
  double Fn(double a, double b) { return value; }
#include "lamina/detail/binary_functions.def"

}  // namespace lamina::detail::host::formula
