// The kernel of Fft. pocketfft transforms as many lines at once as a vector has lanes. So a line that is alone, or too
// long for the cache, becomes a matrix of shorter ones by Bailey's four steps. If its length has no such
// factors, it first becomes a convolution of a length that has.
#include "src/cpu/fourier.hpp"

#include <bit>
#include <cmath>
#include <complex>
#include <deque>
#include <numbers>

#include "src/core/dense.hpp"
#include "src/core/dtypes.hpp"
#include "src/core/fork.hpp"
#include "src/core/rounding.hpp"
#include "src/cpu/parallel.hpp"
#include "src/cpu/shape.hpp"
#include "src/cpu/simd/fourier.hpp"

namespace lamina::detail::host {
namespace {

enum class FourierTable : std::uint8_t { Plan, Factors, Chirp };
using FourierKey = std::tuple<FourierTable, DType, std::int64_t, std::int64_t>;
using SharedTable = std::shared_ptr<const void>;

// The latest few plans and tables, for all threads.
SharedTable fourier_table(const FourierKey& key, FunctionRef<SharedTable()> make) {
  constexpr std::size_t capacity = 32;
  using Entry = std::pair<FourierKey, SharedTable>;
  static ForkSafeMutex mutex;
  static auto* const entries = new std::deque<Entry>();  // A transform may run at exit.
  {
    const std::scoped_lock lock(mutex);
    if (const auto found = std::ranges::find(*entries, key, &Entry::first); found != entries->end())
      return found->second;
  }
  const SharedTable table = make();
  const std::scoped_lock lock(mutex);
  if (entries->size() == capacity) entries->pop_back();
  return entries->emplace_front(key, table).second;
}

// `count` complex numbers, which `fill` writes.
template <class T>
SharedTable table_of_numbers(FourierTable what, std::int64_t length, std::int64_t count, FunctionRef<void(T*)> fill) {
  return fourier_table({what, dtype_of<T>, length, 0}, [&] {
    const auto numbers = std::make_shared<std::vector<T>>(2 * count);
    fill(numbers->data());
    return SharedTable(numbers, numbers->data());
  });
}

// to = a b, with the imaginary part of a and that of the result times the two signs.
template <class T>
void multiply_lines(const T* a, std::int64_t a_step, const T* b, T* to, std::int64_t to_step, std::int64_t count,
                    T a_sign, T to_sign) {
  for (std::int64_t j = 0; j < count; ++j) {
    const T re = a[2 * j * a_step];
    const T im = a[2 * j * a_step + 1] * a_sign;
    to[2 * j * to_step] = re * b[2 * j] - im * b[2 * j + 1];
    to[2 * j * to_step + 1] = (re * b[2 * j + 1] + im * b[2 * j]) * to_sign;
  }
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
    if (rows_ > 0) {
      first_step_ = plan_for(rows_, length);
      plan_ = plan_for(length / rows_, 0);
    } else if (2 * abreast <= loops.lanes && length > least_side * least_side * least_side) {
      prepare_chirp();
    } else {
      plan_ = plan_for(length, 0);
    }
  }

  // Calls body(first, last) on blocks of `count` lines, which stay in cache, on several threads.
  void in_blocks(std::int64_t count, RangeBody body) const {
    const std::int64_t block = rows_ > 0 || padded_ ? 1 : round_up(ceil_div(block_elements, length_), 2 * loops.lanes);
    parallel_for(ceil_div(count, block), cost_of(block * length_), [&](std::int64_t first, std::int64_t last) {
      for (; first < last; ++first) body(first * block, std::min(count, (first + 1) * block));
    });
  }

  bool works_in_place() const { return rows_ == 0; }

  void operator()(ComplexLines<const T> from, ComplexLines<T> to, std::int64_t first, std::int64_t last) const {
    for (; padded_ && first < last; ++first)
      convolve({from.data + 2 * first * from.line_step, 0, from.step},
               {to.data + 2 * first * to.line_step, 0, to.step});
    if (padded_) return;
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

  SharedTable plan_for(std::int64_t length, std::int64_t whole) const {
    return fourier_table({FourierTable::Plan, dtype_of<T>, length, whole},
                         [&] { return SharedTable(loops.make_plan(length, whole), loops.drop_plan); });
  }

  // The table has the chirp c[j] = exp(-pi i j^2 / n), and then the spectrum of its conjugate, wrapped around.
  void prepare_chirp() {
    const std::int64_t n = length_;
    const std::int64_t m = round_up(2 * n - 1, static_cast<std::int64_t>(std::bit_floor(std::uint64_t(n)) / 2));
    padded_ = std::make_unique<LineTransform>(m, 1, false, false, 1);
    plan_ = table_of_numbers<T>(FourierTable::Chirp, n, n + m, [&](T* table) {
      std::vector<std::complex<T>> filter(m);
      for (std::int64_t j = 0, square = 0; j < n; square = (square + 2 * j++ + 1) % (2 * n)) {
        const auto root = std::polar(1.0L, std::numbers::pi_v<long double> * square / n);
        table[2 * j] = static_cast<T>(root.real());
        table[2 * j + 1] = static_cast<T>(-root.imag());
        filter[j] = filter[(m - j) % m] = std::complex<T>(root / static_cast<long double>(m));
      }
      (*padded_)({reinterpret_cast<const T*>(filter.data()), 0, 1}, {table + 2 * n, 0, 1}, 0, 1);
    });
  }

  // Bluestein's y = c ((c x) * conj c). An inverse transform is the conjugate of that of the conjugate.
  void convolve(ComplexLines<const T> from, ComplexLines<T> to) const {
    const std::int64_t m = padded_->length_;
    const T* const chirp = static_cast<const T*>(plan_.get());
    const T sign = is_inverse_ ? -1 : 1;
    const Tensor scratch = Dense::empty({2, m, 2}, dtype_of<T>);
    T* const signal = dense(scratch).elements<T>();
    T* const spectrum = signal + 2 * m;
    multiply_lines<T>(from.data, from.step, chirp, signal, 1, length_, sign, 1);
    std::fill(signal + 2 * length_, spectrum, T{0});
    (*padded_)({signal, 0, 1}, {spectrum, 0, 1}, 0, 1);
    multiply_lines<T>(spectrum, 1, chirp + 2 * length_, signal, 1, m, 1, -1);
    (*padded_)({signal, 0, 1}, {spectrum, 0, 1}, 0, 1);
    std::transform(spectrum, spectrum + 2 * length_, spectrum, [&](T part) { return part * scale_; });
    multiply_lines<T>(spectrum, 1, chirp, to.data, to.step, length_, -1, sign);
  }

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
  SharedTable plan_, first_step_;
  std::unique_ptr<const LineTransform> padded_;  // Of the convolution that a line becomes, if it does.
};

// Of [outer, n, inner] complex numbers. `in` may be `out`.
template <class T>
void transform_complex(const Fft& op, const T* in, T* out, std::int64_t outer, std::int64_t inner) {
  const std::int64_t n = op.length;
  const bool are_columns = inner > 1 && (inner >= outer || inner >= 8);
  const LineTransform<T> transform(n, are_columns ? inner : outer, are_columns, op.kind == FourierKind::Backward,
                                   op.scale);
  std::vector<T> copy;
  if (in == out && !transform.works_in_place()) in = (copy = std::vector(in, in + 2 * outer * n * inner)).data();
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
  const SharedTable table = table_of_numbers<T>(FourierTable::Factors, m, m / 2 + 1,
                                                [&](T* factors) { transform.loops.make_factors(m, factors); });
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
  const auto lines_before = [&](std::int64_t axis) { return numel_of(sublist(x.shape(), 0, axis)); };
  with_floating_type(x.dtype(), [&]<class T>() {
    const T* const in = dense(source).elements<T>();
    T* const out = dense(destination).elements<T>();
    if (op.kind == FourierKind::FromReal || op.kind == FourierKind::ToReal)
      return (op.length % 2 == 0 ? transform_even_real<T> : transform_odd_real<T>)(op, in, out, lines_before(op.axis));
    for (std::int64_t i = op.more_axes; i >= 0; --i) {
      const Fft pass = op.pass(i, x.shape());
      const std::int64_t outer = lines_before(pass.axis);
      transform_complex(pass, i == op.more_axes ? in : out, out, outer, x.numel() / (2 * outer * pass.length));
    }
  });
}

Tensor kernel(const Fft& op, const Tensor& x) {
  Tensor y = Dense::empty(result_type(op, type_of(x)));
  transform_into(y, op, x);
  return y;
}

}  // namespace lamina::detail::host
