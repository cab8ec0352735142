#include <complex>

#include "tests/support/testing.hpp"

using namespace std::complex_literals;
namespace linalg = lm::linalg;

namespace {

Tensor random_matrix(std::int64_t m, std::int64_t n) {
  return lm::view_as_complex(lm::random::normal(lm::random::key(m + n), {m, n, 2}));
}
Tensor adjoint(const Tensor& a) { return lm::conj(lm::transpose(a, -2, -1)); }
Verdict has_unit_columns(const Tensor& q) {
  return near(lm::matmul(adjoint(q), q), lm::eye(q.size(-1), q.dtype()), 0, 1e-12);
}

}  // namespace

TEST_CASE("complex factors multiply back, at any rank") {
  for (const auto& [m, n] : {std::pair{5, 5}, {7, 3}, {3, 7}, {90, 80}, {3, 0}}) {
    for (const Tensor& a : {random_matrix(m, n), lm::matmul(random_matrix(m, 1), random_matrix(1, n))}) {
      CAPTURE(m, n);
      const auto [q, r] = linalg::qr(a, "complete");
      CHECK(has_unit_columns(q));
      CHECK(near(lm::matmul(q, r), a, 0, 1e-11));
      const auto [u, s, vh] = linalg::svd(a);
      const std::int64_t k = s.numel();
      CHECK(has_unit_columns(u));
      CHECK(near(lm::matmul(lm::narrow(u, 1, 0, k) * s, lm::narrow(vh, 0, 0, k)), a, 0, 1e-11));
      CHECK(near(linalg::svdvals(a), s, 0, 1e-11));
      const auto [rotation, stretch] = linalg::polar(a);
      CHECK(has_unit_columns(m >= n ? rotation : adjoint(rotation)));
      CHECK(near(lm::matmul(rotation, stretch), a, 0, 1e-11));
      const Tensor hermitian = lm::matmul(a, adjoint(a));
      const auto [w, v] = linalg::eigh(hermitian);
      CHECK(has_unit_columns(v));
      CHECK(near(lm::matmul(v * w, adjoint(v)), hermitian, 0, 1e-9));
    }
  }
}

TEST_CASE("eig solves its equation") {
  for (const std::int64_t n : {1, 4, 120}) {
    for (const Tensor& a : {random_matrix(n, n), lm::real(random_matrix(n, n))}) {
      const auto [w, v] = linalg::eig(a);
      CHECK(near(lm::matmul(a.to(lm::complex128), v), v * w, 0, 1e-11));
      CHECK(near(linalg::vector_norm(v, 2, 0), lm::ones({n})));
      CHECK(near(linalg::eigvals(a), w, 0, 1e-10));
    }
  }
  CHECK(near(linalg::eigvals(tensor({{0.0, 1.0}, {-4.0, 0.0}})), tensor({0.0 - 2i, 2i})));
  CHECK(lm::all(lm::isnan(linalg::eigvals(lm::full({2, 2}, inf)))).item<bool>());
}

TEST_CASE("a complex determinant has its derivatives at singular matrices") {
  const Tensor basis = linalg::qr(random_matrix(6, 6)).Q;
  for (const Tensor& values : {tensor({0.0, 1.0, 2.0, 3.0, 1.0, 2.0}), tensor({0.0, 0.0, 2.0, 3.0, 1.0, 2.0})}) {
    const auto shifted = [&](const Tensor& t) { return lm::matmul(basis * (values + t * 1i), adjoint(basis)); };
    const auto by_det = [&](const Tensor& t) { return linalg::det(shifted(t)); };
    const auto by_product = [&](const Tensor& t) { return lm::prod(values + t * 1i); };
    CHECK(near(lm::jacrev(by_det)(tensor(0.0)), lm::jacrev(by_product)(tensor(0.0)), 0, 1e-11));
    CHECK(near(lm::hessian(by_det)(tensor(0.0)), lm::hessian(by_product)(tensor(0.0)), 0, 1e-11));
  }
  CHECK(equal(lm::jacrev(linalg::det)(lm::zeros({6, 6}, lm::complex128)), lm::zeros({2, 6, 6}, lm::complex128)));
}

TEST_CASE("repeated complex eigenvalues spoil only their own vectors") {
  const Tensor basis = linalg::qr(random_matrix(4, 4)).Q;
  const Tensor h = lm::matmul(basis * tensor({-1.0, 2.0, 2.0, 3.0}), adjoint(basis));
  const auto ground_state = [](const Tensor& a) {
    const auto [w, v] = linalg::eigh(a);
    return w[0] + lm::square(lm::abs(v[1][0]));
  };
  CHECK(lm::gradcheck(ground_state, h));
  const auto sines = [](const Tensor& a) { return lm::sum(lm::sin(linalg::eigvalsh(a))); };
  CHECK(near(lm::grad(sines)(h), linalg::matrix_function(h, lm::cos)));
  CHECK(lm::gradcheck([](const Tensor& a) { return linalg::eigvals(a)[3]; }, h));
  CHECK(lm::gradcheck([](const Tensor& a) { return linalg::matrix_function(a, lm::sin); }, h));
  const auto degenerate = [](const Tensor& a) { return lm::abs(linalg::eigh(a).eigenvectors[0][1]); };
  CHECK(lm::any(lm::isnan(lm::grad(degenerate)(h))).item<bool>());
}

TEST_CASE("a defective eigenvalue has no slope, and a badly scaled one has") {
  const auto slopes = [](const Tensor& a) { return lm::jacfwd(linalg::eigvals)(a); };
  for (const Tensor& a : {tensor({{0.0, 1.0}, {0.0, 0.0}}), tensor({{0.0, 1.0}, {-0.09, -0.6}})})
    CHECK(lm::any(lm::isnan(slopes(a))).item<bool>());
  const Tensor beside_defective = tensor({{0.0, 1.0, 1.0}, {-0.09, -0.6, 1.0}, {0.0, 0.0, 2.0}});
  CHECK(near(slopes(beside_defective)[2][0][2][2], tensor(1.0), 1e-6));
  const auto last_vector = [](const Tensor& a) { return linalg::eig(a).eigenvectors[0][2]; };
  CHECK(lm::any(lm::isnan(lm::jacfwd(last_vector)(beside_defective))).item<bool>());
  // The frequency is sqrt(-a[1][0]).
  CHECK(near(slopes(tensor({{0.0, 1.0}, {-1e16, 0.0}}))[1][1][1][0], tensor(-5e-9), 1e-9, 0));
}
