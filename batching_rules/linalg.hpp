#pragma once

#include "batching_rules/batched.hpp"

namespace lamina::detail {

BatchedList batch_rule(const Cholesky& op, std::int64_t size, const Batched& a);
BatchedList batch_rule(const Lu& op, std::int64_t size, const Batched& a);
Batched batch_rule(const SwapRows& op, std::int64_t size, const Batched& pivots, const Batched& b);
Batched batch_rule(const TriangularSolve& op, std::int64_t size, const Batched& a, const Batched& b);
Batched batch_rule(const Solve& op, std::int64_t size, const Batched& a, const Batched& lu, const Batched& pivots,
                   const Batched& b);
Batched batch_rule(const Determinant& op, std::int64_t size, const Batched& a, const Batched& lu,
                   const Batched& pivots);
BatchedList batch_rule(const Qr& op, std::int64_t size, const Batched& a);
BatchedList batch_rule(const Eigh& op, std::int64_t size, const Batched& a);
BatchedList batch_rule(const Svd& op, std::int64_t size, const Batched& a);
Batched batch_rule(const DiagonalSylvester& op, std::int64_t size, const Batched& p, const Batched& q,
                   const Batched& sums, const Batched& c);
Batched batch_rule(const MatrixExp& op, std::int64_t size, const BatchedList& inputs);

}  // namespace lamina::detail
