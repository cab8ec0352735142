#pragma once

#include <concepts>
#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

#include "lamina/detail/refused.hpp"
#include "lamina/transforms/with_aux.hpp"

// The checks of types that the transforms share. A `require_` function fails at most one static_assert, and then
// returns false. Its caller asks it in an `if constexpr` before anything else, so a mistake is one error.
namespace lamina::detail {

template <class...>
inline constexpr bool never = false;

// The type that a transform's function is taken to have if its name is overloaded, or that of a template.
using UnaryFunction = Tensor (*)(const Tensor&);

template <class F, class... Args>
concept Callable = requires(const F& f, const Args&... args) { f(args...); };

template <class F, class... Args>
using ReturnedBy = Plain<decltype(std::declval<const F&>()(std::declval<const Args&>()...))>;

// What a function gets for an argument whose tensors a transform has replaced.
template <class T>
using Passed = std::conditional_t<HoldsTensors<T>, Owned<T>, T>;

template <class T>
// NOLINTNEXTLINE(modernize-type-traits): tuple_size_v would be a hard error.
concept Pair = std::tuple_size<T>::value == 2;

// Whether Check::holds<V>() for each type V in a tree that is not a tensor. `Seen` stops at a recursive struct.
template <class Check, class T, class... Seen>
constexpr bool holds_for_other_values() {
  if constexpr (tree_kind<T> == TreeKind::Leaf || (std::same_as<T, Seen> || ...)) {
    return true;
  } else if constexpr (tree_kind<T> == TreeKind::Opaque) {
    return Check::template holds<T>();
  } else if constexpr (tree_kind<T> == TreeKind::Struct) {
    require_every_field_listed<T>();
    return holds_for_other_values<Check, decltype(std::declval<const T&>().lamina_fields()), T, Seen...>();
  } else if constexpr (tree_kind<T> == TreeKind::Tuple) {
    return []<std::size_t... I>(std::index_sequence<I...>) {
      return (holds_for_other_values<Check, Plain<std::tuple_element_t<I, T>>, Seen...>() && ...);
    }(std::make_index_sequence<std::tuple_size_v<T>>());
  } else if constexpr (tree_kind<T> == TreeKind::Map) {
    return holds_for_other_values<Check, Plain<typename T::mapped_type>, Seen...>();
  } else {
    return holds_for_other_values<Check, Plain<typename T::value_type>, Seen...>();
  }
}

template <class Check, class... Trees>
constexpr bool require_of_other_values() {
  return (holds_for_other_values<Check, Plain<Trees>>() && ...);
}

// Says why f(args...) does not compile.
template <class F, class... Args>
constexpr void explain_bad_call() {
  if constexpr (std::is_invocable_v<F&, const Args&...> && std::is_class_v<F>)
    static_assert(never<F>,
                  "lamina: the function must not be mutable; make operator() const, and capture by reference");
  else if constexpr (std::is_invocable_v<const F&, Args&...> && !std::is_member_pointer_v<F>)
    static_assert(never<F>, "lamina: the function must take its arguments by value or const reference");
  else if constexpr (Callable<F, std::conditional_t<HoldsTensors<Args>, Args, Tensor>...>)
    static_assert(never<F>,
                  "lamina: the function takes a Tensor where it is given something else; write lm::tensor(x) for a "
                  "number or a std::vector, and lm::from_eigen(x) for a matrix");
  else if constexpr (Callable<F, std::conditional_t<std::same_as<Args, Tensor>, double, Args>...>)
    static_assert(never<F>,
                  "lamina: the function takes a number where it is given a Tensor; let it take const lm::Tensor&");
  else if constexpr (!std::is_class_v<F>)
    static_assert(never<F>,
                  "lamina: the function cannot be called with these arguments; wrap it in a lambda if it is an op, a "
                  "member, or has default arguments");
  else
    static_assert(never<F>,
                  "lamina: the function cannot be called with these arguments; give it one parameter for each, of the "
                  "same type");
}

// f(args...) gives a tree. A Refused has been explained already.
template <class F, class... Args>
constexpr bool require_callable() {
  if constexpr (!require_of_other_values<HidesNoTensors, Args...>()) return false;
  else if constexpr (!Callable<F, Args...>) explain_bad_call<F, Args...>();
  else if constexpr (std::is_void_v<ReturnedBy<F, Args...>>)
    static_assert(never<F>, "lamina: the function must return its result, but returns void");
  else if constexpr (!std::same_as<ReturnedBy<F, Args...>, Refused>)
    return require_of_other_values<HidesNoTensors, ReturnedBy<F, Args...>>();
  return false;
}

// A struct that starts with a tensor, but is not a tree.
struct IsNoUnlistedStruct {
  struct OnlyTensor {
    template <std::same_as<Tensor> T>
    operator T() const;
  };

  template <class T>
  static constexpr bool holds() {
    if constexpr (std::is_aggregate_v<T> && requires { T{OnlyTensor()}; })
      static_assert(never<T>, "lamina: the function returns a struct of tensors; give it LAMINA_FIELDS");
    else return true;
    return false;
  }
};

// The same for a function that is batched or recorded, where any tensor of the result that is not seen would escape.
template <class F, class... Args>
constexpr bool require_traceable() {
  if constexpr (require_callable<F, Passed<Args>...>())
    return require_of_other_values<IsNoUnlistedStruct, ReturnedBy<F, Passed<Args>...>>();
  return false;
}

template <class... Args>
constexpr bool require_tensors_to_differentiate() {
  static_assert((HoldsTensors<Args> && ...),
                "lamina: an argument that is differentiated must hold a Tensor; write lm::tensor(x) for a number or a "
                "std::vector and lm::from_eigen(x) for a matrix, and give a struct LAMINA_FIELDS");
  return (HoldsTensors<Args> && ...);
}

template <class Result>
using Differentiated = Plain<decltype(differentiated_part(std::declval<const Owned<Result>&>()))>;

enum class Outputs : bool { Tree, OneTensor };

template <Outputs outputs, class F, class... Args>
constexpr bool require_differentiable() {
  if constexpr (require_callable<F, Args...>()) {
    using Value = Differentiated<ReturnedBy<F, Args...>>;
    if constexpr (!HoldsTensors<Value>)
      static_assert(never<F>,
                    "lamina: a function that is differentiated must return a Tensor, or a tree of them; leave out "
                    "item(), use lm::pack for Reals, and give a struct LAMINA_FIELDS");
    else if constexpr (outputs == Outputs::OneTensor && tree_kind<Value> != TreeKind::Leaf)
      static_assert(never<F>,
                    "lamina: a gradient needs a function that returns one Tensor; return more with lm::with_aux, or "
                    "use jacrev");
    else return true;
  }
  return false;
}

// For what has been compiled already.
template <class... Args>
constexpr void require_tensor_arguments() {
  static_assert((HoldsTensors<Args> && ...),
                "lamina: each argument must hold a Tensor; write lm::tensor(x), or pass your own buffers to run");
}

}  // namespace lamina::detail
