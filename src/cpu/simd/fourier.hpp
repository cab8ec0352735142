#pragma once

#include <cstdint>

#include "src/cpu/simd/isa.hpp"

namespace lamina::detail::host {

// Element j of line i is the complex number at data + 2 (i line_step + j step).
template <class T>
struct ComplexLines {
  T* data;
  std::int64_t line_step, step;
};

template <class T>
struct FourierLoops {
  std::int64_t lanes;

  // For lines of this length. If `whole` is not 0, element k of the transform of line i is also multiplied by root i k
  // of that order, as the first of the four steps needs.
  const void* (*make_plan)(std::int64_t length, std::int64_t whole);
  void (*drop_plan)(const void* plan);
  // Lines `first` to `last`, side by side in the lanes of vectors. The two sides may be the same.
  void (*transform)(const void* plan, ComplexLines<const T> from, ComplexLines<T> to, std::int64_t first,
                    std::int64_t last, bool is_inverse, T scale);

  // A real signal of length 2 m is transformed as m complex numbers. These turn that transform into the m + 1 entries
  // of the half spectrum, or the other way. `factors` holds 2 (m / 2 + 1) numbers. The two sides may be the same.
  void (*make_factors)(std::int64_t m, T* factors);
  void (*unpack)(const T* factors, std::int64_t m, const T* from, T* to, bool is_inverse);
};

template <Isa isa, class T>
const FourierLoops<T>& fourier_loops();

}  // namespace lamina::detail::host
