#include "src/cpu/simd/products.hpp"

#include "src/core/dtypes.hpp"
#include "src/cpu/simd/products_direct.hpp"
#include "src/cpu/simd/products_tiles.hpp"

// Five ways to multiply (by scalars, rows, outer products, dot products and register tiles), each applied to the
// product or to its transpose, whichever a rough count of instructions favours.
namespace lamina::detail::host {
namespace {

template <class T>
Method<T> scalar_method(int64_t k) {
  constexpr Method<T> by_depth[] = {by_scalars<T, 0>, by_scalars<T, 1>, by_scalars<T, 2>, by_scalars<T, 3>,
                                    by_scalars<T, 4>};
  return by_depth[k <= 4 ? k : 0];
}

template <class T>
struct Plan {
  Method<T> method;
  double cost;  // Roughly in instructions, for one product.
};

template <class T>
Plan<T> cheapest_plan(const Gemm& g) {
  const auto m = static_cast<double>(g.m);
  const auto n = static_cast<double>(g.n);
  const auto k = static_cast<double>(g.k);
  const auto n_vectors = static_cast<double>(ceil_div(g.n, lanes<T>));
  const auto k_vectors = static_cast<double>(ceil_div(g.k, lanes<T>));
  Plan<T> best{scalar_method<T>(g.k), m * (4 + n * (g.k <= 4 ? 2 * k + 2 : 4 * k + 4))};
  const auto consider = [&](Method<T> method, double cost) {
    if (cost < best.cost) best = {method, cost};
  };

  if (g.k == 1 && g.b.column == 1 && g.c.column == 1 && !g.accumulate)
    consider(by_outer_products<T>, m * (2 * n_vectors + 6));
  if (g.b.column == 1 && g.c.column == 1) consider(by_rows<T>, 10 + m * n_vectors * (4 * k + 6));
  if (g.a.column == 1 && g.n <= max_dot_columns)
    consider(by_dot_products<T>, 20 + m * n * (1.5 * k_vectors + 14) + (g.b.row == 1 ? 0 : 2 * k * n));

  double packing = 3 * k * n_vectors * lanes<T>;
  if (g.b.column == 1) packing = 2 * k;
  else if (g.b.row == 1) packing = 8 * n_vectors * k_vectors * lanes<T>;
  const double scattering = g.c.column == 1 ? 0 : 3 * m * n;
  const double chain = 8 * k;  // Each step waits for the one before.
  const double arithmetic = m * n_vectors * (k + 3) + 8 * m;
  consider(by_tiles<T>, 150 + (arithmetic > chain ? arithmetic : chain) + packing + scattering);
  return best;
}

// An axis of size 1 has whatever stride suits.
Gemm with_unit_strides(Gemm g) {
  if (g.m == 1) g.a.row = g.c.row = 1;
  if (g.n == 1) g.b.column = g.c.column = 1;
  if (g.k == 1) g.a.column = g.b.row = 1;
  return g;
}

// c' = b' a'
Gemm transposed(const Gemm& g) {
  const auto flip = [](const MatrixStrides& s) { return MatrixStrides{s.column, s.row, s.batch}; };
  return {g.n, g.m, g.k, flip(g.b), flip(g.a), flip(g.c), g.count, g.accumulate, g.bypass_cache};
}

template <class T>
void multiply_floats(const Gemm& gemm, const T* a, const T* b, T* c, T* scratch) {
  const bool is_tiny = gemm.m <= 4 && gemm.n <= 4 && gemm.k <= 4 && gemm.count == 1;
  if (is_tiny || gemm.k == 0) return scalar_method<T>(gemm.k)(gemm, a, b, c, scratch);
  const Gemm straight = with_unit_strides(gemm);
  const Gemm flipped = transposed(straight);
  const Plan<T> plan = cheapest_plan<T>(straight);
  const Plan<T> flipped_plan = cheapest_plan<T>(flipped);
  if (plan.cost <= flipped_plan.cost) plan.method(straight, a, b, c, scratch);
  else flipped_plan.method(flipped, b, a, c, scratch);
}

// T is unsigned, so it wraps. The innermost loop runs along rows of b if they are contiguous and long.
template <class T>
void multiply_integers(const Gemm& gemm, const T* all_a, const T* all_b, T* all_c, T* scratch) {
  const Gemm g = gemm;
  if (g.b.column != 1 || g.c.column != 1 || g.n < 8) return by_scalars<T, 0>(g, all_a, all_b, all_c, scratch);
  for_each_product(g, all_a, all_b, all_c, [&](const T* a, const T* b, T* c) {
    for (int64_t i = 0; i < g.m; ++i) {
      T* row = c + i * g.c.row;
      if (!g.accumulate) std::memset(row, 0, g.n * sizeof(T));
      for (int64_t p = 0; p < g.k; ++p) {
        const T factor = a[i * g.a.row + p * g.a.column];
        for (int64_t j = 0; j < g.n; ++j) row[j] += factor * b[p * g.b.row + j];
      }
    }
  });
}

template <class T, Method<T> method>
void untyped(const Gemm& gemm, const void* a, const void* b, void* c, void* scratch) {
  if (gemm.m == 0 || gemm.n == 0) return;
  method(gemm, static_cast<const T*>(a), static_cast<const T*>(b), static_cast<T*>(c), static_cast<T*>(scratch));
}

}  // namespace

template <>
GemmFunction gemm_function_for<Isa::LAMINA_ISA>(DType dtype) {
  return with_element_type(dtype, []<class T>() -> GemmFunction {
    if constexpr (std::same_as<T, bool>) return nullptr;
    else if constexpr (std::floating_point<T>) return untyped<T, multiply_floats<T>>;
    else return untyped<std::make_unsigned_t<T>, multiply_integers<std::make_unsigned_t<T>>>;
  });
}

}  // namespace lamina::detail::host
