#pragma once

#include <cstddef>
#include <utility>

#include "lamina/detail/flattened.hpp"

// A Jacobian has the shape of the result followed by that of the argument, and the argument's dtype. For trees it is
// the result's tree with the argument's tree in place of each tensor. Template arguments choose the arguments, as in
// grad. A complex result counts as its view_as_real, so each row is the gradient of a real number.
namespace lamina {
namespace detail {

struct JacobianMode {
  FlatJacobian (*compute)(const char*, FlatFunction, const TensorList&, const JacobianOptions&, const Ranks*);
  const char* transform;
  JacobianOptions options;
  RanksPtr ranks{};
};

template <class Chosen, class F, class... Args>
auto value_and_jacobian_at(const JacobianMode& mode, const F& f, const Args&... args) {
  if constexpr (Chosen::template require<Outputs::Tree, F, Args...>()) {
    const auto& x = Chosen::from(args...);
    const auto unary = Chosen::as_unary(f, args...);
    const Flattened flat(unary, x);
    FlatJacobian out = mode.compute(mode.transform, flat, leaves_of(x), mode.options, mode.ranks.get());
    const Tensor* next = out.blocks.data();
    const auto row = [&](const Tensor&) { return take_leaves(x, next); };
    return std::pair(flat.result(out.result), map_leaves<Owned<decltype(x)>>(flat.value_structure(), row));
  } else {
    return Refused();
  }
}

template <class Chosen, class F>
auto jacobian_with_value(F f, const JacobianMode& mode) {
  return transform_of<F>([f = copyable(std::move(f)), mode](const auto&... args) {
    return value_and_jacobian_at<Chosen>(mode, f, args...);
  });
}

template <class Chosen, class F>
auto jacobian_only(F f, const JacobianMode& mode) {
  return transform_of<F>([f = copyable(std::move(f)), mode](const auto&... args) {
    auto out = value_and_jacobian_at<Chosen>(mode, f, args...);
    return keep_aux(out.first, std::move(out.second));
  });
}

}  // namespace detail

// In whichever mode, or mix of the two, costs least.
template <std::size_t... I, class F = detail::UnaryFunction>
auto jacobian(F f, JacobianOptions options = {}) {
  return detail::jacobian_only<detail::Selection<I...>>(std::move(f), {detail::flat_jacobian, "jacobian", options});
}

// By reverse mode, a row at a time: the better choice for more inputs than outputs.
template <std::size_t... I, class F = detail::UnaryFunction>
auto jacrev(F f, JacobianOptions options = {}) {
  return detail::jacobian_only<detail::Selection<I...>>(std::move(f), {detail::flat_jacrev, "jacrev", options});
}

// By forward mode, a column at a time: the better choice for more outputs than inputs.
template <std::size_t... I, class F = detail::UnaryFunction>
auto jacfwd(F f, JacobianOptions options = {}) {
  return detail::jacobian_only<detail::Selection<I...>>(std::move(f), {detail::flat_jacfwd, "jacfwd", options});
}

// [value, jacobian]
template <std::size_t... I, class F = detail::UnaryFunction>
auto value_and_jacobian(F f, JacobianOptions options = {}) {
  return detail::jacobian_with_value<detail::Selection<I...>>(std::move(f),
                                                              {detail::flat_jacobian, "value_and_jacobian", options});
}

template <std::size_t... I, class F = detail::UnaryFunction>
auto value_and_jacrev(F f, JacobianOptions options = {}) {
  return detail::jacobian_with_value<detail::Selection<I...>>(std::move(f),
                                                              {detail::flat_jacrev, "value_and_jacrev", options});
}

template <std::size_t... I, class F = detail::UnaryFunction>
auto value_and_jacfwd(F f, JacobianOptions options = {}) {
  return detail::jacobian_with_value<detail::Selection<I...>>(std::move(f),
                                                              {detail::flat_jacfwd, "value_and_jacfwd", options});
}

// jacfwd of jacrev.
template <std::size_t... I, class F = detail::UnaryFunction>
auto hessian(F f, JacobianOptions options = {}) {
  using Chosen = detail::Selection<I...>;
  auto gradient = detail::jacobian_only<Chosen>(std::move(f), {detail::flat_jacrev, "hessian", options});
  return detail::jacobian_only<Chosen>(std::move(gradient), {detail::flat_jacfwd, "hessian", options});
}

}  // namespace lamina
