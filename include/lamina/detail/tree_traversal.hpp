#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "lamina/detail/aggregates.hpp"
#include "lamina/fields.hpp"
#include "lamina/tensor.hpp"

namespace lamina::detail {

template <class T>
concept HasFields = requires(const T& value) { value.lamina_fields(); };

template <class T>
using Plain = std::remove_cvref_t<T>;

enum class TreeKind : std::uint8_t { Opaque, Leaf, Tuple, Sequence, Map, Optional, Struct };

// What kind of node T is, whether a tensor may be under it, and its type once each tensor is replaced by a Leaf.
template <class T>
struct Tree {
  static constexpr TreeKind kind = TreeKind::Opaque;
  static constexpr bool holds_tensors = false;
  template <class Leaf>
  using With = std::decay_t<const T>;
};

template <class T, class Leaf>
using WithLeaves = typename Tree<Plain<T>>::template With<Leaf>;

// T with no references in it.
template <class T>
using Owned = WithLeaves<T, Tensor>;

template <class T>
concept HoldsTensors = Tree<Plain<T>>::holds_tensors;

template <class T>
inline constexpr TreeKind tree_kind = Tree<Plain<T>>::kind;

template <TreeKind Kind, class... Children>
struct Branch {
  static constexpr TreeKind kind = Kind;
  static constexpr bool holds_tensors = (HoldsTensors<Children> || ...);
};

template <>
struct Tree<Tensor> {
  static constexpr TreeKind kind = TreeKind::Leaf;
  static constexpr bool holds_tensors = true;
  template <class Leaf>
  using With = Leaf;
};

template <class... T>
struct Tree<std::tuple<T...>> : Branch<TreeKind::Tuple, T...> {
  template <class Leaf>
  using With = std::tuple<WithLeaves<T, Leaf>...>;
};

template <class A, class B>
struct Tree<std::pair<A, B>> : Branch<TreeKind::Tuple, A, B> {
  template <class Leaf>
  using With = std::pair<WithLeaves<A, Leaf>, WithLeaves<B, Leaf>>;
};

template <class T, std::size_t N>
struct Tree<std::array<T, N>> : Branch<TreeKind::Sequence, T> {
  template <class Leaf>
  using With = std::array<WithLeaves<T, Leaf>, N>;
};

template <class T>
struct Tree<std::vector<T>> : Branch<TreeKind::Sequence, T> {
  template <class Leaf>
  using With = std::vector<WithLeaves<T, Leaf>>;
};

template <class T, std::size_t N>
struct Tree<SmallVector<T, N>> : Branch<TreeKind::Sequence, T> {
  template <class Leaf>
  using With = SmallVector<WithLeaves<T, Leaf>, N>;
};

template <class Key, class T, class Less>
struct Tree<std::map<Key, T, Less>> : Branch<TreeKind::Map, T> {
  template <class Leaf>
  using With = std::map<Key, WithLeaves<T, Leaf>, Less>;
};

template <class T>
struct Tree<std::optional<T>> : Branch<TreeKind::Optional, T> {
  template <class Leaf>
  using With = std::optional<WithLeaves<T, Leaf>>;
};

template <class T, class Leaf>
struct StructWith {
  using Type = WithLeaves<decltype(std::declval<const T&>().lamina_fields()), Leaf>;
};
template <class T>
struct StructWith<T, Tensor> {
  using Type = T;
};

// A struct's fields can hold only tensors, so with any other leaves it becomes the tuple of its fields.
template <HasFields T>
struct Tree<T> : Branch<TreeKind::Struct, Tensor> {
  template <class Leaf>
  using With = typename StructWith<T, Leaf>::Type;
};

// A container that would otherwise pass through with its tensors unseen.
template <class T>
concept HidesTensors = HoldsTensors<decltype(*std::begin(std::declval<const T&>()))>;

struct HidesNoTensors {
  template <class T>
  static constexpr bool holds() {
    static_assert(
        !HidesTensors<T>,
        "lamina: keep tensors in a std::vector, array, tuple, pair, map or optional, or a struct with LAMINA_FIELDS");
    return !HidesTensors<T>;
  }
};

// A child's place in its parent, for messages.
struct FieldKey {
  const char* names;
  std::size_t position;
};

// A field that is not listed would pass through every transform unseen.
template <HasFields T>
constexpr void require_every_field_listed() {
  static_assert(!has_more_fields<T>(std::type_identity<decltype(std::declval<T&>().lamina_fields())>()),
                "lamina: a field of the struct is not listed in its LAMINA_FIELDS; list every field, in order");
}

// Calls f(child, key) on each child of a node, which may be const.
template <class T, class F>
void for_each_child(T& node, const F& f) {
  [[maybe_unused]] std::size_t position = 0;
  if constexpr (tree_kind<T> == TreeKind::Tuple) {
    std::apply([&](auto&... children) { (f(children, position++), ...); }, node);
  } else if constexpr (tree_kind<T> == TreeKind::Struct) {
    require_every_field_listed<Plain<T>>();
    std::apply([&](auto&... children) { (f(children, FieldKey{T::lamina_field_names(), position++}), ...); },
               node.lamina_fields());
  } else if constexpr (tree_kind<T> == TreeKind::Sequence) {
    for (auto&& child : node) f(child, position++);
  } else if constexpr (tree_kind<T> == TreeKind::Map) {
    for (auto& [key, child] : node) f(child, key);
  } else if constexpr (tree_kind<T> == TreeKind::Optional) {
    if (node) f(*node, none);
  }
}

template <class T>
void append_leaves(const T& tree, TensorList& leaves) {
  if constexpr (tree_kind<T> == TreeKind::Leaf) leaves.push_back(tree);
  else if constexpr (tree_kind<T> == TreeKind::Opaque) HidesNoTensors::holds<T>();
  else for_each_child(tree, [&](const auto& child, const auto&) { append_leaves(child, leaves); });
}

template <class... Trees>
TensorList tensors_of(const Trees&... trees) {
  TensorList tensors;
  (append_leaves(trees, tensors), ...);
  return tensors;
}

// Transforms see only real numbers: a complex tensor is a leaf as its view_as_real. All these take undefined tensors.
void view_complex_as_real(TensorList& tensors);
// The leaf as a complex tensor if `like` is one.
Tensor tensor_like(const Tensor& like, const Tensor& leaf);
// An undefined tensor, or for a complex one, an empty one that is complex too.
Tensor placeholder_for(const Tensor& tensor);
bool is_complex_tensor(const Tensor& tensor);

template <class... Trees>
TensorList leaves_of(const Trees&... trees) {
  TensorList leaves = tensors_of(trees...);
  view_complex_as_real(leaves);
  return leaves;
}

// The tree with each tensor replaced by f(tensor), which is called in the order of the leaves.
template <class Leaf, class T, class F>
WithLeaves<T, Leaf> map_leaves(const T& tree, const F& f) {
  using Result = WithLeaves<T, Leaf>;
  [[maybe_unused]] const auto map_all = [&]<class R>(const auto&... children) {
    return R{map_leaves<Leaf>(children, f)...};
  };
  if constexpr (tree_kind<T> == TreeKind::Leaf) {
    return f(tree);
  } else if constexpr (tree_kind<T> == TreeKind::Opaque || (!HoldsTensors<T> && std::same_as<T, Result>)) {
    return tree;
  } else if constexpr (tree_kind<T> == TreeKind::Tuple || requires {
                         // NOLINTNEXTLINE(modernize-type-traits): tuple_size_v would be a hard error.
                         std::tuple_size<T>::value;
                         requires !HasFields<T>;
                       }) {
    return std::apply([&](const auto&... children) { return map_all.template operator()<Result>(children...); }, tree);
  } else if constexpr (tree_kind<T> == TreeKind::Struct && std::same_as<Leaf, Tensor>) {
    T copy = tree;
    for_each_child(copy, [&]<class Child>(Child& child, const auto&) {
      if constexpr (HoldsTensors<Child>) child = map_leaves<Leaf>(child, f);
    });
    return copy;
  } else if constexpr (tree_kind<T> == TreeKind::Struct) {
    return map_leaves<Leaf>(tree.lamina_fields(), f);
  } else {
    Result result;
    for_each_child(tree, [&](const auto& child, [[maybe_unused]] const auto& key) {
      if constexpr (tree_kind<T> == TreeKind::Sequence) result.push_back(map_leaves<Leaf>(child, f));
      else if constexpr (tree_kind<T> == TreeKind::Map) result.emplace(key, map_leaves<Leaf>(child, f));
      else result.emplace(map_leaves<Leaf>(child, f));
    });
    return result;
  }
}

// The tree with its tensors replaced by those from `next` on, which it advances.
template <class T>
Owned<T> take_leaves(const T& tree, const Tensor*& next) {
  return map_leaves<Tensor>(tree, [&](const Tensor& like) { return tensor_like(like, *next++); });
}

template <class T>
Owned<T> with_leaves(const T& tree, const TensorList& leaves) {
  const Tensor* next = leaves.data();
  return take_leaves(tree, next);
}

// The tree with placeholders for its tensors, so that keeping it keeps no data alive.
template <class T>
Owned<T> without_leaves(const T& tree) {
  return map_leaves<Tensor>(tree, placeholder_for);
}

template <class T>
Owned<T> owned(T&& tree) {
  if constexpr (std::same_as<Plain<T>, Owned<T>>) return std::forward<T>(tree);
  else return map_leaves<Tensor>(tree, [](const Tensor& leaf) { return leaf; });
}

// Whether the lengths, keys and optionals agree, and same_value(a, b) holds for all that passes through. Two tensors
// must both be complex or neither, unless same_value.tensors(a, b) says otherwise.
template <class A, class B, class SameValue>
bool same_tree(const A& a, const B& b, const SameValue& same_value) {
  if constexpr (tree_kind<A> == TreeKind::Leaf) {
    if constexpr (requires { same_value.tensors(a, b); }) return same_value.tensors(a, b);
    else return is_complex_tensor(a) == is_complex_tensor(b);
  } else if constexpr (tree_kind<A> == TreeKind::Opaque) {
    return same_value(a, b);
  } else if constexpr (tree_kind<A> == TreeKind::Struct) {
    return same_tree(a.lamina_fields(), b.lamina_fields(), same_value);
  } else if constexpr (tree_kind<A> == TreeKind::Tuple) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return (same_tree(std::get<I>(a), std::get<I>(b), same_value) && ...);
    }(std::make_index_sequence<std::tuple_size_v<A>>());
  } else if constexpr (tree_kind<A> == TreeKind::Optional) {
    return a && b ? same_tree(*a, *b, same_value) : !a && !b;
  } else {
    if (a.size() != b.size()) return false;
    auto other = b.begin();
    for (const auto& child : a) {
      if constexpr (tree_kind<A> == TreeKind::Map) {
        if (a.key_comp()(child.first, other->first) || a.key_comp()(other->first, child.first)) return false;
      }
      if (!same_tree(child, *other++, same_value)) return false;
    }
    return true;
  }
}

[[noreturn]] void fail_structure(const char* transform, const char* got, const char* wanted);

struct AnyContents {
  bool operator()(const auto& /*a*/, const auto& /*b*/) const { return true; }
  static bool tensors(const Tensor& /*a*/, const Tensor& /*b*/) { return true; }
};

struct AnyContentsOfOneKind : AnyContents {
  // A DTypeError if one is complex and the other is not. An undefined `a` will do for either.
  bool tensors(const Tensor& a, const Tensor& b) const;

  const char *transform, *got, *wanted;
};

template <class A, class B>
void require_same_structure(const char* transform, const char* got, const A& a, const char* wanted, const B& b) {
  if (!same_tree(a, b, AnyContentsOfOneKind{{}, transform, got, wanted})) fail_structure(transform, got, wanted);
}

struct IsComparable {
  template <class T>
  static constexpr bool holds() {
    constexpr bool is_comparable = std::is_empty_v<T> || requires(const T& a) { static_cast<bool>(a == a); };
    static_assert(is_comparable,
                  "lamina: a value that is not a tensor needs operator== here; if it is a struct of tensors, give it "
                  "LAMINA_FIELDS");
    return is_comparable;
  }
};

// Whether two values that pass through a transform would make a function do the same.
struct SameValue {
  template <class A, class B>
  bool operator()(const A& a, const B& b) const {
    if constexpr (std::floating_point<A>) {
      return a == b ? (a != 0 || __builtin_signbit(a) == __builtin_signbit(b))
                    : a != a && b != b;  // NOLINT(misc-redundant-expression)
    } else if constexpr (std::is_empty_v<A> || !IsComparable::holds<std::decay_t<const A>>()) {
      return true;
    } else {
      if constexpr (requires {
                      a.rows();
                      a.cols();
                    })  // Comparing matrices of different sizes is an error.
        if (a.rows() != b.rows() || a.cols() != b.cols()) return false;
      return static_cast<bool>(a == b);
    }
  }
};

// A tree without its tensors, as a value that passes through transforms.
template <class T>
struct Skeleton {
  T tree;

  bool operator==(const Skeleton& other) const { return same_tree(tree, other.tree, SameValue()); }
};

std::string field_name(std::string_view names, std::size_t position);

template <class T>
void append_paths(const T& tree, const std::string& path, std::vector<std::string>& paths) {
  if constexpr (tree_kind<T> == TreeKind::Leaf) {
    paths.push_back(path);
  } else if constexpr (HoldsTensors<T>) {
    for_each_child(tree, [&]<class Key>(const auto& child, [[maybe_unused]] const Key& key) {
      std::string step;
      if constexpr (std::same_as<Key, FieldKey>) step = "." + field_name(key.names, key.position);
      else if constexpr (std::integral<Key>) step = "." + std::to_string(key);
      else if constexpr (std::convertible_to<Key, std::string>) step = "." + std::string(key);
      append_paths(child, path + step, paths);
    });
  }
}

// The path to each leaf, such as ".1.bias".
template <class T>
std::vector<std::string> leaf_paths(const T& tree) {
  std::vector<std::string> paths;
  append_paths(tree, "", paths);
  return paths;
}

}  // namespace lamina::detail
