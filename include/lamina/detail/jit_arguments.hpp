#pragma once

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "lamina/detail/aggregates.hpp"
#include "lamina/detail/flat_transforms.hpp"
#include "lamina/detail/misuse.hpp"

// How jit keeps the values in its arguments that are not tensors, and tells whether a later call has the same ones.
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

// A copy of one of these may see its contents change, so the contents are what is kept.
template <class T>
concept View = Text<T> || DenseExpression<T> || HasCoefficients<T> || RangeView<T>;

// A Real or a Bool.
template <class T>
concept TensorNumber = requires(const T& a) {
  { a.tensor() } -> std::same_as<Tensor>;
};

// Whether two 0-d tensors are concrete, and agree in type and value.
bool are_same_number(const Tensor& a, const Tensor& b);

template <Text T>
std::optional<std::string_view> text_of(const T& text) {
  if constexpr (std::is_pointer_v<T>)
    if (text == nullptr) return none;
  return std::string_view(text);
}

template <class T>
auto contents_of(const T& value) {
  if constexpr (Text<T>) {
    return std::optional<std::string>(text_of(value));
  } else if constexpr (DenseExpression<T>) {
    return value.eval();
  } else if constexpr (HasCoefficients<T>) {
    return contents_of(value.coeffs());
  } else if constexpr (RangeView<T>) {
    std::vector<decltype(contents_of(*std::begin(value)))> elements;
    for (const auto& element : value) elements.push_back(contents_of(element));
    return elements;
  } else {
    return value;
  }
}

template <class Contents, class T>
bool has_contents(const T& value, const Contents& contents) {
  if constexpr (Text<T>) {
    return contents == text_of(value);
  } else if constexpr (DenseExpression<T>) {
    if (value.rows() != contents.rows() || value.cols() != contents.cols()) return false;
    const auto& matrix = value.eval();
    for (decltype(matrix.size()) i = 0; i < matrix.size(); ++i)
      if (!has_contents(matrix.data()[i], contents.data()[i])) return false;
    return true;
  } else if constexpr (HasCoefficients<T>) {
    return has_contents(value.coeffs(), contents);
  } else if constexpr (RangeView<T>) {
    auto next = contents.begin();
    for (const auto& element : value) {
      if (next == contents.end() || !has_contents(element, *next)) return false;
      ++next;
    }
    return next == contents.end();
  } else if constexpr (TensorNumber<T>) {
    return are_same_number(value.tensor(), contents.tensor());
  } else {
    return SameValue()(contents, value);
  }
}

// The arguments of one call, without their tensors.
template <class... Args>
class KeptArguments {
 public:
  template <class... Given>
  explicit KeptArguments(const Given&... given) : skeleton(without_leaves(given)...) {
    same_tree(skeleton, skeleton, [&]<class T>([[maybe_unused]] const T& value, const T&) {
      if constexpr (View<T>) contents_.push_back(std::make_shared<const Contents<T>>(contents_of(value)));
      return true;
    });
  }

  template <class... Given>
  bool match(const Given&... given) const {
    [[maybe_unused]] auto next = contents_.begin();
    return same_tree(skeleton, std::tie(given...), [&]<class T>([[maybe_unused]] const T& kept, const auto& value) {
      if constexpr (!View<T>) return has_contents(value, kept);
      else if (!has_contents<Contents<T>, T>(value, *static_cast<const Contents<T>*>((next++)->get()))) return false;
      else if constexpr (Text<T> || DenseExpression<T> || HasCoefficients<T> || BareRange<T>) return true;
      else return SameValue()(kept, value);
    });
  }

  // The views in it last only as long as the call that gave them.
  const std::tuple<Args...> skeleton;

 private:
  template <class T>
  using Contents = decltype(contents_of(std::declval<const T&>()));

  std::vector<std::shared_ptr<const void>> contents_;  // Of each view, depth first.
};

// Whether a T is or holds an address, behind which a value may change unseen. It looks `depth` levels deep.
template <class T, int depth = 4>
constexpr bool holds_address();

struct AnyValue {
  template <class Field>
  operator Field() const;
};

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
  if constexpr (depth == 0 || Text<T> || std::same_as<T, LinearProgram>) {
    return false;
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
    constexpr std::size_t max_fields = 16;
    return []<std::size_t... N>(std::index_sequence<N...>) {
      return ((takes_probes<T, AnyValue, N + 1> && !takes_probes<T, AnyValueButAddresses<depth - 1>, N + 1>) || ...);
    }(std::make_index_sequence<max_fields>());
  } else {
    return false;
  }
}

struct IsComparableByValue {
  template <class T>
  static constexpr bool holds() {
    if constexpr (Text<T> || DenseExpression<T> || HasCoefficients<T>) return true;  // NOLINT(bugprone-branch-clone)
    else if constexpr (RangeView<T>) return holds<ElementOf<T>>();
    else if constexpr (holds_address<T>())
      static_assert(never<T>,
                    "lamina: jit cannot see a change behind a pointer or a reference in an argument; pass the value "
                    "itself, with LAMINA_FIELDS if it is a struct, or write lm::constant(p) if it never changes");
    else return IsComparable::holds<T>();
    return false;
  }
};

// With lm::constant, the user gives their word for what lies behind an address.
struct IsComparableAsConstant {
  template <class T>
  static constexpr bool holds() {
    if constexpr (View<T>) return true;
    else return IsComparable::holds<T>();
  }
};

}  // namespace lamina::detail
