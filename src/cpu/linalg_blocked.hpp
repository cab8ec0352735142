#pragma once

#include <array>
#include <cstdint>

#include "src/cpu/linalg_matrices.hpp"
#include "src/scalar/elimination.hpp"

// Algorithms for large matrices, which work in place. Each halves its matrix again and again, so that nearly all its
// work is in the kernel of MatMul, on threads. T is a floating dtype's element.
namespace lamina::detail::host {

// From this size on they beat the plain loops.
inline constexpr std::int64_t blocked_size = 24;

template <class T>
struct Blocked {
  using View = const MatrixView<T>&;

  // c = a b, or c += a b, on this thread.
  static void multiply(View a, View b, View c, bool accumulate);
  static void add_product(View a, View b, View sum);
  // x = a^-1 x, for the lower triangle of a.
  static void solve_lower(View a, bool unit_diagonal, View x);
  // In the lower triangle. A pivot that is not positive becomes NaN.
  static void cholesky(View a);
  // The columns of `a` have no gaps. The pivots are as in Lu.
  static void lu(View a, std::int32_t* pivots);
};

// solve_lower for a size that is known, and so unrolls.
template <int n, class T>
[[gnu::flatten]] void solve_lower_small(const MatrixView<T>& a, bool unit_diagonal, const MatrixView<T>& x) {
  for (std::int64_t k = 0; k < x.columns; ++k) {
    std::array<T, n> column;
#pragma GCC unroll 8
    for (int i = 0; i < n; ++i) column[i] = x(i, k);
    scalar::substitute_forward(a, unit_diagonal,
                               scalar::RowMajor<T, scalar::FixedSize<n>, scalar::FixedSize<1>>{column.data()});
#pragma GCC unroll 8
    for (int i = 0; i < n; ++i) x(i, k) = column[i];
  }
}

}  // namespace lamina::detail::host
