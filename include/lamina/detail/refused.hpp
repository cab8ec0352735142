#pragma once

#include <concepts>
#include <cstddef>
#include <tuple>
#include <type_traits>

#include "lamina/detail/tree_traversal.hpp"

namespace lamina::detail {

// What a call gives once a static_assert has failed. It passes for a tensor, a tree, a pair or a function, so that the
// code which uses it adds no errors to the first.
struct Refused : Tensor {
  Refused() = default;
  Refused(const Tensor& leaf);

  template <class T>
    requires(HoldsTensors<T> && !std::derived_from<T, Tensor>)
  operator T() const;
  template <std::size_t>
  Refused get() const;
  Refused operator()(const auto&... args) const;

  static const Refused first, second;
};

template <>
struct Tree<Refused> : Tree<Tensor> {
  template <class Leaf>
  using With = Refused;
};

}  // namespace lamina::detail

template <>
struct std::tuple_size<lamina::detail::Refused> : std::integral_constant<std::size_t, 2> {};
template <std::size_t I>
struct std::tuple_element<I, lamina::detail::Refused> : std::type_identity<lamina::detail::Refused> {};
