#pragma once

#include <concepts>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>

#include "lamina/detail/flat_control.hpp"
#include "lamina/detail/flattened.hpp"

// A rule serves the other mode too if it is linear and built from lamina's ops. Pass what is being transformed as an
// argument: a rule may not capture it.
namespace lamina {
namespace detail {

template <class F, class Rule, class... Args>
constexpr bool require_custom_jvp() {
  if constexpr (require_callable<F, Passed<Args>...>()) {
    using Result = Owned<ReturnedBy<F, Passed<Args>...>>;
    using All = std::tuple<Owned<Args>...>;
    if constexpr (!Callable<Rule, All, All>)
      static_assert(never<Rule>,
                    "lamina: the rule of custom_jvp must take (const auto& primals, const auto& tangents), which are "
                    "tuples even for one argument");
    else if constexpr (!require_callable<Rule, All, All>()) return false;
    else if constexpr (!std::convertible_to<Owned<ReturnedBy<Rule, All, All>>, std::pair<Result, Result>>)
      static_assert(
          never<Rule>,
          "lamina: the rule of custom_jvp must return std::pair{value, tangent}, both of the function's type");
    else return true;
  }
  return false;
}

template <class Backward, class Result, class Forwarded>
constexpr bool require_backward() {
  using Saved = std::tuple_element_t<1, Forwarded>;
  if constexpr (!std::constructible_from<std::pair<Result, Saved>, Forwarded>)
    static_assert(never<Backward>,
                  "lamina: the forward of custom_vjp must return std::pair{value, saved}, with the function's value");
  else if constexpr (!Callable<Backward, Saved, Result>)
    static_assert(never<Backward>,
                  "lamina: the backward of custom_vjp must take (const auto& saved, const auto& cotangent)");
  else if constexpr (!HoldsTensors<ReturnedBy<Backward, Saved, Result>>)
    static_assert(never<Backward>,
                  "lamina: the backward of custom_vjp must return a std::tuple with a Tensor for each argument");
  else return true;
  return false;
}

template <class F, class Forward, class Backward, class... Args>
constexpr bool require_custom_vjp() {
  if constexpr (!require_callable<F, Args...>()) return false;  // NOLINT(bugprone-branch-clone)
  else if constexpr (!Callable<Forward, Args...>)
    static_assert(never<Forward>, "lamina: the forward of custom_vjp must take the same arguments as the function");
  else if constexpr (!require_callable<Forward, Args...>()) return false;
  else if constexpr (!Pair<ReturnedBy<Forward, Args...>>)
    static_assert(never<Forward>,
                  "lamina: the forward of custom_vjp must return std::pair{value, saved}; saved may be lm::none");
  else return require_backward<Backward, Owned<ReturnedBy<F, Args...>>, Owned<ReturnedBy<Forward, Args...>>>();
  return false;
}

template <class Code, class Result, class... Args>
constexpr bool require_external() {
  if constexpr (!require_callable<Code, Args...>()) return false;
  else if constexpr (!std::convertible_to<Owned<ReturnedBy<Code, Args...>>, Result>)
    static_assert(never<Code>,
                  "lamina: the code of external must return the type of result_like; write lm::tensor(y) for a number");
  else return true;
  return false;
}

}  // namespace detail

// f, differentiated by rule(primals, tangents). Both are tuples, and it returns std::pair{value, tangent}. An undefined
// Tensor in the tangent means zeros.
template <class F, class Rule>
auto custom_jvp(F f, Rule rule) {
  return [f = detail::copyable(std::move(f)),
          rule = detail::copyable(std::move(rule))]<class... Args>(const Args&... args) {
    if constexpr (detail::require_custom_jvp<F, Rule, Args...>()) {
      const detail::OnArguments flat(f, args...);
      const auto flat_rule = [&](const detail::TensorList& primals, const detail::TensorList& tangents) {
        using Result = typename decltype(flat)::Result;
        const auto like = std::tie(args...);
        const std::pair<Result, Result> out =
            detail::call(rule, detail::with_leaves(like, primals), detail::with_leaves(like, tangents));
        detail::require_same_structure("custom_jvp", "the rule's tangent", out.second, "its value", out.first);
        flat.remember("custom_jvp", out.first);
        return detail::leaves_of(out);
      };
      return flat.result(detail::flat_custom_jvp(flat, flat_rule, detail::leaves_of(args...)));
    } else {
      return detail::Refused();
    }
  };
}

// f, differentiated by two functions. forward(args...) returns std::pair{value, saved}, and backward(saved, cotangent)
// a tuple with one entry for each argument, in which an undefined Tensor means zeros.
template <class F, class Forward, class Backward>
auto custom_vjp(F f, Forward forward, Backward backward) {
  return [f = detail::copyable(std::move(f)), forward = detail::copyable(std::move(forward)),
          backward = detail::copyable(std::move(backward))]<class... Args>(const Args&... args) {
    if constexpr (detail::require_custom_vjp<F, Forward, Backward, detail::Passed<Args>...>()) {
      const detail::OnArguments flat(f, args...);
      using Saved = std::tuple_element_t<1, decltype(detail::call_with_leaves(forward, {}, args...))>;
      std::optional<std::pair<typename decltype(flat)::Result, Saved>> last;
      const auto flat_forward = [&](const detail::TensorList& primals) {
        flat.remember("custom_vjp", last.emplace(detail::call_with_leaves(forward, primals, args...)).first);
        return detail::leaves_of(last->first);
      };
      const auto flat_backward = [&](const detail::TensorList& cotangents) {
        return detail::leaves_of(detail::call(backward, last->second, detail::with_leaves(last->first, cotangents)));
      };
      return flat.result(detail::flat_custom_vjp(flat, flat_forward, flat_backward, detail::leaves_of(args...)));
    } else {
      return detail::Refused();
    }
  };
}

// Opaque C++ code, which always gets concrete tensors: once for each example under vmap, and on every call under jit.
// Its result has the structure, shapes and dtypes of result_like. A recording keeps a copy of `code`.
template <class Code, class ResultLike>
auto external(Code code, const ResultLike& result_like) {
  return [code = std::make_shared<const Code>(std::move(code)),
          like = detail::owned(result_like)]<class... Args>(const Args&... args) {
    if constexpr (detail::require_external<Code, detail::Owned<ResultLike>, detail::Owned<Args>...>()) {
      auto flat = [code, arguments = detail::without_leaves(std::tie(args...)),
                   structure = detail::without_leaves(like)](const detail::TensorList& leaves) {
        const detail::Owned<ResultLike> result = detail::on_tuple(*code)(detail::with_leaves(arguments, leaves));
        detail::require_same_structure("external", "the result", result, "result_like", structure);
        return detail::leaves_of(result);
      };
      return detail::with_leaves(
          like, detail::flat_external(std::move(flat), detail::leaves_of(like), detail::leaves_of(args...)));
    } else {
      return like;
    }
  };
}

}  // namespace lamina
