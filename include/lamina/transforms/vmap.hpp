#pragma once

#include <cstddef>
#include <optional>
#include <tuple>
#include <utility>

#include "lamina/detail/flattened.hpp"

namespace lamina {
namespace detail {

// A tree's leaves, counted for each child of its root.
template <class T>
PartedLeaves parted_leaves(const T& tree) {
  PartedLeaves parted;
  const auto add_part = [&](const auto& part, const auto&) {
    const std::size_t before = parted.leaves.size();
    append_leaves(part, parted.leaves);
    parted.counts.push_back(parted.leaves.size() - before);
  };
  if constexpr (tree_kind<T> == TreeKind::Leaf || tree_kind<T> == TreeKind::Opaque) add_part(tree, none);
  else for_each_child(tree, add_part);
  return parted;
}

template <class F, class... Args>
constexpr bool require_vmap() {
  if constexpr ((HoldsTensors<Args> || ...)) return require_traceable<F, Args...>();
  else
    static_assert(never<F>,
                  "lamina: vmap needs an argument that holds a Tensor; write lm::tensor(x) for a std::vector and "
                  "lm::from_eigen(x) for a matrix, and give a struct LAMINA_FIELDS");
  return false;
}

template <class F, class... Args>
auto map_examples(const VmapOptions& options, const Ranks* ranks, const F& f, const Args&... args) {
  if constexpr (require_vmap<F, Args...>()) {
    std::optional<decltype(call_with_leaves(f, {}, args...))> result;
    const auto flat = [&](const TensorList& leaves) {
      return parted_leaves(result.emplace(call_with_leaves(f, leaves, args...)));
    };
    const auto name_of_leaf = [&](std::size_t leaf) { return leaf_paths(std::tie(args...))[leaf].substr(1); };
    const TensorList leaves = flat_vmap(flat, parted_leaves(std::tie(args...)), options, name_of_leaf, ranks);
    return with_leaves(*result, leaves);
  } else {
    return Refused();
  }
}

}  // namespace detail

// f applied to each example, with the results stacked, though f runs once for all of them.
template <class F = detail::UnaryFunction>
auto vmap(F f, VmapOptions options = {}) {
  return detail::transform_of<F>(
      [f = detail::copyable(std::move(f)), options = std::move(options)](const auto&... args) {
        return detail::map_examples(options, nullptr, f, args...);
      });
}

}  // namespace lamina
