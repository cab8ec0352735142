#pragma once

#include <cstdlib>

#include "src/cpu/simd/products_method.hpp"

// The way to multiply large matrices: register tiles, inside blocks that fit the caches.
namespace lamina::detail::host {
namespace {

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

}  // namespace
}  // namespace lamina::detail::host
