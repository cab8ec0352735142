#include "src/cpu/indexing.hpp"

#include <cstring>

#include "src/core/dense.hpp"
#include "src/core/dtypes.hpp"
#include "src/core/rounding.hpp"
#include "src/cpu/repeats.hpp"
#include "src/cpu/shape.hpp"
#include "src/cpu/strided_loop.hpp"

// Gather copies from a table to items and Scatter combines items into a table. Both walk the axes of the items.
namespace lamina::detail::host {
namespace {

// Where the axes of the items, [B..., P..., I..., R...], come from.
struct ItemAxes {
  std::int64_t axis, batch_rank, index_rank, rank;

  ItemAxes(std::int64_t its_axis, std::int64_t its_batch_rank, const Tensor& table, const Tensor& index)
      : axis(its_axis),
        batch_rank(its_batch_rank),
        index_rank(index.ndim() - batch_rank),
        rank(table.ndim() - 1 + index_rank) {}

  std::int64_t table_axis(std::int64_t item_axis) const {
    return item_axis < axis ? item_axis : std::max(axis, item_axis - index_rank + 1);
  }
  // The strides of the table, with `along_index` on the axes I.
  Strides of_table(const Strides& strides, std::int64_t along_index) const {
    Strides result(rank, along_index);
    std::copy_n(strides.begin(), axis, result.begin());
    std::copy(strides.begin() + axis + 1, strides.end(), result.begin() + axis + index_rank);
    return result;
  }
  Strides of_index(const Strides& strides) const {
    Strides result(rank, 0);
    std::copy_n(strides.begin(), batch_rank, result.begin());
    std::copy_n(strides.begin() + batch_rank, index_rank, result.begin() + axis);
    return result;
  }
};

// The axes from outermost to innermost in memory. For each pair, the first layout that moves along both decides.
Axes memory_order(const Shape& shape, std::initializer_list<const Strides*> layouts) {
  const auto excess = [&](std::int64_t a, std::int64_t b) -> std::int64_t {
    if (shape[a] == 1 || shape[b] == 1) return 0;
    for (const Strides* strides : layouts)
      if ((*strides)[a] != 0 && (*strides)[b] != 0) return std::abs((*strides)[a]) - std::abs((*strides)[b]);
    return 0;
  };
  Axes order;
  for (std::int64_t axis = 0; axis < rank_of(shape); ++axis) {
    std::int64_t place = axis;
    for (std::int64_t i = axis - 1; i >= 0 && excess(axis, order[i]) >= 0; --i)
      if (excess(axis, order[i]) > 0) place = i;
    order.insert(order.begin() + place, axis);
  }
  return order;
}

Tensor empty_in_order(const Shape& shape, DType dtype, const Axes& order) {
  if (std::ranges::is_sorted(order)) return Dense::empty(shape, dtype);
  return Dense::empty_strided(shape, dtype,
                              picked(row_major_strides(picked(shape, order)), inverse_permutation(order)));
}

// Items and a table that are ready to be walked, outermost axis first.
template <class T>
struct Walk {
  static constexpr std::int64_t cached_elements = (512 << 10) / sizeof(T);
  static constexpr std::int64_t min_strip = 64;
  static constexpr std::int64_t prefetch_distance = 24;

  Walk(const ItemAxes& axes, const Axes& order, const Dense& its_items, const Dense& its_table, const Dense& its_index)
      : shape(picked(its_items.type.shape, order)),
        item_strides(picked(its_items.strides, order)),
        table_strides(picked(axes.of_table(its_table.strides, 0), order)),
        index_strides(picked(axes.of_index(its_index.strides), order)),
        items(its_items.elements<T>()),
        table(its_table.elements<T>()),
        index(its_index.elements<std::int64_t>()),
        last_position(its_table.type.shape[axes.axis] - 1),
        position_stride(its_table.strides[axes.axis]) {}

  Walk narrowed(std::int64_t axis, std::int64_t first, std::int64_t last) const {
    Walk part = *this;
    part.shape[axis] = last - first;
    part.items += first * item_strides[axis];
    part.table += first * table_strides[axis];
    part.index += first * index_strides[axis];
    return part;
  }

  // Calls visit(item, entry, width) for runs of elements that share an index and are adjacent on both sides.
  template <class Visit>
  void for_each_row(bool in_parallel, const Visit& visit) const {
    // Where each column has its own indices, go strip by strip, so that the part of the table in use stays in cache.
    const std::int64_t inner = rank_of(shape) - 1;
    const std::int64_t strip = std::max(cached_elements / (last_position + 1), min_strip);
    if (inner < 1 || table_strides[inner] != 1 || index_strides[inner] == 0 || shape[inner] < 2 * strip)
      return walk_rows(in_parallel, visit);
    for (std::int64_t first = 0; first < shape[inner]; first += strip)
      narrowed(inner, first, std::min(first + strip, shape[inner])).walk_rows(in_parallel, visit);
  }

  template <class Visit>
  void walk_rows(bool in_parallel, const Visit& visit) const {
    Shape rows = shape;
    std::int64_t width = 1;
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      const bool continues = index_strides[axis] == 0 && item_strides[axis] == width && table_strides[axis] == width;
      if (shape[axis] != 1 && !continues) break;
      width *= std::exchange(rows[axis], 1);
    }

    const StridedLoop<3> loop(rows, {&item_strides, &table_strides, &index_strides});
    const auto run = [&](const StridedLoop<3>::Offsets& at, std::int64_t count) {
      // Constant widths spare short rows a loop or a call each.
      if (width == 1) visit_run(at, loop.steps(), count, std::integral_constant<std::int64_t, 1>(), visit);
      else if (width == 2) visit_run(at, loop.steps(), count, std::integral_constant<std::int64_t, 2>(), visit);
      else if (width == 3) visit_run(at, loop.steps(), count, std::integral_constant<std::int64_t, 3>(), visit);
      else visit_run(at, loop.steps(), count, width, visit);
    };
    if (in_parallel) loop.parallel_for_each_run(width + 1, run);
    else loop.for_each_run(run);
  }

  template <std::convertible_to<std::int64_t> Width, class Visit>
  void visit_run(const StridedLoop<3>::Offsets& at, StridedLoop<3>::Offsets steps, std::int64_t count, Width width,
                 const Visit& visit) const {
    // Local copies, which the stores cannot alias.
    T* const item = items + at[0];
    T* const entry = table + at[1];
    const std::int64_t* const position = index + at[2];
    const std::int64_t last = last_position;
    const std::int64_t stride = position_stride;
    // With a branch, and not a conditional move, the address of a store is known sooner.
    const auto clamped = [&](std::int64_t i) {
      const std::int64_t to = position[i * steps[2]];
      if (__builtin_expect_with_probability(static_cast<std::uint64_t>(to) <= static_cast<std::uint64_t>(last), 1, 1))
        return to;
      return to < 0 ? 0 : last;
    };
    const auto entry_of = [&](std::int64_t i) { return entry + (i * steps[1] + clamped(i) * stride); };
    std::int64_t i = 0;
    if (steps[1] == 0 && stride == 1 && last <= std::min(2 * count, cached_elements)) {
      // Most of a line of the table is read, and the next line arrives far sooner in order than it would at random.
      for (; i < count; ++i) {
        __builtin_prefetch(entry + last + i);
        visit(item + i * steps[0], entry + clamped(i), width);
      }
    } else if (steps[1] == 0 && last * std::abs(stride) > cached_elements) {
      for (; i + prefetch_distance < count; ++i) {
        const T* const ahead = entry_of(i + prefetch_distance);
        for (std::int64_t k = 0; k < std::min<std::int64_t>(width, 64); k += 64 / sizeof(T))
          __builtin_prefetch(ahead + k);
        visit(item + i * steps[0], entry_of(i), width);
      }
    }
    for (; i < count; ++i) visit(item + i * steps[0], entry_of(i), width);
  }

  Shape shape;
  Strides item_strides, table_strides, index_strides;
  T* items;
  T* table;
  const std::int64_t* index;
  std::int64_t last_position, position_stride;
};

// Threads split an axis that the table has too. No two then write to one entry, and each entry takes its items in
// the same order whatever the number of threads.
template <class T, class Combine>
void combine_into_table(const Walk<T>& walk, const Combine& combine) {
  const auto visit = [&](const T* __restrict item, T* __restrict entry, std::int64_t width) {
#pragma omp simd
    for (std::int64_t i = 0; i < width; ++i) entry[i] = combine(entry[i], item[i]);
  };
  // A thread's share is a multiple of this many bytes, or threads would fight over cache lines.
  constexpr std::int64_t block = 512 / sizeof(T);
  const std::int64_t total = numel_of(walk.shape);
  for (std::int64_t axis = 0; total >= parallel_threshold && axis < rank_of(walk.shape); ++axis) {
    if (walk.table_strides[axis] == 0) continue;
    const std::int64_t size = walk.shape[axis];
    const std::int64_t grain = (block - 1) / std::abs(walk.table_strides[axis]) + 1;
    const std::int64_t shares = size / grain;
    if (shares < 2) continue;
    return parallel_for(shares, total / shares, [&](std::int64_t first, std::int64_t last) {
      walk.narrowed(axis, first * grain, last == shares ? size : last * grain).for_each_row(false, visit);
    });
  }
  walk.for_each_row(false, visit);
}

// The axes of the table, nested as the walk nests those of the items.
Axes table_order(const ItemAxes& axes, const Axes& item_order) {
  Axes order;
  for (const std::int64_t item_axis : item_order)
    if (!contains(order, axes.table_axis(item_axis))) order.push_back(axes.table_axis(item_axis));
  return axes.index_rank == 0 ? inserted(order, axes.axis, axes.axis) : order;
}

// With `in_place` the result is the operand itself.
Tensor scattered(const Scatter& op, const Tensor& operand, const Tensor& index, const Tensor& updates, bool in_place) {
  if (operand.numel() == 0 || updates.numel() == 0) return operand;

  const Dense& items = dense(updates);
  const ItemAxes axes(op.axis, op.batch_rank, operand, index);
  const Strides index_strides = axes.of_index(dense(index).strides);
  const Strides table_strides = axes.of_table(dense(operand).strides, dense(operand).strides[op.axis]);
  // Where a broadcast repeats the index and the update, one write stands for all.
  for (std::int64_t axis = op.axis; axis < op.axis + axes.index_rank; ++axis) {
    const std::int64_t repeats = updates.shape()[axis];
    if (repeats == 1 || index_strides[axis] != 0 || items.strides[axis] != 0) continue;
    Tensor update = kernel(SliceAxis{axis, {.size = 1}}, updates);
    if (op.combiner == Combiner::Sum) update = sum_of_copies(update, repeats);
    return scattered(op, operand, kernel(SliceAxis{axis - op.axis + op.batch_rank, {.size = 1}}, index), update,
                     in_place);
  }

  const Axes order = memory_order(updates.shape(), {&index_strides, &items.strides, &table_strides});
  Tensor result = in_place ? operand : empty_in_order(operand.shape(), operand.dtype(), table_order(axes, order));
  if (!in_place) copy_into(result, operand);
  with_element_type(operand.dtype(), [&]<class T>() {
    const Walk<T> walk(axes, order, items, dense(result), dense(index));
    if (!op.combiner) return combine_into_table(walk, [](T, T b) { return b; });
    if constexpr (Integer<T>) {
      if (op.combiner == Combiner::Max) return combine_into_table(walk, [](T a, T b) { return std::max(a, b); });
    }
    combine_into_table(walk, [](T a, T b) { return wrapping_sum(a, b); });  // For bools this is Max too.
  });
  return result;
}

}  // namespace

Tensor kernel(const Gather& op, const Tensor& operand, const Tensor& index) {
  const Shape shape = result_type(op, type_of(operand), type_of(index)).shape;
  require_valid_shape(shape);
  if (numel_of(shape) == 0 || operand.numel() == 0) return Dense::splat(shape, operand.dtype(), 0);

  const Dense& table = dense(operand);
  const ItemAxes axes(op.axis, op.batch_rank, operand, index);
  const Strides index_strides = axes.of_index(dense(index).strides);
  const Strides table_strides = axes.of_table(table.strides, table.strides[op.axis]);
  const Axes order = memory_order(shape, {&index_strides, &table_strides});
  Tensor result = empty_in_order(shape, operand.dtype(), order);
  with_element_type(operand.dtype(), [&]<class T>() {
    Walk<T>(axes, order, dense(result), table, dense(index))
        .for_each_row(true, [](T* item, const T* entry, std::int64_t width) {
          std::memcpy(item, entry, static_cast<std::size_t>(width) * sizeof(T));
        });
  });
  return result;
}

Tensor kernel(const Scatter& op, const Tensor& operand, const Tensor& index, const Tensor& updates) {
  constexpr std::int64_t slab_elements = 4096;
  const std::int64_t rows = operand.shape()[0];
  if (op.batch_rank == 0 || operand.numel() < parallel_threshold || operand.numel() / rows > slab_elements ||
      !dense(operand).is_row_major)
    return scattered(op, operand, index, updates, false);

  // Each slab takes its updates while its copy is still in cache.
  Tensor result = Dense::empty(type_of(operand));
  const std::int64_t slab = slab_elements / (operand.numel() / rows);
  parallel_for(ceil_div(rows, slab), slab_elements, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t row = first * slab; row < last * slab; row += slab) {
      const SliceAxis part{0, {.start = row, .size = std::min(slab, rows - row)}};
      copy_into(kernel(part, result), kernel(part, operand));
      scattered(op, kernel(part, result), kernel(part, index), kernel(part, updates), true);
    }
  });
  return result;
}

bool try_scatter_in_place(const Scatter& op, const Tensor& table, const Tensor& index, const Tensor& updates) {
  const auto is_here = [](const Tensor& x) { return is_concrete(x) && x.device() == cpu; };
  if (!is_here(table) || !is_here(index) || !is_here(updates) || !dense(table).is_exclusive()) return false;
  scattered(op, table, index, updates, true);
  return true;
}

}  // namespace lamina::detail::host
