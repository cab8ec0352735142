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

struct AnyValue {
  template <class Field>
  operator Field() const;
};

template <class T>
struct AnyBaseOf {
  template <class Base>
    requires(std::is_base_of_v<Base, T> && !std::is_same_v<Base, T>)
  operator Base() const;
};

inline constexpr std::size_t max_probed_fields = 16;

// Each element of an array counts, and so does a base. 0 if there are too many.
template <class T>
inline constexpr std::size_t field_count = []<std::size_t... N>(std::index_sequence<N...>) {
  return std::max({(takes_probes<T, AnyValue, N + 1> && !takes_probes<T, AnyValue, N + 2> ? N + 1 : 0)...});
}(std::make_index_sequence<max_probed_fields>());

// Unlike braces, parentheses do not reach into an array.
template <class T>
inline constexpr bool has_no_arrays = []<std::size_t... I>(std::index_sequence<I...>) {
  return requires { T(std::conditional_t<I == 0, AnyValue, AnyValue>()...); };
}(std::make_index_sequence<field_count<T>>());

// A struct whose fields a structured binding can name.
template <class T>
concept Decomposable = std::is_class_v<T> && std::is_aggregate_v<T> && !takes_probes<T, AnyBaseOf<T>, 1> &&
                       field_count<T> > 0 && has_no_arrays<T>;

// Gives visit(fields...).
template <Decomposable T, class Visit>
auto with_fields(const T& value, const Visit& visit) {
#define LAMINA_FIELDS_CASE(COUNT, ...)     \
  if constexpr (field_count<T> == COUNT) { \
    const auto& [__VA_ARGS__] = value;     \
    return visit(__VA_ARGS__);             \
  }
  LAMINA_FIELDS_CASE(1, a)
  LAMINA_FIELDS_CASE(2, a, b)
  LAMINA_FIELDS_CASE(3, a, b, c)
  LAMINA_FIELDS_CASE(4, a, b, c, d)
  LAMINA_FIELDS_CASE(5, a, b, c, d, e)
  LAMINA_FIELDS_CASE(6, a, b, c, d, e, f)
  LAMINA_FIELDS_CASE(7, a, b, c, d, e, f, g)
  LAMINA_FIELDS_CASE(8, a, b, c, d, e, f, g, h)
  LAMINA_FIELDS_CASE(9, a, b, c, d, e, f, g, h, i)
  LAMINA_FIELDS_CASE(10, a, b, c, d, e, f, g, h, i, j)
  LAMINA_FIELDS_CASE(11, a, b, c, d, e, f, g, h, i, j, k)
  LAMINA_FIELDS_CASE(12, a, b, c, d, e, f, g, h, i, j, k, l)
  LAMINA_FIELDS_CASE(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
  LAMINA_FIELDS_CASE(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
  LAMINA_FIELDS_CASE(15, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
  LAMINA_FIELDS_CASE(16, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
#undef LAMINA_FIELDS_CASE
}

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
