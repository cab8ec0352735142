#pragma once

#include <string>

#include "tests/calls/call.hpp"
#include "tests/calls/expect.hpp"

// qr, eigh and svd fix each column of their orthogonal factor only up to sign, and any columns past min(m, n) only up
// to a rotation. For other ops these functions add nothing.
namespace lamina::testing {

// The op's results, flipped to the signs of `reference`. The signs are constants for every derivative.
Tensors with_signs_of(const std::string& op, Tensors results, const Tensors& reference);

// The op's results, without the columns and rows that are not determined.
Tensors determined_part(const std::string& op, Tensors results);

// expect_close on what the op determines. A factor with further columns must be orthogonal.
void expect_results(const std::string& op, const Tensors& got, const Tensors& want, const Tolerance& tolerance);

}  // namespace lamina::testing
