#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "tests/calls/call.hpp"

// The transforms as maps from Function to Function, so that they nest at run time and are instantiated only once.
namespace lamina::testing {

using Positions = std::vector<std::size_t>;
using InDims = std::vector<std::optional<std::int64_t>>;

Tensors joined(Tensors first, const Tensors& second);
Tensors part(const Tensors& tensors, std::size_t start, std::size_t count);
Tensors picked(const Tensors& tensors, const Positions& positions);
// `tensors`, with values[i] at positions[i].
Tensors replaced(Tensors tensors, const Positions& positions, const Tensors& values);
Tensors ones_like(const Tensors& tensors);

// f as a function of some of its arguments. The others are captured from `all`.
Function restricted(const Function& f, const Tensors& all, const Positions& positions);

// jvp: (x..., dx...) -> (y..., dy...). The derivatives of integers and bools are zeros, in both modes.
Function forward_mode(const Function& f);
// vjp: (x..., cotangents...) -> (y..., gradients...), where f takes `arity` tensors.
Function reverse_mode(const Function& f, std::size_t arity);
// vmap, with at most three different dims. An argument with no dim is shared.
Function batched(const Function& f, const InDims& in_dims, std::int64_t out_dim = 0);
// jit. Copies of the result share one cache.
Function compiled(const Function& f);

// The arguments of `batched` for these examples. A shared argument is taken from the first.
Tensors stacked(const std::vector<Tensors>& examples, const InDims& dims);
// One example of each result of `batched`.
Tensors example_of(const Tensors& results, std::int64_t dim, std::size_t example);

}  // namespace lamina::testing
