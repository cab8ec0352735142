#include <numbers>

#include "src/scalar/exponential.hpp"
#include "src/scalar/orthogonal.hpp"
#include "tests/support/lanes.hpp"
#include "tests/support/matrices.hpp"

using lm::matmul;

namespace {

// Random, rank-one, graded, sparse, clustered and nearly equal to the identity.
Tensor awkward_matrices(int m, int n) {
  const Tensor a = scattered({m, n});
  const Tensor grades = lm::pow(1e-9, lm::arange(n));
  return lm::stack({a, lm::zeros({m, n}), lm::ones({m, n}), a * grades, a * lm::flip(grades, 0), a * (a > 0.7),
                    lm::triu(a, 1), lm::roll(lm::eye(m, n), 1, 1), lm::eye(m, n) + 1e-15 * a,
                    with_singular_values(m, n, (lm::arange(std::min(m, n)) % 3).to(lm::float64))});
}

Verdict is_orthonormal(const Tensor& q) { return near(gram(q), identities(gram(q)), 0, 1e-13); }

Tensor symmetric_with(const Tensor& values) {
  const Tensor v = rotation(values.numel());
  return matmul(v * values, transposed(v));
}

Tensor projector(const Tensor& vectors, int first, int count) {
  return gram(transposed(lm::narrow(vectors, -1, first, count)));
}

Tensor flattened(const std::vector<Tensor>& parts) {
  std::vector<Tensor> flat;
  flat.reserve(parts.size());
  for (const Tensor& part : parts) flat.push_back(lm::flatten(part));
  return lm::cat(flat);
}

}  // namespace

TEST_CASE("qr, svd and eigh reproduce awkward matrices at any scale") {
  for (const auto& [m, n] : {std::pair{1, 1}, {2, 2}, {3, 3}, {1, 4}, {9, 4}, {8, 17}, {70, 70}, {90, 37}}) {
    for (const double scale : {1.0, 1e-250, 1e250}) {
      CAPTURE(m, n, scale);
      const Tensor a = awkward_matrices(m, n);
      const int k = std::min(m, n);
      for (const bool full : {false, true}) {
        const auto [q, r] = la::qr(scale * a, full ? "complete" : "reduced");
        CHECK(is_orthonormal(q));
        CHECK(equal(r, lm::triu(r)));
        CHECK(lm::all(lm::diagonal(r, 0, -2, -1) >= 0).item<bool>());
        CHECK(near(matmul(q, r / scale), a, 0, 1e-12));

        const auto [u, s, vh] = la::svd(scale * a, full);
        CHECK(is_orthonormal(u));
        CHECK(is_orthonormal(transposed(vh)));
        CHECK(equal(s, lm::sort(lm::abs(la::svdvals(scale * a)), -1, true).values));
        CHECK(near(matmul(lm::narrow(u, -1, 0, k) * lm::unsqueeze(s / scale, -2), lm::narrow(vh, -2, 0, k)), a, 0,
                   1e-12));
      }
      if (m != n) continue;
      const Tensor symmetric = (a + transposed(a)) / 2;
      const auto [w, v] = la::eigh(scale * symmetric);
      CHECK(is_orthonormal(v));
      CHECK(equal(w, lm::sort(la::eigvalsh(scale * symmetric)).values));
      CHECK(near(matmul(v * lm::unsqueeze(w / scale, -2), transposed(v)), symmetric, 0, 1e-12));
    }
  }
}

TEST_CASE("large matrices decompose by the same conventions") {
  const auto points_forwards = [](const Tensor& columns) {
    return lm::all(matmul(1 / (lm::arange(columns.size(-2), lm::float64) + std::numbers::pi), columns) > -1e-14)
        .item<bool>();
  };
  for (const auto& [m, n, scale] : {std::tuple{163, 163, 1e-250}, {290, 125, 1e250}}) {
    CAPTURE(m, n);
    const Tensor a = awkward_matrices(m, n);
    const auto [u, s, vh] = la::svd(scale * a, scale > 1);
    CHECK(is_orthonormal(u));
    CHECK(is_orthonormal(transposed(vh)));
    CHECK(points_forwards(transposed(vh)));
    CHECK(points_forwards(lm::narrow(u, -1, n, u.size(-1) - n)));
    CHECK(equal(s, lm::sort(lm::abs(s), -1, true).values));
    CHECK(near(la::svdvals(a), s / scale, 0, 1e-11));
    CHECK(near(matmul(lm::narrow(u, -1, 0, n) * lm::unsqueeze(s / scale, -2), vh), a, 0, 1e-11));
    if (m != n) continue;
    const Tensor symmetric = (a + transposed(a)) / 2;
    const auto [w, v] = la::eigh(scale * symmetric);
    CHECK(is_orthonormal(v));
    CHECK(points_forwards(v));
    CHECK(near(la::eigvalsh(symmetric), w / scale, 0, 1e-11));
    CHECK(near(matmul(v * lm::unsqueeze(w / scale, -2), transposed(v)), symmetric, 0, 1e-11));
    CHECK(lm::all(lm::isnan(la::eigh(symmetric[0] / lm::eye(n)).eigenvectors)).item<bool>());
  }
  for (const auto& [m, n, scale] : {std::tuple{330, 275, 1e-250}, {201, 610, 1e250}}) {
    CAPTURE(m, n);
    const Tensor a = lm::stack({scattered({m, n}), lm::ones({m, n})});
    const auto [q, r] = la::qr(scale * a, "complete");
    CHECK(is_orthonormal(q));
    CHECK(equal(r, lm::triu(r)));
    CHECK(lm::all(lm::diagonal(r, 0, -2, -1) >= 0).item<bool>());
    CHECK(near(matmul(q, r / scale), a, 0, 1e-11));
  }
  const Tensor tall = lm::random::normal(lm::random::key(0), {1700, 50}, lm::float32);
  const Tensor x = scattered({50}).to(lm::float32);
  CHECK(near(la::lstsq(tall, matmul(tall, x)), x, 0, 1e-4));
}

TEST_CASE("the small algorithms work on a scalar that cannot branch") {
  namespace scalar = lm::detail::scalar;
  const Tensor a = lm::cat({awkward_matrices(3, 3), 1e200 * scattered({1, 3, 3}), 40 * scattered({1, 3, 3})});
  const Tensor columns = lm::flatten(transposed(a), 1);
  std::vector<Lanes> work;
  const auto load = [&] { work = to_lanes(lm::cat({columns, lm::zeros({a.size(0), 48})}, 1)); };
  const auto slot = [&](std::int64_t number) { return scalar::MatrixView<Lanes>{&work[9 * number], 3, 3, 1, 3}; };
  const auto read = [](const scalar::MatrixView<Lanes>& x) {
    return transposed(lm::reshape(from_lanes({x.data, 9}), {-1, 3, 3}));
  };

  load();
  scalar::factor_householder(slot(0), slot(2).data, slot(1));
  scalar::finish_qr(slot(0), slot(1));
  CHECK(near(read(slot(0)), la::qr(a).R));
  CHECK(near(read(slot(1)), la::qr(a).Q));

  load();
  const Lanes unit = scalar::unit_for(to_lanes(lm::amax(lm::abs(columns), 1, true))[0]);
  for (Lanes& element : work) element = element / unit;
  CHECK(scalar::diagonalise(slot(0), false, slot(3).data, slot(1), slot(2)).min() == 1);
  scalar::choose_signs(false, slot(3).data, slot(1), slot(2));
  scalar::sort_by_values(false, slot(3).data, slot(1), slot(2));
  CHECK(near(from_lanes({slot(3).data, 3}) * from_lanes({&unit, 1}), la::svdvals(a)));
  CHECK(is_orthonormal(read(slot(1))));
  CHECK(near(lm::narrow(read(slot(2)), 0, 0, 1), transposed(la::svd(a).Vh)[lm::slice(0, 1)]));

  load();
  const auto add_product = [](const auto&... operands) { scalar::add_product(operands...); };
  const Tensor exponentials =
      read(scalar::Exponential(3, 1, work.data(), &work[54], scalar::Alone{}, add_product).run());
  const Tensor is_moderate = lm::amax(lm::abs(a), {1, 2}, true) < 100;
  CHECK(near(where(is_moderate, exponentials, 0), where(is_moderate, la::matrix_exp(a), 0)));
}

TEST_CASE("decompositions of known matrices") {
  const double h = std::sqrt(0.5);
  const auto [w, v] = la::eigh(tensor({{2.0, 1.0}, {1.0, 2.0}}, lm::float32));
  CHECK(near(w, tensor({1.0, 3.0}, lm::float32)));
  CHECK(near(v, tensor({{h, h}, {-h, h}}, lm::float32)));
  CHECK(equal(la::eigh(3 * lm::eye(3)).eigenvectors, lm::eye(3)));
  CHECK(equal(la::svdvals(lm::diag(tensor({1e-200, -2.0, 0.0}))), tensor({2.0, 1e-200, 0.0})));
  CHECK(near(la::qr(tensor({{3.0}, {4.0}})).Q, tensor({{0.6}, {0.8}})));
  const auto [u, p] = la::polar(tensor({{0.0, -3.0}, {2.0, 0.0}}));
  CHECK(near(u, tensor({{0.0, -1.0}, {1.0, 0.0}})));
  CHECK(near(p, tensor({{2.0, 0.0}, {0.0, 3.0}})));
  CHECK(near(la::pinv(tensor({{1.0, 2.0}, {2.0, 4.0}})), tensor({{0.04, 0.08}, {0.08, 0.16}})));
  CHECK(near(la::pinv(lm::diag(tensor({2.0, 0.1})), 0.1), lm::diag(tensor({0.5, 0.0}))));
  CHECK(near(la::lstsq(tensor({{1.0, 1.0}}), tensor({4.0})), tensor({2.0, 2.0})));
  CHECK(near(la::lstsq(tensor({{1.0}, {1.0}}), tensor({1.0, 3.0})), tensor({2.0})));
}

TEST_CASE("a matrix that is not finite gives NaN, and spares the rest of its batch") {
  for (const double bad : {inf, not_a_number}) {
    const Tensor a = lm::stack({tensor({{1.0, bad}, {2.0, 3.0}}), lm::eye(2)});
    const Tensor values = tensor({{not_a_number, not_a_number}, {1.0, 1.0}});
    const Tensor matrices = lm::stack({lm::full({2, 2}, not_a_number), lm::eye(2)});
    CHECK(equal(la::eigvalsh(a), values));
    CHECK(equal(la::svdvals(a), values));
    CHECK(equal(la::qr(a).Q, matrices));
    CHECK(equal(la::pinv(a), matrices));
    CHECK(equal(la::polar(a).U, matrices));
  }
}

TEST_CASE("empty matrices decompose and differentiate") {
  CHECK(equal(la::qr(lm::zeros({2, 0}), "complete").Q, lm::eye(2)));
  CHECK(equal(la::svd(lm::zeros({0, 2})).Vh, lm::eye(2)));
  CHECK(equal(la::lstsq(lm::zeros({0, 2}), lm::zeros({0})), lm::zeros({2})));
  CHECK(derivative_is([](const Tensor& a) { return la::pinv(a); }, lm::zeros({3, 0}), lm::zeros({0, 3, 3, 0})));
  CHECK(derivative_is([](const Tensor& a) { return la::eigh(a).eigenvectors; }, lm::zeros({0, 0}),
                      lm::zeros({0, 0, 0, 0})));
}

TEST_CASE("the derivatives of a tall matrix's decomposition form no square of its height") {
  const Tensor none_of_many_rows = lm::zeros({0, std::int64_t{1} << 30, 2});
  const auto slope = lm::grad([](const Tensor& a) { return sum(la::pinv(a)) + sum(la::svd(a, false).U); });
  CHECK(slope(none_of_many_rows).shape() == none_of_many_rows.shape());
  CHECK(lm::jit(slope)(none_of_many_rows).shape() == none_of_many_rows.shape());
}

TEST_CASE("decompositions have three derivatives, whatever their shape") {
  for (const auto& [m, n] : {std::pair{1, 1}, {3, 3}, {3, 2}, {2, 3}, {2, 5}, {5, 2}}) {
    CAPTURE(m, n);
    const Tensor a = with_singular_values(m, n, lm::arange(1.0, std::min(m, n) + 1));
    const bool full = std::abs(m - n) < 2;  // Only then are the extra vectors determined.
    const auto qr = [&](const Tensor& x) {
      const auto [q, r] = la::qr(x, full ? "complete" : "reduced");
      return flattened({q, r});
    };
    const auto svd = [&](const Tensor& x) {
      const auto [u, s, vh] = la::svd(x, full);
      return flattened({u, s, vh, la::svdvals(x)});
    };
    CHECK(is_smooth_at(qr, a));
    CHECK(is_smooth_at(svd, a));
  }
  const auto eigh = [](const Tensor& x) {
    const auto [w, v] = la::eigh(x);
    return flattened({w, v, la::eigvalsh(x)});
  };
  CHECK(is_smooth_at(eigh, symmetric_with(tensor({-1.0, 0.0, 2.0}))));
  CHECK(is_smooth_at(eigh, tensor({{2.0, 1.0}, {1.0, 2.0}})));
  CHECK(is_smooth_at([](const Tensor& x) { return la::qr(x).R; }, lm::eye(3)));
  CHECK(is_smooth_at([](const Tensor& x) { return projector(la::qr(x, "complete").Q, 2, 3); }, scattered({5, 2})));
  CHECK(is_smooth_at([](const Tensor& x) { return projector(la::svd(x).U, 2, 3); }, scattered({5, 2})));
}

TEST_CASE("functions of the values have the right gradient where values repeat") {
  const auto eigen_squares = [](const Tensor& a) { return lm::sum(lm::square(la::eigh(a).eigenvalues)); };
  const auto singular_squares = [](const Tensor& a) { return lm::sum(lm::square(la::svd(a).S)); };
  CHECK(derivative_is(eigen_squares, 3 * lm::eye(2), 6 * lm::eye(2)));
  const Tensor symmetric = symmetric_with(tensor({0.0, 0.0, 2.0, 2.0}));
  CHECK(derivative_is(eigen_squares, symmetric, 2 * symmetric));
  const Tensor tall = with_singular_values(5, 4, tensor({2.0, 2.0, 0.0, 0.0}));
  CHECK(derivative_is(singular_squares, tall, 2 * tall));
  CHECK(derivative_is([](const Tensor& a) { return la::eigh(a).eigenvectors; }, lm::eye(2), lm::zeros({2, 2, 2, 2})));
}

TEST_CASE("functions of the subspace of repeated values have three derivatives") {
  const auto of_eigh = [](const Tensor& a) {
    const auto [w, v] = la::eigh(a);
    return flattened({projector(v, 0, 2), w[0] + w[1], w[2], lm::select(v, 1, 2)});
  };
  CHECK(is_smooth_at(of_eigh, symmetric_with(tensor({0.0, 0.0, 1.0, 3.0, 3.0}))));
  const auto of_svd = [](const Tensor& a) {
    const auto [u, s, vh] = la::svd(a, false);
    return flattened({projector(u, 1, 2), projector(transposed(vh), 1, 2), la::matrix_norm(a, "2")});
  };
  CHECK(is_smooth_at(of_svd, with_singular_values(4, 3, tensor({3.0, 1.0, 1.0}))));
}

TEST_CASE("polar, pinv, lstsq and the nuclear norm are smooth at and near repeated values") {
  const auto all_four = [](const Tensor& a) {
    const auto [u, p] = la::polar(a);
    return flattened({u, p, la::pinv(a), la::lstsq(a, lm::sin(a)), la::matrix_norm(a, "nuc")});
  };
  CHECK(is_smooth_at(all_four, lm::eye(3)));
  CHECK(is_smooth_at(all_four, lm::eye(3) + 1e-13 * scattered({3, 3})));
  CHECK(is_smooth_at(all_four, with_singular_values(4, 3, tensor({2.0, 2.0, 1.0}))));
  CHECK(is_smooth_at(all_four, with_singular_values(2, 4, tensor({1.0, 1.0 + 1e-9}))));
}

TEST_CASE("pinv is smooth at constant rank, and where it cuts values off") {
  for (const auto& [m, n] : {std::pair{4, 4}, {5, 4}, {3, 5}}) {
    const auto of_rank_two = [left = curve_through(lm::eye(m, 2)), right = curve_through(lm::eye(2, n))](
                                 const Tensor& t) { return la::pinv(matmul(left(t), right(t))); };
    CHECK(is_smooth_at_zero(of_rank_two));
    const Tensor values = lm::narrow(tensor({4.0, 3.0, 1.0, 0.5}), 0, 0, std::min(m, n));
    CHECK(is_smooth_at([](const Tensor& a) { return la::pinv(a, 0.5); }, with_singular_values(m, n, values)));
  }
}

// If f(s a) = s^d f(a), then a derivative of order k scales as s^(d - k).
TEST_CASE("what belongs to the large values is smooth at a low rank, in every direction") {
  for (const auto& [m, n] : {std::pair{3, 3}, {4, 2}, {3, 5}}) {
    CAPTURE(m, n);
    const Tensor a = with_singular_values(m, n, tensor({2.0}));
    CHECK(is_smooth_at([](const Tensor& x) { return la::pinv(x, 0.1); }, a));
    CHECK(is_smooth_at([](const Tensor& x) { return la::matrix_norm(x, "2"); }, a));
    CHECK(is_smooth_at(
        [](const Tensor& x) {
          const auto [u, s, vh] = la::svd(x);
          return lm::outer(transposed(u)[0], vh[0]);
        },
        a));
  }
}

TEST_CASE("second derivatives are right or NaN where the square of the matrix is out of range") {
  const Tensor a = gram(scattered({3, 3})) + lm::eye(3);
  const auto second = [](const Function& f, const Tensor& x) { return forward(forward(f))(x); };
  const std::vector<std::pair<Function, double>> functions_and_degrees{
      {[](const Tensor& x) { return la::cholesky(x); }, 0.5},
      {la::eigvalsh, 1},
      {la::svdvals, 1},
      {la::matrix_sqrt, 0.5}};
  for (const auto& [f, degree] : functions_and_degrees) {
    for (const int exponent : {-600, 600}) {
      CAPTURE(degree, exponent);
      const double factor = std::exp2(exponent * (degree - 2));
      CHECK(derivative_is(f, a * std::exp2(exponent), second(f, a) * factor, 2, 1e-9, 1e-10 * factor));
    }
  }
  CHECK(lm::all(lm::isnan(second([](const Tensor& x) { return la::polar(x).P; }, a * std::exp2(600)))).item<bool>());
}

TEST_CASE("the default cutoff keeps good directions and drops dependent ones, however many rows there are") {
  const Tensor t = lm::linspace(0, 100, 100000);
  const Tensor line = lm::stack({lm::ones_like(t), t}, 1).to(lm::float32);
  const Function fit = [&](const Tensor& y) { return la::lstsq(line, y); };
  const Tensor y = (5 + 2 * t).to(lm::float32);
  CHECK(holds_everywhere(fit, y, tensor({5.0, 2.0}, lm::float32), 1e-3));
  CHECK(near(lm::jvp(fit, y, y).second, tensor({5.0, 2.0}, lm::float32), 1e-3));
  CHECK(near(lm::sum(lm::grad([&](const Tensor& x) { return fit(x)[0]; })(y)), tensor(1.0, lm::float32), 1e-3));

  for (const lm::DType dtype : {lm::float32, lm::float64}) {
    for (const Tensor& column : {lm::full_like(t, 0.1), t, lm::sin(t)}) {
      const Tensor twice = lm::stack({column, 3 * column}, 1).to(dtype);
      CHECK(near(la::lstsq(twice, (10 * column).to(dtype)), tensor({1.0, 3.0}, dtype), 1e-3));
    }
  }

  const Tensor level = lm::full({400000}, 0.1);  // Its sums round the same way at every step.
  CHECK(near(la::lstsq(lm::stack({level, 3 * level}, 1), 10 * level), tensor({1.0, 3.0})));

  const Tensor graded = lm::diag(tensor({1.0, 1e-3}));
  CHECK(near(la::lstsq(graded, lm::ones({2})), tensor({1.0, 1e3})));
  CHECK(near(la::lstsq(graded, lm::ones({2}), 1e-2), tensor({1.0, 0.0})));
  CHECK(throws<lm::ValueError>([&] { la::lstsq(graded, lm::ones({2}), -1); }, "rtol"));
}

TEST_CASE("derivatives scale with their matrix, however large or small") {
  const std::vector<std::pair<Function, double>> functions_and_degrees{
      {[](const Tensor& a) { return la::solve(a, a[0]); }, 0},
      {[](const Tensor& a) { return la::lstsq(lm::narrow(a, 1, 0, 2), a[2]); }, 0},
      {[](const Tensor& a) { return la::cholesky(a); }, 0.5},
      {[](const Tensor& a) { return la::lu_factor(a).LU[0]; }, 1},
      {[](const Tensor& a) { return la::slogdet(a).logabsdet; }, 0},
      {[](const Tensor& a) { return la::qr(a).Q; }, 0},
      {[](const Tensor& a) { return la::qr(a).R; }, 1},
      {[](const Tensor& a) { return la::eigh(a).eigenvectors; }, 0},
      {[](const Tensor& a) { return la::svd(a).U; }, 0},
      {[](const Tensor& a) { return la::polar(a).P; }, 1},
      {[](const Tensor& a) { return la::matrix_norm(a, "nuc"); }, 1},
      {[](const Tensor& a) { return la::vector_norm(a, 3); }, 1}};
  const Tensor a = gram(scattered({3, 3})) + lm::eye(3);
  int number = 0;
  for (const auto& [f, degree] : functions_and_degrees) {
    Function derivative = f;
    for (int order = 1; order <= 2; ++order) {
      derivative = forward(derivative);
      for (const int exponent : {-800 / order, 800 / order}) {
        CAPTURE(number, order, exponent);
        const double factor = std::exp2(exponent * (degree - order));
        CHECK(derivative_is(f, a * std::exp2(exponent), derivative(a) * factor, order, 1e-9, 1e-10 * factor));
      }
    }
    ++number;
  }
}

TEST_CASE("matrix_norm takes each order") {
  const Tensor a = tensor({{0.0, -3.0}, {4.0, 0.0}});
  const Tensor b = tensor({{1.0, -2.0}, {3.0, 4.0}});
  for (const auto& [ord, want] : {std::pair{"fro", 5.0}, {"nuc", 7.0}, {"2", 4.0}, {"-2", 3.0}})
    CHECK(near(la::matrix_norm(a, ord), tensor(want)));
  for (const auto& [ord, want] : {std::pair{"1", 6.0}, {"-1", 4.0}, {"inf", 7.0}, {"-inf", 3.0}})
    CHECK(equal(la::matrix_norm(b, ord), tensor(want)));
  CHECK(equal(la::matrix_norm(b, "1", {1, 0}, true), tensor({{7.0}})));
  CHECK(equal(la::matrix_norm(lm::zeros({0, 2}), "2"), tensor(0.0)));
  CHECK(throws<lm::ShapeError>([] { la::matrix_norm(lm::zeros({0, 2}), "-2"); }, "a 0 by 2 matrix"));
  CHECK(throws<lm::ValueError>([&] { la::matrix_norm(a, "-fro"); }, "ord must be"));
  CHECK(throws<lm::ValueError>([&] { la::matrix_norm(a, "fro", {0}); }, "dim must name two dims"));
  CHECK(throws<lm::ValueError>([&] { la::qr(a, "r"); }, "mode must be reduced or complete"));
  CHECK(throws<lm::ValueError>([&] { la::pinv(a, -1.0); }, "rtol must be 0 or more"));
}
