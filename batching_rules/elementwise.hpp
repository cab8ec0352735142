#pragma once

#include "batching_rules/batched.hpp"

namespace lamina::detail {

Batched batch_rule(const Unary& op, std::int64_t size, const Batched& x);
Batched batch_rule(const Binary& op, std::int64_t size, const Batched& a, const Batched& b);
Batched batch_rule(const Compare& op, std::int64_t size, const Batched& a, const Batched& b);
Batched batch_rule(const Fma& op, std::int64_t size, const Batched& a, const Batched& b, const Batched& c);
Batched batch_rule(const Select& op, std::int64_t size, const Batched& condition, const Batched& if_true,
                   const Batched& if_false);
Batched batch_rule(const Convert& op, std::int64_t size, const Batched& x);
Batched batch_rule(const StopGradient& op, std::int64_t size, const Batched& x);
BatchedList batch_rule(const Check& op, std::int64_t size, const BatchedList& inputs);

}  // namespace lamina::detail
