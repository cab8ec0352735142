#pragma once

#include <type_traits>
#include <utility>
#include <vector>

#include "lamina/transforms/derivatives.hpp"

namespace lamina {
namespace detail {

struct ValuesAndSeries {
  FlatResult result;
  std::vector<TensorList> series;  // For each power of t from the first, a coefficient of each value.
};
ValuesAndSeries flat_taylor(FlatFunction f, const TensorList& x, const std::vector<TensorList>& series);

template <class F, class X>
auto value_and_series(const F& f, const X& x, const std::vector<X>& series) {
  std::vector<TensorList> leaves;
  leaves.reserve(series.size());
  for (const X& coefficient : series) {
    require_same_structure("taylor", "each coefficient", coefficient, "x", x);
    leaves.push_back(leaves_of(coefficient));
  }
  const Flattened flat(f, x);
  ValuesAndSeries out = flat_taylor(flat, leaves_of(x), leaves);
  std::vector<typename decltype(flat)::Value> coefficients;
  coefficients.reserve(series.size());
  for (const TensorList& each : out.series) coefficients.push_back(with_leaves(flat.value_structure(), each));
  return std::pair(flat.result(out.result), std::move(coefficients));
}

}  // namespace detail

// [f(x), {y_1, ..., y_K}], where f(x + x_1 t + ... + x_K t^K) = f(x) + y_1 t + ... + y_K t^K + O(t^(K + 1)) and
// `series` is {x_1, ..., x_K}. For a function of several arguments, x and its coefficients are tuples.
template <class F = detail::UnaryFunction, class X>
auto taylor(const F& f, const X& x, const std::vector<std::type_identity_t<detail::Owned<X>>>& series) {
  if constexpr (!detail::require_jvp<F, X>()) return detail::Refused();
  else if constexpr (detail::takes_elements_of<F, X>)
    return detail::value_and_series(detail::on_tuple(f), detail::owned(x), series);
  else return detail::value_and_series(f, detail::owned(x), series);
}

}  // namespace lamina
