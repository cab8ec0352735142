#pragma once

#include "batching_rules/batched.hpp"
#include "lamina/detail/list_function.hpp"

namespace lamina::detail {

// The directions of a Jacobian batch tangents or cotangents, and no value.
enum class BatchOf : std::uint8_t { Examples, Directions };

// Runs f once, on `size` examples at a time, under a fresh batch layer.
BatchedList run_batched(const char* transform, std::int64_t size, const BatchedList& arguments, ListFunctionRef f,
                        BatchOf what = BatchOf::Examples);

// Calls run_chunk(first, count) over `size` examples, at least once, and joins the results along their examples. A
// result that is shared in every chunk stays shared if `stays_shared` says so for its position.
BatchedList run_in_chunks(std::int64_t size, std::optional<std::int64_t> chunk_size,
                          FunctionRef<BatchedList(std::int64_t first, std::int64_t count)> run_chunk,
                          FunctionRef<bool(std::size_t result)> stays_shared);

}  // namespace lamina::detail
