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

struct IsEmpty {
  template <class T>
  static constexpr bool holds() {
    return std::is_empty_v<T>;
  }
};

template <class Carry>
constexpr bool require_carry() {
  constexpr bool holds_only_tensors = holds_for_other_values<IsEmpty, Carry>();
  static_assert(holds_only_tensors,
                "lamina: a loop's carry may hold only tensors; write lm::tensor(0) for a counter, give a struct "
                "LAMINA_FIELDS, and capture what does not change");
  return holds_only_tensors;
}

template <class Carry, class Returned>
constexpr bool require_same_carry() {
  constexpr bool is_same = std::convertible_to<const Owned<Returned>&, Carry>;
  static_assert(is_same, "lamina: a loop's body must return a carry of the type that it started with");
  return is_same;
}

template <class Body, class Carry, class X>
constexpr bool require_scan() {
  if constexpr (!require_carry<Carry>()) return false;  // NOLINT(bugprone-branch-clone)
  else if constexpr (!HoldsTensors<X>)
    static_assert(never<Body>, "lamina: scan steps along tensors, or takes an integer length; write lm::tensor(xs)");
  else if constexpr (!Callable<Body, Carry, X>)
    static_assert(never<Body>,
                  "lamina: the body of scan must take (const Carry&, const Tensor& x), or a tree for x, and not be "
                  "mutable; with a length, x is the step number");
  else if constexpr (!require_traceable<Body, Carry, X>()) return false;
  else if constexpr (!Pair<ReturnedBy<Body, Carry, X>>)
    static_assert(never<Body>, "lamina: the body of scan must return std::pair{carry, y}; y may be lm::none");
  else return require_same_carry<Carry, std::tuple_element_t<0, ReturnedBy<Body, Carry, X>>>();
  return false;
}

template <class Test, class Body, class Carry>
constexpr bool require_while_loop() {
  if constexpr (!require_carry<Carry>()) return false;
  else if constexpr (!Callable<Test, Carry> || !Callable<Body, Carry>)
    static_assert(never<Body>,
                  "lamina: the test and the body of while_loop must each take the whole carry as one const argument, "
                  "and not be mutable");
  else if constexpr (tree_kind<ReturnedBy<Test, Carry>> != TreeKind::Leaf)
    static_assert(never<Test>, "lamina: the test of while_loop must return a bool Tensor; leave out item()");
  else if constexpr (require_callable<Body, Carry>()) return require_same_carry<Carry, ReturnedBy<Body, Carry>>();
  return false;
}

template <class IfTrue, class IfFalse, class... Operands>
constexpr bool require_cond() {
  if constexpr (std::same_as<IfTrue, Tensor> || std::same_as<IfFalse, Tensor> || !Callable<IfTrue, Operands...> ||
                !Callable<IfFalse, Operands...>)
    static_assert(never<IfTrue>,
                  "lamina: each branch of cond must be a const function of the operands, as in cond(p, [&] { return x; "
                  "}, ...); to choose between tensors, use where");
  else if constexpr (!require_callable<IfTrue, Operands...>()) return false;  // NOLINT(bugprone-branch-clone)
  else if constexpr (!require_callable<IfFalse, Operands...>()) return false;
  else if constexpr (!std::convertible_to<Owned<ReturnedBy<IfFalse, Operands...>>,
                                          Owned<ReturnedBy<IfTrue, Operands...>>>)
    static_assert(never<IfTrue>,
                  "lamina: the branches of cond must return one type; write lm::tensor(0.0) for a number");
  else return require_of_other_values<IsComparable, Owned<ReturnedBy<IfTrue, Operands...>>>();
  return false;
}

// The leaves of what a loop's body returned as its carry.
template <class Carry, class Returned>
TensorList new_carry(const char* transform, const Carry& init, const Returned& returned) {
  const Owned<Carry>& carry = returned;
  require_same_structure(transform, "the new carry", carry, "the initial one", init);
  return leaves_of(carry);
}

template <class Body, class Carry, class X>
auto scan_tree(const Body& body, const Carry& init, const X& x, const TensorList& sequences,
               std::optional<std::int64_t> length, const ScanOptions& options) {
  using Step = decltype(detail::call(body, with_leaves(init, {}), with_leaves(x, {})));
  using Y = std::tuple_element_t<1, Step>;
  std::optional<Skeleton<Y>> first_y;  // Wrapped, since y may be `none`, which no optional can hold.
  const auto step = [&](const TensorList& carry, const TensorList& row) {
    const Step result = detail::call(body, with_leaves(init, carry), with_leaves(x, row));
    if (first_y)
      require_same_structure("scan", "the y of a later step", std::get<1>(result), "the first one", first_y->tree);
    else first_y.emplace(Skeleton<Y>{without_leaves(std::get<1>(result))});
    TensorList leaves = new_carry("scan", init, std::get<0>(result));
    for (Tensor& y : leaves_of(std::get<1>(result))) leaves.push_back(std::move(y));
    return leaves;
  };
  const TensorList leaves = flat_scan(step, leaves_of(init), sequences, length, options);
  return with_leaves(std::pair<const Carry&, const Y&>(init, first_y->tree), leaves);
}

}  // namespace detail

// if_true(operands...) or if_false(operands...), as a one-element bool tensor says.
template <class IfTrue, class IfFalse, class... Operands>
auto cond(const Tensor& predicate, const IfTrue& if_true, const IfFalse& if_false, const Operands&... operands) {
  if constexpr (detail::require_cond<IfTrue, IfFalse, Operands...>()) {
    using Result = decltype(detail::call(if_true, operands...));
    std::optional<Result> first;
    const auto branch = [&](bool which) {
      const Result result = which ? detail::call(if_true, operands...) : Result(detail::call(if_false, operands...));
      if (!detail::matches_first(result, first))
        detail::fail_different_branches("they differ in structure, or in a value that is not a tensor");
      return detail::leaves_of(result);
    };
    const detail::TensorList leaves = detail::flat_cond(predicate, branch);
    return detail::with_leaves(*first, leaves);
  } else {
    return detail::Refused();
  }
}

// Steps along the first dim of xs. body(carry, x) returns std::pair{carry, y}; the result is [carry, stacked ys].
// With nothing to stack, let y be `none`.
template <class Body, class Carry, class Xs>
  requires(!std::convertible_to<Xs, Dim>)
auto scan(const Body& body, const Carry& init, const Xs& xs, const ScanOptions& options = {}) {
  if constexpr (detail::require_scan<Body, detail::Owned<Carry>, detail::Owned<Xs>>())
    return detail::scan_tree(body, init, xs, detail::leaves_of(xs), none, options);
  else return detail::Refused();
}

// The same for a number of steps. x is the step number, a 0-d int64 tensor.
template <class Body, class Carry>
auto scan(const Body& body, const Carry& init, Dim length, const ScanOptions& options = {}) {
  if constexpr (detail::require_scan<Body, detail::Owned<Carry>, Tensor>())
    return detail::scan_tree(body, init, Tensor(), {}, length, options);
  else return detail::Refused();
}

// while (test(carry)) carry = body(carry);
template <class Test, class Body, class Carry>
detail::Owned<Carry> while_loop(const Test& test, const Body& body, const Carry& init,
                                const WhileOptions& options = {}) {
  if constexpr (detail::require_while_loop<Test, Body, detail::Owned<Carry>>()) {
    const auto flat_test = [&](const detail::TensorList& carry) {
      return detail::call(test, detail::with_leaves(init, carry));
    };
    const auto flat_body = [&](const detail::TensorList& carry) {
      return detail::new_carry("while_loop", init, detail::call(body, detail::with_leaves(init, carry)));
    };
    return detail::with_leaves(init, detail::flat_while_loop(flat_test, flat_body, detail::leaves_of(init), options));
  } else {
    return detail::owned(init);
  }
}

// f, except that reverse mode keeps only its arguments and runs it again, trading time for memory.
template <class F = detail::UnaryFunction>
auto checkpoint(F f) {
  return detail::transform_of<F>([f = detail::copyable(std::move(f))]<class... Args>(const Args&... args) {
    if constexpr (detail::require_traceable<F, Args...>()) {
      const detail::OnArguments flat(f, args...);
      return flat.result(detail::flat_checkpoint(flat, detail::leaves_of(args...)));
    } else {
      return detail::Refused();
    }
  });
}

}  // namespace lamina
