#pragma once

#include <algorithm>
#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

// What can be learnt of a struct's fields without their names, from the braced lists that it accepts.
namespace lamina::detail {

// Whether T{Probe(), ...} compiles with `count` probes.
template <class T, class Probe, std::size_t count>
inline constexpr bool takes_probes = []<std::size_t... I>(std::index_sequence<I...>) {
  return requires { T{std::conditional_t<I == 0, Probe, Probe>()...}; };
}(std::make_index_sequence<count>());

// Initialises any one field of T that holds something. It is no base of T, so it reaches the fields of a base too.
template <class T>
struct AnyFieldOf {
  template <class Field>
    requires(!std::is_base_of_v<Field, T> && !std::is_empty_v<Field>)
  operator Field() const;
};

// Whether T has a field besides these: it is larger than they are, or takes one more initialiser.
template <class T, class... Fields>
constexpr bool has_more_fields(std::type_identity<std::tuple<Fields&...>> /*listed*/) {
  std::size_t size = std::is_polymorphic_v<T> ? sizeof(void*) : 0;
  std::size_t alignment = std::max<std::size_t>(size, 1);
  // NOLINTNEXTLINE(bugprone-sizeof-expression): a field may be a pointer.
  ((size = (size + alignof(Fields) - 1) / alignof(Fields) * alignof(Fields) + sizeof(Fields)), ...);
  ((alignment = std::max(alignment, alignof(Fields))), ...);
  if (alignof(T) == alignment && sizeof(T) >= size + alignment + (size == 0 ? 1 : 0)) return true;
  if constexpr (std::is_aggregate_v<T> && !(std::is_array_v<Fields> || ...))
    return takes_probes<T, AnyFieldOf<T>, sizeof...(Fields) + 1>;
  return false;
}

}  // namespace lamina::detail
