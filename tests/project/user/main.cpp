// A user's program: the Hessian of x'Ax is A + A'.
#include <iostream>
#include <lamina/eigen.hpp>

namespace lm = lamina;

int main() {
  const Eigen::Matrix2d a{{1, 2}, {3, 4}};
  const auto form = [&](const lm::Tensor& x) { return lm::dot(x, lm::matmul(lm::from_eigen(a), x)); };
  const lm::Tensor hessian = lm::hessian(form)(lm::tensor({0.5, -1.0}));
  std::cout << hessian << '\n';
  return lm::to_eigen<double, 2, 2>(hessian).isApprox(a + a.transpose()) ? 0 : 1;
}
