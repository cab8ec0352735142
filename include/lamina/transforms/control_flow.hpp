#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

#include "lamina/detail/flat_control.hpp"
#include "lamina/detail/flattened.hpp"

// Branches and loops that also work on batched and recorded tensors. Their functions may capture any tensor.
namespace lamina {
namespace detail {

// Whether a tree holds nothing that would pass through a recorded loop unchanged. `Seen` stops at a recursive struct.
template <class T, class... Seen>
constexpr bool holds_only_tensors() {
  if constexpr (tree_kind<T> == TreeKind::Leaf || (std::same_as<T, Seen> || ...)) {
    return true;
  } else if constexpr (tree_kind<T> == TreeKind::Opaque) {
    return std::is_empty_v<T>;
  } else if constexpr (tree_kind<T> == TreeKind::Struct) {
    return holds_only_tensors<Owned<decltype(std::declval<const T&>().lamina_fields())>, T, Seen...>();
  } else if constexpr (tree_kind<T> == TreeKind::Tuple) {
    return []<std::size_t... I>(std::index_sequence<I...>) {
      return (holds_only_tensors<std::tuple_element_t<I, T>, Seen...>() && ...);
    }(std::make_index_sequence<std::tuple_size_v<T>>());
  } else if constexpr (tree_kind<T> == TreeKind::Map) {
    return holds_only_tensors<typename T::mapped_type, Seen...>();
  } else {
    return holds_only_tensors<typename T::value_type, Seen...>();
  }
}

// The leaves of what a loop's body returned as its carry.
template <class Carry, class Returned>
TensorList new_carry(const char* transform, const Carry& init, const Returned& returned) {
  static_assert(holds_only_tensors<Owned<Carry>>(),
                "lamina: a loop's carry may hold only tensors; write lm::tensor(0) for a counter, and capture what "
                "does not change");
  static_assert(std::convertible_to<const Returned&, Owned<Carry>>,
                "lamina: a loop's body must return a carry of the type that it started with");
  const Owned<Carry>& carry = returned;
  require_same_structure(transform, "the new carry", carry, "the initial one", init);
  return leaves_of(carry);
}

template <class Body, class Carry, class X>
auto scan_tree(const Body& body, const Carry& init, const X& x, const TensorList& sequences,
               std::optional<std::int64_t> length) {
  using Step = decltype(detail::call(body, with_leaves(init, {}), with_leaves(x, {})));
  static_assert(
      requires { requires std::tuple_size<Step>::value == 2; },
      "lamina: the body of scan must return std::pair{carry, y}");
  using Y = std::tuple_element_t<1, Step>;
  std::optional<Skeleton<Y>> first_y;  // Wrapped, since y may be `none`, which no optional can hold.
  const auto step = [&](const TensorList& carry, const TensorList& row) {
    const Step result = detail::call(body, with_leaves(init, carry), with_leaves(x, row));
    if (first_y)
      require_same_structure("scan", "the y of a later step", std::get<1>(result), "the first one", first_y->tree);
    else first_y.emplace(Skeleton<Y>{without_leaves(std::get<1>(result))});
    TensorList leaves = new_carry("scan", init, std::get<0>(result));
    append_leaves(std::get<1>(result), leaves);
    return leaves;
  };
  const TensorList leaves = flat_scan(step, leaves_of(init), sequences, length);
  return with_leaves(std::pair<const Carry&, const Y&>(init, first_y->tree), leaves);
}

}  // namespace detail

// if_true(operands...) or if_false(operands...), as a one-element bool tensor says.
template <class IfTrue, class IfFalse, class... Operands>
auto cond(const Tensor& predicate, const IfTrue& if_true, const IfFalse& if_false, const Operands&... operands) {
  using Result = decltype(detail::call(if_true, operands...));
  static_assert(std::convertible_to<decltype(detail::call(if_false, operands...)), Result>,
                "lamina: the branches of cond must return one type");
  std::optional<Result> first;
  const auto branch = [&](bool which) {
    const Result result = which ? detail::call(if_true, operands...) : Result(detail::call(if_false, operands...));
    if (!first) first.emplace(detail::without_leaves(result));
    else if (!detail::same_tree(result, *first, detail::SameValue()))
      detail::fail_different_branches("they differ in structure, or in a value that is not a tensor");
    return detail::leaves_of(result);
  };
  const detail::TensorList leaves = detail::flat_cond(predicate, branch);
  return detail::with_leaves(*first, leaves);
}

// Steps along the first dim of xs. body(carry, x) returns std::pair{carry, y}; the result is [carry, stacked ys].
// With nothing to stack, let y be `none`.
template <class Body, class Carry, detail::HoldsTensors Xs>
auto scan(const Body& body, const Carry& init, const Xs& xs) {
  return detail::scan_tree(body, init, xs, detail::leaves_of(xs), none);
}

// The same for a number of steps. x is the step number, a 0-d int64 tensor.
template <class Body, class Carry>
auto scan(const Body& body, const Carry& init, Dim length) {
  return detail::scan_tree(body, init, Tensor(), {}, length);
}

// while (test(carry)) carry = body(carry);
template <class Test, class Body, class Carry>
detail::Owned<Carry> while_loop(const Test& test, const Body& body, const Carry& init,
                                const WhileOptions& options = {}) {
  static_assert(std::same_as<decltype(detail::call(test, detail::owned(init))), Tensor>,
                "lamina: the test of while_loop must return a bool Tensor");
  const auto flat_test = [&](const detail::TensorList& carry) {
    return detail::call(test, detail::with_leaves(init, carry));
  };
  const auto flat_body = [&](const detail::TensorList& carry) {
    return detail::new_carry("while_loop", init, detail::call(body, detail::with_leaves(init, carry)));
  };
  return detail::with_leaves(init, detail::flat_while_loop(flat_test, flat_body, detail::leaves_of(init), options));
}

// f, except that reverse mode keeps only its arguments and runs it again, trading time for memory.
template <class F>
auto checkpoint(F f) {
  return [f = detail::copyable(std::move(f))](const auto&... args) {
    const detail::OnArguments flat(f, args...);
    return flat.result(detail::flat_checkpoint(flat, detail::leaves_of(args...)));
  };
}

}  // namespace lamina
