#include <numbers>

#include "tests/support/matrices.hpp"

using lm::matmul;

namespace {

Tensor positive_definite(const lm::Shape& shape) { return gram(scattered(shape)) + lm::eye(shape.back()); }

}  // namespace

TEST_CASE("solve takes vectors, matrices and broadcast batches") {
  const Tensor a = tensor({{0.0, 2.0}, {4.0, 1.0}});
  CHECK(near(la::solve(a, tensor({4.0, 6.0})), tensor({1.0, 2.0})));
  CHECK(near(la::inv(a), tensor({{-0.125, 0.25}, {0.5, 0.0}})));
  CHECK(near(la::solve(lm::stack({a, 2 * a}), tensor({{4.0, 6.0}, {4.0, 6.0}})), tensor({{1.0, 2.0}, {0.5, 1.0}})));
  for (const lm::Shape& shape : {lm::Shape{3, 3}, lm::Shape{4, 1, 3, 3}}) {
    const Tensor b = scattered({4, 2, 3, 5}, 2);
    CHECK(near(matmul(scattered(shape), la::solve(scattered(shape), b)), b, 0, 1e-10));
  }
  CHECK(la::solve(lm::zeros({2, 0, 0}), lm::zeros({0, 3})).shape() == lm::Shape{2, 0, 3});
}

TEST_CASE("small and blocked kernels solve their systems, in any layout") {
  for (const lm::DType dtype : {lm::float32, lm::float64}) {
    const double atol = dtype == lm::float32 ? 2e-3 : 1e-10;
    for (const int n : {1, 5, 9, 24, 25, 70}) {
      for (const int k : {1, 5, 40}) {
        CAPTURE(n, k);
        const Tensor a = transposed(lm::flip(scattered({2, n, n}), {0, 1})).to(dtype);
        const Tensor b = scattered({2, n, k}, 2).to(dtype);
        CHECK(near(matmul(a, la::solve(a, b)), b, 0, atol));
        const auto [lu, pivots] = la::lu_factor(a);
        CHECK(near(matmul(transposed(a), la::lu_solve(lu, pivots, b, true, true)), b, 0, atol));
        CHECK(near(matmul(la::lu_solve(lu, pivots, transposed(b), false), a), transposed(b), 0, atol));

        const Tensor spd = positive_definite({2, n, n}).to(dtype);
        for (const bool upper : {false, true})
          CHECK(near(matmul(spd, la::cholesky_solve(b, la::cholesky(spd, upper), upper)), b, 0, atol));
      }
    }
  }
}

TEST_CASE("a Cholesky factor that is updated in several blocks reproduces its matrix") {
  const Tensor a = positive_definite({301, 301});
  CHECK(near(gram(la::cholesky(a, true)), a, 0, 1e-10));
}

TEST_CASE("factors have their documented form") {
  CHECK(equal(la::cholesky(tensor({{4.0, 2.0}, {2.0, 10.0}})), tensor({{2.0, 0.0}, {1.0, 3.0}})));
  CHECK(equal(la::cholesky(tensor({{4.0, 1.0}, {3.0, 10.0}}), true), tensor({{2.0, 1.0}, {0.0, 3.0}})));
  const Tensor large = la::cholesky(positive_definite({40, 40}));
  CHECK(equal(large, lm::tril(large)));
  const auto [lu, pivots] = la::lu_factor(tensor({{1.0, 2.0, 3.0}, {2.0, 2.0, 2.0}}));
  CHECK(equal(lu, tensor({{2.0, 2.0, 2.0}, {0.5, 1.0, 2.0}})));
  CHECK(equal(pivots, tensor({2, 2}, lm::int32)));
}

TEST_CASE("lu_factor takes large rectangles") {
  for (const auto& [m, n] : {std::pair{33, 75}, {75, 33}}) {
    const Tensor a = scattered({m, n});
    const auto [lu, pivots] = la::lu_factor(a);
    const Tensor l = lm::narrow(lm::tril(lu, -1), 1, 0, 33) + lm::eye(m, 33);
    std::vector<Tensor> rows = lm::unbind(a);
    for (std::size_t i = 0; const int pivot : pivots.to_vector<int>()) std::swap(rows[i++], rows[pivot - 1]);
    CHECK(near(matmul(l, lm::narrow(lm::triu(lu), 0, 0, 33)), lm::stack(rows), 0, 1e-12));
    CHECK(lm::amax(lm::abs(l)).item<double>() == 1);
  }
}

TEST_CASE("a failed factorisation throws, or gives an info") {
  const Tensor singular = tensor({{1.0, 2.0}, {2.0, 4.0}});
  const Tensor both = lm::stack({lm::eye(2), singular});
  const std::string message = "linalg::inv: a is singular: pivot 2 of its LU factorisation is 0";
  CHECK(message_of<lm::LinalgError>([&] { la::inv(singular); }) == message);
  CHECK(message_of<lm::LinalgError>([&] { lm::vmap(la::inv)(both); }) == message);
  CHECK(message_of<lm::LinalgError>([&] { lm::jacrev(la::inv)(singular); }) == message);
  CHECK(throws<lm::LinalgError>([&] { la::cholesky(singular); }, "leading minor of order 2"));
  CHECK(throws<lm::LinalgError>([&] { la::lu_factor(singular); }, "singular"));
  CHECK(equal(la::inv_ex(both).info, tensor({0, 2}, lm::int32)));
  CHECK(equal(la::solve_ex(both, lm::ones({2})).info, tensor({0, 2}, lm::int32)));
  for (const double bad : {-1.0, not_a_number}) {
    const Tensor a = lm::diag(lm::where(lm::arange(40) == 30, bad, 1.0));
    CHECK(equal(la::cholesky_ex(a).info, tensor(31, lm::int32)));
  }
  CHECK(equal(la::inv_ex(lm::diag(lm::where(lm::arange(40) == 30, 0.0, 1.0))).info, tensor(31, lm::int32)));
}

TEST_CASE("input that breaks a premise is the same error in every mode") {
  const auto refuses = [&]<class E>(std::type_identity<E>, const Function& f, const Tensor& a, std::string_view words) {
    const Function beside_valid = [&](const Tensor& x) { return lm::vmap(f)(lm::stack({lm::eye(a.size(0)), x})); };
    for (const Function& mode : {f, forward(f), reverse(f), beside_valid, Function(lm::jit(f))})
      CHECK(throws<E>([&] { mode(a); }, words));
  };
  const std::vector<Function> of_symmetric{
      [](const Tensor& a) { return la::cholesky(a); }, [](const Tensor& a) { return la::cholesky_ex(a, true).L; },
      [](const Tensor& a) { return la::eigh(a).eigenvectors; }, la::eigvalsh, la::matrix_sqrt};
  for (const Function& f : of_symmetric) {
    refuses(std::type_identity<lm::ValueError>(), f, tensor({{4.0, 0.0}, {2.0, 5.0}}), "pass both");
    CHECK(throws<lm::ValueError>([&] { f(tensor({{4.0, 0.0, 1.0}, {0.0, 5.0, 0.0}, {0.0, 0.0, 6.0}})); }, "pass both"));
    CHECK(near(f(tensor({{4.0, 0.0}, {4e-3, 5.0}})), f(tensor({{4.0, 2e-3}, {2e-3, 5.0}}))));
    CHECK(near(f(tensor({{4.0, 1.0}, {3.0, 5.0}})), f(tensor({{4.0, 2.0}, {2.0, 5.0}}))));
  }

  const Tensor b = lm::ones({2, 1});
  const Tensor singular = tensor({{1.0, 0.0}, {2.0, 0.0}});
  const std::vector<Function> of_triangle{[&](const Tensor& a) { return la::solve_triangular(a, b, false); },
                                          [&](const Tensor& a) { return la::cholesky_solve(b, a); },
                                          [&](const Tensor& a) { return la::lu_solve(a, tensor({1, 2}), b); }};
  for (const Function& f : of_triangle)
    refuses(std::type_identity<lm::LinalgError>(), f, singular, "element 1 of its diagonal is 0");
  CHECK(near(la::solve_triangular(singular, b, false, true, true), tensor({{1.0}, {-1.0}})));
}

TEST_CASE("systems refuse bad arguments by name") {
  const Tensor a = lm::eye(2);
  CHECK(throws<lm::ShapeError>([&] { la::det(lm::ones({2, 3})); }, "linalg::det: a must have shape [..., n, n]"));
  CHECK(throws<lm::ShapeError>([&] { la::solve(a, lm::ones({3})); }, "b must have shape [2] or [..., 2, k], got [3]"));
  CHECK(throws<lm::ShapeError>([&] { la::solve(a, tensor(1.0)); }, "got []"));
  CHECK(throws<lm::ShapeError>([&] { la::solve(lm::ones({2, 2, 2}), lm::ones({3, 2, 1})); }, "must broadcast"));
  CHECK(throws<lm::ShapeError>([&] { la::solve_triangular(a, lm::ones({2, 3}), true, false); }, "[..., k, 2]"));
  CHECK(throws<lm::DTypeError>([&] { la::solve(a, lm::ones({2}, lm::float32)); }, "must have one dtype"));
  CHECK(throws<lm::DTypeError>([&] { la::inv(lm::eye(2, lm::int64)); }, "a must be float32, float64, complex64"));
  CHECK(throws<lm::IndexError>([&] { la::lu_solve(a, tensor({1, 3}), a); }, "pivot 3 is out of range"));
}

TEST_CASE("systems have three derivatives") {
  const Tensor a = scattered({3, 3}) + 2 * lm::flip(lm::eye(3), 0);
  CHECK(is_smooth_at([](const Tensor& x) { return la::solve(x, lm::sin(x)); }, a));
  CHECK(is_smooth_at(la::inv, a));
  CHECK(is_smooth_at([](const Tensor& x) { return la::cholesky(x); }, positive_definite({2, 3, 3})));
  CHECK(is_smooth_at([](const Tensor& x) { return la::cholesky_solve(x, x); }, positive_definite({3, 3})));
  for (const bool flag : {false, true})
    CHECK(is_smooth_at([&](const Tensor& x) { return la::solve_triangular(x, x * x, flag, flag, !flag); },
                       positive_definite({3, 3})));
  for (const lm::Shape& shape : {lm::Shape{1, 1}, lm::Shape{3, 3}, lm::Shape{2, 4}, lm::Shape{2, 4, 2}})
    CHECK(is_smooth_at([](const Tensor& x) { return la::lu_factor(x).LU; }, 4 * scattered(shape, 5)));
  const auto through_factors = [](const Tensor& x) {
    const auto [lu, pivots] = la::lu_factor(x);
    return la::lu_solve(lu, pivots, lm::sin(x));
  };
  CHECK(is_smooth_at(through_factors, a));
}

TEST_CASE("an unread triangle, or a result that is not selected, adds nothing") {
  const auto solved = [](const Tensor& a) { return lm::sum(la::solve_triangular(a, lm::ones({2, 1}), false)); };
  CHECK(derivative_is(solved, tensor({{1.0, not_a_number}, {0.0, 1.0}}), tensor({{-1.0, 0.0}, {-1.0, -1.0}})));

  const auto guarded = [](const Tensor& a) {
    const auto [x, solve_info] = la::solve_ex(a, lm::ones({2}));
    const auto [l, info] = la::cholesky_ex(a);
    return lm::sum(lm::where(solve_info == 0, lm::sum(x, -1), 0) + lm::where(info == 0, lm::sum(l, {-2, -1}), 0));
  };
  CHECK(derivative_is(guarded, lm::stack({lm::eye(2), lm::zeros({2, 2})}),
                      tensor({{{-0.5, -0.5}, {-0.5, -0.5}}, {{0.0, 0.0}, {0.0, 0.0}}})));
}

TEST_CASE("determinants keep their range") {
  CHECK(near(la::det(tensor({{0.0, 2.0}, {4.0, 1.0}})), tensor(-8.0)));
  CHECK(equal(la::det(lm::zeros({2, 0, 0})), lm::ones({2})));
  CHECK(near(la::det(lm::diag(tensor({1e200, 1e200, 1e-200, 1e-200}))), tensor(1.0)));
  CHECK(equal(la::det(tensor({{0.0, 1.0}, {not_a_number, 1.0}})), tensor(not_a_number)));
  const auto [sign, logabsdet] = la::slogdet(lm::diag(tensor({1e200, -1e200})));
  CHECK(equal(sign, tensor(-1.0)));
  CHECK(near(logabsdet, tensor(400 * std::log(10.0))));
  CHECK(equal(la::slogdet(lm::zeros({2, 2})).logabsdet, tensor(-inf)));
  CHECK(near(la::det(lm::roll(lm::eye(30), 1, 0)), tensor(-1.0)));
}

TEST_CASE("slogdet differentiates its factorisation") {
  const auto f = [](const Tensor& t) {
    return la::slogdet(tensor({{0.0, 1.0}, {1.0, 2.0}}) + t * tensor({{1.0, 0.0}, {0.0, 0.0}})).logabsdet;
  };
  CHECK(derivative_is(f, tensor(1.0), tensor(2.0)));
  CHECK(derivative_is(f, tensor(1.0), tensor(-4.0), 2));
  CHECK(derivative_is(f, tensor(1.0), tensor(16.0), 3));
}

TEST_CASE("det is smooth at singular matrices") {
  CHECK(derivative_is(la::det, tensor({{1.0, 2.0}, {3.0, 6.0}}), tensor({{6.0, -3.0}, {-2.0, 1.0}})));
  const auto along_diagonal = [](const Tensor& rest) {
    return [rest](const Tensor& t) { return la::det(lm::diag(lm::where(rest == 0, t, rest))); };
  };
  CHECK(derivative_is(along_diagonal(tensor({0.0, 0.0, 2.0, 3.0})), tensor(0.0), tensor(12.0), 2));
  CHECK(derivative_is(along_diagonal(tensor({0.0, 5.0, 0.0, 2.0, 0.0})), tensor(0.0), tensor(60.0), 3));
  CHECK(derivative_is(la::det, lm::zeros({5, 5}), lm::zeros({5, 5, 5, 5}), 2));

  for (const int n : {1, 2, 3, 4, 7}) {
    for (int nullity = 0; nullity <= std::min(n, 5); ++nullity) {
      CAPTURE(n, nullity);
      const Tensor kept = lm::arange(n) >= nullity;
      CHECK(is_smooth_at(la::det, with_singular_values(n, n, kept * lm::linspace(1, 2, n))));
      CHECK(is_smooth_at(la::det, kept * scattered({2, n, n})));
    }
  }
}

TEST_CASE("det has every derivative at any rank") {
  // det(a + t b) is the product of t + s over the values s, for b = u v and a = u diag(s) v, but for the sign of
  // det(b).
  const auto along = [](const Tensor& values) -> Function {
    const std::int64_t n = values.numel();
    const Tensor b = with_singular_values(n, n, lm::ones({n}));
    return [=, a = with_singular_values(n, n, values)](const Tensor& t) { return la::det(a + t * b) * la::det(b); };
  };
  const Tensor zero = tensor(0.0);
  CHECK(derivative_is(along(lm::zeros({4})), zero, tensor(24.0), 4));
  CHECK(derivative_is(along(tensor({0.0, 0.0, 0.0, 0.0, 2.0, 3.0})), zero, tensor(144.0), 4));
  CHECK(derivative_is(along(lm::zeros({5})), zero, zero, 4));

  const Function third = forward(reverse(forward(along(tensor({0.0, 0.0, 0.0, 0.0, 2.0})))));
  CHECK(holds_everywhere(reverse(third), zero, tensor(48.0)));
  CHECK(near(forward(reverse(third))(zero), tensor(120.0)));
  const Function compiled = lm::jit(third);
  CHECK(near(compiled(zero), zero));
  CHECK(near(forward(compiled)(zero), tensor(48.0)));
}

TEST_CASE("qr has no derivative where a column depends on those before it") {
  const Function product = [](const Tensor& t) {
    const auto [q, r] = la::qr(curve_through(with_singular_values(4, 3, tensor({2.0, 0.0, 0.0})))(t));
    return lm::sum(matmul(q, r));
  };
  CHECK(derivative_holds_everywhere(product, tensor(0.0), tensor(not_a_number)));
}

TEST_CASE("second derivatives of triangular factors hold at any scale") {
  const Tensor a = gram(scattered({3, 3})) + lm::eye(3);
  const std::vector<Function> factors{[](const Tensor& x) { return la::qr(x).R; },
                                      [](const Tensor& x) { return la::qr(lm::narrow(x, 1, 0, 2)).R; },
                                      [](const Tensor& x) { return lm::triu(la::lu_factor(x).LU); }};
  for (const Function& factor : factors) {
    const Function f = [&](const Tensor& x) { return lm::sum(factor(x)); };
    for (const double scale : {0x1p-800, 0x1p800})
      CHECK(derivative_is(f, a * scale, lm::hessian(f)(a) / scale, 2, 1e-9, 1e-10 / scale));
  }
}

TEST_CASE("matrix_power squares repeatedly") {
  CHECK(equal(la::matrix_power(tensor({{1, 1}, {1, 0}}), 10), tensor({{89, 55}, {55, 34}})));
  CHECK(near(la::matrix_power(tensor({{1.0, 1.0}, {0.0, 1.0}}), -3), tensor({{1.0, -3.0}, {0.0, 1.0}})));
  CHECK(equal(la::matrix_power(lm::zeros({2, 2}), 0), lm::eye(2)));
  CHECK(equal(la::matrix_power(-lm::eye(2), INT64_MIN), lm::eye(2)));
}

TEST_CASE("matrix_exp is accurate at large norms") {
  for (const double angle : {0.0, 0.3, 1000.0}) {
    const double c = std::cos(angle);
    const double s = std::sin(angle);
    CHECK(near(la::matrix_exp(tensor({{0.0, -angle}, {angle, 0.0}})), tensor({{c, -s}, {s, c}}), 1e-11, 0));
  }
  using std::numbers::e;
  CHECK(near(la::matrix_exp(tensor({{1.0, 1e17}, {0.0, -1.0}})), tensor({{e, 1e17 * std::sinh(1.0)}, {0.0, 1 / e}}),
             1e-14, 0));
  const Tensor rates = tensor({-1e300, -1e12, -50.0, 1e-3, 1.0, 700.0});
  CHECK(near(la::matrix_exp(lm::diag(rates)), lm::diag(lm::exp(rates)), 1e-12, 0));
  const Tensor a = scattered({40, 40});
  CHECK(near(matmul(la::matrix_exp(a), la::matrix_exp(-a)), lm::eye(40), 0, 1e-11));
  CHECK(equal(la::matrix_exp(tensor({{inf, 0.0}, {0.0, 0.0}})), lm::full({2, 2}, not_a_number)));
}

TEST_CASE("matrix_exp has three derivatives") {
  for (const double scale : {0.0, 0.1, 6.0}) CHECK(is_smooth_at(la::matrix_exp, scale * scattered({2, 3, 3})));
  const auto huge_direction = [](const Tensor& t) { return la::matrix_exp(lm::eye(2) * (1 + 1e100 * t)); };
  CHECK(derivative_is(huge_direction, tensor(0.0), lm::eye(2) * std::exp(1.0) * 1e200, 2, 1e-13));
}
