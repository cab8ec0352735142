// GCC 12 mistakes the deliberately undefined registers of its own AVX-512 intrinsics for a fault.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif

#include <Eigen/Cholesky>
#include <Eigen/LU>

#include "src/cpu/simd/linalg.hpp"

namespace lamina::detail::host {
namespace {

template <class T>
struct OnEigen {
  using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;
  using Map = Eigen::Map<Matrix>;
  using ConstMap = Eigen::Map<const Matrix>;
  using InPlace = Eigen::Ref<Matrix>;

  static bool cholesky(T* a, std::int64_t n) {
    Map matrix(a, n, n);
    // Eigen does not count NaN as a failure, but any NaN reaches the last pivot.
    return Eigen::LLT<InPlace>(matrix).info() == Eigen::Success && matrix(n - 1, n - 1) > 0;
  }

  static void lu(T* a, std::int64_t n, std::int32_t* order) {
    Map matrix(a, n, n);
    const Eigen::PartialPivLU<InPlace> factors(matrix);
    for (std::int64_t i = 0; i < n; ++i) order[i] = factors.permutationP().indices()[i];
  }

  static void solve_lower(const T* a, std::int64_t n, T* b, std::int64_t columns) {
    ConstMap(a, n, n).template triangularView<Eigen::Lower>().solveInPlace(Map(b, n, columns));
  }

  static void add_product(const T* a, std::int64_t n, const T* b, T* sum, std::int64_t columns) {
    Map(sum, n, columns).noalias() += ConstMap(a, n, n) * ConstMap(b, n, columns);
  }

  static constexpr BlockedAlgorithms<T> table{cholesky, lu, solve_lower, add_product};
};

}  // namespace

template <>
const BlockedAlgorithms<float>& blocked_algorithms<Isa::LAMINA_ISA, float>() {
  return OnEigen<float>::table;
}

template <>
const BlockedAlgorithms<double>& blocked_algorithms<Isa::LAMINA_ISA, double>() {
  return OnEigen<double>::table;
}

}  // namespace lamina::detail::host
