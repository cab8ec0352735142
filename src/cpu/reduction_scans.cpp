#include <array>
#include <cmath>
#include <concepts>
#include <type_traits>

#include "src/core/dense.hpp"
#include "src/core/dtypes.hpp"
#include "src/cpu/kernels.hpp"
#include "src/cpu/reduction_lines.hpp"
#include "src/cpu/shape.hpp"

namespace lamina::detail::host {
namespace {

// Fills `out` along every line. A state begins as start(in[k]) and becomes next(state, in[k], link), where `link` is
// the step's offset in a tensor that is one shorter along the axis.
template <class T, class Start, class Next>
void scan(const Lines& lines, bool reverse, std::int64_t cost, const T* in, T* out, Start start, Next next) {
  using State = std::invoke_result_t<Start, T>;
  const std::int64_t length = lines.length;
  const std::int64_t inner = lines.inner;
  const std::int64_t step = reverse ? -inner : inner;
  const std::int64_t start_at = (reverse ? length - 1 : 0) * inner;
  const std::int64_t first_link = reverse ? 0 : inner;

  if (inner == 1) {
    // Each step waits for the last, so a few lines go side by side, with their states in registers.
    const auto scan_lines = [&]<std::size_t... k>(std::int64_t i, std::index_sequence<k...>) {
      const auto line = [&](std::int64_t offset) { return offset * length; };
      std::int64_t at = line(i) + start_at;
      std::array<State, sizeof...(k)> states{start(out[at + line(k)] = in[at + line(k)])...};
      for (std::int64_t done = 1; done < length; ++done) {
        at += step;
        ((states[k] = next(states[k], in[at + line(k)], at + line(k) - i - std::int64_t{k} - first_link)), ...);
        ((out[at + line(k)] = static_cast<T>(states[k])), ...);
      }
    };
    return parallel_for(lines.outer, length * cost, [&](std::int64_t first, std::int64_t last) {
      for (; first + 4 <= last; first += 4) scan_lines(first, std::make_index_sequence<4>());
      for (; first < last; ++first) scan_lines(first, std::make_index_sequence<1>());
    });
  }
  lines.for_each_bundle(cost, [&](std::int64_t i, std::int64_t j, std::int64_t width) {
    std::int64_t at = i * length * inner + start_at + j;
    const std::int64_t to_link = -i * inner - first_link;
    std::array<State, Lines::max_width> states;
    for (std::int64_t k = 0; k < width; ++k) {
      states[k] = start(in[at + k]);
      out[at + k] = in[at + k];
    }
    for (std::int64_t done = 1; done < length; ++done) {
      at += step;
#pragma omp simd
      for (std::int64_t k = 0; k < width; ++k) {
        states[k] = next(states[k], in[at + k], at + k + to_link);
        out[at + k] = static_cast<T>(states[k]);
      }
    }
  });
}

// The logarithm of exp(peak) (1 + rest).
struct LogOfSum {
  double peak, rest;

  LogOfSum plus_exp(double x) const {
    const double ratio = x == peak ? 1 : std::exp(-std::abs(x - peak));  // Equal infinities have no difference.
    return x > peak ? LogOfSum{x, (1 + rest) * ratio} : LogOfSum{peak, rest + ratio};
  }
  template <std::floating_point T>
  explicit operator T() const {
    return static_cast<T>(peak + std::log1p(rest));
  }
};

template <class T>
void accumulate(const Cumulative& op, const Lines& lines, const T* in, T* out) {
  // Floats run in double for accuracy, and integers as unsigned ones, which wrap.
  using Wide = std::conditional_t<std::floating_point<T>, double, std::uint64_t>;
  const auto widen = [](T x) { return static_cast<Wide>(x); };
  const auto run = [&](std::int64_t cost, auto start, auto next) {
    scan(lines, op.reverse, cost, in, out, start, next);
  };

  if constexpr (std::floating_point<T>) {
    if (op.combiner == Combiner::LogSumExp)
      return run(
          32, [](T x) { return LogOfSum{x, 0}; }, [](LogOfSum sum, T x, std::int64_t) { return sum.plus_exp(x); });
  }
  if constexpr (!std::same_as<T, bool>) {
    if (op.combiner == Combiner::Sum) return run(1, widen, [](Wide sum, T x, std::int64_t) { return sum + x; });
    if (op.combiner == Combiner::Prod) return run(1, widen, [](Wide prod, T x, std::int64_t) { return prod * x; });
  }
  run(1, [](T x) { return x; }, [](T peak, T x, std::int64_t) { return peak > x || std::isnan(peak) ? peak : x; });
}

}  // namespace

Tensor kernel(const Cumulative& op, const Tensor& x) {
  if (dense(x).numel == 0) return x;
  const Tensor in = row_major(x);
  Tensor out = Dense::empty(type_of(x));
  with_element_type(x.dtype(), [&]<class T>() {
    accumulate(op, Lines(x.shape(), op.axis), dense(in).elements<T>(), dense(out).elements<T>());
  });
  return out;
}

Tensor kernel(const Recurrence& op, const Tensor& a, const Tensor& b) {
  if (dense(a).numel == 0) return b;
  const Tensor links = row_major(a);
  const Tensor in = row_major(b);
  Tensor out = Dense::empty(type_of(b));
  with_floating_type(b.dtype(), [&]<class T>() {
    const T* factors = dense(links).elements<T>();
    scan(
        Lines(b.shape(), op.axis), op.reverse, 2, dense(in).elements<T>(), dense(out).elements<T>(),
        [](T x) -> double { return x; }, [factors](double y, T x, std::int64_t link) { return factors[link] * y + x; });
  });
  return out;
}

}  // namespace lamina::detail::host
