#pragma once

#include "tests/calls/call.hpp"
#include "tests/laws/subject.hpp"

namespace lamina::testing {

// The relative error that rounding may cause in two ways of computing a subject.
double precision_of(const Subject& subject);

// Equal up to `precision` times the largest finite element; integers and bools exactly.
void expect_agreement(const Tensors& got, const Tensors& want, double precision);
// Equal dtypes and shapes.
void expect_types(const Tensors& got, const Tensors& want);

double largest_finite(const Tensors& tensors);
bool all_finite(const Tensors& tensors);

}  // namespace lamina::testing
