#pragma once

#include <variant>

#include "src/primitives/control.hpp"
#include "src/primitives/elementwise.hpp"
#include "src/primitives/indexing.hpp"
#include "src/primitives/linalg.hpp"
#include "src/primitives/products.hpp"
#include "src/primitives/reduction.hpp"
#include "src/primitives/shape.hpp"

namespace lamina::detail {

// The closed set. Each interpreter declares its rule for every primitive from these lists, so one that is not defined
// fails the link.
#define LAMINA_KERNEL_PRIMITIVES(X) \
  LAMINA_ELEMENTWISE_PRIMITIVES(X)  \
  LAMINA_SHAPE_PRIMITIVES(X)        \
  LAMINA_REDUCTION_PRIMITIVES(X)    \
  LAMINA_INDEXING_PRIMITIVES(X)     \
  LAMINA_PRODUCTS_PRIMITIVES(X)     \
  LAMINA_LINALG_PRIMITIVES(X)
#define LAMINA_PRIMITIVES(X) LAMINA_KERNEL_PRIMITIVES(X) LAMINA_CONTROL_PRIMITIVES(X)

// A rule's last parameters and its result type, from its types for one tensor and for a list.
#define LAMINA_OPERANDS_0(One, List)
#define LAMINA_OPERANDS_1(One, List) , const One&
#define LAMINA_OPERANDS_2(One, List) , const One&, const One&
#define LAMINA_OPERANDS_3(One, List) , const One&, const One&, const One&
#define LAMINA_OPERANDS_4(One, List) , const One&, const One&, const One&, const One&
#define LAMINA_OPERANDS_n(One, List) , const List&
#define LAMINA_RESULTS_1(One, List) One
#define LAMINA_RESULTS_n(One, List) List

template <class First, PrimitiveStruct... Rest>
using VariantOfRest = std::variant<Rest...>;
#define LAMINA_ALTERNATIVE(P, operands, results) , P
using Primitive = VariantOfRest<void LAMINA_PRIMITIVES(LAMINA_ALTERNATIVE)>;
#undef LAMINA_ALTERNATIVE

template <PrimitiveStruct... Ps>
bool is_one_of(const Primitive& primitive) {
  return (std::holds_alternative<Ps>(primitive) || ...);
}

inline const Signature& signature_of(const Primitive& primitive) {
  return std::visit([]<PrimitiveStruct P>(const P&) -> const Signature& { return P::signature; }, primitive);
}

}  // namespace lamina::detail
