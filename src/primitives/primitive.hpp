#pragma once

#include <variant>

#include "src/primitives/control.hpp"
#include "src/primitives/elementwise.hpp"
#include "src/primitives/indexing.hpp"
#include "src/primitives/linalg.hpp"
#include "src/primitives/products.hpp"
#include "src/primitives/reduction.hpp"
#include "src/primitives/shape.hpp"

namespace lamina::detail {

// The closed set. Each has overloads of result_type, kernel, jvp_rule, batch_rule and, if it is linear,
// transpose_rule; a missing one fails the build.
// clang-format off
using Primitive = std::variant<
    // elementwise
    Unary, Binary, Compare, Select, Fma, Convert, StopGradient, Check,
    // shape
    Reshape, Permute, Broadcast, SliceAxis, Assemble, Concat,
    // reduction
    Reduce, ArgReduce, Cumulative, Recurrence, ArgSort, SearchSorted,
    // indexing
    Gather, Scatter,
    // products
    MatMul,
    // linalg
    Cholesky, Lu, SwapRows, TriangularSolve, Solve, Determinant, Qr, Eigh, Svd, DiagonalSylvester, MatrixExp,
    // control
    Cond, Scan, While, Checkpoint, CustomCall, LinearCall, Root, External
    >;
// clang-format on

inline const Signature& signature_of(const Primitive& primitive) {
  return std::visit([]<PrimitiveStruct P>(const P&) -> const Signature& { return P::signature; }, primitive);
}

}  // namespace lamina::detail
