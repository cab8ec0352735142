#pragma once

#include <utility>

#include "lamina/detail/tree_traversal.hpp"

namespace lamina {

// A result of which only `value` is differentiated.
template <class Value, class Aux>
struct WithAux {
  Value value;
  Aux aux;
  LAMINA_FIELDS(value, aux)
};

template <class Value, class Aux>
WithAux<detail::Owned<Value>, detail::Owned<Aux>> with_aux(Value&& value, Aux&& aux) {
  return {detail::owned(std::forward<Value>(value)), detail::owned(std::forward<Aux>(aux))};
}

}  // namespace lamina
