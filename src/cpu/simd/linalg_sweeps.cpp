#include "src/cpu/simd/linalg.hpp"

namespace lamina::detail::host {
namespace {

constexpr std::int64_t lanes = Isa::LAMINA_ISA == Isa::Avx512 ? 8 : 2 + 2 * int{Isa::LAMINA_ISA == Isa::Avx2};
static_assert(sweep_step % lanes == 0);

using Pack [[gnu::vector_size(lanes * sizeof(double))]] = double;

Pack load(const double* from) {
  Pack pack;
  __builtin_memcpy(&pack, from, sizeof(pack));
  return pack;
}

void store(double* to, Pack pack) { __builtin_memcpy(to, &pack, sizeof(pack)); }

double sum_of(Pack pack) {
  double sum = 0;
#pragma GCC unroll 4
  for (int lane = 0; lane < lanes; lane += 2) sum += pack[lane] + pack[lane + 1];
  return sum;
}

// Calls sweep<count>(first) on groups of rows, which share the loads of a vector and hide each other's latency.
template <class Sweep>
void in_groups(std::int64_t rows, const Sweep& sweep) {
  std::int64_t first = 0;
  for (; first + 4 <= rows; first += 4) sweep.template operator()<4>(first);
  for (; first < rows; ++first) sweep.template operator()<1>(first);
}

void reflect(const RowBlock& block, const double* v, double weight) {
  in_groups(block.count, [rows = block, v, weight]<int count>(std::int64_t first) {
    double* const row = rows.data + first * rows.stride;
    Pack products[count] = {};
    for (std::int64_t j = 0; j < rows.width; j += lanes) {
#pragma GCC unroll 4
      for (int i = 0; i < count; ++i) products[i] += load(row + i * rows.stride + j) * load(v + j);
    }
    double steps[count];
#pragma GCC unroll 4
    for (int i = 0; i < count; ++i) steps[i] = weight * sum_of(products[i]);
    for (std::int64_t j = 0; j < rows.width; j += lanes) {
      const Pack direction = load(v + j);
#pragma GCC unroll 4
      for (int i = 0; i < count; ++i) {
        double* const at = row + i * rows.stride + j;
        store(at, load(at) - steps[i] * direction);
      }
    }
  });
}

void combine(const RowBlock& block, const double* weights, double* total) {
  for (std::int64_t j = 0; j < block.width; j += lanes) store(total + j, Pack{});
  in_groups(block.count, [rows = block, weights, total]<int count>(std::int64_t first) {
    for (std::int64_t j = 0; j < rows.width; j += lanes) {
      Pack sum = load(total + j);
#pragma GCC unroll 4
      for (int i = 0; i < count; ++i) sum += weights[first + i] * load(rows.data + (first + i) * rows.stride + j);
      store(total + j, sum);
    }
  });
}

// It goes from the last row up, to start on the rows that `combine` left in the cache.
void subtract_outer(const RowBlock& block, const double* x, const double* y, const double* z, const double* w) {
  const RowBlock rows = block;
  for (std::int64_t i = rows.count; i-- > 0;) {
    double* const row = rows.data + i * rows.stride;
    const double of_y = x[i];
    if (z == nullptr) {
      for (std::int64_t j = 0; j < rows.width; j += lanes) store(row + j, load(row + j) - of_y * load(y + j));
    } else {
      const double of_w = z[i];
      for (std::int64_t j = 0; j < rows.width; j += lanes)
        store(row + j, load(row + j) - of_y * load(y + j) - of_w * load(w + j));
    }
  }
}

void rotate(const RowBlock& block, const Rotation* rotations, std::int64_t count) {
  const RowBlock rows = block;
  for (std::int64_t i = 0; i < count; ++i) {
    const Rotation rotation = rotations[i];
    double* const first = rows.data + rotation.first * rows.stride;
    double* const second = rows.data + rotation.second * rows.stride;
    for (std::int64_t j = 0; j < rows.width; j += lanes) {
      const Pack x = load(first + j);
      const Pack y = load(second + j);
      store(first + j, rotation.cos * x + rotation.sin * y);
      store(second + j, rotation.cos * y - rotation.sin * x);
    }
  }
}

}  // namespace

template <>
const RowSweeps& row_sweeps<Isa::LAMINA_ISA>() {
  static constexpr RowSweeps table{reflect, combine, subtract_outer, rotate};
  return table;
}

}  // namespace lamina::detail::host
