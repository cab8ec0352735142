#pragma once

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "lamina/detail/aggregates.hpp"
#include "lamina/detail/flat_transforms.hpp"
#include "lamina/detail/misuse.hpp"

// Which types do not own their contents, and whether those contents can be seen.
namespace lamina::detail {

template <class T>
concept Text = std::convertible_to<const T&, std::string_view> && !std::same_as<T, std::nullptr_t>;

template <class T>
concept HasEquality = requires(const T& a) { static_cast<bool>(a == a); };

// One of Eigen's dense matrices, blocks, maps or expressions.
template <class T>
concept DenseExpression = requires(const T& a) {
  typename T::PlainObject;
  requires std::is_pointer_v<decltype(a.eval().data())>;
};

// Such as a map of a quaternion.
template <class T>
concept HasCoefficients = HasEquality<T> && DenseExpression<Plain<decltype(std::declval<const T&>().coeffs())>>;

template <class T>
using ElementOf = Plain<decltype(*std::begin(std::declval<const T&>()))>;

// A range that is no more than its elements.
template <class T>
concept BareRange = !std::same_as<ElementOf<T>, T> && (std::is_array_v<T> || std::ranges::enable_view<T> ||
                                                       std::same_as<T, std::initializer_list<ElementOf<T>>>);

// A range that frees nothing may not own its elements.
template <class T>
concept RangeView =
    BareRange<T> || (!std::same_as<ElementOf<T>, T> && std::is_trivially_destructible_v<T> && HasEquality<T>);

// Whether a T is or holds an address, behind which a value may change unseen. It looks `depth` levels deep.
template <class T, int depth = 4>
constexpr bool holds_address();

template <int depth>
struct AnyValueButAddresses {
  template <class Field>
    requires(!holds_address<Field, depth>())
  operator Field() const;
  template <class Field>
    requires(holds_address<Field, depth>())
  operator Field() const = delete;
};

template <class T>
concept PointerLike = requires { typename T::element_type; } || requires(T a) { *++a; } ||
                      requires(const T& a) { static_cast<typename T::type&>(a.get()); };

template <class T>
concept TupleOrVariant =
    // NOLINTNEXTLINE(modernize-type-traits): tuple_size_v would be a hard error.
    requires { std::tuple_size<T>::value; } || requires(const T& a) { a.valueless_by_exception(); };

template <int depth, template <class...> class Template, class... Parts>
constexpr bool part_holds_address(const Template<Parts...>* /*type*/) {
  return ((std::is_reference_v<Parts> || holds_address<Plain<Parts>, depth>()) || ...);
}

template <class T, int depth>
constexpr bool holds_address() {
  // NOLINTNEXTLINE(bugprone-branch-clone): the cases are tried in order.
  if constexpr (depth == 0 || std::same_as<T, LinearProgram>) {
    return false;
  } else if constexpr (Text<T>) {
    return std::is_trivially_destructible_v<T> && !std::is_array_v<T>;
  } else if constexpr (!std::is_class_v<T>) {
    return std::is_pointer_v<T> && !std::is_function_v<std::remove_pointer_t<T>>;
  } else if constexpr (DenseExpression<T>) {
    return !std::same_as<T, typename T::PlainObject>;
  } else if constexpr (PointerLike<T>) {
    return true;
  } else if constexpr (TupleOrVariant<T> && requires(const T* a) { part_holds_address<0>(a); }) {
    return part_holds_address<depth - 1>(static_cast<const T*>(nullptr));
  } else if constexpr (requires { typename T::value_type; }) {
    return holds_address<Plain<typename T::value_type>, depth - 1>();
  } else if constexpr (std::is_aggregate_v<T>) {
    return []<std::size_t... N>(std::index_sequence<N...>) {
      return ((takes_probes<T, AnyValue, N + 1> && !takes_probes<T, AnyValueButAddresses<depth - 1>, N + 1>) || ...);
    }(std::make_index_sequence<max_probed_fields>());
  } else {
    return false;
  }
}

// Whether all that a T holds or refers to can be copied and compared.
template <class T>
constexpr bool has_visible_contents();

// It has a view or a reference among its fields.
template <class T>
concept StructOfViews = (holds_address<T>() || !std::is_copy_assignable_v<T>) && Decomposable<T> && !RangeView<T>;

struct AreVisible {
  template <class... Fields>
  auto operator()(const Fields&... /*fields*/) const {
    return std::bool_constant<(has_visible_contents<Fields>() && ...)>();
  }
};

template <class T>
constexpr bool has_visible_contents() {
  if constexpr (Text<T> || DenseExpression<T> || HasCoefficients<T>) return true;
  else if constexpr (RangeView<T>) return has_visible_contents<ElementOf<T>>();
  else if constexpr (StructOfViews<T>) return decltype(with_fields(std::declval<const T&>(), AreVisible()))::value;
  else return !holds_address<T>() && HasEquality<T> && std::copy_constructible<T>;
}

template <class T>
concept StructView = StructOfViews<T> && has_visible_contents<T>();

// A copy of one of these may see its contents change, so the contents are what is kept.
template <class T>
concept View = Text<T> || DenseExpression<T> || HasCoefficients<T> || RangeView<T> || StructView<T>;

}  // namespace lamina::detail
