#pragma once

#include "batching_rules/batched.hpp"

namespace lamina::detail {

Batched batch_rule(const MatMul& op, std::int64_t size, const Batched& a, const Batched& b);

}  // namespace lamina::detail
