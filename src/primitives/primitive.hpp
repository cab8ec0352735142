#pragma once

#include <utility>
#include <variant>

#include "src/primitives/control.hpp"
#include "src/primitives/elementwise.hpp"
#include "src/primitives/fourier.hpp"
#include "src/primitives/indexing.hpp"
#include "src/primitives/linalg.hpp"
#include "src/primitives/products.hpp"
#include "src/primitives/reduction.hpp"
#include "src/primitives/shape.hpp"
#include "src/primitives/tape.hpp"

namespace lamina::detail {

// The closed set. Each interpreter declares its rule for every primitive from these lists, so one that is not defined
// fails the link.
#define LAMINA_KERNEL_PRIMITIVES(X) \
  LAMINA_ELEMENTWISE_PRIMITIVES(X)  \
  LAMINA_SHAPE_PRIMITIVES(X)        \
  LAMINA_REDUCTION_PRIMITIVES(X)    \
  LAMINA_INDEXING_PRIMITIVES(X)     \
  LAMINA_PRODUCTS_PRIMITIVES(X)     \
  LAMINA_LINALG_PRIMITIVES(X)       \
  LAMINA_FOURIER_PRIMITIVES(X)      \
  LAMINA_TAPE_PRIMITIVES(X)         \
  LAMINA_COLLECTIVE_PRIMITIVES(X)
#define LAMINA_PRIMITIVES(X) LAMINA_KERNEL_PRIMITIVES(X) LAMINA_CONTROL_PRIMITIVES(X)

// A rule's last parameters and its result type, from its types for one tensor and for a list.
#define LAMINA_OPERANDS_0(One, List)
#define LAMINA_OPERANDS_1(One, List) , const One&
#define LAMINA_OPERANDS_2(One, List) , const One&, const One&
#define LAMINA_OPERANDS_3(One, List) , const One&, const One&, const One&
#define LAMINA_OPERANDS_4(One, List) , const One&, const One&, const One&, const One&
#define LAMINA_OPERANDS_variadic(One, List) , const List&
#define LAMINA_RESULTS_1(One, List) One
#define LAMINA_RESULTS_variadic(One, List) List

// The Signature of a primitive. Any other type has none, so to read one fails the build.
template <class P>
inline constexpr std::nullptr_t signature_v = nullptr;

template <class P>
concept PrimitiveStruct = std::same_as<decltype(signature_v<P>), const Signature>;

// These run other code, and so serve every device.
template <class P>
concept ControlPrimitive = signature_v<P>.effect == Effect::OfItsGraphs || signature_v<P>.effect == Effect::CallsUser;

// Rules that are derived or transposed take one result.
#define LAMINA_ROW(P, name, operands, results, effect, linearity)                                  \
  template <>                                                                                      \
  inline constexpr Signature signature_v<P>{name, operands, Effect::effect, Linearity::linearity}; \
  static_assert((results) == 1 || ControlPrimitive<P> || Linearity::linearity == Linearity::Nonlinear);
LAMINA_PRIMITIVES(LAMINA_ROW)
#undef LAMINA_ROW

template <class First, class... Rest>
using VariantOfRest = std::variant<Rest...>;
#define LAMINA_ROW(P, ...) , P
using Primitive = VariantOfRest<void LAMINA_PRIMITIVES(LAMINA_ROW)>;
#undef LAMINA_ROW

template <PrimitiveStruct... Ps>
bool is_one_of(const Primitive& primitive) {
  return (std::holds_alternative<Ps>(primitive) || ...);
}

// Whether the primitive is this elementwise function, or one of them.
template <OneOf<UnaryFn, BinaryFn> Fn, std::same_as<Fn>... Others>
bool applies(const Primitive& primitive, Fn fn, Others... others) {
  const auto* op = std::get_if<std::conditional_t<std::same_as<Fn, UnaryFn>, Unary, Binary>>(&primitive);
  return op != nullptr && ((op->fn == fn) || ... || (op->fn == others));
}

inline const Signature& signature_of(const Primitive& primitive) {
  return std::visit([]<PrimitiveStruct P>(const P&) -> const Signature& { return signature_v<P>; }, primitive);
}

// Calls rule(operands[0], operands[1], ...) for a primitive of fixed arity, and rule(operands) for a variadic one.
template <PrimitiveStruct P, class Rule, class Operands>
decltype(auto) spread_operands(const Rule& rule, const Operands& operands) {
  if constexpr (signature_v<P>.arity == variadic) {
    return rule(operands);
  } else {
    return [&]<std::size_t... I>(std::index_sequence<I...>) -> decltype(auto) {
      return rule(operands[I]...);
    }(std::make_index_sequence<signature_v<P>.arity>());
  }
}

// What a rule gave, be it one result or several.
template <class List>
List as_list(List results) {
  return results;
}
template <class List>
[[gnu::always_inline]] inline List as_list(typename List::value_type&& result) {
  List results;
  results.push_back(std::move(result));
  return results;
}

}  // namespace lamina::detail
