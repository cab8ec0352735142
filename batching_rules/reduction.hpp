#pragma once

#include "batching_rules/batched.hpp"

namespace lamina::detail {

Batched batch_rule(const Reduce& op, std::int64_t size, const Batched& x);

}  // namespace lamina::detail
