#include "src/cpu/simd/fourier.hpp"

// What pocketfft includes, which must not happen inside the namespace.
#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdlib>
#include <memory>
#include <stdexcept>
#include <vector>

#include "src/cpu/simd/vectors.hpp"

namespace lamina::detail::host {
namespace {

#define POCKETFFT_NO_MULTITHREADING
#include <pocketfft_hdronly.h>

using pocketfft::detail::arr;
using pocketfft::detail::cmplx;
using std::int64_t;

// Root k of order n is exp(2 pi i k / n).
template <class T>
using Roots = pocketfft::detail::sincos_2pibyn<T>;

// Which of some neighbouring lines or numbers a lane holds. This order takes the fewest shuffles.
template <class T>
constexpr int64_t held_by(int64_t lane) {
  return lane / 2 + lane % 2 * (lanes<T> / 2);
}

template <class T>
struct LinePlan {
  LinePlan(int64_t its_length, int64_t its_whole)
      : length(its_length),
        whole(its_whole),
        passes(length),
        roots(whole + (whole == 0 ? 1 : 0)),
        lane_roots(whole > 0 ? length : 0) {
    for (int64_t k = 0; k < length && whole > 0; ++k) {
      for (int64_t lane = 0; lane < lanes<T>; ++lane) {
        lane_roots[k].r[lane] = roots[held_by<T>(lane) * k % whole].r;
        lane_roots[k].i[lane] = roots[held_by<T>(lane) * k % whole].i;
      }
    }
  }

  int64_t length, whole;
  pocketfft::detail::pocketfft_c<T> passes;
  Roots<T> roots;
  arr<cmplx<Vector<T>>> lane_roots;
};

template <class T>
Vector<T> reversed_pairs(Vector<T> x) {
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    return __builtin_shufflevector(x, x, (I ^ (lanes<T> - 2))...);
  }(std::make_index_sequence<lanes<T>>());
}

// Neighbouring complex numbers, from the last if `reversed`.
template <bool reversed = false, class T>
cmplx<Vector<T>> load_complex(const T* from) {
  cmplx<Vector<T>> z{load(from), load(from + lanes<T>)};
  if constexpr (reversed) z = {reversed_pairs<T>(z.i), reversed_pairs<T>(z.r)};
  exchange_lanes<1>(z.r, z.i, std::make_index_sequence<lanes<T>>());
  return z;
}

template <bool reversed = false, class T>
void store_complex(T* to, cmplx<Vector<T>> z) {
  exchange_lanes<1>(z.r, z.i, std::make_index_sequence<lanes<T>>());
  store<T>(to, reversed ? reversed_pairs<T>(z.i) : z.r);
  store<T>(to + lanes<T>, reversed ? reversed_pairs<T>(z.r) : z.i);
}

// `count` lines, each into one lane of a group of `length` vectors. Spare lanes get zeros.
template <class T>
void gather_lines(ComplexLines<const T> from, int64_t count, int64_t length, cmplx<Vector<T>>* groups) {
  const int64_t whole = count / lanes<T> * lanes<T>;
  int64_t done = 0;  // Of each of those lines.
  if (from.line_step == 1) {
    for (; done < length; ++done)
      for (int64_t i = 0; i < whole; i += lanes<T>)
        groups[i / lanes<T> * length + done] = load_complex(from.data + 2 * (i + done * from.step));
  } else if (from.step == 1) {
    done = length / (lanes<T> / 2) * (lanes<T> / 2);
    for (int64_t i = 0; i < whole; i += lanes<T>) {
      for (int64_t j = 0; j < done; j += lanes<T> / 2) {
        Vector<T> square[lanes<T>];  // NOLINT(modernize-avoid-c-arrays)
        for (int64_t lane = 0; lane < lanes<T>; ++lane)
          square[lane] = load(from.data + 2 * ((i + held_by<T>(lane)) * from.line_step + j));
        transpose_square<T>(square);
        for (int64_t k = 0; k < lanes<T> / 2; ++k)
          groups[i / lanes<T> * length + j + k] = {square[2 * k], square[2 * k + 1]};
      }
    }
  }
  for (int64_t i = 0; i < count; i += lanes<T>) {
    for (int64_t j = i < whole ? done : 0; j < length; ++j) {
      cmplx<Vector<T>> z{Vector<T>{}, Vector<T>{}};
      for (int64_t lane = 0; lane < lanes<T>; ++lane) {
        if (i + held_by<T>(lane) >= count) continue;
        const T* const element = from.data + 2 * ((i + held_by<T>(lane)) * from.line_step + j * from.step);
        z.r[lane] = element[0];
        z.i[lane] = element[1];
      }
      groups[i / lanes<T> * length + j] = z;
    }
  }
}

template <class T>
void scatter_lines(const cmplx<Vector<T>>* groups, int64_t count, int64_t length, T scale, ComplexLines<T> to) {
  const int64_t whole = count / lanes<T> * lanes<T>;
  const auto at = [&](int64_t line, int64_t j) { return groups[line / lanes<T> * length + j] * scale; };
  int64_t done = 0;
  if (to.line_step == 1) {
    for (; done < length; ++done)
      for (int64_t i = 0; i < whole; i += lanes<T>) store_complex(to.data + 2 * (i + done * to.step), at(i, done));
  } else if (to.step == 1) {
    done = length / (lanes<T> / 2) * (lanes<T> / 2);
    for (int64_t i = 0; i < whole; i += lanes<T>) {
      for (int64_t j = 0; j < done; j += lanes<T> / 2) {
        Vector<T> square[lanes<T>];  // NOLINT(modernize-avoid-c-arrays)
        for (int64_t k = 0; k < lanes<T> / 2; ++k) square[2 * k] = at(i, j + k).r, square[2 * k + 1] = at(i, j + k).i;
        transpose_square<T>(square);
        for (int64_t lane = 0; lane < lanes<T>; ++lane)
          store(to.data + 2 * ((i + held_by<T>(lane)) * to.line_step + j), square[lane]);
      }
    }
  }
  for (int64_t i = 0; i < count; i += lanes<T>) {
    for (int64_t j = i < whole ? done : 0; j < length; ++j) {
      const cmplx<Vector<T>> z = at(i, j);
      for (int64_t lane = 0; lane < lanes<T>; ++lane) {
        if (i + held_by<T>(lane) >= count) continue;
        T* const element = to.data + 2 * ((i + held_by<T>(lane)) * to.line_step + j * to.step);
        element[0] = z.r[lane];
        element[1] = z.i[lane];
      }
    }
  }
}

// Root (line + lane) k is root line k times root lane k.
template <class T>
void multiply_by_roots(const LinePlan<T>& plan, int64_t line, bool is_inverse, cmplx<Vector<T>>* group) {
  const T sign = is_inverse ? 1 : -1;
  for (int64_t k = 0; k < plan.length; ++k) {
    const cmplx<Vector<T>> root = plan.lane_roots[k] * plan.roots[line * k];
    group[k] = group[k] * cmplx<Vector<T>>(root.r, root.i * sign);
  }
}

template <class T>
void transform_alone(const LinePlan<T>& plan, ComplexLines<const T> from, ComplexLines<T> to, bool is_inverse,
                     T scale) {
  arr<cmplx<T>> line(plan.length);
  for (int64_t j = 0; j < plan.length; ++j) line[j] = {from.data[2 * j * from.step], from.data[2 * j * from.step + 1]};
  plan.passes.exec(line.data(), scale, !is_inverse);
  for (int64_t j = 0; j < plan.length; ++j)
    to.data[2 * j * to.step] = line[j].r, to.data[2 * j * to.step + 1] = line[j].i;
}

template <class T>
void transform(const void* erased, ComplexLines<const T> from, ComplexLines<T> to, int64_t first, int64_t last,
               bool is_inverse, T scale) {
  const auto& plan = *static_cast<const LinePlan<T>*>(erased);
  const auto from_line = [](auto lines, int64_t line) { return lines.data += 2 * line * lines.line_step, lines; };
  if (last - first == 1 && plan.whole == 0)
    return transform_alone(plan, from_line(from, first), from_line(to, first), is_inverse, scale);
  // Columns go several cache lines at a time.
  constexpr int64_t column_bytes = 256;
  const bool has_columns = (from.line_step == 1 || to.line_step == 1) && last - first > lanes<T>;
  const int64_t width = has_columns ? column_bytes / (2 * sizeof(T)) : lanes<T>;
  arr<cmplx<Vector<T>>> groups(width / lanes<T> * plan.length);
  for (int64_t line = first; line < last; line += width) {
    const int64_t count = last - line < width ? last - line : width;
    gather_lines(from_line(from, line), count, plan.length, groups.data());
    for (int64_t i = 0; i < count; i += lanes<T>) {
      cmplx<Vector<T>>* const group = groups.data() + i / lanes<T> * plan.length;
      plan.passes.exec(group, T{1}, !is_inverse);
      if (plan.whole > 0) multiply_by_roots(plan, line + i, is_inverse, group);
    }
    scatter_lines(groups.data(), count, plan.length, scale, from_line(to, line));
  }
}

// -i exp(-2 pi i k / 2 m)
template <class T>
void make_factors(int64_t m, T* factors) {
  const Roots<T> roots(2 * m);
  for (int64_t k = 0; k <= m / 2; ++k) factors[2 * k] = -roots[k].i, factors[2 * k + 1] = -roots[k].r;
}

// Entries k and m - k follow from the sum and the difference of one with the other's conjugate.
template <class T>
void unpack(const T* factors, int64_t m, const T* from, T* to, bool is_inverse) {
  const T half = is_inverse ? 1 : 0.5;
  const T sign = is_inverse ? -1 : 1;
  const auto mix = [&]<class V>(cmplx<V>& a, cmplx<V>& b, const cmplx<V>& factor) {
    const cmplx<V> sum(a.r + b.r, a.i - b.i);
    const cmplx<V> turned = cmplx<V>(a.r - b.r, a.i + b.i) * cmplx<V>(factor.r, factor.i * sign);
    a = (sum + turned) * half;
    b = cmplx<V>(sum.r - turned.r, turned.i - sum.i) * half;
  };
  const T first = from[0];
  const T second = from[is_inverse ? 2 * m : 1];
  to[0] = first + second;
  to[1] = is_inverse ? first - second : 0;
  if (!is_inverse) to[2 * m] = first - second, to[2 * m + 1] = 0;
  int64_t k = 1;
  for (; 2 * (k + lanes<T> - 1) < m; k += lanes<T>) {
    const int64_t mirror = m - k - lanes<T> + 1;
    cmplx<Vector<T>> a = load_complex(from + 2 * k);
    cmplx<Vector<T>> b = load_complex<true>(from + 2 * mirror);
    mix(a, b, load_complex(factors + 2 * k));
    store_complex(to + 2 * k, a);
    store_complex<true>(to + 2 * mirror, b);
  }
  for (; 2 * k <= m; ++k) {
    cmplx<T> a(from[2 * k], from[2 * k + 1]);
    cmplx<T> b(from[2 * (m - k)], from[2 * (m - k) + 1]);
    mix(a, b, cmplx<T>(factors[2 * k], factors[2 * k + 1]));
    to[2 * k] = a.r, to[2 * k + 1] = a.i;
    to[2 * (m - k)] = b.r, to[2 * (m - k) + 1] = b.i;
  }
}

template <class T>
constexpr FourierLoops<T> loops{
    lanes<T>,
    [](int64_t length, int64_t whole) -> const void* { return new LinePlan<T>(length, whole); },
    [](const void* plan) { delete static_cast<const LinePlan<T>*>(plan); },
    transform<T>,
    make_factors<T>,
    unpack<T>};

}  // namespace

template <>
const FourierLoops<float>& fourier_loops<Isa::LAMINA_ISA, float>() {
  return loops<float>;
}
template <>
const FourierLoops<double>& fourier_loops<Isa::LAMINA_ISA, double>() {
  return loops<double>;
}

}  // namespace lamina::detail::host
