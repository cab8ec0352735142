#pragma once

#include <concepts>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "lamina/detail/misuse.hpp"

// A tree is a Tensor, or a tuple, pair, array, vector, map, optional or LAMINA_FIELDS struct of trees. Any other value
// in it passes through unchanged.
namespace lamina {

// The tensors, depth first.
template <class Tree>
std::vector<Tensor> tree_leaves(const Tree& tree) {
  const detail::TensorList leaves = detail::tensors_of(tree);
  return {leaves.begin(), leaves.end()};
}

// The first tree with each tensor replaced by f of it and its counterparts in the others.
template <class F, class Tree, class... Others>
auto tree_map(const F& f, const Tree& tree, const Others&... others) {
  if constexpr (!(std::same_as<detail::Owned<Tree>, detail::Owned<Others>> && ...)) {
    static_assert(detail::never<F>, "lamina: the trees of tree_map must have one type");
    return detail::Refused();
  } else if constexpr (!detail::require_callable<F, Tensor, std::conditional_t<true, Tensor, Others>...>()) {
    return detail::Refused();
  } else {
    if (!(detail::same_tree(others, tree, detail::AnyContents()) && ...))
      detail::fail_structure("tree_map", "each tree", "the first");
    const auto counterparts = std::make_tuple(detail::tensors_of(others)...);
    std::size_t position = 0;
    const auto apply = [&](const Tensor& leaf) {
      [[maybe_unused]] const std::size_t i = position++;
      return std::apply([&](const auto&... lists) { return f(leaf, lists[i]...); }, counterparts);
    };
    return detail::map_leaves<std::invoke_result_t<decltype(apply), const Tensor&>>(tree, apply);
  }
}

namespace detail {

Tensor flat_ravel(const TensorList& leaves);
TensorList flat_unravel(const Tensor& flat, const std::vector<TensorType>& types);

}  // namespace detail

// All the elements as one vector of the highest dtype, and a function that turns such a vector back into a tree.
// A complex number is two elements.
template <class Tree>
auto ravel(const Tree& tree) {
  static_assert(detail::HoldsTensors<Tree>, "lamina: ravel needs a tree of tensors; give a struct LAMINA_FIELDS");
  const detail::TensorList leaves = detail::leaves_of(tree);
  Tensor flat = detail::flat_ravel(leaves);
  std::vector<detail::TensorType> types;
  for (const Tensor& leaf : leaves) types.push_back(detail::type_of(leaf));
  return std::pair(std::move(flat),
                   [skeleton = detail::without_leaves(tree), types = std::move(types)](const Tensor& vector) {
                     return detail::with_leaves(skeleton, detail::flat_unravel(vector, types));
                   });
}

}  // namespace lamina
