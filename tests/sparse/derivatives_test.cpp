// sparse_jacobian and sparse_hessian on chosen functions.
#include "tests/support/derivatives.hpp"

#include <array>
#include <thread>

#include "lamina/eigen.hpp"
#include "tests/compiler/c_module.hpp"
#include "tests/sparse/checks.hpp"

namespace {

using Indices = std::vector<std::int64_t>;
using lm::none;
using lm::slice;

Tensor head(const Tensor& x) { return x[slice(0, -1)]; }
Tensor tail(const Tensor& x) { return x[slice(1, none)]; }

// At a generic point the values are the dense ones, and none in the pattern is zero.
Verdict is_exact(const SparseJacobian& sparse, const Tensor& x, const Tensor& dense) {
  const Tensor matrix = reshape(dense, sparse.shape());
  const Verdict values = near(spread_out(sparse, sparse.values(x)), matrix);
  return values ? equal(pattern_of(sparse), matrix != 0) : values;
}

Verdict has_exact_jacobian(const Function& f, const lm::Shape& shape) {
  return is_exact(lm::sparse_jacobian(f, lm::zeros(shape)), generic(shape), lm::jacfwd(f)(generic(shape)));
}

Verdict has_exact_hessian(const Function& f, const lm::Shape& shape) {
  return is_exact(lm::sparse_hessian(f, lm::zeros(shape)), generic(shape), lm::hessian(f)(generic(shape)));
}

// For a matrix too large to form: its product with a vector is the jvp.
Verdict multiplies_like(const SparseJacobian& sparse, const Function& f, const Tensor& x) {
  const Tensor v = generic(x.shape(), 2);
  const auto list = [&](const Indices& indices) { return tensor(indices, {sparse.nnz()}); };
  const Tensor terms = sparse.values(x) * flatten(v)[list(sparse.cols())];
  const auto [value, product] = lm::jvp(f, x, v);
  return near(index_add(lm::zeros({sparse.shape()[0]}), 0, list(sparse.rows()), terms), flatten(product), 1e-7, 1e-9);
}

Tensor arrowhead(const Tensor& x) { return lm::cat({unsqueeze(sum(sin(x)), 0), x[0] * x[1] * square(tail(x))}); }

}  // namespace

TEST_CASE("a pattern comes from the structure, and covers both sides of a choice") {
  const auto f = [](const Tensor& x) { return lm::stack({x[0] * x[1], where(x[0] > 0, x[1], x[2]), square(x[2])}); };
  const lm::SparseJacobian jacobian = lm::sparse_jacobian(f, lm::zeros({3}));
  CHECK(jacobian.rows() == Indices{0, 0, 1, 1, 2});
  CHECK(jacobian.cols() == Indices{0, 1, 1, 2, 2});
  CHECK(jacobian.row_starts() == Indices{0, 2, 4, 5});
  CHECK(jacobian.colors() == 2);

  const Eigen::SparseMatrix<double> matrix = jacobian(tensor({2.0, 3.0, 4.0}));
  CHECK(matrix.nonZeros() == 5);
  CHECK(equal(lm::from_eigen(Eigen::MatrixXd(matrix)), tensor({{3.0, 2.0, 0.0}, {0.0, 1.0, 0.0}, {0.0, 0.0, 8.0}})));

  const auto branches = [](const Tensor& x) {
    return lm::cond(x[0] > 0, [&] { return x[1] * 2; }, [&] { return square(x[3]); });
  };
  const lm::SparseJacobian either = lm::sparse_jacobian(branches, lm::zeros({4}));
  CHECK(either.cols() == Indices{1, 3});
  CHECK(equal(either.values(tensor({1.0, 2.0, 3.0, 4.0})), tensor({2.0, 0.0})));
  CHECK(equal(either.values(tensor({-1.0, 2.0, 3.0, 4.0})), tensor({0.0, 8.0})));

  const auto pick = [](const Tensor& x, const Tensor& i) { return x(lm::ellipsis, i); };
  const lm::SparseJacobian picked = lm::sparse_jacobian(pick, lm::zeros({2, 3}), tensor(0));
  CHECK(picked.rows() == Indices{0, 0, 0, 1, 1, 1});
  CHECK(equal(picked.values(generic({2, 3}), tensor(2)), tensor({0.0, 0.0, 1.0, 0.0, 0.0, 1.0})));
}

TEST_CASE("single elements are followed through constants, products and transforms") {
  const Tensor band = diag(generic({5})) + diag(generic({4}), 1);
  const std::vector<Function> functions{
      [&](const Tensor& x) { return matmul(band, sin(x)); },
      [&](const Tensor& x) { return matmul(band * x[0], x) + floor(x[4]) + stop_gradient(x[3]); },
      [](const Tensor& x) { return cumprod(x, 0) * flip(x, {0}); },
      [](const Tensor& x) { return lm::jacfwd([](const Tensor& y) { return sin(head(y) * tail(y)); })(x); },
      [](const Tensor& x) { return lm::vmap(lm::grad([](const Tensor& y) { return exp(y); }))(x); },
      [](const Tensor& x) { return lm::checkpoint(lm::jit([](const Tensor& y) { return head(y) / tail(y); }))(x); },
      [](const Tensor& x) { return lm::linalg::solve_triangular(tril(generic({5, 5})), unsqueeze(x, 1), false); },
      [](const Tensor& x) { return lm::linalg::inv(reshape(tail(x), {2, 2, 1}) * lm::eye(2) + 1); },
  };
  for (const Function& f : functions) {
    INFO(&f - functions.data());
    CHECK(has_exact_jacobian(f, {5}));
  }
  CHECK(has_exact_hessian([](const Tensor& x) { return sum(sin(x)[slice(0, 3)]) + 3 * x[4] + x[3] * x[5]; }, {7}));
}

TEST_CASE("loops are followed step by step") {
  const auto by_number = [](const Tensor& x) {
    const auto step = [&](const Tensor& total, const Tensor& i) {
      return std::pair{total + sin(x[i] * x[i + 2]), x[i] * x[i + 1]};
    };
    return lm::scan(step, tensor(0.0), 6);
  };
  CHECK(has_exact_jacobian([&](const Tensor& x) { return by_number(x).second; }, {8}));
  CHECK(has_exact_hessian([&](const Tensor& x) { return by_number(x).first; }, {8}));

  // Each element feeds the next, so the pattern grows for 39 steps, and only then repeats.
  const auto drift = [](const Tensor& x) { return 0.5 * x + 0.5 * pad(sin(head(x)), {1, 0}); };
  const auto scanned = [&](std::int64_t steps) {
    return [&, steps](const Tensor& x) {
      return lm::scan([&](const Tensor& y, const Tensor&) { return std::pair{drift(y), y[-1]}; }, x, steps).second;
    };
  };
  CHECK(has_exact_jacobian(scanned(100), {40}));
  const auto for_long = [&](const Tensor& x) {
    return lm::scan([&](const Tensor& y, const Tensor&) { return std::pair{drift(y), none}; }, x, 50'000'000).first;
  };
  CHECK(lm::sparse_jacobian(for_long, lm::zeros({4})).nnz() == 10);

  const auto while_large = [&](std::optional<std::int64_t> max_steps) {
    return [&, max_steps](const Tensor& x) {
      return lm::while_loop([](const Tensor& y) { return y[0] > 0.3; }, drift, x, {.max_steps = max_steps});
    };
  };
  const Tensor lower = tril(lm::ones({6, 6}));
  const lm::SparseJacobian unbounded = lm::sparse_jacobian(while_large(none), lm::zeros({6}));
  CHECK(equal(pattern_of(unbounded), lower != 0));
  CHECK(multiplies_like(unbounded, while_large(none), generic({6})));
  CHECK(equal(pattern_of(lm::sparse_jacobian(while_large(3), lm::zeros({6}))), triu(lower, -3) != 0));

  const auto counted = [&](const Tensor& x) {
    using State = std::pair<Tensor, Tensor>;
    return lm::while_loop([](const State& s) { return s.second < 2; },
                          [&](const State& s) { return State{drift(s.first), s.second + 1}; }, State{x, tensor(0)})
        .first;
  };
  CHECK(has_exact_jacobian(counted, {6}));

  const auto energy = [&](std::optional<std::int64_t> max_steps) {
    return [&, max_steps](const Tensor& x) {
      using State = std::pair<Tensor, Tensor>;
      const auto step = [&](const State& s) { return State{drift(s.first), s.second + 1}; };
      return sum(
          lm::while_loop([](const State& s) { return s.second < 2; }, step, State{x, tensor(0)}, {max_steps}).first);
    };
  };
  CHECK(has_exact_hessian(energy(100), {6}));
  CHECK(throws<lm::TransformError>([&] { lm::sparse_hessian(energy(none), lm::zeros({6})); }, "max_steps"));
}

TEST_CASE("custom rules give the pattern, and a refused mode is avoided") {
  const auto identity = [](const Tensor& x) { return x; };
  const auto shifted = lm::custom_jvp(
      identity, [](const auto& x, const auto& dx) { return std::pair{std::get<0>(x), roll(std::get<0>(dx), {1})}; });
  CHECK(lm::sparse_jacobian(shifted, lm::zeros({3})).cols() == Indices{2, 0, 1});

  // Clipping is not linear, so there is no forward mode.
  const auto clipped = lm::custom_vjp(
      identity, [](const Tensor& x) { return std::pair{x, none}; },
      [](const auto&, const Tensor& cotangent) { return std::tuple{clamp(cotangent, -0.75, 0.75)}; });
  const auto f = [&](const Tensor& x) { return head(clipped(x)) * tail(x); };
  CHECK(is_exact(lm::sparse_jacobian(f, lm::zeros({6})), generic({6}), lm::jacrev(f)(generic({6}))));

  // A dense row would go to reverse mode, which a loop with no bound refuses.
  const auto halved = [](const Tensor& x) {
    return sum(lm::while_loop([](const Tensor& y) { return y[0] > 0.1; },
                              [](const Tensor& y) { return flip(y, {0}) / 2; }, x));
  };
  CHECK(has_exact_jacobian(halved, {9}));
  CHECK(throws<lm::ValueError>([&] { lm::sparse_jacobian(halved, lm::zeros({30'000})); }, "a max_steps"));

  const auto roots = [](const Tensor& p) {
    const auto residual = [](const Tensor& x, const Tensor& q) { return square(x) - q; };
    const auto solve = [](const Tensor&, const Tensor& q) { return sqrt(q); };
    return lm::vmap([&](const Tensor& q) { return lm::custom_root(residual, solve)(q, q); })(p);
  };
  CHECK(has_exact_jacobian(roots, {4}));
  CHECK(has_exact_hessian([&](const Tensor& p) { return sum(head(roots(p)) * tail(p)); }, {4}));
}

TEST_CASE("a dense row takes reverse mode wherever the function allows it") {
  using Step = std::function<Tensor(const Tensor&)>;
  const auto colours = [](const Step& f) {
    return lm::sparse_jacobian([&](const Tensor& x) { return sum(f(x)); }, lm::ones({6})).colors();
  };
  const Step halve = [](const Tensor& y) { return sin(y) / 2; };
  const auto loop = [&](std::optional<std::int64_t> max_steps) {
    return [&, max_steps](const Tensor& x) {
      return lm::while_loop([](const Tensor& y) { return y[0] > 0.3; }, halve, x, {.max_steps = max_steps});
    };
  };
  const auto with_rule = [&](const Step& of_tangent) {
    return lm::custom_jvp(halve, [=](const auto& x, const auto& dx) {
      return std::pair{halve(std::get<0>(x)), of_tangent(std::get<0>(dx))};
    });
  };
  const std::vector<Step> transposable{
      loop(8),
      lm::checkpoint(halve),
      with_rule([](const Tensor& dx) { return 2 * dx; }),
      [&](const Tensor& x) { return lm::cond(x[0] > 0, [&] { return halve(x); }, [&] { return lm::nn::relu(x); }); },
      [](const Tensor& x) { return lm::linalg::solve(diag_embed(x) + 1, x); },
      [](const Tensor& x) { return lm::linalg::matrix_exp(diag_embed(x)); },
      [](const Tensor& x) { return lm::linalg::eigvalsh(diag_embed(x)); },
      [](const Tensor& x) { return cumprod(x, 0) * lm::amax(x); }};
  for (const Step& f : transposable) CHECK(colours(f) == 1);
  CHECK(colours(loop(lm::none)) == 6);
  CHECK(colours(with_rule([](const Tensor& dx) { return abs(dx); })) == 6);
}

TEST_CASE("a few dense rows or columns cost a few colours") {
  const Tensor x = generic({3000});
  const auto check = [&](const Function& f, std::int64_t most) {
    const lm::SparseJacobian jacobian = lm::sparse_jacobian(f, x);
    CHECK(jacobian.colors() <= most);
    CHECK(multiplies_like(jacobian, f, x));
  };
  check([](const Tensor& y) { return sum(sin(y)); }, 1);
  check([](const Tensor& y) { return y[0] * sin(y); }, 2);
  check([](const Tensor& y) { return diff(sin(y), 2); }, 3);
  check(arrowhead, 4);
  check([](const Tensor& y) { return lm::cat({sum(square(reshape(y, {30, 100})), 1), y * y[7]}); }, 3);

  const auto check_hessian = [&](const Function& f, std::int64_t most) {
    const lm::SparseHessian hessian = lm::sparse_hessian(f, x);
    CHECK(hessian.colors() <= most);
    CHECK(multiplies_like(hessian, lm::grad(f), x));
  };
  check_hessian([](const Tensor& y) { return sum(sin(y * y[1500])); }, 2);
  check_hessian([](const Tensor& y) { return sum(sin(head(y) * tail(y) * y[0] * y[-1])); }, 5);
  check_hessian([](const Tensor& y) { return sum(y[slice(0, 1500)] * y[slice(1500, none)]); }, 1);
  check_hessian(
      [](const Tensor& y) {
        const Tensor blocks = reshape(y, {30, 100});
        return sum(sin(blocks * blocks(lm::ellipsis, slice(50, 51))));
      },
      2);
}

// If every set on the way were written out, or every history searched anew, these would take 10^10 steps or more.
TEST_CASE("large sets and long histories on the way to a small pattern are cheap") {
  const Tensor x = lm::zeros({300'000});
  CHECK(lm::sparse_jacobian([](const Tensor& y) { return sum(sin(cumsum(y, 0) * sum(y))); }, x).nnz() == x.numel());
  const auto history = [&](const Tensor& p) { return cumsum(sin(p[0] + x) * (p[1] + x), 0); };
  CHECK(lm::sparse_jacobian(history, lm::zeros({3})).nnz() == 2 * x.numel());
  const auto backwards = [&](const Tensor& p) { return flip(history(p), {0}); };
  CHECK(lm::sparse_jacobian(backwards, lm::zeros({3})).nnz() == 2 * x.numel());
}

TEST_CASE("stencils have the right values, whether or not their rows are alike") {
  const auto periodic = [](const Tensor& y) {
    const auto laplacian = [](const Tensor& w) { return roll(w, {1}, {0}) + roll(w, {-1}, {1}) - 0.1 * w; };
    return lm::stack({square(y[0]) * y[1] + laplacian(y[0]), y[0] * laplacian(y[1])});
  };
  const auto walled = [](const Tensor& y) { return sin(y) * diff(pad(y, {1, 1}), 2) + transpose(y, 1, 2); };
  const auto inside = [&](const Tensor& y) { return periodic(exp(y)); };
  const auto interleaved = [&](const Tensor& y) { return permute(periodic(y), {1, 2, 0}); };
  const auto padded = [&](const Tensor& y) { return walled(square(y)) * index_select(exp(y), 0, tensor({1, 1})); };
  const auto summed = [&](const Tensor& y) { return sum(inside(y), 0); };
  for (const Function& f : std::vector<Function>{periodic, walled, inside, interleaved, padded, summed}) {
    CHECK(has_exact_jacobian(f, {2, 5, 5}));
    CHECK(multiplies_like(lm::sparse_jacobian(f, lm::zeros({2, 67, 67})), f, generic({2, 67, 67})));
  }
}

TEST_CASE("parameters change between calls, on tensors, on buffers and in C") {
  const auto lagrangian = [](const Tensor& x, const Tensor& multipliers) {
    lm::check(x > 0, "x must be positive");
    return sum(pow(x, 3)) + dot(multipliers, head(x) * log(tail(x)));
  };
  const lm::SparseHessian whole = lm::sparse_hessian(lagrangian, lm::zeros({4}), lm::zeros({3}));
  const lm::SparseHessian lower = whole.lower();
  CHECK(whole.nnz() == 10);
  CHECK(lower.rows() == Indices{0, 1, 1, 2, 2, 3, 3});
  CHECK(lower.cols() == Indices{0, 0, 1, 1, 2, 2, 3});

  const lm::testing::CModule exported(lower.export_c("exported"), 2, {{{7}, lm::float64, lm::cpu}}, "");
  lm::Workspace work = lower.workspace();
  std::array<double, 7> entries{};
  for (const int seed : {1, 2}) {
    const Tensor x = generic({4}, seed);
    const Tensor multipliers = generic({3}, seed + 2);
    const Tensor dense = lm::hessian(lagrangian)(x, multipliers);
    CHECK(near(lm::from_eigen(Eigen::MatrixXd(whole(x, multipliers))), dense));
    CHECK(near(lm::from_eigen(Eigen::MatrixXd(lower(x, multipliers))), tril(dense)));
    lower.run({x.to_vector<double>(), multipliers}, {entries}, work);
    CHECK(near(spread_out(lower, tensor(entries, {7})), tril(dense)));
    CHECK(near(spread_out(lower, exported({x, multipliers}).outputs.at(0)), tril(dense)));
    CHECK_FALSE(lower.try_run({-x, multipliers}, {entries}, work));
    CHECK(throws<lm::ValueError>([&] { lower.values(-x, multipliers); }, "x must be positive"));
  }
}

TEST_CASE("arguments and results may be trees, and values works under transforms and on threads") {
  using Pair = std::pair<Tensor, Tensor>;
  const auto f = [](const Pair& x) { return lm::with_aux(std::tuple{x.first * x.second, argmax(x.first)}, x.first); };
  const Pair x{tensor({2.0F, 3.0F}), tensor(5.0F)};
  const lm::SparseJacobian of_tree = lm::sparse_jacobian(f, x);
  CHECK(of_tree.shape() == lm::Shape{3, 3});
  CHECK(of_tree.cols() == Indices{0, 2, 1, 2});
  CHECK(equal(of_tree.values(x), tensor({5.0F, 2.0F, 5.0F, 3.0F})));

  const lm::SparseJacobian cubes = lm::sparse_jacobian([](const Tensor& y) { return pow(y, 3); }, lm::zeros({4}));
  const auto values = [&](const Tensor& y) { return cubes.values(y); };
  const Tensor ys = generic({3, 4});
  std::array<Tensor, 3> results;
  {
    std::array<std::jthread, 3> threads;
    for (int i = 0; i < 3; ++i) threads[i] = std::jthread([&, i] { results[i] = values(ys[i]); });
  }
  CHECK(near(lm::stack({results.begin(), results.end()}), 3 * square(ys)));
  CHECK(near(lm::jit(lm::vmap(values))(ys), 3 * square(ys)));
  CHECK(near(lm::jacrev(values)(ys[0]), diag(6 * ys[0])));
}

TEST_CASE("a matrix may have no entries") {
  const auto steps = [](const Tensor& x) {
    lm::check(x < 9, "too large");
    return floor(x);
  };
  const lm::SparseJacobian jacobian = lm::sparse_jacobian(steps, lm::zeros({3}));
  CHECK(jacobian.colors() == 0);
  CHECK(jacobian(lm::ones({3})).rows() == 3);
  CHECK(throws<lm::ValueError>([&] { jacobian(lm::full({3}, 9.0)); }, "too large"));
  const auto total = [](const Tensor& x) { return sum(x); };
  CHECK(lm::sparse_hessian(total, lm::zeros({3})).lower()(lm::ones({3})).nonZeros() == 0);
  CHECK(lm::sparse_jacobian(total, lm::zeros({0}))(lm::zeros({0})).cols() == 0);
}

TEST_CASE("a pattern is drawn as SVG") {
  const std::string small = lm::sparse_jacobian([](const Tensor& x) { return diff(x); }, lm::zeros({3})).svg();
  CHECK(small.find(R"(viewBox="0 0 3 2")") != std::string::npos);
  CHECK(small.find(R"(d="M0 0h2v1h-2zM1 1h2v1h-2z")") != std::string::npos);
  const std::string large = lm::sparse_jacobian(arrowhead, lm::zeros({5120})).svg();
  CHECK(large.find(R"(d="M0 0h512v1h-512zM0 1h2v1h-2zM0 2h1v1h-1zM2 2h1v1h-1z)") != std::string::npos);
}

TEST_CASE("misuse is refused by name") {
  const Function square = [](const Tensor& x) { return x * x; };
  const Tensor x = lm::ones({3});
  CHECK(throws<lm::DTypeError>([&] { lm::sparse_jacobian(square, lm::arange(3)); }, "sparse_jacobian: the first"));
  CHECK(throws<lm::ShapeError>([&] { lm::sparse_hessian(square, x); }, "sparse_hessian: the function must return one"));
  CHECK(throws<lm::ValueError>([&] { lm::sparse_jacobian(square, Tensor()); }, "sparse_jacobian"));
  CHECK(throws<lm::ShapeError>([&] { lm::sparse_jacobian(square, broadcast_to(x[0], {1 << 30})); }, "neither side"));
  const Function branches = [](const Tensor& y) { return y[0] > 0 ? y : -y; };
  CHECK(throws<lm::TransformError>([&] { lm::sparse_jacobian(branches, x); }, "sparse_jacobian"));
  const auto captures = [&](const Tensor& a) {
    return sum(lm::sparse_jacobian(Function([&](const Tensor& y) { return a * y; }), x).values(x));
  };
  CHECK(throws<lm::TransformError>([&] { lm::grad(captures)(x); }, "pass it as a parameter"));

  const lm::SparseJacobian jacobian = lm::sparse_jacobian(square, x);
  CHECK(throws<lm::ShapeError>([&] { jacobian(lm::ones({4})); }, "sparse_jacobian: the input is float64[4]"));
  CHECK(throws<lm::DTypeError>([&] { jacobian(x.to(lm::float32)); }, "float32"));
  CHECK(throws<lm::ValueError>([&] { jacobian(x, x); }, "hold 2 tensors"));
}

TEST_CASE("the values of a sparse derivative of a root have every derivative") {
  const auto residual = [](const Tensor& x, const Tensor& p) { return x * x * x - p; };
  const auto solve = [](const Tensor&, const Tensor& p) { return pow(p, 1.0 / 3); };
  const auto by_division = [](const lm::MatVec& matvec, const Tensor& b) { return b / matvec(ones_like(b)); };
  const Tensor p = tensor(8.0);
  for (const lm::RootOptions& options : {lm::RootOptions{}, lm::RootOptions{by_division}}) {
    const Function root = [&](const Tensor& q) { return lm::custom_root(residual, solve, options)(q, q); };
    const lm::SparseJacobian jacobian = lm::sparse_jacobian(root, p);
    const Function slope = [&](const Tensor& q) { return jacobian.values(q)[0]; };
    CHECK(near(slope(p), tensor(1.0 / 12)));
    CHECK(derivative_holds_everywhere(slope, p, tensor(-1.0 / 144)));
    CHECK(second_derivative_is(slope, p, tensor(5.0 / 3456)));
  }
}

TEST_CASE("the values of a sparse derivative refuse an order to which a custom rule was not recorded") {
  Function exponential;
  exponential = lm::custom_jvp([](const Tensor& x) { return exp(stop_gradient(x)); },
                               [&](const std::tuple<Tensor>& x, const std::tuple<Tensor>& dx) {
                                 const Tensor y = exponential(std::get<0>(x));
                                 return std::pair{y, y * std::get<0>(dx)};
                               });
  const lm::SparseJacobian jacobian = lm::sparse_jacobian(exponential, tensor(0.0));
  const Function slope = [&](const Tensor& x) { return jacobian.values(x); };
  for (const Function& f : {forward(slope), reverse(slope)})
    CHECK(throws<lm::TransformError>([&] { f(tensor(0.0)); }, "not recorded to this order"));
}

TEST_CASE("a sparse Hessian is the dense one where stop_gradient or a custom rule makes that asymmetric") {
  const auto halved = lm::custom_vjp(
      head, [](const Tensor& x) { return std::pair{head(x), none}; },
      [](std::nullopt_t, const Tensor& ct) { return std::tuple{lm::pad(ct / 2, {0, 1})}; });
  const Tensor x = generic({4});
  for (const Function& part : {Function(halved), Function([](const Tensor& y) { return stop_gradient(head(y)); })}) {
    const Function f = [&](const Tensor& y) { return sum(square(part(y) * tail(y))); };
    const lm::SparseHessian hessian = lm::sparse_hessian(f, x);
    CHECK(near(spread_out(hessian, hessian.values(x)), lm::hessian(f)(x)));
    CHECK(near(spread_out(hessian.lower(), hessian.lower().values(x)), tril(lm::hessian(f)(x))));
  }
}

TEST_CASE("a sparse derivative is a snapshot of what its function captures") {
  Tensor w = tensor(2.0);
  const lm::SparseJacobian jacobian = lm::sparse_jacobian(lm::jit([&](const Tensor& x) { return w * x; }), w);
  w = tensor(3.0);
  CHECK(equal(jacobian.values(w), tensor({2.0})));
}
