#pragma once

#include <concepts>
#include <cstdint>
#include <string_view>
#include <tuple>
#include <vector>

#include "lamina/detail/tensor_impl.hpp"
#include "src/core/shapes.hpp"

namespace lamina::detail {

// What a primitive does besides computing its results. One with an effect is never removed, repeated or reordered.
// A collective counts as a call of the user's code.
enum class Effect : std::uint8_t { None, Throws, CallsUser, OfItsGraphs };

// How the results depend on the floating operands. From Conditional on, a primitive can be applied to a tangent, and so
// has a transpose rule.
enum class Linearity : std::uint8_t {
  Constant,  // Piecewise: every derivative is 0.
  Nonlinear,
  Conditional,    // Linear for some parameters or operands, which its rules tell apart.
  InLastOperand,  // Linear in that one alone.
  Multilinear,    // Linear in each alone.
  Linear,         // Linear in all together.
  Copy,           // Each element is one of the first operand's, which may have any dtype. The others are indices.
};

inline constexpr int variadic = -1;

// A primitive's row in the table of its family.
struct Signature {
  constexpr bool is_transposable() const { return linearity >= Linearity::Conditional; }

  std::string_view name;
  int arity;
  Effect effect;
  Linearity linearity;
};

// How many first and last axes all the operands and results share. Each position along them is a problem of its own.
struct LoopAxes {
  // The axes in between, of a tensor of this rank.
  Axes core(std::int64_t rank) const { return axis_range(leading, rank - trailing); }

  std::int64_t leading = 0, trailing = 0;
};

// A generalised ufunc, as in NumPy. Its batching rule, dim links, mask and dependence follow from its loop axes, and
// compiled code calls its kernel unless it sets `has_lowering`. It gives those axes for a first operand of some rank,
// and itself for operands with one more axis in front. `core_rank` says both, of one that acts on so many last axes.
template <class P>
concept Gufunc = std::integral<decltype(P::core_rank)> || requires(const P& op, std::int64_t count) {
  { op.loop_axes(count) } -> std::same_as<LoopAxes>;
  { op.batched(count) } -> std::same_as<P>;
};

template <Gufunc P>
LoopAxes loop_axes_of([[maybe_unused]] const P& op, std::int64_t rank) {
  if constexpr (requires { P::core_rank; }) return {rank - P::core_rank};
  else return op.loop_axes(rank);
}

template <class P, class... Ps>
concept OneOf = (std::same_as<P, Ps> || ...);

using TypeList = std::vector<TensorType>;

}  // namespace lamina::detail
