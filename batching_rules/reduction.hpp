#pragma once

#include "batching_rules/batched.hpp"

namespace lamina::detail {

Batched batch_rule(const Reduce& op, std::int64_t size, const Batched& x);
Batched batch_rule(const ArgReduce& op, std::int64_t size, const Batched& x);
Batched batch_rule(const Cumulative& op, std::int64_t size, const Batched& x);
Batched batch_rule(const Recurrence& op, std::int64_t size, const Batched& a, const Batched& b);
Batched batch_rule(const ArgSort& op, std::int64_t size, const Batched& x);
Batched batch_rule(const SearchSorted& op, std::int64_t size, const Batched& sorted, const Batched& values);

}  // namespace lamina::detail
