// The kernel of Fft. pocketfft transforms as many lines at once as a vector has lanes. So a line that is alone, or too
// long for the cache, becomes a matrix of shorter ones by Bailey's four steps.
#include "src/cpu/fourier.hpp"

#include <cmath>
#include <deque>

#include "src/core/dense.hpp"
#include "src/core/dtypes.hpp"
#include "src/core/fork.hpp"
#include "src/core/rounding.hpp"
#include "src/cpu/parallel.hpp"
#include "src/cpu/shape.hpp"
#include "src/cpu/simd/fourier.hpp"

namespace lamina::detail::host {
namespace {

enum class FourierTable : std::uint8_t { Plan, Factors };

// The latest few plans and tables of factors, for all threads.
template <class T>
std::shared_ptr<const void> fourier_table(const FourierLoops<T>& loops, FourierTable what, std::int64_t length,
                                          std::int64_t whole = 0) {
  constexpr std::size_t capacity = 32;
  struct Entry {
    std::tuple<FourierTable, std::int64_t, std::int64_t> key;
    std::shared_ptr<const void> table;
  };
  static ForkSafeMutex mutex;
  static auto* const entries = new std::deque<Entry>();  // A transform may run at exit.
  const std::tuple key{what, length, whole};
  {
    const std::scoped_lock lock(mutex);
    if (const auto found = std::ranges::find(*entries, key, &Entry::key); found != entries->end()) return found->table;
  }
  std::shared_ptr<const void> table;
  if (what == FourierTable::Plan) {
    table = std::shared_ptr<const void>(loops.make_plan(length, whole), loops.drop_plan);
  } else {
    const auto factors = std::make_shared<std::vector<T>>(2 * (length / 2 + 1));
    loops.make_factors(length, factors->data());
    table = std::shared_ptr<const void>(factors, factors->data());
  }
  const std::scoped_lock lock(mutex);
  if (entries->size() == capacity) entries->pop_back();
  return entries->emplace_front(Entry{key, table}).table;
}

// Complex transforms of one length.
template <class T>
class LineTransform {
 public:
  // `abreast` lines can go side by side.
  LineTransform(std::int64_t length, std::int64_t abreast, bool are_columns, bool is_inverse, double scale)
      : length_(length), is_inverse_(is_inverse), scale_(static_cast<T>(scale)) {
    constexpr std::int64_t least_side = 8;
    constexpr std::int64_t cached_bytes = 256 << 10;
    const bool is_long = !are_columns && 2 * length * loops.lanes * std::int64_t{sizeof(T)} > cached_bytes;
    if (is_long || 2 * abreast <= loops.lanes)
      for (auto side = static_cast<std::int64_t>(std::sqrt(length)); side >= least_side && rows_ == 0; --side)
        if (length % side == 0) rows_ = side;
    if (rows_ > 0) first_step_ = fourier_table(loops, FourierTable::Plan, rows_, length);
    plan_ = fourier_table(loops, FourierTable::Plan, rows_ > 0 ? length / rows_ : length);
  }

  // Calls body(first, last) on blocks of `count` lines, which stay in cache, on several threads.
  void in_blocks(std::int64_t count, RangeBody body) const {
    const std::int64_t block = rows_ > 0 ? 1 : round_up(ceil_div(block_elements, length_), 2 * loops.lanes);
    parallel_for(ceil_div(count, block), cost_of(block * length_), [&](std::int64_t first, std::int64_t last) {
      for (; first < last; ++first) body(first * block, std::min(count, (first + 1) * block));
    });
  }

  // The two sides do not overlap.
  void operator()(ComplexLines<const T> from, ComplexLines<T> to, std::int64_t first, std::int64_t last) const {
    if (rows_ == 0) return run(plan_.get(), length_, from, to, first, last, scale_);
    const std::int64_t columns = length_ / rows_;
    for (std::int64_t line = first; line < last; ++line) {
      T* const out = to.data + 2 * line * to.line_step;
      run(first_step_.get(), rows_, {from.data + 2 * line * from.line_step, from.step, columns * from.step},
          {out, rows_ * to.step, to.step}, 0, columns, 1);
      run(plan_.get(), columns, {out, to.step, rows_ * to.step}, {out, to.step, rows_ * to.step}, 0, rows_, scale_);
    }
  }

  const FourierLoops<T>& loops = *for_best_isa([]<Isa isa>() { return &fourier_loops<isa, T>(); });

 private:
  static constexpr std::int64_t block_elements = 4096;
  static std::int64_t cost_of(std::int64_t elements) { return 2 * elements; }

  void run(const void* plan, std::int64_t length, ComplexLines<const T> from, ComplexLines<T> to, std::int64_t first,
           std::int64_t last, T scale) const {
    const std::int64_t group = 2 * loops.lanes;
    parallel_for(ceil_div(last - first, group), cost_of(group * length), [&](std::int64_t begin, std::int64_t end) {
      loops.transform(plan, from, to, first + begin * group, std::min(last, first + end * group), is_inverse_, scale);
    });
  }

  std::int64_t length_;
  std::int64_t rows_ = 0;  // Of the matrix that a line becomes, if it does.
  bool is_inverse_;
  T scale_;
  std::shared_ptr<const void> plan_, first_step_;
};

// Of [outer, n, inner] complex numbers.
template <class T>
void transform_complex(const Fft& op, const T* in, T* out, std::int64_t outer, std::int64_t inner) {
  const std::int64_t n = op.length;
  const bool are_columns = inner > 1 && (inner >= outer || inner >= 8);
  const LineTransform<T> transform(n, are_columns ? inner : outer, are_columns, op.kind == FourierKind::Backward,
                                   op.scale);
  if (are_columns) {
    parallel_for(outer, 2 * n * inner, [&](std::int64_t first, std::int64_t last) {
      for (; first < last; ++first)
        transform({in + 2 * first * n * inner, 1, inner}, {out + 2 * first * n * inner, 1, inner}, 0, inner);
    });
    return;
  }
  transform.in_blocks(outer, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t i = 0; i < inner; ++i)
      transform({in + 2 * i, n * inner, inner}, {out + 2 * i, n * inner, inner}, first, last);
  });
}

template <class T>
void transform_even_real(const Fft& op, const T* in, T* out, std::int64_t count) {
  const std::int64_t m = op.length / 2;
  const bool is_inverse = op.kind == FourierKind::ToReal;
  const LineTransform<T> transform(m, count, false, is_inverse, op.scale);
  const std::shared_ptr<const void> table = fourier_table(transform.loops, FourierTable::Factors, m);
  const auto unpack = [&](const T* from, T* to) {
    transform.loops.unpack(static_cast<const T*>(table.get()), m, from, to, is_inverse);
  };
  transform.in_blocks(count, [&](std::int64_t first, std::int64_t last) {
    if (!is_inverse) {
      transform({in, m, 1}, {out, m + 1, 1}, first, last);
      for (; first < last; ++first) unpack(out + 2 * first * (m + 1), out + 2 * first * (m + 1));
      return;
    }
    const Tensor scratch = Dense::empty({last - first, m, 2}, dtype_of<T>);
    T* const packed = dense(scratch).elements<T>();
    for (std::int64_t i = first; i < last; ++i) unpack(in + 2 * i * (m + 1), packed + 2 * (i - first) * m);
    transform({packed, m, 1}, {out + 2 * first * m, m, 1}, 0, last - first);
  });
}

// As a complex signal, with its whole spectrum.
template <class T>
void transform_odd_real(const Fft& op, const T* in, T* out, std::int64_t count) {
  const std::int64_t n = op.length;
  const bool is_inverse = op.kind == FourierKind::ToReal;
  const LineTransform<T> transform(n, count, false, is_inverse, op.scale);
  transform.in_blocks(count, [&](std::int64_t first, std::int64_t last) {
    const Tensor scratch = Dense::empty({2, last - first, n, 2}, dtype_of<T>);
    T* const before = dense(scratch).elements<T>();
    T* const after = before + 2 * (last - first) * n;
    for (std::int64_t i = first; i < last; ++i) {
      T* const line = before + 2 * (i - first) * n;
      const T* const given = in + i * (is_inverse ? n + 1 : n);
      for (std::int64_t j = 0; j < n; ++j) {
        const std::int64_t entry = std::min(j, n - j);
        line[2 * j] = is_inverse ? given[2 * entry] : given[j];
        line[2 * j + 1] = is_inverse && j > 0 ? given[2 * entry + 1] * (entry == j ? 1 : -1) : 0;
      }
    }
    transform({before, n, 1}, {after, n, 1}, 0, last - first);
    for (std::int64_t i = first; i < last; ++i) {
      T* const line = after + 2 * (i - first) * n;
      line[1] = 0;
      if (!is_inverse) std::copy_n(line, n + 1, out + i * (n + 1));
      for (std::int64_t j = 0; is_inverse && j < n; ++j) out[i * n + j] = line[2 * j];
    }
  });
}

}  // namespace

void transform_into(const Tensor& destination, const Fft& op, const Tensor& x) {
  if (destination.numel() == 0) return;
  const Tensor source = row_major(x);
  const std::int64_t outer = numel_of(sublist(x.shape(), 0, op.axis));
  with_floating_type(x.dtype(), [&]<class T>() {
    const T* const in = dense(source).elements<T>();
    T* const out = dense(destination).elements<T>();
    if (op.kind == FourierKind::Forward || op.kind == FourierKind::Backward)
      transform_complex(op, in, out, outer, x.numel() / (2 * outer * op.length));
    else if (op.length % 2 == 0) transform_even_real(op, in, out, outer);
    else transform_odd_real(op, in, out, outer);
  });
}

Tensor kernel(const Fft& op, const Tensor& x) {
  Tensor y = Dense::empty(result_type(op, type_of(x)));
  transform_into(y, op, x);
  return y;
}

}  // namespace lamina::detail::host
