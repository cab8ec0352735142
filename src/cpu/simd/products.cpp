#include "src/cpu/simd/products.hpp"

#include <cstdlib>

#include "src/cpu/simd/products_vectors.hpp"

// Five ways to multiply (by scalars, rows, outer products, dot products and register tiles), each applied to the
// product or to its transpose, whichever a rough count of instructions favours.
namespace lamina::detail::host {
namespace {

using std::int64_t;

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t at_most(int64_t a, int64_t limit) { return a < limit ? a : limit; }

template <class T>
constexpr int64_t block_depth = gemm_block_depth_bytes / sizeof(T);

template <class T>
using Method = void (*)(const Gemm& gemm, const T* a, const T* b, T* c, T* scratch);

// Calls one(a, b, c) for each triple of the batch.
template <class T, class F>
void for_each_product(const Gemm& g, const T* a, const T* b, T* c, const F& one) {
  for (int64_t t = 0; t < g.count; ++t) one(a + t * g.a.batch, b + t * g.b.batch, c + t * g.c.batch);
}

// For tiny matrices. A Depth other than 0 is k, which unrolls the sum.
template <class T, int Depth>
[[gnu::noinline]] void by_scalars(const Gemm& gemm, const T* all_a, const T* all_b, T* all_c, T* /*scratch*/) {
  const Gemm g = gemm;
  for_each_product(g, all_a, all_b, all_c, [&](const T* a, const T* b, T* c) {
    for (int64_t i = 0; i < g.m; ++i) {
      for (int64_t j = 0; j < g.n; ++j) {
        T& out = c[i * g.c.row + j * g.c.column];
        T sum = g.accumulate ? out : 0;
        for (int64_t p = 0; p < (Depth != 0 ? Depth : g.k); ++p)
          sum += a[i * g.a.row + p * g.a.column] * b[p * g.b.row + j * g.b.column];
        asm("" : : "r"(&out));  // Vectorising such short loops only slows them.
        out = sum;
      }
    }
  });
}

// For k = 1 and unit column strides, where writing c is all the work.
template <class T>
void by_outer_products(const Gemm& gemm, const T* all_a, const T* all_b, T* all_c, T* /*scratch*/) {
  const Gemm g = gemm;
  const int64_t whole = g.n / lanes<T> * lanes<T>;
  const bool streams = g.bypass_cache && g.n * sizeof(T) % 64 == 0;
  for_each_product(g, all_a, all_b, all_c, [&](const T* a, const T* b, T* c) {
    for (int64_t i = 0; i < g.m; ++i) {
      const T factor = a[i * g.a.row];
      T* row = c + i * g.c.row;
      if (streams && reinterpret_cast<std::uintptr_t>(row) % 64 == 0)
        for (int64_t j = 0; j < whole; j += lanes<T>) stream(row + j, factor * load(b + j));
      else
        for (int64_t j = 0; j < whole; j += lanes<T>) store(row + j, factor * load(b + j));
      if (whole < g.n) store_first(row + whole, factor * load_first(b + whole, g.n - whole), g.n - whole);
    }
  });
  if (streams) finish_streaming();
}

// For small matrices with unit column strides, a vector of c at a time.
template <class T>
void by_rows(const Gemm& gemm, const T* all_a, const T* all_b, T* all_c, T* /*scratch*/) {
  const Gemm g = gemm;
  for_each_product(g, all_a, all_b, all_c, [&](const T* a, const T* b, T* c) {
    for (int64_t j = 0; j < g.n; j += lanes<T>) {
      const int64_t count = at_most(g.n - j, lanes<T>);
      for (int64_t i = 0; i < g.m; ++i) {
        T* out = c + i * g.c.row + j;
        Vector<T> sum = g.accumulate ? load_first(out, count) : Vector<T>{};
        for (int64_t p = 0; p < g.k; ++p)
          sum += a[i * g.a.row + p * g.a.column] * load_first(b + p * g.b.row + j, count);
        store_first(out, sum, count);
      }
    }
  });
}

// Rows of a, each times the vector x. Several sums per row hide the latency of adding.
template <class T, int Rows>
void dot_rows(int64_t depth, const T* a, int64_t a_row, const T* x, T* c, int64_t c_row, bool accumulate) {
  constexpr int ways = Rows == 1 ? 4 : 2;
  Vector<T> sums[Rows][ways] = {};
  int64_t p = 0;
  for (; p + ways * lanes<T> <= depth; p += ways * lanes<T>)
    for (int way = 0; way < ways; ++way)
      for (int i = 0; i < Rows; ++i)
        sums[i][way] += load(a + i * a_row + p + way * lanes<T>) * load(x + p + way * lanes<T>);
  for (; p < depth; p += lanes<T>) {
    const int64_t count = at_most(depth - p, lanes<T>);
#pragma GCC unroll 4
    for (int i = 0; i < Rows; ++i) sums[i][0] += load_first(a + i * a_row + p, count) * load_first(x + p, count);
  }
#pragma GCC unroll 4
  for (int i = 0; i < Rows; ++i) {
    for (int way = 1; way < ways; ++way) sums[i][0] += sums[i][way];
    c[i * c_row] = (accumulate ? c[i * c_row] : 0) + sum_lanes<T>(sums[i][0]);
  }
}

constexpr int64_t max_dot_columns = 8;

// For a with contiguous rows and b with few columns, which are made contiguous too.
template <class T>
void by_dot_products(const Gemm& g, const T* all_a, const T* all_b, T* all_c, T* scratch) {
  const bool copies = g.b.row != 1;
  const int64_t step = copies ? block_depth<T> : 8 * block_depth<T>;
  for_each_product(g, all_a, all_b, all_c, [&](const T* a, const T* b, T* c) {
    for (int64_t p = 0; p < g.k; p += step) {
      const int64_t depth = at_most(g.k - p, step);
      for (int64_t j = 0; copies && j < g.n; ++j)
        for (int64_t q = 0; q < depth; ++q) scratch[j * depth + q] = b[(p + q) * g.b.row + j * g.b.column];
      const auto dot_each_column = [&]<int Rows>(int64_t i) {
        for (int64_t j = 0; j < g.n; ++j)
          dot_rows<T, Rows>(depth, a + i * g.a.row + p, g.a.row, copies ? scratch + j * depth : b + p + j * g.b.column,
                            c + i * g.c.row + j * g.c.column, g.c.row, g.accumulate || p > 0);
      };
      int64_t i = 0;
      for (; i + 4 <= g.m; i += 4) dot_each_column.template operator()<4>(i);
      for (; i < g.m; ++i) dot_each_column.template operator()<1>(i);
    }
  });
}

// A tile of c is summed in registers: at each step, one element from each of its rows of a times a row of b.
constexpr int tile_rows = 6;
constexpr int tile_vectors = vector_registers / 8;
constexpr int max_tile_vectors = 2 * tile_vectors;
template <class T>
constexpr int64_t tile_columns = tile_vectors * lanes<T>;

template <class T>
constexpr int64_t padded(int64_t columns) {
  return ceil_div(columns, lanes<T>) * lanes<T>;
}

// The registers hold the sums, a row of b and an element of a.
constexpr int64_t max_tile_rows(int64_t vectors) { return at_most((vector_registers - 1) / vectors - 1, tile_rows); }

// Equal parts of b, side by side, each of which one column of tiles reads. Their rows are whole vectors.
template <class T>
struct Panels {
  const T* first;
  int64_t first_column, count, columns, row, step;
};

// Rows of a, and the contiguous rows of c that they give.
template <class T>
struct Band {
  const T* a;
  T* c;
  int64_t rows, depth, a_row, a_column, c_row;
  bool accumulate;

  Band part(int64_t first, int64_t count) const {
    return {a + first * a_row, c + first * c_row, count, depth, a_row, a_column, c_row, accumulate};
  }
};

template <class T, int Rows, int Vectors>
[[gnu::always_inline]] inline void multiply_tile(const Band<T>& band, const Panels<T>& panels, const T* a, const T* b,
                                                 T* c) {
  const auto for_each_sum = [&](const auto& f) __attribute__((always_inline)) {
#pragma GCC unroll 6
    for (int i = 0; i < Rows; ++i)
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v) f(i, v, c + i * band.c_row + v * lanes<T>);
  };
  if (band.depth >= 8)
    for_each_sum([](int, int v, T* out) {
      if (v * vector_bytes % 64 == 0 || v + 1 == Vectors) __builtin_prefetch(out, 1);
    });

  Vector<T> sums[Rows][Vectors] = {};
#pragma GCC unroll 4
  for (int64_t left = band.depth; left > 0; --left, a += band.a_column, b += panels.row) {
    Vector<T> row[Vectors];
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v) row[v] = load(b + v * lanes<T>);
    for_each_sum([&](int i, int v, T*) { sums[i][v] += a[i * band.a_row] * row[v]; });
  }

  const int64_t last_lanes = panels.columns - (Vectors - 1) * lanes<T>;
  const auto add_c = [&](int i, int v, T* out) {
    sums[i][v] += v + 1 < Vectors ? load(out) : load_first(out, last_lanes);
  };
  if (band.accumulate) for_each_sum(add_c);
  if (last_lanes == lanes<T>) return for_each_sum([&](int i, int v, T* out) { store(out, sums[i][v]); });
  for_each_sum([&](int i, int v, T* out) { store_first(out, sums[i][v], v + 1 < Vectors ? lanes<T> : last_lanes); });
}

// The rows of a in one row of tiles stay in the first-level cache while the panels stream past.
template <class T, int Rows, int Vectors>
[[gnu::flatten]] void multiply_tiles(const Band<T>& its_band, const Panels<T>& its_panels) {
  const Band<T> band = its_band;  // Local copies, which the stores cannot alias.
  const Panels<T> panels = its_panels;
  for (int64_t i = 0; i < band.rows; i += Rows)
    for (int64_t j = 0; j < panels.count; ++j)
      multiply_tile<T, Rows, Vectors>(band, panels, band.a + i * band.a_row, panels.first + j * panels.step,
                                      band.c + i * band.c_row + panels.first_column + j * panels.columns);
}

template <class T, int... I>
auto tiles_function(int64_t rows, int64_t vectors, std::integer_sequence<int, I...>) {
  static constexpr decltype(&multiply_tiles<T, 1, 1>) table[] = {
      &multiply_tiles<T, at_most(I % tile_rows + 1, max_tile_rows(I / tile_rows + 1)), I / tile_rows + 1>...};
  return table[(vectors - 1) * tile_rows + rows - 1];
}

// The tiles share the rows evenly, since a very short one would wait on its own sums.
template <class T>
void multiply_band(const Band<T>& band, const Panels<T>& panels) {
  const int64_t vectors = ceil_div(panels.columns, lanes<T>);
  const auto multiply = [&](int64_t height, const Band<T>& part) {
    tiles_function<T>(height, vectors, std::make_integer_sequence<int, tile_rows * max_tile_vectors>())(part, panels);
  };
  const int64_t tiles = ceil_div(band.rows, max_tile_rows(vectors));
  const int64_t height = band.rows / tiles;
  const int64_t in_taller_tiles = band.rows % tiles * (height + 1);
  if (in_taller_tiles > 0) multiply(height + 1, band.part(0, in_taller_tiles));
  multiply(height, band.part(in_taller_tiles, band.rows - in_taller_tiles));
}

// The same where the elements of a row of c are `c_column` apart.
template <class T>
void multiply_band_scattered(const Band<T>& band, const Panels<T>& panels, int64_t c_column) {
  constexpr int64_t height = int64_t{4} * tile_rows;
  constexpr int64_t width = max_tile_vectors * lanes<T>;
  T sums[height][width];
  for (int64_t first = 0; first < band.rows; first += height) {
    const Band<T> part = band.part(first, at_most(band.rows - first, height));
    for (int64_t q = 0; q < panels.count; ++q) {
      multiply_band<T>({part.a, sums[0], part.rows, part.depth, part.a_row, part.a_column, width, false},
                       {panels.first + q * panels.step, 0, 1, padded<T>(panels.columns), panels.row, 0});
      for (int64_t j = 0; j < panels.columns; ++j) {
        T* column = part.c + (panels.first_column + q * panels.columns + j) * c_column;
        for (int64_t i = 0; i < part.rows; ++i)
          column[i * part.c_row] = (part.accumulate ? column[i * part.c_row] : 0) + sums[i][j];
      }
    }
  }
}

// Copies a [depth, columns] matrix to row-major, with its rows padded to whole vectors by zeros.
template <class T>
void pack(int64_t depth, int64_t columns, const T* from, int64_t row, int64_t column, T* to) {
  const int64_t pitch = padded<T>(columns);
  if (column == 1) {
    for (int64_t p = 0; p < depth; ++p) {
      for (int64_t j = 0; j < columns; j += lanes<T>) {
        __builtin_prefetch(from + at_most(p + 12, depth - 1) * row + j);
        store(to + p * pitch + j, load_first(from + p * row + j, at_most(columns - j, lanes<T>)));
      }
    }
  } else if (row == 1) {
    for (int64_t j = 0; j < columns; j += lanes<T>) {
      for (int64_t p = 0; p < depth; p += lanes<T>) {
        const int64_t count = at_most(depth - p, lanes<T>);
        Vector<T> square[lanes<T>];
#pragma GCC unroll 16
        for (int i = 0; i < lanes<T>; ++i)
          square[i] = j + i < columns ? load_first(from + (j + i) * column + p, count) : Vector<T>{};
        transpose_square<T>(square);
#pragma GCC unroll 16
        for (int i = 0; i < lanes<T>; ++i)
          if (i < count) store(to + (p + i) * pitch + j, square[i]);
      }
    }
  } else {
    for (int64_t p = 0; p < depth; ++p)
      for (int64_t j = 0; j < pitch; ++j) to[p * pitch + j] = j < columns ? from[p * row + j * column] : 0;
  }
}

constexpr int64_t max_block_columns = 768;

// The size of equal parts of at most `limit`, which is a multiple of `unit`, as is the result.
constexpr int64_t even_step(int64_t size, int64_t limit, int64_t unit) {
  return size <= limit ? size : ceil_div(size, ceil_div(size, limit) * unit) * unit;
}

// Whether to copy `depth` lines that could be read in place, by this many tiles each. A long stride defeats the
// prefetcher, and a round one also wastes most of a cache's sets.
template <class T>
bool is_worth_packing(int64_t stride, int64_t depth, int64_t readers) {
  const int64_t bytes = std::abs(stride) * static_cast<int64_t>(sizeof(T));
  return bytes > 512 && depth > 32 && readers > (bytes % 512 == 0 ? 2 : 8);
}

// A product whose b is one block, which stays in the second-level cache.
template <class T>
void multiply_block(const Gemm& g, int64_t columns, int64_t depth, bool accumulate, const T* a, const T* b, T* c,
                    T* scratch) {
  const bool b_is_spread = is_worth_packing<T>(g.b.row, depth, g.m / tile_rows);
  const auto make_panels = [&](int64_t first, int64_t count, int64_t width) -> Panels<T> {
    const T* from = b + first * g.b.column;
    if (g.b.column == 1 && width % lanes<T> == 0 && !b_is_spread) return {from, first, count, width, g.b.row, width};
    const Panels<T> packed{scratch, first, count, width, padded<T>(width), depth * padded<T>(width)};
    for (int64_t j = 0; j < count; ++j, scratch += packed.step)
      pack(depth, width, from + j * width * g.b.column, g.b.row, g.b.column, scratch);
    return packed;
  };
  // Tiles with few sums would wait on them. So few rows get wider tiles, and a last lone vector joins its neighbours.
  const bool is_flat = g.m <= max_tile_rows(max_tile_vectors);
  const int64_t width = is_flat ? max_tile_vectors * lanes<T> : tile_columns<T>;
  int64_t whole = columns / width;
  if (!is_flat && whole > 0 && padded<T>(columns % width) == lanes<T>) --whole;
  const int64_t rest = columns - whole * width;
  const Panels<T> groups[] = {make_panels(0, whole, width), make_panels(whole * width, rest > 0 ? 1 : 0, rest)};

  const bool packs_a = g.a.row == 1 && g.m > tile_rows && is_worth_packing<T>(g.a.column, depth, columns / width);
  const int64_t step = even_step(g.m, gemm_block_rows, int64_t{2} * tile_rows);
  const Band<T> all{a, c, g.m, depth, g.a.row, g.a.column, g.c.row, accumulate};
  for (int64_t first = 0; first < g.m; first += step) {
    Band<T> band = all.part(first, at_most(g.m - first, step));
    if (packs_a) {
      pack(band.rows, depth, band.a, 1, g.a.column, scratch);
      band.a = scratch;
      band.a_row = padded<T>(depth);
      band.a_column = 1;
    }
    for (const Panels<T>& panels : groups) {
      if (panels.count == 0) continue;
      if (g.c.column == 1) multiply_band(band, panels);
      else multiply_band_scattered(band, panels, g.c.column);
    }
  }
}

template <class T>
void by_tiles(const Gemm& g, const T* all_a, const T* all_b, T* all_c, T* scratch) {
  // A large b that is read once comes from memory, and the prefetcher follows only a few of its rows at a time.
  const bool streams_b = g.m <= tile_rows && g.b.column == 1 && g.c.column == 1 && g.n > 4 * tile_columns<T>;
  const int64_t depth = even_step(g.k, streams_b ? lanes<float> : block_depth<T>, lanes<T>);
  const int64_t fitting = gemm_block_bytes / sizeof(T) / depth / tile_columns<T> * tile_columns<T>;
  const int64_t columns = even_step(g.n, at_most(fitting, max_block_columns), tile_columns<T>);
  for_each_product(g, all_a, all_b, all_c, [&](const T* a, const T* b, T* c) {
    for (int64_t p = 0; p < g.k; p += depth)
      for (int64_t j = 0; j < g.n; j += columns)
        multiply_block(g, at_most(g.n - j, columns), at_most(g.k - p, depth), g.accumulate || p > 0, a + p * g.a.column,
                       b + p * g.b.row + j * g.b.column, c + j * g.c.column, scratch);
  });
}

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
  if (dtype == DType::Float64) return untyped<double, multiply_floats<double>>;
  if (dtype == DType::Float32) return untyped<float, multiply_floats<float>>;
  if (dtype == DType::Int64) return untyped<std::uint64_t, multiply_integers<std::uint64_t>>;
  return untyped<std::uint32_t, multiply_integers<std::uint32_t>>;
}

}  // namespace lamina::detail::host
