#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "lamina/detail/flattened.hpp"
#include "lamina/real.hpp"

namespace lamina {

struct BranchOptions {
  // More ways through the function than this is a TransformError.
  std::int64_t max_paths = 64;
};

namespace detail {

TensorList flat_branches(FunctionRef<TensorList()> f, const BranchOptions& options);
[[noreturn]] void fail_different_paths();

}  // namespace detail

// f, but C++ may branch on a Bool in it even under vmap and jit. There f runs once for each way through its branches,
// and cond merges the results. So f must be pure, and return the same structure and types on every path.
template <class F>
auto branches(F f, const BranchOptions& options = {}) {
  return [f = detail::copyable(std::move(f)), options](const auto&... args) {
    using Result = decltype(detail::call(f, args...));
    static_assert(detail::HoldsTensors<Result>,
                  "lamina: the function of branches must return a Tensor, or a tree of them; use lm::pack for Reals");
    std::optional<Result> first;
    const auto path = [&] {
      const Result result = detail::call(f, args...);
      if (!first) first.emplace(detail::without_leaves(result));
      else if (!detail::same_tree(result, *first, detail::SameValue())) detail::fail_different_paths();
      return detail::leaves_of(result);
    };
    const detail::TensorList leaves = detail::flat_branches(path, options);
    return detail::with_leaves(*first, leaves);
  };
}

}  // namespace lamina
