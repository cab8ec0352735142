#pragma once

#include "src/primitives/collective.hpp"
#include "transforms/chunks.hpp"

namespace lamina::detail {

// As run_in_chunks, but each rank runs only its share of the examples, and gathers the results of the others. The
// arguments that those come from must be replicated. With no ranks, this process runs them all.
BatchedList run_shared_out(const char* transform, const Ranks* ranks, const TensorList& arguments, const Chunk& all,
                           std::optional<std::int64_t> chunk_size, FunctionRef<BatchedList(const Chunk&)> run_chunk,
                           FunctionRef<bool(std::size_t result)> stays_shared);

}  // namespace lamina::detail
