#pragma once

#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

#include "lamina/detail/flattened.hpp"

// Template arguments choose the arguments to differentiate: none means the first, and several give a tuple.
namespace lamina {
namespace detail {

template <class Chosen, class F, class... Args>
auto value_and_gradient(const char* transform, const F& f, const Args&... args) {
  const auto& x = Chosen::from(args...);
  const auto unary = Chosen::as_unary(f, args...);
  const Flattened flat(unary, x);
  static_assert(std::same_as<typename decltype(flat)::Value, Tensor>,
                "lamina: grad needs a function that returns one Tensor; return more with lm::with_aux, or use jacrev");
  ValuesAndTangents out = flat_grad(transform, flat, leaves_of(x));
  return std::pair(flat.result(out.result), with_leaves(x, out.tangents));
}

template <class F, class X>
auto value_and_tangent(const char* transform, const F& f, const X& primal, const X& tangent) {
  require_same_structure(transform, "the tangent", tangent, "the primal", primal);
  const Flattened flat(f, primal);
  ValuesAndTangents out = flat_jvp(transform, flat, leaves_of(primal), leaves_of(tangent));
  return std::pair(flat.result(out.result), with_leaves(flat.value_structure(), out.tangents));
}

// What linearize and vjp return. Both are trees whose leaves are what the derivative saved.
template <class Value, class... Args>
struct Pushforward {
  Value operator()(const Args&... tangents) const {
    require_same_structure("linearize", "the tangent", std::tie(tangents...), "the primal", arguments.tree);
    return with_leaves(value.tree, push_forward("linearize", map, leaves_of(tangents...)));
  }

  LinearMap map;
  Skeleton<Value> value;
  Skeleton<std::tuple<Args...>> arguments;
  LAMINA_FIELDS(map, value, arguments)
};

template <class Value, class... Args>
struct Pullback {
  std::tuple<Args...> operator()(const Value& cotangent) const {
    require_same_structure("vjp", "the cotangent", cotangent, "the result", value.tree);
    return with_leaves(arguments.tree, pull_back("vjp", map, leaves_of(cotangent)));
  }

  LinearMap map;
  Skeleton<Value> value;
  Skeleton<std::tuple<Args...>> arguments;
  LAMINA_FIELDS(map, value, arguments)
};

template <template <class...> class Derivative, class F, class... Args>
auto value_and_linear_map(const char* transform, const F& f, const Args&... args) {
  require_tensors_to_differentiate<Args...>();
  const auto x = std::tie(args...);
  const auto unary = on_tuple(f);
  const Flattened flat(unary, x);
  Linearized out = flat_linearize(transform, flat, leaves_of(x));
  using Map = Derivative<typename decltype(flat)::Value, Owned<Args>...>;
  return std::pair(flat.result(out.result),
                   Map{std::move(out.map), {without_leaves(flat.value_structure())}, {without_leaves(x)}});
}

template <class F, class T>
inline constexpr bool takes_elements_of = false;
template <class F, class... T>
inline constexpr bool takes_elements_of<F, std::tuple<T...>> = std::is_invocable_v<const F&, const Owned<T>&...>;

}  // namespace detail

// The gradient of a one-element result, shaped like the argument.
template <std::size_t... I, class F>
auto grad(F f) {
  return [f = detail::copyable(std::move(f))](const auto&... args) {
    auto out = detail::value_and_gradient<detail::Selection<I...>>("grad", f, args...);
    return detail::keep_aux(out.first, std::move(out.second));
  };
}

// [value, gradient]
template <std::size_t... I, class F>
auto value_and_grad(F f) {
  return [f = detail::copyable(std::move(f))](const auto&... args) {
    return detail::value_and_gradient<detail::Selection<I...>>("value_and_grad", f, args...);
  };
}

// [f(primal), its derivative along the tangent]. For a function of several arguments, both are tuples.
template <class F, class X>
auto jvp(const F& f, const X& primal, const std::type_identity_t<detail::Owned<X>>& tangent) {
  detail::require_tensors_to_differentiate<X>();
  if constexpr (detail::takes_elements_of<F, X>)
    return detail::value_and_tangent("jvp", detail::on_tuple(f), detail::owned(primal), tangent);
  else return detail::value_and_tangent("jvp", f, detail::owned(primal), tangent);
}

// [value, pullback]. pullback(cotangent) gives a tuple with one entry for each argument, as often as it is called.
template <class F, class... Args>
auto vjp(const F& f, const Args&... args) {
  return detail::value_and_linear_map<detail::Pullback>("vjp", f, args...);
}

// [value, pushforward]. pushforward(tangents...) is the jvp, without running f again.
template <class F, class... Args>
auto linearize(const F& f, const Args&... args) {
  return detail::value_and_linear_map<detail::Pushforward>("linearize", f, args...);
}

// The Hessian of f at x times v, without forming the Hessian.
template <class F, class X>
auto hvp(const F& f, const X& x, const std::type_identity_t<detail::Owned<X>>& v) {
  const auto gradient = [&f](const detail::Owned<X>& at) {
    auto out = detail::value_and_gradient<detail::Selection<>>("hvp", f, at);
    return detail::keep_aux(out.first, std::move(out.second));
  };
  auto out = detail::value_and_tangent("hvp", gradient, detail::owned(x), v);
  return detail::keep_aux(out.first, std::move(out.second));
}

}  // namespace lamina
