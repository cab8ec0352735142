#pragma once

#include "batching_rules/batched.hpp"

namespace lamina::detail {

Batched batch_rule(const Reshape& op, std::int64_t size, const Batched& x);
Batched batch_rule(const Permute& op, std::int64_t size, const Batched& x);
Batched batch_rule(const Broadcast& op, std::int64_t size, const Batched& x);
Batched batch_rule(const SliceAxis& op, std::int64_t size, const Batched& x);
BatchedList batch_rule(const Assemble& op, std::int64_t size, const BatchedList& parts);
BatchedList batch_rule(const Concat& op, std::int64_t size, const BatchedList& parts);

}  // namespace lamina::detail
