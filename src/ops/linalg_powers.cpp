#include "lamina/ops/linalg.hpp"
#include "src/ops/linalg.hpp"
#include "src/ops/validation.hpp"

namespace lamina::linalg {

using namespace detail;

Tensor matrix_exp(const Tensor& a) {
  const OpScope op("linalg::matrix_exp", a);
  require_square_matrices("a", a);
  return bind(MatrixExp{}, a);
}

Tensor matrix_power(const Tensor& a, std::int64_t n) {
  const OpScope op("linalg::matrix_power", a);
  require_square("a", a);
  if (a.dtype() == boolean) fail<DTypeError>("a must hold numbers, got bool");
  if (n == 0) return identity_like(a);

  Tensor square = n < 0 ? inv(a) : a;
  Tensor power;
  for (std::int64_t rest = n; rest != 0; rest /= 2) {
    if (rest != n) square = matrix_product(square, square);
    if (rest % 2 != 0) power = power.defined() ? matrix_product(power, square) : square;
  }
  return power;
}

}  // namespace lamina::linalg
