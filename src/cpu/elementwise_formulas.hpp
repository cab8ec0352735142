#pragma once

// The value of each row of the tables, in double precision, named after its enumerator.
namespace lamina::detail::host::formula {

#define LAMINA_UNARY(Fn, ...) double Fn(double x);
#include "lamina/detail/unary_functions.def"
#define LAMINA_BINARY(Fn, ...) double Fn(double a, double b);
#include "lamina/detail/binary_functions.def"

}  // namespace lamina::detail::host::formula
