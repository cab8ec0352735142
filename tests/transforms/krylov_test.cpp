#include "lamina/transforms/krylov.hpp"

#include <map>

#include "tests/support/derivatives.hpp"

using lm::linalg::cg;
using lm::linalg::gmres;

namespace {

// Of a x = b.
using Solver = std::function<Tensor(const Tensor& a, const Tensor& b)>;

lm::MatVec product_with(const Tensor& a) {
  return [a](const Tensor& x) { return lm::matmul(a, x); };
}

const std::map<std::string, Solver> solvers{
    {"cg", [](const Tensor& a, const Tensor& b) { return cg(product_with(a), b, {.tolerance = 1e-12}); }},
    {"gmres", [](const Tensor& a, const Tensor& b) { return gmres(product_with(a), b, {.tolerance = 1e-12}); }}};

Tensor draw(std::int64_t seed, const lm::Shape& shape) { return lm::random::normal(lm::random::key(seed), shape); }

Tensor definite(std::int64_t n) {
  const Tensor root = draw(1, {n, n});
  return lm::matmul(root, lm::transpose(root, 0, 1)) / n + lm::eye(n);
}

Tensor unsymmetric(std::int64_t n) { return draw(2, {n, n}) / std::sqrt(n) + 2 * lm::eye(n); }

Tensor matrix_for(const std::string& solver, std::int64_t n) { return solver == "cg" ? definite(n) : unsymmetric(n); }

// Eagerly, under vmap and under jit.
template <class E>
Verdict throws_everywhere(const Function& f, const Tensor& x, std::string_view part) {
  if (const Verdict verdict = throws<E>([&] { f(x); }, part); !verdict) return verdict;
  if (const Verdict verdict = throws<E>([&] { lm::vmap(f)(lm::stack({x, x})); }, part); !verdict) return verdict;
  return throws<E>([&] { lm::jit(f)(x); }, part);
}

}  // namespace

TEST_CASE("cg and gmres agree with a dense solve in every mode") {
  for (const auto& [name, solve] : solvers) {
    INFO(name);
    const Tensor a = matrix_for(name, 40);
    const Tensor b = draw(3, {40});
    const Tensor want = lm::linalg::solve(a, b);
    const Function of_b = std::bind_front(solve, a);
    CHECK(holds_everywhere(of_b, b, want, 1e-9, 1e-11));
    CHECK(near(lm::compile(of_b, b)(b)[0], want, 1e-9, 1e-11));
    CHECK_NOTHROW(lm::export_c(reverse(of_b), "solve", b));  // It refuses an op that has no form in C.

    // The examples take different numbers of steps, and one takes none.
    const Tensor as = lm::stack({a, lm::eye(40), a});
    const Tensor bs = lm::stack({b, b, 0 * b});
    CHECK(near(lm::jit(lm::vmap(solve))(as, bs), lm::stack({want, b, 0 * b}), 1e-9, 1e-11));
  }
}

TEST_CASE("a Krylov solve does not depend on the scale of b") {
  for (const auto& [name, solve] : solvers) {
    const Tensor a = matrix_for(name, 5);
    const Tensor b = draw(3, {5});
    for (const double scale : {1e-250, 1e250}) CHECK(near(solve(a, scale * b) / scale, lm::linalg::solve(a, b)));
    CHECK(equal(solve(lm::zeros({0, 0}), lm::zeros({0})), lm::zeros({0})));
  }
  const Tensor a = definite(20).to(lm::float32);
  const Tensor b = draw(3, {20}).to(lm::float32);
  CHECK(near(cg(product_with(a), b), lm::linalg::solve(a, b), 1e-3, 1e-3));
  CHECK(near(gmres(product_with(a), b), lm::linalg::solve(a, b), 1e-3, 1e-3));
}

TEST_CASE("derivatives of a Krylov solve, by b and by a capture, are those of a dense solve") {
  for (const auto& [name, solve] : solvers) {
    INFO(name);
    const Tensor a = matrix_for(name, 3);
    const auto through = [&](const Solver& solver) -> Function {
      return [&a, solver](const Tensor& p) { return solver(a + lm::diag(p * p) + lm::sum(p), lm::sin(p - 0.5)); };
    };
    const Function got = through(solve);
    const Function want = through(lm::linalg::solve);
    const Tensor p = tensor({0.3, 0.9, 0.2});
    const Tensor zero_b = lm::full({3}, 0.5);
    CHECK(derivative_holds_everywhere(got, p, forward(want)(p)));
    CHECK(derivative_is(lm::jit(got), p, forward(want)(p)));
    CHECK(derivative_is(got, zero_b, forward(want)(zero_b)));
    for (const Tensor& at : {p, zero_b}) CHECK(second_derivative_is(got, at, forward(forward(want))(at)));
    CHECK(near(reverse(forward(reverse(got)))(p), forward(forward(forward(want)))(p), 1e-7, 1e-9));
    CHECK(near(lm::compile(reverse(got), p)(p)[0], forward(want)(p)));

    // A single entry moves the matrix away from symmetry.
    const Function of_a = [&, solver = solve](const Tensor& m) { return solver(m, p); };
    const Function dense = [&](const Tensor& m) { return lm::linalg::solve(m, p); };
    CHECK(second_derivative_is(of_a, a, forward(forward(dense))(a)));
  }
}

TEST_CASE("gmres restarts") {
  const Tensor a = unsymmetric(30);
  const Tensor b = draw(3, {30});
  for (const std::int64_t restart : {1, 4, 1000})
    CHECK(near(gmres(product_with(a), b, {.restart = restart}), lm::linalg::solve(a, b), 1e-6, 1e-8));

  // A cyclic shift makes no progress until the last step.
  const auto shift = [](const Tensor& x) { return lm::roll(x, {1}); };
  CHECK(near(gmres(shift, lm::eye(6)[0]), lm::eye(6)[5]));
  CHECK(throws<lm::LinalgError>([&] { gmres(shift, lm::eye(6)[0], {.restart = 5}); }, "restart is too small"));
}

TEST_CASE("a preconditioner and a first guess save steps, and change no derivative") {
  const Tensor scales = lm::pow(10, lm::linspace(0, 3, 30));
  const Tensor a = definite(30) * lm::outer(scales, scales);
  const Tensor b = draw(3, {30});
  const Tensor want = lm::linalg::solve(a, b);
  const auto jacobi = [&](const Tensor& r) { return r / lm::diagonal(a); };
  CHECK(throws<lm::LinalgError>([&] { cg(product_with(a), b, {.max_steps = 35}); }, "max_steps = 35"));
  CHECK(near(cg(product_with(a), b, {.max_steps = 35, .preconditioner = jacobi}), want, 1e-6));
  CHECK(near(cg(product_with(a), b, {.max_steps = 0, .x0 = want}), want));
  CHECK(equal(cg(product_with(a), 0 * b, {.x0 = want}), lm::zeros({30})));
  CHECK(equal(gmres(product_with(a), 0 * b, {.x0 = want}), lm::zeros({30})));

  // One step is enough only if reverse mode transposes the preconditioner too.
  const Function one_step = [](const Tensor& m) {
    return gmres(product_with(m), lm::ones({4}),
                 {.max_steps = 1, .x0 = m[0], .preconditioner = product_with(lm::linalg::inv(m))});
  };
  const Function dense = [](const Tensor& m) { return lm::linalg::solve(m, lm::ones({4})); };
  CHECK(derivative_is(one_step, unsymmetric(4), forward(dense)(unsymmetric(4))));
}

TEST_CASE("cg solves for a tree, and with external code") {
  using Pair = std::pair<Tensor, Tensor>;
  const auto energy = [](const Pair& x) { return lm::sum(lm::square(x.first - x.second)) + lm::square(x.second); };
  const Pair b{tensor({{1.0, 2.0}, {3.0, 4.0}}), tensor(-1.0)};
  const Pair slopes = lm::grad(energy)(cg(lm::grad(energy), b));
  CHECK(near(slopes.first, b.first));
  CHECK(near(slopes.second, b.second));

  const auto foreign = lm::external(product_with(definite(3)), lm::zeros({3}));
  const Function solve = [&](const Tensor& rhs) { return cg(foreign, rhs); };
  CHECK(derivative_is(solve, lm::ones({3}), lm::linalg::inv(definite(3))));
}

TEST_CASE("a Krylov solve that fails is the same error in every mode") {
  const Tensor b = tensor({1.0, 2.0, 3.0});
  const auto with_diagonal = [&](const std::string& name) -> Function {
    return [&b, name](const Tensor& d) { return solvers.at(name)(lm::diag(d), b); };
  };
  CHECK(throws_everywhere<lm::LinalgError>(with_diagonal("cg"), tensor({1.0, -2.0, 3.0}),
                                           "linalg::cg: matvec is not positive definite"));
  CHECK(throws_everywhere<lm::LinalgError>(with_diagonal("gmres"), tensor({1.0, 0.0, 3.0}), "singular"));
  CHECK(throws<lm::LinalgError>([&] { with_diagonal("cg")(tensor({1.0, 0.0, 3.0})); }, "linalg::cg"));
  CHECK(throws<lm::LinalgError>([&] { cg(product_with(lm::diag(b)), b, {.preconditioner = std::negate()}); },
                                "preconditioner is not positive definite"));
  CHECK(throws<lm::LinalgError>([&] { gmres([](const Tensor& x) { return 0 * x; }, b); }, "stalled"));
  for (const auto& [name, solve] : solvers) {
    CHECK(throws_everywhere<lm::ValueError>(with_diagonal(name), tensor({1.0, not_a_number, 3.0}), "met NaN"));
    CHECK(throws_everywhere<lm::ValueError>(std::bind_front(solve, lm::eye(2)), tensor({1.0, inf}), "right-hand side"));
  }

  // One step solves for an eigenvector, but not for the derivative.
  const Function easy = [&](const Tensor& rhs) { return cg(product_with(lm::diag(b)), rhs, {.max_steps = 1}); };
  const Function total = [&](const Tensor& rhs) { return lm::sum(easy(rhs)); };
  const Function tangent = [&](const Tensor& rhs) { return lm::jvp(easy, rhs, b).second; };
  CHECK(near(easy(lm::eye(3)[1]), tensor({0.0, 0.5, 0.0})));
  CHECK(throws_everywhere<lm::LinalgError>(easy, b, "the solve has not converged in max_steps = 1"));
  for (const Function& derivative : {Function(lm::grad(total)), tangent})
    CHECK(
        throws_everywhere<lm::LinalgError>(derivative, lm::eye(3)[1], "the solve for a derivative has not converged"));

  // An example that does not take the branch does not fail in it.
  const auto guarded = [&](const Tensor& d) {
    return lm::cond(lm::all(d > 0), [&] { return lm::sum(with_diagonal("cg")(d)); }, [&] { return lm::sum(d); });
  };
  CHECK(near(lm::vmap(lm::grad(guarded))(lm::stack({b, -b})), lm::stack({-1 / b, lm::ones({3})})));
}

TEST_CASE("cg and gmres refuse bad arguments") {
  const Tensor b = lm::ones({3});
  const std::identity same;
  CHECK(throws<lm::DTypeError>([&] { cg(same, lm::arange(3)); }, "linalg::cg: b must be"));
  CHECK(throws<lm::ShapeError>([&] { cg(product_with(lm::ones({2, 3})), b); }, "result of matvec"));
  CHECK(throws<lm::ShapeError>([&] { cg(same, b, {.x0 = lm::ones({2})}); }, "x0"));
  CHECK(throws<lm::ShapeError>([&] { gmres(same, b, {.preconditioner = product_with(b)}); }, "preconditioner"));
  CHECK(throws<lm::ValueError>([&] { cg(same, b, {.tolerance = not_a_number}); }, "tolerance"));
  CHECK(throws<lm::ValueError>([&] { cg(same, b, {.max_steps = -1}); }, "max_steps"));
  CHECK(throws<lm::ValueError>([&] { gmres(same, b, {.restart = 0}); }, "linalg::gmres: restart"));
  const auto shorter = [](const std::vector<Tensor>& x) { return std::vector{x[0]}; };
  CHECK(throws<lm::ValueError>([&] { cg(shorter, std::vector{b, b}); }, "structure"));
}
