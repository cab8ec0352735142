#include <array>
#include <bit>
#include <cmath>
#include <concepts>
#include <numeric>
#include <span>

#include "src/core/dense.hpp"
#include "src/core/dtypes.hpp"
#include "src/cpu/kernels.hpp"
#include "src/cpu/reduction_lines.hpp"
#include "src/cpu/shape.hpp"
#include "src/cpu/simd/reduction.hpp"

namespace lamina::detail::host {
namespace {

// Whether a later element takes the place of the best so far.
template <bool is_max, class T>
bool beats(T x, T best) {
  const bool loses = is_max ? x <= best : x >= best;
  return !loses && !std::isnan(best);
}

// A long contiguous line: vector folds find the best block, and only that is searched.
template <bool is_max, class T>
std::int64_t best_in_long_line(Fold fold, const T* x, std::int64_t length) {
  constexpr std::int64_t block = 512;
  T best = x[0];
  std::int64_t position = 0;
  for (std::int64_t first = 0; first < length; first += block) {
    T candidate{};
    fold(x + first, {{}, {}, {std::min(block, length - first), 1}}, &candidate);
    if (beats<is_max>(candidate, best)) {
      best = candidate;
      position = first;
    }
  }
  while (beats<is_max>(best, x[position])) ++position;
  return position;
}

// Up to Lines::max_width lines at once. Walking backwards to the first element that equals the best needs no
// unpredictable branch.
template <class T>
void best_in_bundle(Fold fold, const T* x, FoldAxis across, FoldAxis along, std::int64_t* positions) {
  std::array<T, Lines::max_width> best;
  fold(x, {{}, across, along}, best.data());
  std::fill_n(positions, across.size, 0);
  for (std::int64_t at = along.size; at-- > 0;) {
    for (std::int64_t k = 0; k < across.size; ++k) {
      const T value = x[at * along.stride + k * across.stride];
      const auto is_best = static_cast<std::int64_t>(value == best[k]) | static_cast<std::int64_t>(std::isnan(value));
      positions[k] += (at - positions[k]) & -is_best;
    }
  }
}

template <bool is_max, class T>
void find_best(const Lines& lines, const T* in, std::int64_t* out) {
  const Fold fold = best_fold(is_max ? Combiner::Max : Combiner::Min, dtype_of<T>);
  const std::int64_t length = lines.length;
  const std::int64_t inner = lines.inner;
  if (inner != 1) {
    return lines.for_each_bundle(1, [&](std::int64_t i, std::int64_t j, std::int64_t width) {
      best_in_bundle(fold, in + i * length * inner + j, {width, 1}, {length, inner}, out + i * inner + j);
    });
  }
  parallel_for(lines.outer, length, [&](std::int64_t first, std::int64_t last) {
    constexpr std::int64_t rows = 128;
    if (length >= 32) {
      for (std::int64_t i = first; i < last; ++i) out[i] = best_in_long_line<is_max>(fold, in + i * length, length);
    } else {
      for (std::int64_t i = first; i < last; i += rows)
        best_in_bundle(fold, in + i * length, {std::min(rows, last - i), length}, {length, 1}, out + i);
    }
  });
}

// An unsigned number that orders as the value sorts.
template <class T>
std::uint64_t sort_key(T value) {
  constexpr std::uint64_t top_bit = std::uint64_t{1} << 63;
  if constexpr (std::floating_point<T>) {
    if (std::isnan(value)) return UINT64_MAX;
    const auto bits = std::bit_cast<std::uint64_t>(static_cast<double>(value));
    const std::uint64_t negative = -(bits >> 63);
    return top_bit + (((bits & ~top_bit) ^ negative) - negative);
  } else {
    return top_bit + static_cast<std::uint64_t>(value);
  }
}

struct Item {
  std::uint64_t key;
  std::int64_t position;
  auto operator<=>(const Item&) const = default;
};

// Writes the positions of the items that sort to ranks `first` to `last - 1`, and does no work to order the others.
class Ranking {
 public:
  Ranking(std::int64_t first, std::int64_t last, std::int64_t* out, std::int64_t stride)
      : first_(first), last_(last), out_(out), stride_(stride) {}

  // key_at gives the key at each position. `items` and `spare` have room for them all.
  template <std::invocable<std::int64_t> Keys>
  void sort(const Keys& key_at, std::span<Item> items, Item* spare) const {
    const bool needs_few = last_ * 64 <= std::ssize(items);
    const std::span kept = needs_few ? items.first(last_) : items;
    for (std::int64_t k = 0; k < std::ssize(kept); ++k) kept[k] = {key_at(k), k};
    if (!needs_few) return sort_from(0, items, spare);

    // The best so far are a heap, and few later items get past the worst of them.
    std::ranges::make_heap(kept);
    for (std::int64_t k = last_; k < std::ssize(items); ++k) {
      const std::uint64_t key = key_at(k);
      if (key >= kept.front().key) continue;
      std::ranges::pop_heap(kept);
      kept.back() = {key, k};
      std::ranges::push_heap(kept);
    }
    std::ranges::sort_heap(kept);
    for (std::int64_t rank = 0; rank < last_; ++rank) place(rank, kept[rank]);
  }

 private:
  static constexpr int max_digit_bits = 10;

  void place(std::int64_t rank, const Item& item) const {
    if (rank >= first_ && rank < last_) out_[(rank - first_) * stride_] = item.position;
  }

  void sort_from(std::int64_t rank, std::span<Item> items, Item* spare) const {
    if (items.size() <= 20) sort_by_counting(rank, items);
    else sort_by_leading_digit(rank, items, spare);
  }

  // An item's rank is the number that come before it. No branch depends on a key.
  void sort_by_counting(std::int64_t rank, std::span<const Item> items) const {
    for (std::size_t i = 0; i < items.size(); ++i) {
      const std::uint64_t key = items[i].key;
      std::int64_t before = 0;
      for (const Item& earlier : items.first(i)) before += static_cast<std::int64_t>(earlier.key <= key);
      for (const Item& later : items.subspan(i + 1)) before += static_cast<std::int64_t>(later.key < key);
      place(rank + before, items[i]);
    }
  }

  // A stable radix sort. Each level takes at least four bits off the range of the keys, which bounds the depth.
  void sort_by_leading_digit(std::int64_t rank, std::span<Item> items, Item* spare) const {
    std::uint64_t lowest = UINT64_MAX;
    std::uint64_t highest = 0;
    for (const Item& item : items) {
      lowest = std::min(lowest, item.key);
      highest = std::max(highest, item.key);
    }
    if (lowest == highest) {
      for (const Item& item : items) place(rank++, item);
      return;
    }
    const int bits = std::min(static_cast<int>(std::bit_width(items.size())) - 1, max_digit_bits);
    const int shift = std::max(static_cast<int>(std::bit_width(highest - lowest)) - bits, 0);
    const auto digit = [&](std::uint64_t key) { return (key - lowest) >> shift; };

    std::array<std::int64_t, 1 << max_digit_bits> storage;
    const std::span ends(storage.data(), digit(highest) + 1);
    std::ranges::fill(ends, 0);
    for (const Item& item : items) ++ends[digit(item.key)];
    std::exclusive_scan(ends.begin(), ends.end(), ends.begin(), std::int64_t{0});
    for (const Item& item : items) spare[ends[digit(item.key)]++] = item;

    std::int64_t begin = 0;
    for (const std::int64_t end : ends) {
      if (end > begin && rank + end > first_ && rank + begin < last_)
        sort_from(rank + begin, {spare + begin, spare + end}, items.data() + begin);
      begin = end;
    }
  }

  std::int64_t first_, last_;
  std::int64_t* out_;
  std::int64_t stride_;
};

// How many leading elements pass a test that the rest fail, without a branch on the answers.
template <class T, std::predicate<T> Test>
std::int64_t count_leading(const T* x, std::int64_t length, Test passes) {
  std::int64_t first = 0;
  for (; length > 1; length -= length / 2) first += passes(x[first + length / 2 - 1]) ? length / 2 : 0;
  return first + static_cast<std::int64_t>(passes(x[first]));
}

template <class T>
std::int64_t insertion_point(const T* sorted, std::int64_t length, T value, bool right) {
  if (std::isnan(value)) return right ? length : count_leading(sorted, length, [](T x) { return !std::isnan(x); });
  if (right) return count_leading(sorted, length, [value](T x) { return x <= value; });
  return count_leading(sorted, length, [value](T x) { return x < value; });
}

}  // namespace

Tensor kernel(const ArgReduce& op, const Tensor& x) {
  Tensor out = Dense::empty(result_type(op, type_of(x)));
  const Tensor in = row_major(x);
  with_element_type(x.dtype(), [&]<class T>() {
    const auto find = op.combiner == Combiner::Max ? find_best<true, T> : find_best<false, T>;
    find(Lines(x.shape(), op.axis), dense(in).elements<T>(), dense(out).elements<std::int64_t>());
  });
  return out;
}

Tensor kernel(const ArgSort& op, const Tensor& x) {
  Tensor out = Dense::empty(result_type(op, type_of(x)));
  if (dense(out).numel == 0) return out;
  const Tensor in = row_major(x);
  const Lines lines(x.shape(), op.axis);
  const std::uint64_t flip = op.descending ? UINT64_MAX : 0;

  parallel_for(lines.outer * lines.inner, 16 * lines.length, [&](std::int64_t first, std::int64_t last) {
    const Tensor scratch = Dense::empty({2, lines.length, sizeof(Item) / sizeof(std::int64_t)}, int64);
    const std::span items(dense(scratch).elements<Item>(), lines.length);
    for (std::int64_t line = first; line < last; ++line) {
      const std::int64_t i = line / lines.inner;
      const std::int64_t j = line % lines.inner;
      std::int64_t* positions = dense(out).elements<std::int64_t>() + i * op.count * lines.inner + j;
      with_element_type(x.dtype(), [&]<class T>() {
        const T* values = dense(in).elements<T>() + i * lines.length * lines.inner + j;
        const auto key_at = [values, flip, inner = lines.inner](std::int64_t k) {
          return sort_key(values[k * inner]) ^ flip;
        };
        Ranking(op.first, op.first + op.count, positions, lines.inner).sort(key_at, items, items.data() + items.size());
      });
    }
  });
  return out;
}

Tensor kernel(const SearchSorted& op, const Tensor& sorted, const Tensor& values) {
  if (dense(sorted).numel == 0 || dense(values).numel == 0) return Dense::splat(values.shape(), int64, 0);
  const Tensor rows = row_major(sorted);
  const Tensor in = row_major(values);
  Tensor out = Dense::empty(values.shape(), int64);
  const std::int64_t length = sorted.shape().back();
  const std::int64_t per_row = values.shape().back();
  auto* points = dense(out).elements<std::int64_t>();
  parallel_for(dense(in).numel, 16, [&](std::int64_t first, std::int64_t last) {
    with_element_type(values.dtype(), [&]<class T>() {
      for (std::int64_t row = first / per_row; first < last; ++row) {
        const T* sequence = dense(rows).elements<T>() + row * length;
        for (const std::int64_t end = std::min(last, (row + 1) * per_row); first < end; ++first)
          points[first] = insertion_point(sequence, length, dense(in).elements<T>()[first], op.right);
      }
    });
  });
  return out;
}

}  // namespace lamina::detail::host
