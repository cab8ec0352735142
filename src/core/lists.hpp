#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <functional>
#include <vector>

#include "src/core/inputs.hpp"

// List algorithms on tensors, types and flags.
namespace lamina::detail {

using Flags = std::vector<bool>;

template <class List>
List part_of(const List& list, std::size_t first, std::size_t last) {
  return List(list.begin() + static_cast<std::ptrdiff_t>(first), list.begin() + static_cast<std::ptrdiff_t>(last));
}
template <class List>
List part_of(const List& list, std::size_t first) {
  return part_of(list, first, list.size());
}

// Consecutive parts of the given sizes, and then the rest.
template <class List, std::same_as<std::size_t>... Sizes>
std::array<List, sizeof...(Sizes) + 1> parts_of(const List& list, Sizes... sizes) {
  std::size_t end = 0;
  const auto next = [&](std::size_t size) {
    end += size;
    return part_of(list, end - size, end);
  };
  return {next(sizes)..., part_of(list, end)};
}

template <class List, class... Lists>
List chain(List first, const Lists&... rest) {
  [[maybe_unused]] const auto append = [&](const auto& list) {
    for (const auto& item : list) first.push_back(item);
  };
  (append(rest), ...);
  return first;
}

// What `f`, which may be a pointer to a member, gives for each item.
template <class List, class Items, class F>
List list_of(const Items& items, const F& f) {
  List list;
  // NOLINTNEXTLINE(performance-inefficient-vector-operation): the lists are short, and not all can reserve.
  for (const auto& item : items) list.push_back(std::invoke(f, item));
  return list;
}

// The items whose flag has the given value.
template <class List>
List flagged(const List& list, const Flags& flags, bool value = true) {
  List items;
  for (std::size_t i = 0; i < flags.size(); ++i)
    if (flags[i] == value) items.push_back(list[i]);
  return items;
}

// The inverse: takes the next of `set` where the flag is set, and the next of `clear` elsewhere.
template <class List>
List interleave(const Flags& flags, const List& set, const List& clear) {
  List items;
  auto next_set = set.begin();
  auto next_clear = clear.begin();
  for (const bool flag : flags) items.push_back(flag ? *next_set++ : *next_clear++);
  return items;
}

inline std::size_t count_set(const Flags& flags, std::size_t first, std::size_t last) {
  return std::count(flags.begin() + static_cast<std::ptrdiff_t>(first),
                    flags.begin() + static_cast<std::ptrdiff_t>(last), true);
}
inline std::size_t count_set(const Flags& flags) { return count_set(flags, 0, flags.size()); }

// The second list may be shorter.
inline Flags either(Flags flags, const Flags& others) {
  for (std::size_t i = 0; i < others.size(); ++i) flags[i] = flags[i] || others[i];
  return flags;
}

inline Flags both(Flags flags, const Flags& others) {
  for (std::size_t i = 0; i < flags.size(); ++i) flags[i] = flags[i] && others[i];
  return flags;
}

inline TensorList copies_of(const Inputs& tensors) { return {tensors.begin(), tensors.end()}; }

inline std::vector<TensorType> types_of(const Inputs& tensors) {
  std::vector<TensorType> types;
  types.reserve(tensors.size());
  for (const Tensor& tensor : tensors) types.push_back(type_of(tensor));
  return types;
}

}  // namespace lamina::detail
