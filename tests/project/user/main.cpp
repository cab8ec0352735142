// A user's program: the Hessian of x'Ax is A + A'. It is built with -ffast-math, which must not reach the library.
#include <iostream>
#include <lamina/eigen.hpp>

namespace lm = lamina;

int main() {
  const Eigen::Matrix2d a{{1, 2}, {3, 4}};
  const auto form = [&](const lm::Tensor& x) { return lm::dot(x, lm::matmul(lm::from_eigen(a), x)); };
  const lm::Tensor x = lm::tensor({0.5, -1.0});
  const auto is_right = [&](const lm::Tensor& hessian) {
    std::cout << hessian << '\n';
    return lm::to_eigen<double, 2, 2>(hessian).isApprox(a + a.transpose());
  };
  const bool keeps_nan = lm::any(lm::isnan(lm::sqrt(x))).item<bool>();
  return is_right(lm::hessian(form)(x)) && is_right(lm::jit(lm::hessian(form))(x)) && keeps_nan ? 0 : 1;
}
