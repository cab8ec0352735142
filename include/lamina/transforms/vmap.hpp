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

}  // namespace detail

// f applied to each example, with the results stacked, though f runs once for all of them.
template <class F>
auto vmap(F f, VmapOptions options = {}) {
  return [f = detail::copyable(std::move(f)), options = std::move(options)](const auto&... args) {
    static_assert((detail::HoldsTensors<decltype(args)> || ...), "lamina: vmap needs an argument that holds a Tensor");
    std::optional<decltype(detail::call_with_leaves(f, {}, args...))> result;
    const auto flat = [&](const detail::TensorList& leaves) {
      return detail::parted_leaves(result.emplace(detail::call_with_leaves(f, leaves, args...)));
    };
    const auto name_of_leaf = [&](std::size_t leaf) {
      return detail::path_to_leaf(std::tie(args...), leaf)->substr(1);
    };
    const detail::TensorList leaves =
        detail::flat_vmap(flat, detail::parted_leaves(std::tie(args...)), options, name_of_leaf);
    return detail::with_leaves(*result, leaves);
  };
}

}  // namespace lamina
