#include "src/cpu/simd/linalg.hpp"

namespace lamina::detail::host {
namespace {

constexpr std::int64_t lanes = 2 << static_cast<int>(Isa::LAMINA_ISA);  // Each set doubles the width.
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

// Rotates `packs` packs of each row. A rotation usually starts on the row that the last one ended on, which therefore
// stays in registers.
template <int packs>
void rotate_strip(double* data, std::int64_t stride, const Rotation* next, const Rotation* end) {
  while (next != end) {
    std::int64_t held = next->first;
    Pack x[packs];
#pragma GCC unroll 8
    for (int j = 0; j < packs; ++j) x[j] = load(data + held * stride + j * lanes);
    for (; next != end && next->first == held; ++next) {
      const Rotation rotation = *next;
#pragma GCC unroll 8
      for (int j = 0; j < packs; ++j) {
        const Pack y = load(data + rotation.second * stride + j * lanes);
        store(data + held * stride + j * lanes, rotation.cos * x[j] + rotation.sin * y);
        x[j] = rotation.cos * y - rotation.sin * x[j];
      }
      held = rotation.second;
    }
#pragma GCC unroll 8
    for (int j = 0; j < packs; ++j) store(data + held * stride + j * lanes, x[j]);
  }
}

void rotate(const RowBlock& rows, const Rotation* rotations, std::int64_t count) {
  std::int64_t j = 0;
  for (; j + 8 * lanes <= rows.width; j += 8 * lanes)
    rotate_strip<8>(rows.data + j, rows.stride, rotations, rotations + count);
  for (; j + 2 * lanes <= rows.width; j += 2 * lanes)
    rotate_strip<2>(rows.data + j, rows.stride, rotations, rotations + count);
  if (j < rows.width) rotate_strip<1>(rows.data + j, rows.stride, rotations, rotations + count);
}

}  // namespace

template <>
const RowSweeps& row_sweeps<Isa::LAMINA_ISA>() {
  static constexpr RowSweeps table{reflect, combine, subtract_outer, rotate};
  return table;
}

}  // namespace lamina::detail::host
