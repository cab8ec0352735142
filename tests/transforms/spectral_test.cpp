// Smooth functions of eigenvalues and singular values, at and near repeated ones. The references use no decomposition.

#include <random>
#include <utility>

#include "tests/support/derivatives.hpp"

namespace {

namespace linalg = lm::linalg;

Tensor transposed(const Tensor& a) { return lm::transpose(a, -2, -1); }
Tensor symmetrised(const Tensor& a) { return 0.5 * (a + transposed(a)); }
Tensor trace_of(const Tensor& a) { return lm::sum(lm::diagonal(a, 0, -2, -1), -1); }
Tensor exponential(const Tensor& a) { return linalg::matrix_exp(symmetrised(a)); }

// A symmetric matrix with these eigenvalues, in a basis with no zeros.
Tensor with_eigenvalues(const Tensor& w) {
  const Tensor q = linalg::qr(tensor({{2.0, -1.0, 0.5}, {1.0, 3.0, -2.0}, {0.7, 1.0, 4.0}})).Q;
  return symmetrised(lm::matmul(q * w, transposed(q)));
}

// f along a line through x that keeps no symmetry.
Function on_line(const Function& f, const Tensor& x) {
  const Tensor direction = lm::reshape(lm::sin(lm::square(lm::arange(x.numel())) + 1.0), x.shape()).to(x.dtype());
  return [=](const Tensor& t) { return f(x + t * direction); };
}

Tensor derivative_of(Function f, const Tensor& x, int order) {
  for (int i = 0; i < order; ++i) f = forward(f);
  return f(x);
}

// Up to the order, in every nesting of the modes.
Verdict same_derivatives(const Function& f, const Function& reference, const Tensor& x, int order, double atol = 1e-9) {
  const Tensor t = tensor(0.0, x.dtype());
  for (int k = 0; k <= order; ++k) {
    const Tensor want = derivative_of(on_line(reference, x), t, k);
    if (const Verdict verdict = derivative_is(on_line(f, x), t, want, k, atol, atol); !verdict)
      return {"order " + std::to_string(k) + ": " + verdict.problem};
  }
  return {};
}

Verdict is_right_or_nan(const Function& f, const Function& reference, const Tensor& x, int order) {
  const Tensor t = tensor(0.0);
  const Tensor want = derivative_of(on_line(reference, x), t, order);
  for (int modes = 0; modes < 1 << order; ++modes) {
    Function derivative = on_line(f, x);
    for (int i = 0; i < order; ++i) derivative = (modes >> i & 1) != 0 ? reverse(derivative) : forward(derivative);
    for (const Tensor& got : {derivative(t), lm::vmap(derivative)(lm::zeros({1}))[0]})
      if (const Verdict verdict = near(lm::where(lm::isnan(got), want, got), want, 1e-6, 1e-6); !verdict)
        return verdict;
  }
  return {};
}

Function spelled(const std::function<Tensor(const Tensor& w, const Tensor& v)>& spell) {
  return [=](const Tensor& a) {
    const auto [w, v] = linalg::eigh(a);
    return spell(w, v);
  };
}

Function through_eigh(const Function& f) {
  return spelled(
      [=](const Tensor& w, const Tensor& v) { return lm::matmul(v * lm::unsqueeze(f(w), -2), transposed(v)); });
}

Tensor hencky(const Tensor& f) { return lm::sum(lm::square(lm::log(linalg::svdvals(f)))); }

// Every size is 3, 1 or a power of 3, so that indices are easily taken for each other.
Tensor random_program(const Tensor& a, unsigned seed) {
  std::mt19937 bits(seed);
  const auto below = [&](std::int64_t n) { return static_cast<std::int64_t>(bits() % n); };
  std::vector<Tensor> pool;
  if (seed % 2 == 0) {
    const auto [w, v] = linalg::eigh(a);
    pool = {w, v, lm::unsqueeze(w, -2), transposed(v)};
  } else {
    const auto [u, s, vh] = linalg::svd(a);
    pool = {s, u, lm::unsqueeze(s, -2), vh};
  }
  pool.push_back(a);
  Tensor total = tensor(0.0);
  for (int step = 0; step < 24; ++step) {
    const Tensor x = pool[below(2) == 0 ? pool.size() - 1 : below(std::ssize(pool))];
    const Tensor y = pool[below(std::ssize(pool))];
    const std::int64_t dim = below(std::max<std::int64_t>(x.ndim(), 1));
    const std::vector<std::function<Tensor()>> ops{[&] { return x * y; },
                                                   [&] { return y * x; },
                                                   [&] { return x / (2 + y * y); },
                                                   [&] { return x - y; },
                                                   [&] { return lm::matmul(x, y); },
                                                   [&] { return lm::matmul(y, x); },
                                                   [&] { return lm::matmul(x, transposed(y)); },
                                                   [&] { return lm::sum(x, dim); },
                                                   [&] { return lm::prod(x, dim); },
                                                   [&] { return lm::sin(x); },
                                                   [&] { return lm::square(x); },
                                                   [&] { return lm::diag_embed(x); },
                                                   [&] { return lm::transpose(x, dim, -1); },
                                                   [&] { return lm::unsqueeze(x, dim); },
                                                   [&] { return lm::select(x, dim, -1); },
                                                   [&] { return lm::flatten(x, dim); },
                                                   [&] { return lm::reshape(x, {3, -1}); },
                                                   [&] { return x * tensor({1.0, 2.0, -1.0}); }};
    try {
      if (const Tensor z = ops[below(std::ssize(ops))](); z.numel() <= 81) pool.push_back(z);
    } catch (const lm::ShapeError&) {
      continue;
    }
    total += lm::sum(lm::sin(lm::flatten(pool.back()) + lm::arange(pool.back().numel())));
  }
  return total;
}

const Tensor twice_repeated = with_eigenvalues(tensor({0.5, 0.5, 1.25}));

}  // namespace

TEST_CASE("a square root written with eigh has its derivative at a repeated value") {
  const Function root = through_eigh([](const Tensor& w) { return lm::sqrt(w); });
  const Function element = [&](const Tensor& t) { return root(4 * lm::eye(2) + t * (1 - lm::eye(2)))[0][1]; };
  CHECK(derivative_holds_everywhere(element, tensor(0.0), tensor(0.25)));
}

TEST_CASE("the Hencky energy is stiff in shear") {
  const Function sheared = [](const Tensor& t) { return hencky(lm::eye(2) + t * tensor({{0.0, 1.0}, {0.0, 0.0}})); };
  CHECK(derivative_holds_everywhere(sheared, tensor(0.0), tensor(1.0), 2));
  const Function compiled = lm::jit(lm::hessian(sheared));
  for (const double t : {1e-15, 1e-13, 1e-11, 1e-9, 1e-7, 1e-5}) {
    CAPTURE(t);
    CHECK(derivative_is(sheared, tensor(t), tensor(1.0), 2, 1e-9));
    CHECK(near(compiled(tensor(t)), tensor(1.0), 1e-9));
  }
}

TEST_CASE("the Hessian of the Hencky energy matches second differences") {
  for (const Tensor& at : {lm::eye(3), lm::diag(tensor({1.3, 0.9, 0.9}))}) {
    const Function energy = [](const Tensor& x) { return hencky(lm::reshape(x, {3, 3})); };
    const Tensor x = lm::flatten(at);
    const Tensor h = 1e-4 * lm::eye(9);
    const auto moved = [&](double i, double j) {
      return lm::vmap(lm::vmap(energy))(x + i * lm::unsqueeze(h, 1) + j * h);
    };
    const Tensor want = (moved(1, 1) - moved(1, -1) - moved(-1, 1) + moved(-1, -1)) / 4e-8;
    CHECK(derivative_is(energy, x, want, 2, 1e-5, 1e-5));
    CHECK(holds_everywhere(lm::hessian(energy), x, want, 1e-5, 1e-5));
  }
  const Tensor modes = linalg::eigvalsh(lm::reshape(lm::hessian(hencky)(lm::eye(3)), {9, 9}));
  CHECK(near(modes, tensor({0.0, 0.0, 0.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0})));
}

TEST_CASE("a sum over singular values has its second derivative at any rank, or NaN at a kink") {
  using Args = const Tensor&;
  const Function by_values = [](Args a) {
    const Tensor s = linalg::svdvals(a);
    return lm::sum(lm::exp(s * s));
  };
  const Function by_trace = [](Args a) { return trace_of(exponential(lm::matmul(transposed(a), a))); };
  const Function nuclear = [](Args a) { return lm::sum(linalg::svdvals(a)); };
  const Tensor tall = tensor({{0.3, -0.2}, {0.1, 0.7}, {-0.6, 0.4}});
  for (const Tensor& a :
       {tall, with_eigenvalues(tensor({-0.5, 0.5, 0.0})), with_eigenvalues(tensor({1.0, 1e-9, 1e-11}))}) {
    const Tensor want = lm::hessian(by_trace)(a);
    CHECK(near(lm::vmap(lm::hessian(by_values))(lm::unsqueeze(a, 0))[0], want, 1e-9, 1e-9));
    CHECK(near(lm::jit(lm::hessian(by_values))(a), want, 1e-9, 1e-9));
  }
  const Function with_parameters = [](Args a) {
    return lm::sum(lm::sin(lm::sum(lm::square(lm::unsqueeze(a[0], 1) * linalg::svdvals(a)), 1)));
  };
  const Function the_same = [](Args a) { return lm::sum(lm::sin(lm::square(a[0]) * lm::sum(a * a))); };
  CHECK(same_derivatives(with_parameters, the_same, lm::eye(3, 2) / 2, 2));
  CHECK(same_derivatives(with_parameters, the_same, lm::eye(2, 3, lm::float32) / 2, 2, 1e-4));

  const Function slopes = [&](Args a) { return lm::jvp(lm::grad(nuclear), a, a + 1).first; };
  for (const Tensor& a : {lm::zeros({2, 2}), lm::ones({3, 3}) / 3, lm::ones({3, 2}) / 3}) {
    CHECK(same_derivatives(by_values, by_trace, a, 2));
    CHECK(lm::all(lm::isnan(lm::hessian(nuclear)(a))).item<bool>());
    CHECK(lm::all(lm::isnan(lm::jit(lm::hessian(nuclear))(a))).item<bool>());
    CHECK(near(slopes(a), lm::grad(nuclear)(a)));
  }
}

TEST_CASE("matrix functions are right at every gap") {
  const Function explicitly = [](const Tensor& a) { return linalg::matrix_function(a, lm::exp); };
  const Function squared_root = [](const Tensor& a) { return linalg::matrix_power(linalg::matrix_sqrt(a), 2); };
  const Function undone_log = [](const Tensor& a) { return linalg::matrix_exp(linalg::matrix_log(a)); };
  for (const double gap : {0.0, 1e-15, 1e-12, 1e-9, 1e-6, 1e-4, 3e-3, 3e-2, 1.0}) {
    CAPTURE(gap);
    const Tensor a = with_eigenvalues(0.75 + gap * tensor({0.0, 1.0, 2.5}));
    CHECK(same_derivatives(explicitly, exponential, a, 3, 1e-8));
    CHECK(same_derivatives(through_eigh([](const Tensor& w) { return lm::exp(w); }), exponential, a, 2));
    CHECK(same_derivatives(squared_root, symmetrised, a, 2));
    CHECK(same_derivatives(undone_log, symmetrised, a, 2));
  }
  CHECK(same_derivatives(explicitly, exponential, twice_repeated.to(lm::float32), 2, 1e-3));
  CHECK(derivative_holds_everywhere(on_line(explicitly, twice_repeated), tensor(0.0),
                                    derivative_of(on_line(exponential, twice_repeated), tensor(0.0), 1)));
}

TEST_CASE("what counts as a small gap follows the function") {
  const auto applied = [](const Function& f) { return [=](const Tensor& a) { return linalg::matrix_function(a, f); }; };
  const Function less_one = [](const Tensor& a) { return exponential(a) - lm::eye(3); };
  CHECK(same_derivatives(applied([](const Tensor& w) { return lm::exp(w) - 1; }), less_one,
                         with_eigenvalues(tensor({-1e-9, 1e-12, 2e-9})), 2));

  // Flat at both values, with a step between them.
  const Function step = applied([](const Tensor& w) { return lm::clamp(w, 0.4, 0.41); });
  const Function element = [&](const Tensor& t) {
    return step(lm::diag(tensor({0.0, 1.0})) + t * (1 - lm::eye(2)))[0][1];
  };
  CHECK(derivative_is(element, tensor(0.0), tensor(0.01)));

  const Function tiny_root = [](const Tensor& a) { return 1e50 * linalg::matrix_sqrt(1e-100 * a); };
  CHECK(same_derivatives(tiny_root, linalg::matrix_sqrt, with_eigenvalues(tensor({1.0, 1.0, 5.0})), 2));
}

TEST_CASE("the usual spellings of V f(w) V^T are all followed") {
  const Tensor b = tensor({1.0, -2.0, 0.5});
  const auto t = transposed;
  using Args = const Tensor&;
  const std::vector<Function> spellings{
      spelled([&](Args w, Args v) { return lm::matmul(lm::matmul(v, lm::diag(lm::exp(w))), t(v)); }),
      spelled([&](Args w, Args v) { return lm::matmul(v, lm::matmul(lm::diag_embed(lm::exp(w)), t(v))); }),
      spelled([&](Args w, Args v) { return lm::matmul(v, lm::unsqueeze(lm::exp(w), -1) * t(v)); }),
      spelled([&](Args w, Args v) { return lm::matmul(v / lm::exp(-w), t(v)); }),
      spelled([&](Args w, Args v) { return lm::matmul(v * lm::exp(w / 2), t(lm::exp(w / 2) * v)); }),
      spelled([&](Args w, Args v) { return lm::einsum("ij,j,kj->ik", {v, lm::exp(w), v}); }),
      spelled([&](Args w, Args v) { return lm::sum(lm::unsqueeze(v, 1) * v * lm::exp(w), -1); }),
      spelled([&](Args w, Args v) { return lm::matmul(2 * v * lm::where(w > 0, lm::exp(w), 0), t(v) / 2); }),
      [&](Args a) {
        const auto [u, s, vh] = linalg::svd(symmetrised(a));
        return lm::matmul(u * lm::exp(s), vh);
      }};
  for (std::size_t i = 0; i < spellings.size(); ++i) {
    CAPTURE(i);
    CHECK(same_derivatives(spellings[i], exponential, twice_repeated, 2));
    // With the examples inside the derivative.
    CHECK(same_derivatives(lm::vmap(spellings[i]), exponential, lm::stack({twice_repeated, lm::eye(3)}), 1));
  }

  const Function solved = [&](Args a) { return linalg::solve(symmetrised(a), b); };
  CHECK(same_derivatives(spelled([&](Args w, Args v) { return lm::matmul(v, lm::matmul(t(v), b) / w); }), solved,
                         twice_repeated, 2));
  CHECK(same_derivatives(
      spelled([&](Args w, Args v) { return lm::sum(lm::square(lm::matmul(b, v)) / w); }),
      [&](Args a) { return lm::dot(b, solved(a)); }, twice_repeated, 2));
}

TEST_CASE("symmetric reductions of the values are right to every order") {
  const auto of_values = [](const Function& f) { return [=](const Tensor& a) { return f(linalg::eigvalsh(a)); }; };
  const Function squares = [](const Tensor& a) { return lm::sum(lm::square(symmetrised(a))); };
  using Args = const Tensor&;
  const std::vector<std::pair<Function, Function>> cases{
      {of_values([](Args w) { return lm::sum(lm::log(w)); }),
       [](Args a) { return linalg::slogdet(symmetrised(a)).logabsdet; }},
      {of_values([](Args w) { return lm::prod(w); }), [](Args a) { return linalg::det(symmetrised(a)); }},
      {of_values([](Args w) { return lm::logsumexp(w, -1); }),
       [](Args a) { return lm::log(trace_of(exponential(a))); }},
      {of_values([](Args w) { return lm::dot(w, w); }), squares},
      {of_values([](Args w) { return lm::square(linalg::vector_norm(w)); }), squares},
      {of_values([](Args w) { return 3 * lm::mean(lm::square(w - lm::mean(w))); }),
       [&](Args a) { return squares(a) - lm::square(trace_of(a)) / 3; }},
      {[](Args a) { return lm::sum(lm::pow(linalg::svdvals(a), 4)); },
       [](Args a) { return lm::sum(lm::square(lm::matmul(transposed(a), a))); }}};
  for (std::size_t i = 0; i < cases.size(); ++i) {
    CAPTURE(i);
    CHECK(same_derivatives(cases[i].first, cases[i].second, twice_repeated, 3));
    CHECK(same_derivatives(lm::vmap(cases[i].first), lm::vmap(cases[i].second), lm::stack({twice_repeated, lm::eye(3)}),
                           2));
  }
  CHECK(same_derivatives(cases.back().first, cases.back().second, lm::eye(4, 2), 3));
  CHECK(same_derivatives(cases.back().first, cases.back().second, lm::diag(tensor({1.0, 1.0, 0.0})), 2));
}

TEST_CASE("a function of the values may have parameters, differentiated, batched or recorded") {
  const auto by_values = [](const Tensor& a, const Tensor& rate) {
    return lm::sum(lm::exp(rate * linalg::eigvalsh(a)));
  };
  const auto reference = [](const Tensor& a, const Tensor& rate) { return trace_of(exponential(rate * a)); };
  const auto jointly = [](const auto& f) { return [=](const Tensor& a) { return f(a, a[0][1]); }; };
  CHECK(same_derivatives(jointly(by_values), jointly(reference), twice_repeated, 3));
  const auto explicitly = [](const Tensor& a, const Tensor& rate) {
    return trace_of(linalg::matrix_function(a, [&](const Tensor& w) { return lm::exp(rate * w); }));
  };
  CHECK(same_derivatives(jointly(explicitly), jointly(reference), twice_repeated, 2));

  const Tensor rates = tensor({0.5, -2.0});
  const auto at_each_rate = [&](const auto& f) {
    return [&](const Tensor& a) { return lm::vmap([&](const Tensor& rate) { return f(a, rate); })(rates); };
  };
  CHECK(same_derivatives(at_each_rate(by_values), at_each_rate(reference), twice_repeated, 2));
  const Function hessian_at = [&](const Tensor& rate) { return lm::hessian(by_values)(twice_repeated, rate); };
  CHECK(holds_everywhere(hessian_at, rates[0], lm::hessian(reference)(twice_repeated, rates[0])));
}

TEST_CASE("a whole is followed inside a loop's body") {
  const auto stepped = [](const Function& f) -> Function {
    return [=](const Tensor& a) {
      return lm::scan([&](const Tensor& x, const Tensor&) { return std::pair{0.25 * f(x), tensor(0.0)}; }, a,
                      lm::zeros({2}))
          .first;
    };
  };
  CHECK(same_derivatives(stepped(through_eigh([](const Tensor& w) { return lm::exp(w); })), stepped(exponential),
                         twice_repeated, 2));
}

TEST_CASE("a spelling that is not followed is right or NaN") {
  using Args = const Tensor&;
  const Function by_terms = spelled([](Args w, Args v) {
    Tensor total = lm::zeros({3, 3});
    for (int i = 0; i < 3; ++i) total += lm::exp(w[i]) * lm::outer(transposed(v)[i], transposed(v)[i]);
    return total;
  });
  const Function decomposed_twice = [](Args a) {
    const Tensor v = linalg::eigh(a).eigenvectors;
    return lm::matmul(v * lm::exp(linalg::eigvalsh(a)), transposed(v));
  };
  const Function out_of_body = [](Args a) {
    const auto [w, v] = lm::checkpoint([](Args x) { return linalg::eigh(x); })(a);
    return lm::matmul(v * lm::exp(w), transposed(v));
  };
  const Function determinant = [](Args a) { return linalg::det(symmetrised(a)); };
  const Function product = [](Args w) { return w[0] * w[1] * w[2]; };
  for (const double gap : {0.0, 1e-13, 1e-10, 1e-7}) {
    CAPTURE(gap);
    const Tensor a = with_eigenvalues(tensor({0.5, 0.5 + gap, 1.25}));
    for (const Function& f : {by_terms, decomposed_twice, out_of_body}) CHECK(is_right_or_nan(f, exponential, a, 1));
    CHECK(is_right_or_nan([&](Args x) { return product(linalg::eigvalsh(x)); }, determinant, a, 2));
    CHECK(is_right_or_nan([&](Args x) { return lm::checkpoint(product)(linalg::eigvalsh(x)); }, determinant, a, 2));
    CHECK(is_right_or_nan([&](Args x) { return product(lm::checkpoint(linalg::eigvalsh)(x)); }, determinant, a, 2));
  }
  CHECK(lm::all(lm::isnan(lm::jit(forward(by_terms))(twice_repeated))).item<bool>());
  CHECK(same_derivatives(by_terms, exponential, with_eigenvalues(tensor({0.5, 0.501, 1.25})), 2, 1e-7));

  const Function rebuilt = [](Args a) {
    const auto [u, s, vh] = linalg::svd(a, false);
    return lm::matmul(u * s, vh);
  };
  const Function squares = [](Args a) { return lm::sum(lm::square(linalg::svdvals(a))); };
  for (const Tensor& a : {lm::zeros({2, 2}), lm::diag(tensor({1.0, 0.0, 0.0})), lm::ones({3, 2}), lm::zeros({2, 1})}) {
    CHECK(is_right_or_nan(rebuilt, [](Args x) { return x; }, a, 1));
    CHECK(is_right_or_nan(squares, [](Args x) { return lm::sum(x * x); }, a, 2));
    CHECK(same_derivatives(squares, [](Args x) { return lm::sum(x * x); }, a, 1));
  }
}

TEST_CASE("what needs no missing term stays finite and right at a repeated value") {
  using Args = const Tensor&;
  const Function largest = [](Args a) { return linalg::eigvalsh(a)[2]; };
  CHECK(same_derivatives(
      spelled([](Args w, Args) { return lm::square(w[0] + w[1]); }),
      [&](Args a) { return lm::square(trace_of(a) - largest(a)); }, twice_repeated, 3));
  CHECK(same_derivatives(
      spelled([](Args w, Args) { return w[0] * w[1] * w[2]; }), [](Args a) { return linalg::det(symmetrised(a)); },
      twice_repeated, 1));
  // a v = w v for the simple value.
  const Function residual = [](Args a) {
    const auto [w, v] = linalg::eigh(a);
    return lm::matmul(symmetrised(a), transposed(v)[2]) - transposed(v * w)[2];
  };
  CHECK(same_derivatives(residual, [](Args a) { return 0 * a[0]; }, twice_repeated, 2));

  const Function clipped_root = through_eigh([](Args w) { return lm::sqrt(lm::clamp(w, 0)); });
  const Tensor indefinite = lm::diag(tensor({-1.0, 4.0, 4.0}));
  CHECK(holds_everywhere(lm::grad([&](Args a) { return clipped_root(a)[1][2]; }), indefinite,
                         tensor({{0.0, 0.0, 0.0}, {0.0, 0.0, 0.125}, {0.0, 0.125, 0.0}})));
}

// Eager code follows no provenance where the values lie apart. Under vmap they cannot be read, so it does.
TEST_CASE("following a random program changes none of its derivatives at an ordinary point") {
  const Tensor matrices =
      lm::stack({with_eigenvalues(tensor({0.5, 0.9, 1.4})), with_eigenvalues(tensor({0.3, 1.1, 0.7})),
                 tensor({{1.0, 0.2, 0.1}, {0.2, 0.6, 0.3}, {0.1, 0.3, 1.5}})});
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    const Function f =
        on_line([&](const Tensor& a) { return random_program(a, seed); }, seed % 4 < 2 ? matrices : matrices[2]);
    const Function derivative = seed % 3 == 0 ? forward(f) : reverse(forward(f));
    CHECK(near(lm::vmap(derivative)(lm::zeros({1}))[0], derivative(tensor(0.0)), 1e-7, 1e-7));
  }
}

TEST_CASE("repeated values that are read one by one are not taken for a broadcast") {
  const Tensor shear = 1 - lm::eye(2);
  for (const Function& values : {Function(linalg::eigvalsh), Function(linalg::svdvals)}) {
    const Function squares = [&](const Tensor& a) {
      const Tensor w = values(a);
      return w[0] * w[0] + w[1] * w[1];
    };
    const Tensor product = lm::jvp(lm::grad(squares), lm::eye(2), shear).second;
    CHECK(lm::all(lm::isnan(product) | (lm::abs(product - 2 * shear) < 1e-12)).item<bool>());
  }
}

TEST_CASE("an infinite slope spoils a matrix function's derivative and not its value") {
  const Function root = [](const Tensor& a) { return linalg::matrix_function(a, lm::sqrt); };
  const Tensor a = lm::diag(tensor({0.0, 4.0}));
  const auto [value, tangent] = lm::jvp(root, a, lm::eye(2));
  CHECK(near(value, lm::diag(tensor({0.0, 2.0}))));
  CHECK(!std::isfinite(tangent[0][0].item<double>()));
}

TEST_CASE("matrix functions refuse what they cannot take") {
  const Tensor indefinite = tensor({{1.0, 2.0}, {2.0, 1.0}});
  CHECK(throws<lm::LinalgError>([&] { linalg::matrix_sqrt(indefinite); }, "not positive definite"));
  CHECK(throws<lm::LinalgError>([&] { lm::jit(reverse(linalg::matrix_log))(indefinite); }, "not positive definite"));
  CHECK(throws<lm::ShapeError>([&] { linalg::matrix_function(indefinite, [](const Tensor& w) { return lm::sum(w); }); },
                               "result of f"));
}
