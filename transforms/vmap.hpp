#pragma once

#include "batching_rules/batched.hpp"
#include "lamina/detail/list_function.hpp"
#include "transforms/numbering.hpp"

namespace lamina::detail {

// The directions of a Jacobian batch tangents or cotangents, and no value.
enum class BatchOf : std::uint8_t { Examples, Directions };

// Runs f once, on `size` examples at a time, under a fresh batch layer.
BatchedList run_batched(const char* transform, std::int64_t size, const BatchedList& arguments, ListFunctionRef f,
                        BatchOf what = BatchOf::Examples, const Numbering* numbering = nullptr);

}  // namespace lamina::detail
