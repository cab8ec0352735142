#include "src/cpu/products_identity.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "src/core/dense.hpp"
#include "src/core/dtypes.hpp"
#include "src/cpu/kernels.hpp"

namespace lamina::detail::host {
namespace {

// With a shorter side, multiplying costs no more than looking.
constexpr std::int64_t min_side = 16;

// Stored by rows or by columns, the identity is a one and n zeros, over and over.
template <std::floating_point T>
bool is_identity(const Dense& x) {
  const std::int64_t n = x.type.shape[0];
  const T* first = x.elements<T>();
  return *first == 1 && x.type.shape[1] == n && (x.strides == Strides{n, 1} || x.strides == Strides{1, n}) &&
         std::all_of(first + 1, first + n + 1, [](T element) { return element == 0; }) &&
         std::memcmp(first, first + n + 1, (x.numel - n - 1) * sizeof(T)) == 0;
}

// Zero times infinity must stay NaN. A sum is finite only if all its terms are.
template <std::floating_point T>
bool is_finite(const Tensor& x) {
  return std::isfinite(*dense(kernel(Reduce{Combiner::Sum, {0, 1}}, x)).elements<T>());
}

}  // namespace

std::optional<Tensor> product_with_identity(const Tensor& a, const Tensor& b) {
  if (a.ndim() != 2 || !is_floating(a.dtype()) || std::min({a.shape()[0], b.shape()[0], b.shape()[1]}) < min_side)
    return none;
  return with_floating_type(a.dtype(), [&]<class T>() -> std::optional<Tensor> {
    if (is_identity<T>(dense(a)) && is_finite<T>(b)) return b;
    if (is_identity<T>(dense(b)) && is_finite<T>(a)) return a;
    return none;
  });
}

}  // namespace lamina::detail::host
