#pragma once

#include "batching_rules/batched.hpp"
#include "lamina/detail/function_ref.hpp"

namespace lamina::detail {

// `count` consecutive examples.
struct Chunk {
  std::int64_t first, count;
  BatchedList arguments;
  Tensor offset{};  // In a recorded loop over chunks, a 0-d int64 that is to be added to `first`.
};

// Calls run_chunk over all the examples, at least once, and joins the results along their examples. A result that is
// shared stays so if `stays_shared` says that of its position.
//
// A recording has one loop over the full chunks, which counts on `device`. Reverse mode computes each chunk again, and
// so holds one at a time.
BatchedList run_in_chunks(const char* transform, const Chunk& all, std::optional<std::int64_t> chunk_size,
                          Device device, FunctionRef<BatchedList(const Chunk&)> run_chunk,
                          FunctionRef<bool(std::size_t result)> stays_shared);

}  // namespace lamina::detail
