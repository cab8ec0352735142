#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "lamina/detail/tensor_impl.hpp"
#include "src/core/shapes.hpp"

namespace lamina::detail {

// What a primitive does besides computing its results. One with an effect is never removed, repeated or reordered.
enum class Effect : std::uint8_t { None, Throws, CallsUser, OfItsGraphs };

// Whether a primitive can be applied to a tangent, and so has a transpose rule.
enum class Linearity : std::uint8_t { Nonlinear, Linear };

inline constexpr int variadic = -1;

// What every primitive declares. There are no defaults, so leaving out its effect fails the build.
struct Signature {
  constexpr Signature(std::string_view its_name, int its_arity, Effect its_effect, Linearity its_linearity)
      : name(its_name), arity(its_arity), effect(its_effect), linearity(its_linearity) {}

  std::string_view name;
  int arity;
  Effect effect;
  Linearity linearity;
};

// parameters() ties all the fields: comparing, hashing and printing a primitive go through it.
template <class P>
concept PrimitiveStruct = requires(const P& primitive) {
  { P::signature } -> std::convertible_to<Signature>;
  primitive.parameters();
};

// A generalised ufunc, as in NumPy. It acts on the last `core_rank` axes of its first operand. The axes before those
// lead every operand and result, and each position along them is a problem of its own. From that follow its batching
// rule, its dim links, a dependence on all of one problem's elements and, unless it has a lowering, a kernel call.
template <class P>
concept Gufunc = PrimitiveStruct<P> && std::integral<decltype(P::core_rank)>;

template <class P, class... Ps>
concept OneOf = (std::same_as<P, Ps> || ...);

using TypeList = std::vector<TensorType>;

// Calls rule(operands[0], operands[1], ...) for a primitive of fixed arity, and rule(operands) for a variadic one.
template <PrimitiveStruct P, class Rule, class Operands>
decltype(auto) spread_operands(const Rule& rule, const Operands& operands) {
  if constexpr (P::signature.arity == variadic) {
    return rule(operands);
  } else {
    return [&]<std::size_t... I>(std::index_sequence<I...>) -> decltype(auto) {
      return rule(operands[I]...);
    }(std::make_index_sequence<P::signature.arity>());
  }
}

}  // namespace lamina::detail
