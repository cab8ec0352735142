#include "src/cpu/simd/reduction.hpp"

#include <concepts>
#include <limits>
#include <type_traits>

#include "src/core/dtypes.hpp"
#include "src/cpu/simd/vectors.hpp"

namespace lamina::detail::host {
namespace {

// `Lanes` values side by side; one lane is a plain T.
template <class T, std::int64_t Lanes>
struct Packed {
  using Whole [[gnu::vector_size(Lanes * sizeof(T))]] = T;
  using Type = Whole;
};
template <class T>
struct Packed<T, 1> {
  using Type = T;
};
template <class T, std::int64_t Lanes>
using Pack = typename Packed<T, Lanes>::Type;

template <class V>
V load_as(const void* from) {
  V value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

// A monoid combines the `term` of each element, in scalars or vectors alike.
template <class T>
struct Sum {
  using Element = T;
  static constexpr T identity = 0;
  static auto term(auto x) { return x; }
  static auto combine(auto a, auto b) { return a + b; }
};

template <class T>
struct SumOfSquares : Sum<T> {
  static auto term(auto x) { return x * x; }
};

template <class T>
struct Product : Sum<T> {
  static constexpr T identity = 1;
  static auto combine(auto a, auto b) { return a * b; }
};

template <class T, bool is_max>
struct Extreme : Sum<T> {
  using Limits = std::numeric_limits<T>;
  static constexpr T highest = Limits::has_infinity ? Limits::infinity() : Limits::max();
  static constexpr T lowest = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  static constexpr T identity = is_max ? lowest : highest;

  template <class V>
  static V combine(V a, V b) {
    V winner;  // It is b if either is NaN.
    if constexpr (is_max) winner = a > b ? a : b;
    else winner = a < b ? a : b;
    if constexpr (std::floating_point<T>) return a == a ? winner : a;  // NOLINT(misc-redundant-expression)
    else return winner;
  }
};

template <class Monoid>
class Folder {
 public:
  using T = typename Monoid::Element;

  static void fold(const void* in, const FoldLayout& layout, void* out) {
    const auto* x = static_cast<const T*>(in);
    auto* y = static_cast<T*>(out);
    const bool is_along = layout.folded.stride == 1 && layout.folded.size >= 8;
    if (!is_along) fold_across(x, layout, y);
    else if (layout.outer.size * layout.inner.size > 1) fold_along(x, layout, y);
    else *y = along(x, layout.folded.size);
  }

 private:
  static constexpr std::int64_t tile = 8192 / sizeof(T);  // This many running results stay in the first-level cache.

  // These two stay out of line, so that a single short line does not pay for setting up their loops.
  [[gnu::noinline]] static void fold_along(const T* x, const FoldLayout& layout, T* out) {
    const auto [outer, inner, folded] = layout;
    for (std::int64_t i = 0; i < outer.size; ++i)
      for (std::int64_t j = 0; j < inner.size; ++j)
        *out++ = along(x + i * outer.stride + j * inner.stride, folded.size);
  }

  [[gnu::noinline]] static void fold_across(const T* x, const FoldLayout& layout, T* out) {
    const auto [outer, inner, folded] = layout;
    const std::int64_t in_vectors = inner.stride == 1 ? inner.size / lanes<T> * lanes<T> : 0;
    for (std::int64_t i = 0; i < outer.size; ++i, out += inner.size) {
      const T* from = x + i * outer.stride;
      for (std::int64_t j = 0; j < in_vectors; j += tile)
        across(from + j, folded, in_vectors - j < tile ? in_vectors - j : tile, out + j);
      for (std::int64_t j = in_vectors; j < inner.size; ++j) out[j] = strided(from + j * inner.stride, folded);
    }
  }

  template <class V>
  static V one_term(const T* x) {
    return Monoid::term(load_as<V>(x));
  }
  template <class V>
  static V four_terms(const T* x, std::int64_t stride) {
    return Monoid::combine(Monoid::combine(one_term<V>(x), one_term<V>(x + stride)),
                           Monoid::combine(one_term<V>(x + 2 * stride), one_term<V>(x + 3 * stride)));
  }

  template <class V = T>
  [[gnu::always_inline]] static V strided(const T* x, FoldAxis axis) {
    V total = V{} + Monoid::identity;
    std::int64_t i = 0;
    for (; i + 4 <= axis.size; i += 4) total = Monoid::combine(total, four_terms<V>(x + i * axis.stride, axis.stride));
    for (; i < axis.size; ++i) total = Monoid::combine(total, one_term<V>(x + i * axis.stride));
    return total;
  }

  // Halves the lanes of `total` down to one, taking in the last `count` elements, fewer than Lanes, on the way.
  template <std::int64_t Lanes>
  [[gnu::always_inline]] static T merge_lanes(Pack<T, Lanes> total, const T* rest, std::int64_t count) {
    if constexpr (Lanes == 1) {
      return total;
    } else {
      constexpr std::int64_t half = Lanes / 2;
      using Half = Pack<T, half>;
      Half merged = Monoid::combine(load_as<Half>(&total), load_as<Half>(reinterpret_cast<const T*>(&total) + half));
      if ((count & half) != 0) merged = Monoid::combine(merged, one_term<Half>(rest));
      return merge_lanes<half>(merged, rest + (count & half), count);
    }
  }

  [[gnu::always_inline]] static T along(const T* x, std::int64_t count) {
    const std::int64_t vectors = count / lanes<T>;
    return merge_lanes<lanes<T>>(strided<Vector<T>>(x, {vectors, lanes<T>}), x + vectors * lanes<T>, count);
  }

  // `strided` for `width` neighbours at once, in the order of memory.
  [[gnu::noinline]] static void across(const T* x, FoldAxis axis, std::int64_t width, T* out) {
    const auto take = [&](std::int64_t i, const auto& terms_at) {
      for (std::int64_t j = 0; j < width; j += lanes<T>) {
        const Vector<T> before = i == 0 ? Vector<T>{} + Monoid::identity : load_as<Vector<T>>(out + j);
        const Vector<T> total = Monoid::combine(before, terms_at(x + i * axis.stride + j));
        __builtin_memcpy(out + j, &total, sizeof total);
      }
    };
    std::int64_t i = 0;
    for (; i + 4 <= axis.size; i += 4) take(i, [&](const T* at) { return four_terms<Vector<T>>(at, axis.stride); });
    for (; i < axis.size; ++i) take(i, [](const T* at) { return one_term<Vector<T>>(at); });
  }
};

// Sums squares as they are, and again with an exact scale where they overflowed or may have underflowed.
template <std::floating_point T>
void fold_norm(const void* in, const FoldLayout& layout, void* out) {
  constexpr T least_safe = std::numeric_limits<T>::min() / std::numeric_limits<T>::epsilon();
  constexpr T greatest = std::numeric_limits<T>::max();
  const double big = __builtin_ldexp(1, std::numeric_limits<T>::max_exponent * 7 / 10);
  const auto [outer, inner, folded] = layout;

  Folder<SumOfSquares<T>>::fold(in, layout, out);
  T* result = static_cast<T*>(out);
  for (std::int64_t i = 0; i < outer.size; ++i) {
    for (std::int64_t j = 0; j < inner.size; ++j, ++result) {
      if (*result >= least_safe && *result <= greatest) [[likely]] {
        *result = static_cast<T>(__builtin_sqrt(*result));
        continue;
      }
      const T* x = static_cast<const T*>(in) + i * outer.stride + j * inner.stride;
      const double scale = *result < least_safe ? big : 1 / big;
      double squares = 0;
      for (std::int64_t k = 0; k < folded.size; ++k) {
        const double scaled = x[k * folded.stride] * scale;
        squares += scaled * scaled;
      }
      *result = static_cast<T>(__builtin_sqrt(squares) / scale);
    }
  }
}

template <class T>
Fold extreme_fold(Combiner combiner) {
  return combiner == Combiner::Max ? Folder<Extreme<T, true>>::fold : Folder<Extreme<T, false>>::fold;
}

// Integers add and multiply as unsigned ones, which wrap.
template <class T, class Wrapping = T>
Fold number_fold(Combiner combiner) {
  if (combiner == Combiner::Sum) return Folder<Sum<Wrapping>>::fold;
  if (combiner == Combiner::Prod) return Folder<Product<Wrapping>>::fold;
  if constexpr (std::floating_point<T>) {
    if (combiner == Combiner::Norm) return fold_norm<T>;
  }
  return extreme_fold<T>(combiner);
}

}  // namespace

template <>
Fold fold_for<Isa::LAMINA_ISA>(Combiner combiner, DType dtype) {
  return with_element_type(dtype, [&]<class T>() {
    if constexpr (std::same_as<T, bool>) return extreme_fold<std::uint8_t>(combiner);
    else if constexpr (std::floating_point<T>) return number_fold<T>(combiner);
    else return number_fold<T, std::make_unsigned_t<T>>(combiner);
  });
}

}  // namespace lamina::detail::host
