#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "lamina/detail/flattened.hpp"
#include "lamina/real.hpp"

namespace lamina {

struct BranchOptions {
  // More ways through the function than this is a TransformError. By default the limit is on the work of walking them.
  std::optional<std::int64_t> max_paths{};
  // The user's word that the branches affect each other only through Reals. Then there is no limit, and only a sample
  // of the paths is checked.
  bool independent = false;
};

namespace detail {

TensorList flat_branches(FunctionRef<TensorList()> f, const BranchOptions& options);
[[noreturn]] void fail_different_paths();

template <class F, class... Args>
constexpr bool require_branches() {
  if constexpr (!require_callable<F, Args...>()) return false;
  else if constexpr (!HoldsTensors<ReturnedBy<F, Args...>>)
    static_assert(never<F>,
                  "lamina: the function of branches must return a Tensor, or a tree of them; use lm::pack for Reals");
  else return require_of_other_values<IsComparable, Owned<ReturnedBy<F, Args...>>>();
  return false;
}

}  // namespace detail

// f, but C++ may branch on a Bool in it even under vmap and jit. There f runs once for each way through its branches,
// and the runs are merged where they rejoin. So f must be pure, and return the same structure and types on every path.
template <class F = detail::UnaryFunction>
auto branches(F f, const BranchOptions& options = {}) {
  return detail::transform_of<F>([f = detail::copyable(std::move(f)), options]<class... Args>(const Args&... args) {
    if constexpr (detail::require_branches<F, Args...>()) {
      std::optional<decltype(detail::call(f, args...))> first;
      const auto path = [&] {
        const auto result = detail::call(f, args...);
        if (!detail::matches_first(result, first)) detail::fail_different_paths();
        return detail::leaves_of(result);
      };
      const detail::TensorList leaves = detail::flat_branches(path, options);
      return detail::with_leaves(*first, leaves);
    } else {
      return detail::Refused();
    }
  });
}

}  // namespace lamina
