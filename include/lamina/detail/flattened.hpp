#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

#include "lamina/detail/constants.hpp"
#include "lamina/detail/factory.hpp"
#include "lamina/detail/flat_transforms.hpp"
#include "lamina/detail/misuse.hpp"
#include "lamina/detail/tree_traversal.hpp"
#include "lamina/transforms/with_aux.hpp"

// The user's function on trees, as a function on flat lists.
namespace lamina::detail {

// A callable that can be copied, even if f cannot.
template <class F>
auto copyable(F f) {
  if constexpr (std::copy_constructible<F>) return f;
  else
    return [shared = std::make_shared<const F>(std::move(f))](
               const auto&... args) -> std::invoke_result_t<const F&, decltype(args)...> { return (*shared)(args...); };
}

// f(args...), as a tree that owns its contents.
template <class F, class... Args>
auto call(const F& f, const Args&... args) {
  return owned(f(args...));
}

// f of the arguments with their tensors replaced. Those that hold none are passed on without a copy.
template <class F, class... Args>
auto call_with_leaves(const F& f, const TensorList& leaves, const Args&... args) {
  [[maybe_unused]] const Tensor* next = leaves.data();
  [[maybe_unused]] const auto replace = [&]<class T>(const T& argument) -> decltype(auto) {
    if constexpr (HoldsTensors<T>) return take_leaves(argument, next);
    else return argument;
  };
  const std::tuple<decltype(replace(args))...> replaced{replace(args)...};  // Braces, for the order of evaluation.
  return std::apply([&](const auto&... each) { return detail::call(f, each...); }, replaced);
}

// f as a function of the leaves of these arguments. It remembers the structure of the result.
template <class F, class... Args>
class OnArguments {
 public:
  using Result = decltype(call_with_leaves(std::declval<const F&>(), {}, std::declval<const Args&>()...));

  explicit OnArguments(const F& f, const Args&... args) : f_(f), args_(args...) {}

  TensorList operator()(const TensorList& leaves) const {
    const auto call_f = [&](const Args&... args) { return call_with_leaves(f_, leaves, args...); };
    return leaves_of(structure_.emplace(std::apply(call_f, args_)));
  }
  // Takes the structure from a result that a rule computed in place of f.
  void remember(const char* transform, const Result& value) const {
    if (structure_) require_same_structure(transform, "the rule's value", value, "the function's", *structure_);
    else structure_.emplace(value);
  }
  Result result(const TensorList& leaves) const { return with_leaves(*structure_, leaves); }

 private:
  const F& f_;
  std::tuple<const Args&...> args_;
  mutable std::optional<Result> structure_;
};

// A derivative, with the aux of the result that it came from.
template <class T, class Derivative>
Derivative keep_aux(T& /*result*/, Derivative derivative) {
  return derivative;
}
template <class Value, class Aux, class Derivative>
WithAux<Derivative, Aux> keep_aux(WithAux<Value, Aux>& result, Derivative derivative) {
  return {std::move(derivative), std::move(result.aux)};
}

template <class T>
FlatResult flatten_result(const T& result) {
  return {leaves_of(result)};
}
template <class Value, class Aux>
FlatResult flatten_result(const WithAux<Value, Aux>& result) {
  return {leaves_of(result.value), leaves_of(result.aux)};
}

// A function of one tree, which is to be differentiated at x. It remembers the structure of its last result.
template <class F, class X>
class Flattened {
 public:
  using Result = decltype(detail::call(std::declval<const F&>(), std::declval<const Owned<X>&>()));
  using Value = Differentiated<Result>;

  Flattened(const F& f, const X& x) : f_(f), x_(x) {}

  FlatResult operator()(const TensorList& leaves) const {
    return flatten_result(result_.emplace(detail::call(f_, with_leaves(x_, leaves))));
  }

  Result result(FlatResult& flat) const {
    flat.values.append(flat.aux);
    return with_leaves(*result_, flat.values);
  }
  const Value& value_structure() const { return differentiated_part(*result_); }

 private:
  const F& f_;
  const X& x_;
  mutable std::optional<Result> result_;
};

// The arguments at positions I as one tree: the argument itself, or a tuple if there are several.
template <std::size_t... I>
struct Selection {
  static constexpr std::array<std::size_t, sizeof...(I)> positions{I...};

  static constexpr std::size_t place_of(std::size_t argument) {
    return static_cast<std::size_t>(std::ranges::find(positions, argument) - positions.begin());
  }

  template <Outputs outputs, class F, class... Args>
  static constexpr bool require() {
    if constexpr (((I >= sizeof...(Args)) || ...))
      static_assert(never<F>, "lamina: there is no argument at the position to differentiate; the first is 0");
    else if constexpr ((place_of(I) + ...) != sizeof...(I) * (sizeof...(I) - 1) / 2)
      static_assert(never<F>, "lamina: a position to differentiate is listed twice");
    else if constexpr (require_tensors_to_differentiate<std::tuple_element_t<I, std::tuple<Args...>>...>())
      return require_call<outputs, F, Args...>(std::index_sequence_for<Args...>());
    return false;
  }

  template <class... Args>
  static decltype(auto) from(const Args&... args) {
    if constexpr (sizeof...(I) == 1) return std::get<I...>(std::tie(args...));
    else return std::tie(std::get<I>(std::tie(args...))...);
  }

  // f as a function of that tree, with the other arguments fixed.
  template <class F, class... Args>
  static auto as_unary(const F& f, const Args&... args) {
    return [&f, all = std::tie(args...)](const auto& selected) {
      return [&]<std::size_t... J>(std::index_sequence<J...>) {
        return detail::call(f, pick<J>(selected, all)...);
      }(std::index_sequence_for<Args...>());
    };
  }

 private:
  template <Outputs outputs, class F, class... Args, std::size_t... J>
  static constexpr bool require_call(std::index_sequence<J...> /*all*/) {
    return require_differentiable<outputs, F, std::conditional_t<(place_of(J) < sizeof...(I)), Owned<Args>, Args>...>();
  }

  template <std::size_t J, class Selected, class All>
  static const auto& pick(const Selected& selected, const All& all) {
    if constexpr (place_of(J) == sizeof...(I)) return std::get<J>(all);
    else if constexpr (sizeof...(I) == 1) return selected;
    else return std::get<place_of(J)>(selected);
  }
};

template <>
struct Selection<> : Selection<0> {};

// Whether a result differs only in its tensors from the first one, which this remembers.
template <class Result>
bool matches_first(const Result& result, std::optional<Result>& first) {
  if (first) return same_tree(result, *first, SameValue());
  first.emplace(without_leaves(result));
  return true;
}

// f as a function of the tuple of its arguments.
template <class F>
auto on_tuple(const F& f) {
  return [&f](const auto& arguments) {
    return std::apply([&](const auto&... each) { return detail::call(f, each...); }, arguments);
  };
}

}  // namespace lamina::detail
