#pragma once

#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

#include "lamina/detail/flattened.hpp"

// Template arguments choose the arguments to differentiate: none means the first, and several give a tuple.
namespace lamina {

// What linearize and vjp return. Both are trees whose leaves are what the derivative saved.
template <class Value, class... Args>
class Pushforward {
 public:
  Pushforward() = default;

  Value operator()(const Args&... tangents) const {
    detail::require_same_structure("linearize", "the tangent", std::tie(tangents...), "the primal", arguments.tree);
    return detail::with_leaves(value.tree, detail::push_forward("linearize", map, detail::leaves_of(tangents...)));
  }

  LAMINA_FIELDS(map, value, arguments)

 private:
  friend struct detail::Factory;
  Pushforward(detail::LinearMap its_map, Value like_value, std::tuple<Args...> like_arguments)
      : map(std::move(its_map)), value{std::move(like_value)}, arguments{std::move(like_arguments)} {}

  detail::LinearMap map;
  detail::Skeleton<Value> value;
  detail::Skeleton<std::tuple<Args...>> arguments;
};

template <class Value, class... Args>
class Pullback {
 public:
  Pullback() = default;

  std::tuple<Args...> operator()(const Value& cotangent) const {
    detail::require_same_structure("vjp", "the cotangent", cotangent, "the result", value.tree);
    return detail::with_leaves(arguments.tree, detail::pull_back("vjp", map, detail::leaves_of(cotangent)));
  }

  LAMINA_FIELDS(map, value, arguments)

 private:
  friend struct detail::Factory;
  Pullback(detail::LinearMap its_map, Value like_value, std::tuple<Args...> like_arguments)
      : map(std::move(its_map)), value{std::move(like_value)}, arguments{std::move(like_arguments)} {}

  detail::LinearMap map;
  detail::Skeleton<Value> value;
  detail::Skeleton<std::tuple<Args...>> arguments;
};

namespace detail {

template <class Chosen, class F, class... Args>
auto value_and_gradient(const char* transform, const Ranks* ranks, const F& f, const Args&... args) {
  if constexpr (Chosen::template require<Outputs::OneTensor, F, Args...>()) {
    const auto& x = Chosen::from(args...);
    const auto unary = Chosen::as_unary(f, args...);
    const Flattened flat(unary, x);
    const auto real_valued = [&](const TensorList& leaves) {
      FlatResult result = flat(leaves);
      require_real_result(transform, flat.value_structure());
      return result;
    };
    ValuesAndTangents out = flat_grad(transform, real_valued, leaves_of(x), ranks);
    return std::pair(flat.result(out.result), with_leaves(x, out.tangents));
  } else {
    return Refused();
  }
}

template <class F, class X>
auto value_and_tangent(const char* transform, const F& f, const X& primal, const X& tangent) {
  require_same_structure(transform, "the tangent", tangent, "the primal", primal);
  const Flattened flat(f, primal);
  ValuesAndTangents out = flat_jvp(transform, flat, leaves_of(primal), leaves_of(tangent));
  return std::pair(flat.result(out.result), with_leaves(flat.value_structure(), out.tangents));
}

template <class F, class... Args>
constexpr bool require_differentiable_by_all() {
  if constexpr (require_tensors_to_differentiate<Args...>())
    return require_differentiable<Outputs::Tree, F, Owned<Args>...>();
  return false;
}

template <template <class...> class Derivative, class F, class... Args>
auto value_and_linear_map(const char* transform, const F& f, const Args&... args) {
  if constexpr (require_differentiable_by_all<F, Args...>()) {
    const auto x = std::tie(args...);
    const auto unary = on_tuple(f);
    const Flattened flat(unary, x);
    Linearized out = flat_linearize(transform, flat, leaves_of(x));
    using Map = Derivative<typename decltype(flat)::Value, Owned<Args>...>;
    return std::pair(flat.result(out.result),
                     Factory::make<Map>(std::move(out.map), without_leaves(flat.value_structure()), without_leaves(x)));
  } else {
    return Refused();
  }
}

template <class F, class T>
inline constexpr bool takes_elements_of = false;
template <class F, class... T>
inline constexpr bool takes_elements_of<F, std::tuple<T...>> = Callable<F, Owned<T>...>;

template <class F, class X>
constexpr bool require_jvp() {
  if constexpr (!require_tensors_to_differentiate<X>()) return false;
  else if constexpr (!takes_elements_of<F, X>) return require_differentiable<Outputs::Tree, F, Owned<X>>();
  else
    return []<class... T>(std::type_identity<std::tuple<T...>>) {
      return require_differentiable<Outputs::Tree, F, T...>();
    }(std::type_identity<Owned<X>>());
}

template <class X, class... Rest>
concept PointAndDirection = sizeof...(Rest) == 1 && (std::convertible_to<const Rest&, Owned<X>> && ...);

}  // namespace detail

// The gradient of a one-element result, shaped like the argument.
template <std::size_t... I, class F = detail::UnaryFunction>
auto grad(F f) {
  return detail::transform_of<F>([f = detail::copyable(std::move(f))](const auto&... args) {
    auto out = detail::value_and_gradient<detail::Selection<I...>>("grad", nullptr, f, args...);
    return detail::keep_aux(out.first, std::move(out.second));
  });
}

// [value, gradient]
template <std::size_t... I, class F = detail::UnaryFunction>
auto value_and_grad(F f) {
  return detail::transform_of<F>([f = detail::copyable(std::move(f))](const auto&... args) {
    return detail::value_and_gradient<detail::Selection<I...>>("value_and_grad", nullptr, f, args...);
  });
}

// [f(primal), its derivative along the tangent]. For a function of several arguments, both are tuples.
template <class F = detail::UnaryFunction, class X>
auto jvp(const F& f, const X& primal, const std::type_identity_t<detail::Owned<X>>& tangent) {
  if constexpr (!detail::require_jvp<F, X>()) return detail::Refused();
  else if constexpr (detail::takes_elements_of<F, X>)
    return detail::value_and_tangent("jvp", detail::on_tuple(f), detail::owned(primal), tangent);
  else return detail::value_and_tangent("jvp", f, detail::owned(primal), tangent);
}

template <class F, class X, class... Rest>
  requires(!detail::PointAndDirection<X, Rest...>)
auto jvp(const F& /*f*/, const X& /*primal*/, const Rest&... /*rest*/) {
  static_assert(detail::never<F>,
                "lamina: jvp takes one primal and one tangent of the same type; for several arguments write jvp(f, "
                "std::tuple{a, b}, std::tuple{da, db})");
  return detail::Refused();
}

// [value, pullback]. pullback(cotangent) gives a tuple with one entry for each argument, as often as it is called.
template <class F = detail::UnaryFunction, class... Args>
auto vjp(const F& f, const Args&... args) {
  return detail::value_and_linear_map<Pullback>("vjp", f, args...);
}

// [value, pushforward]. pushforward(tangents...) is the jvp, without running f again.
template <class F = detail::UnaryFunction, class... Args>
auto linearize(const F& f, const Args&... args) {
  return detail::value_and_linear_map<Pushforward>("linearize", f, args...);
}

// The Hessian of f at x times v, without forming the Hessian.
template <class F = detail::UnaryFunction, class X>
auto hvp(const F& f, const X& x, const std::type_identity_t<detail::Owned<X>>& v) {
  if constexpr (detail::Selection<>::require<detail::Outputs::OneTensor, F, X>()) {
    const auto gradient = [&f](const detail::Owned<X>& at) {
      auto out = detail::value_and_gradient<detail::Selection<>>("hvp", nullptr, f, at);
      return detail::keep_aux(out.first, std::move(out.second));
    };
    auto out = detail::value_and_tangent("hvp", gradient, detail::owned(x), v);
    return detail::keep_aux(out.first, std::move(out.second));
  } else {
    return detail::Refused();
  }
}

template <class F, class X, class... Rest>
  requires(!detail::PointAndDirection<X, Rest...>)
auto hvp(const F& /*f*/, const X& /*x*/, const Rest&... /*rest*/) {
  static_assert(detail::never<F>,
                "lamina: hvp takes one x and one v of the same type; let f capture what else it needs");
  return detail::Refused();
}

}  // namespace lamina
