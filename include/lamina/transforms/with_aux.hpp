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

namespace detail {

template <class T>
const T& differentiated_part(const T& result) {
  return result;  // NOLINT(bugprone-return-const-ref-from-parameter): the callers keep the result.
}
template <class Value, class Aux>
const Value& differentiated_part(const WithAux<Value, Aux>& result) {
  return result.value;
}

}  // namespace detail
}  // namespace lamina
