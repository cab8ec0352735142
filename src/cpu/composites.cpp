#include "src/cpu/composites.hpp"

#include <atomic>
#include <cmath>
#include <numeric>
#include <span>

#include "src/core/dense.hpp"
#include "src/core/dtypes.hpp"
#include "src/cpu/parallel.hpp"
#include "src/cpu/shape.hpp"

namespace lamina::detail::host {

// Every position is written, and kept only if it is true, so no branch depends on the mask.
Tensor true_positions(const Tensor& mask) {
  const Tensor stored = row_major(mask);
  const std::span flags(dense(stored).elements<std::uint8_t>(), static_cast<std::size_t>(mask.numel()));
  const std::int64_t count = std::accumulate(flags.begin(), flags.end(), std::int64_t{0});
  const Tensor positions = Dense::empty({count + 1}, int64);
  auto* next = dense(positions).elements<std::int64_t>();
  for (std::int64_t position = 0; const std::uint8_t flag : flags) {
    *next = position++;
    next += flag;
  }
  return Dense::view(positions, {count}, {1});
}

std::pair<Tensor, Tensor> running_peaks(const Tensor& x) {
  const Tensor stored = row_major(x);
  const Tensor values = Dense::empty(type_of(x));
  const Tensor positions = Dense::empty(x.shape(), int64);
  const std::int64_t length = x.shape().back();
  with_element_type(x.dtype(), [&]<class T>() {
    const auto scan_line = [&, length](std::int64_t start) {
      const T* in = dense(stored).elements<T>() + start;
      T* peaks = dense(values).elements<T>() + start;
      std::int64_t* places = dense(positions).elements<std::int64_t>() + start;
      T peak = in[0];
      for (std::int64_t i = 0, place = 0; i < length; ++i) {
        if (!(in[i] < peak) && (std::isnan(in[i]) || !std::isnan(peak))) [[unlikely]]
          peak = in[place = i];
        peaks[i] = peak;
        places[i] = place;
      }
    };
    parallel_for(length == 0 ? 0 : x.numel() / length, length, [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t line = first; line < last; ++line) scan_line(line * length);
    });
  });
  return {values, positions};
}

Tensor cross_products(const Tensor& u, const Tensor& v) {
  const std::array operands{row_major(u), row_major(v)};
  Tensor result = Dense::empty(type_of(u));
  with_floating_type(u.dtype(), [&]<class T>() {
    parallel_for(u.numel() / 3, 3, [&](std::int64_t first, std::int64_t last) {
      const T* a = dense(operands[0]).elements<T>() + 3 * first;
      const T* b = dense(operands[1]).elements<T>() + 3 * first;
      T* c = dense(result).elements<T>() + 3 * first;
      for (; first < last; ++first, a += 3, b += 3, c += 3) {
        c[0] = a[1] * b[2] - a[2] * b[1];
        c[1] = a[2] * b[0] - a[0] * b[2];
        c[2] = a[0] * b[1] - a[1] * b[0];
      }
    });
  });
  return result;
}

Tensor normalised_rows(Normalisation normalisation, const Tensor& x, std::int64_t length, double eps) {
  const RowLoop loop = for_best_isa([&]<Isa isa>() { return row_loop_for<isa>(normalisation, x.dtype()); });
  const Tensor stored = row_major(x);
  const Tensor result = Dense::empty(type_of(x));
  const std::int64_t bytes = length * element_bytes(x.dtype());
  std::atomic<bool> is_safe = true;
  parallel_for(x.numel() / length, length, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t row = first; row < last; ++row)
      if (!loop(dense(stored).elements<std::byte>() + row * bytes, dense(result).elements<std::byte>() + row * bytes,
                length, eps))
        is_safe = false;
  });
  return is_safe ? result : Tensor();
}

}  // namespace lamina::detail::host
