#include "transforms/collectives/sharding.hpp"

#include <range/v3/view/enumerate.hpp>

#include "src/core/rounding.hpp"
#include "src/dispatch/anchors.hpp"
#include "transforms/collectives/collectives.hpp"

namespace lamina::detail {
namespace {

// Each rank takes `share` examples in turn, so the last ones may get fewer or none.
Chunk own_share(const Chunk& all, std::int64_t first, std::int64_t share) {
  Chunk own{0, std::min(share, all.count - first), all.arguments};
  for (Batched& argument : own.arguments)
    if (argument.axis) argument.value = slice_axis(argument.value, *argument.axis, {first, own.count});
  return own;
}

Tensor gathered_shares(const Ranks* ranks, const Tensor& own, std::int64_t share, std::int64_t count) {
  const std::int64_t rows = own.shape()[0];
  const Tensor padded = rows == share ? own : embed_in_zeros(own, replaced(own.shape(), 0, share), 0, {.size = rows});
  return slice_axis(merge_axes(exchanged(Exchange::Gather, ranks, padded), 0, 1), 0, {.size = count});
}

}  // namespace

BatchedList run_shared_out(const char* transform, const Ranks* ranks, const TensorList& arguments, const Chunk& all,
                           std::optional<std::int64_t> chunk_size, FunctionRef<BatchedList(const Chunk&)> run_chunk,
                           FunctionRef<bool(std::size_t)> stays_shared) {
  const Device device = arguments.empty() ? cpu : arguments[0].device();
  const auto run_all = [&] { return run_in_chunks(transform, all, chunk_size, device, run_chunk, stays_shared); };
  if (ranks == nullptr) return run_all();

  require_replicated_arguments(ranks, arguments);
  const std::int64_t share = ceil_div(all.count, ranks->count);
  const std::int64_t first = std::min(ranks->own * share, all.count);
  const Chunk own = own_share(all, first, share);
  const auto run_own_chunk = [&](Chunk chunk) {
    chunk.first += first;
    return run_chunk(chunk);
  };
  BatchedList results;
  try {
    results = with_errors_held([&] {
      const ScopedValue alone(tracing.is_shared_out, true);
      return run_in_chunks(transform, own, chunk_size, device, run_own_chunk, stays_shared);
    });
  } catch (const NeedsAllRanks&) {
    return with_errors_held(run_all);  // A function with collectives shares its work out already.
  }
  for (auto&& [i, result] : ranges::views::enumerate(results))
    if (result.axis || !stays_shared(i))
      result = {gathered_shares(ranks, batch_first(result, own.count), share, all.count), 0};
  return results;
}

}  // namespace lamina::detail
