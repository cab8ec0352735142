#pragma once

#include <concepts>
#include <cstddef>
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

#include "lamina/detail/views.hpp"

// How jit keeps the values in its arguments that are not tensors, and tells whether a later call has the same ones.
namespace lamina::detail {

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
  } else if constexpr (StructView<T>) {
    return with_fields(value, [](const auto&... fields) { return std::make_tuple(contents_of(fields)...); });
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
  } else if constexpr (StructView<T>) {
    return with_fields(value, [&](const auto&... fields) {
      return std::apply([&](const auto&... kept) { return (has_contents(fields, kept) && ...); }, contents);
    });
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
      else if constexpr (Text<T> || DenseExpression<T> || HasCoefficients<T> || StructView<T> || BareRange<T>)
        return true;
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

struct IsComparableByValue {
  template <class T>
  static constexpr bool holds() {
    if constexpr (has_visible_contents<T>()) return true;  // NOLINT(bugprone-branch-clone)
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
