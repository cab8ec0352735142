#include "src/cpu/simd/linalg.hpp"
#include "src/cpu/simd/vectors.hpp"

namespace lamina::detail::host {
namespace {

using Doubles = Vector<double>;
constexpr std::int64_t pack_size = lanes<double>;
static_assert(sweep_step % pack_size == 0);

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
    Doubles products[count] = {};
    for (std::int64_t j = 0; j < rows.width; j += pack_size) {
#pragma GCC unroll 4
      for (int i = 0; i < count; ++i) products[i] += load(row + i * rows.stride + j) * load(v + j);
    }
    double steps[count];
#pragma GCC unroll 4
    for (int i = 0; i < count; ++i) steps[i] = weight * sum_lanes<double>(products[i]);
    for (std::int64_t j = 0; j < rows.width; j += pack_size) {
      const Doubles direction = load(v + j);
#pragma GCC unroll 4
      for (int i = 0; i < count; ++i) {
        double* const at = row + i * rows.stride + j;
        store(at, load(at) - steps[i] * direction);
      }
    }
  });
}

void combine(const RowBlock& block, const double* weights, double* total) {
  for (std::int64_t j = 0; j < block.width; j += pack_size) store(total + j, Doubles{});
  in_groups(block.count, [rows = block, weights, total]<int count>(std::int64_t first) {
    for (std::int64_t j = 0; j < rows.width; j += pack_size) {
      Doubles sum = load(total + j);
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
      for (std::int64_t j = 0; j < rows.width; j += pack_size) store(row + j, load(row + j) - of_y * load(y + j));
    } else {
      const double of_w = z[i];
      for (std::int64_t j = 0; j < rows.width; j += pack_size)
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
    Doubles x[packs];
#pragma GCC unroll 8
    for (int j = 0; j < packs; ++j) x[j] = load(data + held * stride + j * pack_size);
    for (; next != end && next->first == held; ++next) {
      const Rotation rotation = *next;
#pragma GCC unroll 8
      for (int j = 0; j < packs; ++j) {
        const Doubles y = load(data + rotation.second * stride + j * pack_size);
        store(data + held * stride + j * pack_size, rotation.cos * x[j] + rotation.sin * y);
        x[j] = rotation.cos * y - rotation.sin * x[j];
      }
      held = rotation.second;
    }
#pragma GCC unroll 8
    for (int j = 0; j < packs; ++j) store(data + held * stride + j * pack_size, x[j]);
  }
}

void rotate(const RowBlock& rows, const Rotation* rotations, std::int64_t count) {
  std::int64_t j = 0;
  for (; j + 8 * pack_size <= rows.width; j += 8 * pack_size)
    rotate_strip<8>(rows.data + j, rows.stride, rotations, rotations + count);
  for (; j + 2 * pack_size <= rows.width; j += 2 * pack_size)
    rotate_strip<2>(rows.data + j, rows.stride, rotations, rotations + count);
  if (j < rows.width) rotate_strip<1>(rows.data + j, rows.stride, rotations, rotations + count);
}

// Each element is read once, for its own place and for its mirror image.
void add_symmetric_product(const RowBlock& block, const double* x, double* y) {
  in_groups(block.count, [rows = block, x, y]<int count>(std::int64_t first) {
    const double* const row = rows.data + first * rows.stride;
    double weights[count];
    Doubles products[count] = {};
#pragma GCC unroll 4
    for (int i = 0; i < count; ++i) weights[i] = x[first + i];
    const auto add_pack = [&](std::int64_t j, const auto& read) {
      const Doubles along = read(x + j);
      Doubles sum = read(y + j);
#pragma GCC unroll 4
      for (int i = 0; i < count; ++i) {
        const Doubles elements = read(row + i * rows.stride + j);
        products[i] += elements * along;
        sum += weights[i] * elements;
      }
      return sum;
    };
    std::int64_t j = first + count;
    for (; j + pack_size <= rows.width; j += pack_size)
      store(y + j, add_pack(j, [](const double* at) { return load(at); }));
    const std::int64_t rest = rows.width - j;
    store_first(y + j, add_pack(j, [rest](const double* at) { return load_first(at, rest); }), rest);
#pragma GCC unroll 4
    for (int i = 0; i < count; ++i) {
      auto sum = sum_lanes<double>(products[i]);
#pragma GCC unroll 4
      for (int k = 0; k < count; ++k)
        sum += weights[k] * (k < i ? row[k * rows.stride + first + i] : row[i * rows.stride + first + k]);
      y[first + i] += sum;
    }
  });
}

}  // namespace

template <>
const RowSweeps& row_sweeps<Isa::LAMINA_ISA>() {
  static constexpr RowSweeps table{reflect, combine, subtract_outer, rotate, add_symmetric_product};
  return table;
}

}  // namespace lamina::detail::host
