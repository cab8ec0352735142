#pragma once

#include <optional>
#include <tuple>
#include <utility>

#include "lamina/detail/flat_control.hpp"
#include "lamina/detail/flattened.hpp"

// A rule serves the other mode too if it is linear and built from lamina's ops. Pass what is being transformed as an
// argument: a rule may not capture it.
namespace lamina {

// f, differentiated by rule(primals, tangents). Both are tuples, and it returns std::pair{value, tangent}. An undefined
// Tensor in the tangent means zeros.
template <class F, class Rule>
auto custom_jvp(F f, Rule rule) {
  return [f = detail::copyable(std::move(f)), rule = detail::copyable(std::move(rule))](const auto&... args) {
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
  };
}

// f, differentiated by two functions. forward(args...) returns std::pair{value, saved}, and backward(saved, cotangent)
// a tuple with one entry for each argument, in which an undefined Tensor means zeros.
template <class F, class Forward, class Backward>
auto custom_vjp(F f, Forward forward, Backward backward) {
  return [f = detail::copyable(std::move(f)), forward = detail::copyable(std::move(forward)),
          backward = detail::copyable(std::move(backward))](const auto&... args) {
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
  };
}

// Opaque C++ code, which always gets concrete tensors: once for each example under vmap, and on every call under jit.
// Its result has the structure, shapes and dtypes of result_like. A recording keeps a copy of `code`.
template <class Code, class ResultLike>
auto external(Code code, const ResultLike& result_like) {
  return
      [code = std::make_shared<const Code>(std::move(code)), like = detail::owned(result_like)](const auto&... args) {
        auto flat = [code, arguments = detail::without_leaves(std::tie(args...)),
                     structure = detail::without_leaves(like)](const detail::TensorList& leaves) {
          const detail::Owned<ResultLike> result = detail::on_tuple(*code)(detail::with_leaves(arguments, leaves));
          detail::require_same_structure("external", "the result", result, "result_like", structure);
          return detail::leaves_of(result);
        };
        return detail::with_leaves(
            like, detail::flat_external(std::move(flat), detail::leaves_of(like), detail::leaves_of(args...)));
      };
}

}  // namespace lamina
