#pragma once

#include "batching_rules/batched.hpp"

namespace lamina::detail {

Batched batch_rule(const Gather& op, std::int64_t size, const Batched& operand, const Batched& index);
Batched batch_rule(const Scatter& op, std::int64_t size, const Batched& operand, const Batched& index,
                   const Batched& updates);

}  // namespace lamina::detail
