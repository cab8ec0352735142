#pragma once

#include "batching_rules/batched.hpp"

// These rules apply vmap to a body, so each is defined beside its transform, in transforms/control.
namespace lamina::detail {

BatchedList batch_rule(const Cond& op, std::int64_t size, const BatchedList& operands);
BatchedList batch_rule(const Scan& op, std::int64_t size, const BatchedList& operands);
BatchedList batch_rule(const While& op, std::int64_t size, const BatchedList& operands);
BatchedList batch_rule(const Checkpoint& op, std::int64_t size, const BatchedList& operands);
BatchedList batch_rule(const CustomCall& op, std::int64_t size, const BatchedList& operands);
BatchedList batch_rule(const LinearCall& op, std::int64_t size, const BatchedList& operands);
BatchedList batch_rule(const Root& op, std::int64_t size, const BatchedList& operands);
BatchedList batch_rule(const External& op, std::int64_t size, const BatchedList& operands);

}  // namespace lamina::detail
