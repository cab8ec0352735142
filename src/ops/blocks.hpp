#pragma once

#include <concepts>
#include <utility>

#include "lamina/detail/function_ref.hpp"
#include "src/cpu/simd/reduction_rows.hpp"
#include "src/ops/building_blocks.hpp"

// Cache blocking for an op that is several primitives. On large tensors each would go through memory, so eagerly on the
// CPU they all run on one block after another. Under any transform they see the whole tensors.
namespace lamina::detail {

inline constexpr std::int64_t min_blocked_elements = 1 << 16;

// Whether no transform or recording would see an op on these.
bool runs_eagerly_on_cpu(const Inputs& operands);

using BlockFunction = FunctionRef<Tensor(const TensorList& blocks)>;

// f(operands), for an f that treats the positions of the first `free_rank` axes apart and cannot fail. The operands and
// the result all have those axes.
Tensor run_in_blocks(std::int64_t free_rank, const Inputs& operands, BlockFunction f);

template <class F, std::same_as<Tensor>... Others>
  requires std::invocable<const F&, const Tensor&, const Others&...>
Tensor in_blocks(std::int64_t free_rank, const F& f, const Tensor& x, const Others&... others) {
  if (x.numel() < min_blocked_elements) return f(x, others...);
  const auto on_list = [&]<std::size_t... k>(const TensorList& blocks, std::index_sequence<k...>) {
    return f(blocks[0], blocks[k + 1]...);
  };
  return run_in_blocks(free_rank, Inputs::of(x, others...),
                       [&](const TensorList& blocks) { return on_list(blocks, std::index_sequence_for<Others...>()); });
}

// For an elementwise f.
template <class F, std::same_as<Tensor>... Others>
  requires std::invocable<const F&, const Tensor&, const Others&...>
Tensor in_blocks(const F& f, const Tensor& x, const Others&... others) {
  return in_blocks(x.ndim(), f, x, others...);
}

// For an f that works along these ascending axes.
template <std::invocable<const Tensor&> F>
Tensor in_blocks_along(const Axes& axes, const F& f, const Tensor& x) {
  return in_blocks(axes.empty() ? 0 : axes[0], f, x);
}

// The same for an f that is this normalisation, which has a kernel for rows that stay in cache.
Tensor normalise(host::Normalisation normalisation, const Axes& axes, FunctionRef<Tensor(const Tensor&)> f,
                 const Tensor& x, double eps = 0);

// An elementwise f of the row-major positions of a shape, which it gets as one axis. All else that f reads is `source`.
Tensor of_positions(const Shape& shape, const Tensor& source, FunctionRef<Tensor(const Tensor& positions)> f);

}  // namespace lamina::detail
