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
  using Map = Eigen::Map<Matrix, Eigen::Unaligned, Eigen::OuterStride<>>;
  using InPlace = Eigen::Ref<Matrix>;
  using Block = const ColumnBlock<T>&;

  static Map map(Block block) { return {block.data, block.rows, block.columns, Eigen::OuterStride<>(block.stride)}; }

  static bool cholesky(Block a) {
    Map matrix = map(a);
    // Eigen does not count NaN as a failure, but any NaN reaches the last pivot.
    return Eigen::LLT<InPlace>(matrix).info() == Eigen::Success && matrix(a.rows - 1, a.rows - 1) > 0;
  }

  static void lu(Block a, std::int32_t* order) {
    Map matrix = map(a);
    const Eigen::PartialPivLU<InPlace> factors(matrix);
    for (std::int64_t i = 0; i < a.rows; ++i) order[i] = factors.permutationP().indices()[i];
  }

  static void solve_lower(Block a, Block b) { map(a).template triangularView<Eigen::Lower>().solveInPlace(map(b)); }

  static void add_product(Block a, Block b, Block sum) { map(sum).noalias() += map(a) * map(b); }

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
