// Element-wise assembly, against the dense derivatives.
#include <random>

#include "tests/compiler/c_module.hpp"
#include "tests/sparse/checks.hpp"
#include "tests/support/derivatives.hpp"

namespace {

using lm::none;
using lm::slice;

// Each row has distinct nodes, and node 0 is a hub.
Tensor connections(std::int64_t elements, std::int64_t corners, std::int64_t nodes, std::int64_t seed = 1) {
  const Tensor scores = lm::random::uniform(lm::random::key(seed), {elements, nodes}) - 0.3 * (lm::arange(nodes) == 0);
  return argsort(scores, 1)(slice(), slice(0, corners));
}

// The values are the dense ones. If it is to be exact, none in the pattern is zero.
Verdict matches(const SparseJacobian& sparse, const Tensor& x, const Tensor& dense, bool is_exact = true) {
  const Tensor matrix = reshape(dense, sparse.shape());
  const Verdict values = near(spread_out(sparse, sparse.values(x)), matrix, 1e-8, 1e-9);
  return values && is_exact ? equal(pattern_of(sparse), matrix != 0) : values;
}

void check_jacobian(const Function& f, const Tensor& x, std::int64_t most_colours, bool is_exact = true) {
  const SparseJacobian jacobian = lm::sparse_jacobian(f, x);
  CHECK(matches(jacobian, x, lm::jacfwd(f)(x), is_exact));
  CHECK(jacobian.colors() <= most_colours);
}

void check_hessian(const Function& f, const Tensor& x, std::int64_t most_colours, bool is_exact = true) {
  const lm::SparseHessian hessian = lm::sparse_hessian(f, x);
  const Tensor dense = reshape(lm::hessian(f)(x), hessian.shape());
  CHECK(matches(hessian, x, dense, is_exact));
  CHECK(matches(hessian.lower(), x, tril(dense), is_exact));
  CHECK(hessian.colors() <= most_colours);
}

Tensor spring_energy(const Tensor& x, const Tensor& springs) {
  return sum(square(lm::linalg::vector_norm(x[select(springs, 1, 0)] - x[select(springs, 1, 1)], 2, 1) - 1));
}

Tensor pendulum_step(const Tensor& state, const Tensor& force, const Tensor& h) {
  const auto rate = [&](const Tensor& s) { return lm::stack({s[1], force[0] * cos(s[0]) - sin(s[0]) * square(s[1])}); };
  return state + h * rate(state + h / 2 * rate(state));
}

// z holds a state and a force for each of some stages, and one more state.
Tensor defects(const Tensor& z, const Tensor& h) {
  const Tensor rows = reshape(z, {-1, 3});
  const Tensor states = rows(slice(), slice(0, 2));
  const Tensor next =
      lm::vmap(pendulum_step, {.in_dims = {0, 0, none}})(states[slice(0, -1)], rows(slice(0, -1), slice(2, 3)), h);
  return lm::cat({states[0], flatten(states[slice(1, none)] - next), square(states[-1])});
}

}  // namespace

TEST_CASE("a mesh takes the directions of one element") {
  const Tensor tetrahedra = connections(40, 4, 14);
  const Tensor rest_inverse = generic({40, 3, 3});
  const auto density = [](const Tensor& corners, const Tensor& inverse) {
    const Tensor f = matmul(corners[slice(1, 4)] - corners[0], inverse);
    return sum(square(f)) * cos(lm::linalg::det(f));
  };
  const Function energy = [&](const Tensor& x) { return sum(lm::vmap(density)(x[tetrahedra], rest_inverse)); };
  check_hessian(energy, generic({14, 3}), 12);
  check_jacobian(lm::grad(energy), generic({14, 3}), 12);
}

TEST_CASE("several kinds of elements add up, with terms that go round them") {
  const Tensor springs = connections(50, 2, 20);
  const Tensor hinges = connections(23, 3, 20, 2);
  const auto bending = [](const Tensor& p) { return sin(dot(p[0] - p[1], p[2] - p[1])); };
  check_hessian(
      [&](const Tensor& x) {
        return spring_energy(x, springs) + sum(lm::vmap(bending)(x[hinges])) + exp(x[3][0] * x[17][1]);
      },
      generic({20, 2}), 8);
}

TEST_CASE("work on the nodes may come before the elements and after them") {
  const Tensor edges = connections(60, 2, 18);
  const Function flow = [&](const Tensor& x) {
    const Tensor pressure = exp(select(x, 1, 0)) * select(x, 1, 1);
    const Tensor ends = pressure[edges];
    const Tensor flux = tanh(select(ends, 1, 0) - square(select(ends, 1, 1))) * sin(sum(ends, 1));
    return index_add(index_add(lm::zeros({18}), 0, select(edges, 1, 0), flux), 0, select(edges, 1, 1), -flux) /
           select(x, 1, 1);
  };
  check_jacobian(flow, generic({18, 2}), 4);
  check_hessian([&](const Tensor& x) { return sum(flow(x) * generic({18}, 3)); }, generic({18, 2}), 36);
}

TEST_CASE("a factor graph's Jacobian takes the cheaper mode of each factor") {
  const Tensor cameras = connections(45, 1, 5);
  const Tensor points = connections(45, 1, 11, 2);
  const auto reprojected = [](const Tensor& camera, const Tensor& point) {
    const Tensor y = lm::linalg::cross(camera[slice(0, 3)], point) + camera[slice(3, 6)] + point;
    return y[slice(0, 2)] / (3 + y[2]);
  };
  const Function residuals = [&](const Tensor& x) {
    return lm::vmap(reprojected)(reshape(x[slice(0, 30)], {5, 6})[flatten(cameras)],
                                 reshape(x[slice(30, none)], {11, 3})[flatten(points)]);
  };
  check_jacobian(residuals, generic({63}), 2);
}

TEST_CASE("the stages of a trajectory are written in place") {
  const Function fixed_time = [](const Tensor& z) { return defects(z, tensor(0.1)); };
  const Function free_time = [](const Tensor& z) { return defects(z[slice(0, -1)], z[-1] / 24); };
  check_jacobian(fixed_time, generic({75}), 4);
  check_jacobian(free_time, generic({76}), 6);
  check_hessian([&](const Tensor& z) { return sum(free_time(z) * generic({52}, 2)); }, generic({76}), 6);
  const std::string program =
      lm::graph_of([&](const Tensor& z) { return lm::sparse_jacobian(free_time, z).values(z); }, generic({76})).text();
  CHECK(program.find("[24, 10]") != std::string::npos);
  CHECK(program.find("constant int64[24") == std::string::npos);
}

TEST_CASE("an element's own constant zeros stay out of the pattern") {
  const Tensor pairs = connections(30, 2, 25);
  const Tensor weights = generic({30, 2}) * (generic({30, 2}, 2) > 0.9);
  check_hessian([&](const Tensor& x) { return sum(exp(sum(weights * x[pairs], 1))); }, generic({25}), 2);
  check_jacobian(
      [&](const Tensor& x) { return pad(x, {0, 5})[select(pairs, 1, 0)] * exp(pad(x, {5, 0})[select(pairs, 1, 1)]); },
      generic({20}), 2);
}

TEST_CASE("elements that only seem to be apart are coloured") {
  const Tensor pairs = connections(20, 2, 12);
  const auto reversed = lm::custom_jvp(
      [](const Tensor& y) { return y; },
      [](const auto& y, const auto& dy) { return std::pair(std::get<0>(y), flip(std::get<0>(dy), {0})); });
  check_jacobian([&](const Tensor& x) { return sin(reversed(prod(x[pairs], 1))); }, generic({12}), 12);
  const Tensor matrix = generic({20, 20}) + 20 * lm::eye(20);
  check_jacobian([&](const Tensor& x) { return sin(lm::linalg::solve(matrix, prod(x[pairs], 1))); }, generic({12}), 12);
}

TEST_CASE("a rule that is not linear is not cut off from the elements") {
  const auto clipped =
      lm::custom_vjp([](const Tensor& x) { return x; }, [](const Tensor& x) { return std::pair(x, none); },
                     [](const auto&, const Tensor& ct) { return std::tuple(clamp(ct, -0.75, 0.75)); });
  const Tensor pairs = connections(20, 2, 12);
  const Function f = [&](const Tensor& x) { return prod(clipped(x)[pairs], 1); };
  CHECK(matches(lm::sparse_jacobian(f, generic({12})), generic({12}), lm::jacrev(f)(generic({12}))));
}

TEST_CASE("elements may branch, loop, solve and check") {
  const Tensor triples = connections(19, 3, 16);
  const auto element = [](const Tensor& p) {
    lm::check(p[0] > 0, "not positive");
    const Tensor grown = lm::while_loop([](const Tensor& s) { return s < 2; },
                                        [&](const Tensor& s) { return s + p[1]; }, p[0], {.max_steps = 9});
    const Tensor solved = lm::linalg::solve(outer(p, p) + lm::eye(3), sin(p));
    return lm::cond(p[2] > 1, [&] { return grown * p[2]; }, [&] { return sum(solved); });
  };
  const Function energy = [&](const Tensor& x) { return sum(lm::vmap(element)(x[triples])); };
  check_hessian(energy, generic({16}), 3, false);
  CHECK(throws<lm::ValueError>([&] { lm::sparse_hessian(energy, generic({16})).values(-generic({16})); },
                               "not positive"));
}

TEST_CASE("special points are right in an assembly") {
  const Tensor pairs = connections(24, 2, 9);
  SECTION("an infinite slope at a node that no element selects") {
    const Function f = [&](const Tensor& x) {
      const Tensor ends = sqrt(x)[pairs];
      return where(select(ends, 1, 0) * select(ends, 1, 1) > 0, sin(prod(ends, 1)), 0);
    };
    check_jacobian(f, lm::arange(9).to(lm::float64), 2, false);
  }
  SECTION("a norm at the nodes that the elements square") {
    check_jacobian(
        [&](const Tensor& x) {
          return sum(square(lm::linalg::vector_norm(x, 2, 1)[pairs]) * x[pairs](slice(), slice(), 0), 1);
        },
        lm::zeros({9, 2}), 18, false);
  }
  SECTION("springs of no length") {
    const Function f = [&](const Tensor& x) {
      return sum(square(lm::linalg::vector_norm(x[select(pairs, 1, 0)] - x[select(pairs, 1, 1)], 2, 1)));
    };
    check_hessian(f, lm::zeros({9, 2}), 4, false);
  }
  SECTION("equal singular values") {
    const auto hencky = [](const Tensor& p) { return sum(square(log(lm::linalg::svdvals(p + lm::eye(2))))); };
    check_hessian([&](const Tensor& x) { return sum(lm::vmap(hencky)(x[pairs])); }, lm::zeros({9, 2}), 4, false);
  }
}

TEST_CASE("assembled values work under transforms, in C, and on long tables") {
  const Tensor springs = connections(30, 2, 10);
  const Function energy = [&](const Tensor& x) { return spring_energy(x, springs); };
  const Tensor x = generic({10, 2});
  const lm::SparseHessian hessian = lm::sparse_hessian(energy, x);
  const Tensor places = tensor(hessian.rows()) * 20 + tensor(hessian.cols());
  const Function dense = [&](const Tensor& y) { return flatten(lm::hessian(energy)(y))[places]; };
  const Function sparse = [&](const Tensor& y) { return hessian.values(y); };
  CHECK(holds_everywhere(sparse, x, dense(x)));
  CHECK(derivative_is(sparse, x, lm::jacfwd(dense)(x), 1, 1e-7, 1e-8));
  CHECK(near(lm::testing::CModule(hessian.export_c("exported"), 1, {{{hessian.nnz()}, lm::float64, lm::cpu}}, "")({x})
                 .outputs[0],
             dense(x)));

  // Long enough for the compiler to lay out the table by rows, and to use threads.
  const Tensor steps = lm::arange(9000);
  const Tensor bars =
      lm::stack({floor_divide(steps, 15), floor_divide(steps, 15) + 1 + steps % 2, floor_divide(steps, 15) + 3}, 1);
  const Function long_energy = [&](const Tensor& y) { return sum(sin(prod(sum(square(y[bars]), 2), 1))); };
  const Tensor y = generic({603, 3}) / 2;
  const Tensor v = generic({603, 3}, 2);
  const lm::SparseHessian large = lm::sparse_hessian(long_energy, y);
  CHECK(near(
      index_add(lm::zeros({y.numel()}), 0, tensor(large.rows()), large.values(y) * flatten(v)[tensor(large.cols())]),
      flatten(lm::hvp(long_energy, y, v)), 1e-8, 1e-8));
}

TEST_CASE("random element programs have the dense derivatives") {
  for (std::int64_t seed = 0; seed < 12; ++seed) {
    INFO("seed " << seed);
    std::mt19937_64 random(seed);
    const auto one_in = [&](unsigned count) { return random() % count == 0; };
    const std::int64_t nodes = one_in(2) ? 7 : 17 + seed;
    const std::int64_t elements = one_in(3) ? nodes + 10 : 17 + seed;
    const Tensor index = lm::random::randint(lm::random::key(seed), 0, nodes, {elements, 3});
    const std::array choices{one_in(2), one_in(2), one_in(3), one_in(2), one_in(2), one_in(3)};
    const Function f = [&](const Tensor& x) {
      const Tensor at_nodes = choices[0] ? sin(x) * flip(x, {1}) : x;
      Tensor y = choices[1] ? at_nodes[index] : reshape(at_nodes[flatten(index)], {elements, 3, 2});
      if (choices[2]) y = y * x[0][1];
      y = tanh(matmul(y, generic({2, 2}, seed))) * cumsum(y, 1);
      if (choices[3]) y = transpose(cos(transpose(y, 0, 2)), 0, 2);
      const Tensor sums = index_add(x, 0, flatten(index), reshape(y, {-1, 2}));
      return choices[4] ? flatten(y) : flatten(choices[5] ? sums * x : sums);
    };
    const Tensor x = generic({nodes, 2}, seed);
    if (seed % 3 == 0) check_hessian([&](const Tensor& z) { return sum(sin(f(z))); }, x, x.numel(), false);
    else check_jacobian(f, x, x.numel());
  }
}

TEST_CASE("a connectivity that is a parameter is used, and must then stay") {
  const Tensor springs = connections(60, 2, 40);
  const Tensor x = generic({40, 2});
  const Function captured = [&](const Tensor& y) { return spring_energy(y, springs); };
  const lm::SparseHessian want = lm::sparse_hessian(captured, x);
  const lm::SparseHessian got = lm::sparse_hessian(spring_energy, x, springs);
  CHECK(got.cols() == want.cols());
  CHECK(near(got.values(x, springs), want.values(x)));
  const Tensor others = connections(60, 2, 40, 2);
  CHECK(throws<lm::ValueError>([&] { got.values(x, others); }, "tensor 1 of the arguments is a connectivity"));
  CHECK(throws<lm::ValueError>([&] { got.lower().values(x, others); }, "make the derivative again"));

  const auto of_any = [](const Tensor& y, const Tensor& index) { return spring_energy(y, index.to(lm::int64)); };
  const lm::SparseHessian dense = lm::sparse_hessian(of_any, x, springs.to(lm::float64));
  CHECK(near(spread_out(dense, dense.values(x, others.to(lm::float64))),
             reshape(lm::hessian(spring_energy)(x, others), {80, 80})));
}

TEST_CASE("integer parameters that cost the pattern nothing may change") {
  const Tensor springs = connections(60, 2, 40);
  const auto energy = [](const Tensor& x, const Tensor& index, const Tensor& material) {
    return sum(tensor({1.0, 2.0, 5.0})[material] * sin(prod(x[index], 1)));
  };
  const Tensor x = generic({40});
  const lm::SparseHessian hessian = lm::sparse_hessian(energy, x, springs, lm::zeros({60}, lm::int64));
  const Tensor material = lm::arange(60) % 3;
  CHECK(hessian.nnz() <= 160);
  CHECK(near(spread_out(hessian, hessian.values(x, springs, material)), lm::hessian(energy)(x, springs, material)));
}

TEST_CASE("a scan that indexes its argument has an arrow for a Hessian") {
  const auto action = [](const Tensor& z) {
    const auto step = [&](const Tensor& total, const Tensor& i) {
      const Tensor term = lm::cond(z[-1] > 0, [&] { return square(z[i + 1] - z[i]) / z[-1]; }, [&] { return z[i]; });
      return std::pair(total + term, term);
    };
    return lm::scan(step, lm::zeros({}), lm::arange(z.numel() - 2)).first;
  };
  check_hessian(action, generic({40}), 4);
}
