#include "src/cpu/simd/reduction_rows.hpp"

#include "src/core/dtypes.hpp"
#include "src/cpu/simd/elementwise_functions.hpp"

namespace lamina::detail::host {
namespace {

// A row's last vector moves back to end with it.
template <class T, std::invocable<std::int64_t> Visit>
void for_each_vector(std::int64_t length, const Visit& visit) {
  for (std::int64_t i = 0; i + lanes<T> < length; i += lanes<T>) visit(i);
  visit(length - lanes<T>);
}

template <class T, std::invocable<std::int64_t> Terms>
T row_sum(std::int64_t length, const Terms& terms_at) {
  Vector<T> even{};
  Vector<T> odd{};
  std::int64_t i = 0;
  for (; i + 2 * lanes<T> <= length; i += 2 * lanes<T>) {
    even += terms_at(i);
    odd += terms_at(i + lanes<T>);
  }
  if (i + lanes<T> <= length) even += terms_at(std::exchange(i, i + lanes<T>));
  T sum = sum_lanes<T>(even + odd);
  const Vector<T> last = terms_at(length - lanes<T>);
  for (; i < length; ++i) sum += last[lanes<T> - (length - i)];
  return sum;
}

// It may miss a NaN, which then reaches the sum.
template <class T>
T row_peak(const T* x, std::int64_t length) {
  Vector<T> peaks = load(x);
  for_each_vector<T>(length, [&](std::int64_t i) { peaks = load(x + i) > peaks ? load(x + i) : peaks; });
  T peak = peaks[0];
  for (int lane = 1; lane < lanes<T>; ++lane) peak = peaks[lane] > peak ? peaks[lane] : peak;
  return peak;
}

template <class T, bool is_logarithmic>
[[gnu::flatten]] bool softmax_row(const void* in, void* out, std::int64_t length, double /*eps*/) {
  const auto* x = static_cast<const T*>(in);
  auto* y = static_cast<T*>(out);
  const T peak = row_peak(x, length);
  const T sum = row_sum<T>(length, [&](std::int64_t i) {
    __builtin_prefetch(x + length + i);
    const Vector<T> term = exp(load(x + i) - peak);
    store(y + i, is_logarithmic ? load(x + i) - peak : term);
    return term;
  });
  const Vector<T> by = is_logarithmic ? log(broadcast<Vector<T>>(sum)) : broadcast<Vector<T>>(1 / sum);
  const auto result_at = [&](std::int64_t i) { return is_logarithmic ? load(y + i) - by : load(y + i) * by; };
  const Vector<T> last = result_at(length - lanes<T>);
  for (std::int64_t i = 0; i + lanes<T> < length; i += lanes<T>) store(y + i, result_at(i));
  store(y + length - lanes<T>, last);
  return true;
}

template <class T>
[[gnu::flatten]] bool standardise_row(const void* in, void* out, std::int64_t length, double eps) {
  const auto* x = static_cast<const T*>(in);
  auto* y = static_cast<T*>(out);
  const T mean = row_sum<T>(length, [&](std::int64_t i) { return load(x + i); }) / static_cast<T>(length);
  const auto square_at = [&](std::int64_t i) { return (load(x + i) - mean) * (load(x + i) - mean); };
  const T variance = row_sum<T>(length, square_at) / static_cast<T>(length) + static_cast<T>(eps);
  constexpr T limit = per_type<Vector<T>>(1e280, 1e25);
  if (!(variance > 1 / limit && variance < limit)) return false;
  const Vector<T> scale = 1 / sqrt(broadcast<Vector<T>>(variance));
  for_each_vector<T>(length, [&](std::int64_t i) {
    __builtin_prefetch(x + length + i);
    store(y + i, (load(x + i) - mean) * scale);
  });
  return true;
}

}  // namespace

template <>
RowLoop row_loop_for<Isa::LAMINA_ISA>(Normalisation normalisation, DType dtype) {
  return with_floating_type(dtype, [&]<class T>() -> RowLoop {
    if (normalisation == Normalisation::Standardise) return standardise_row<T>;
    return normalisation == Normalisation::Softmax ? softmax_row<T, false> : softmax_row<T, true>;
  });
}

}  // namespace lamina::detail::host
