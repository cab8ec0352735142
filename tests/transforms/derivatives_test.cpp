#include "tests/support/derivatives.hpp"

#include <atomic>
#include <sstream>
#include <thread>

namespace {

Tensor cubes(const Tensor& x) { return sum(x * x * x); }
Tensor products(const Tensor& x) { return lm::stack({x[0] * x[1], x[1], x[0] * x[0]}); }
Tensor product_of_three(const Tensor& a, const Tensor& b, const Tensor& c) { return a * b * c; }

// products at `point` has this value and this Jacobian.
const Tensor point = tensor({2.0, 3.0});
const Tensor value_there = tensor({6.0, 3.0, 4.0});
const Tensor jacobian_there = tensor({{3.0, 2.0}, {0.0, 1.0}, {4.0, 0.0}});

}  // namespace

TEST_CASE("grad chooses its arguments, and is shaped like them") {
  const Tensor a = tensor(2.0);
  const Tensor b = tensor({{3.0}});
  const Tensor c = tensor(5.0F);
  CHECK(equal(lm::grad(product_of_three)(a, b, c), tensor(15.0)));
  CHECK(equal(lm::grad<1>(product_of_three)(a, b, c), tensor({{10.0}})));
  const auto [by_c, by_a] = lm::grad<2, 0>(product_of_three)(a, b, c);
  CHECK(equal(by_c, tensor(6.0F)));
  CHECK(equal(by_a, tensor(15.0)));
  const auto [value, gradient] = lm::value_and_grad<1>([](int k, const Tensor& x) { return k * cubes(x); })(2, point);
  CHECK(equal(value, tensor(70.0)));
  CHECK(equal(gradient, tensor({24.0, 54.0})));
  CHECK(equal(lm::grad([](const Tensor&) { return tensor(1.0); })(point), lm::zeros({2})));
}

TEST_CASE("jvp, vjp and linearize") {
  const auto [value, tangent] = lm::jvp(products, point, tensor({1.0, -1.0}));
  CHECK(equal(value, value_there));
  CHECK(equal(tangent, tensor({1.0, -1.0, 4.0})));
  const auto times = [](const Tensor& a, const Tensor& b) { return a * b; };
  CHECK(equal(lm::jvp(times, std::tuple{point[0], point[1]}, std::tuple{tensor(1.0), tensor(10.0)}).second,
              tensor(23.0)));

  int calls = 0;
  const auto counted = [&](const Tensor& x, const Tensor& scale) { return ++calls, products(x) * scale; };
  const auto [same_value, pullback] = lm::vjp(counted, point, tensor(1.0));
  const auto [also_value, pushforward] = lm::linearize(counted, point, tensor(1.0));
  CHECK(equal(same_value, value_there));
  CHECK(equal(also_value, value_there));
  for (const int i : {0, 1}) {
    const auto [by_x, by_scale] = pullback(lm::eye(3)[i]);
    CHECK(equal(by_x, jacobian_there[i]));
    CHECK(equal(by_scale, value_there[i]));
    CHECK(equal(pushforward(lm::eye(2)[i], tensor(0.0)), select(jacobian_there, 1, i)));
  }
  CHECK(equal(std::get<0>(lm::vmap(pullback)(lm::eye(3))), jacobian_there));
  CHECK(calls == 2);
}

TEST_CASE("Jacobians have the shape of the result and then the argument, in chunks of any size") {
  const lm::JacobianOptions options{GENERATE(std::optional<std::int64_t>(), 1, 2, 64)};
  for (const auto& [value, jacobian] :
       {lm::value_and_jacrev(products, options)(point), lm::value_and_jacfwd(products, options)(point)}) {
    CHECK(equal(value, value_there));
    CHECK(equal(jacobian, jacobian_there));
  }
  const auto scaled = [](const Tensor& scale, const Tensor& x) { return scale * unsqueeze(products(x[0]), 1); };
  const Tensor want = reshape(2 * jacobian_there, {3, 1, 1, 2});
  CHECK(equal(lm::jacrev<1>(scaled, options)(tensor(2.0), unsqueeze(point, 0)), want));
  CHECK(equal(lm::jacfwd<1>(scaled, options)(tensor(2.0), unsqueeze(point, 0)), want));
  CHECK(equal(lm::hessian(cubes, options)(point), diag(6 * point)));
  CHECK(derivative_is(lm::sin, lm::zeros({0, 2}), lm::zeros({0, 2, 0, 2})));
}

TEST_CASE("hvp, and stop_gradient at every order") {
  CHECK(equal(lm::hvp(cubes, point, tensor({1.0, -1.0})), tensor({12.0, -18.0})));
  const Function f = [](const Tensor& x) { return x * x * stop_gradient(x); };
  CHECK(derivative_is(f, tensor(3.0), tensor(18.0)));
  CHECK(second_derivative_is(lm::jit(f), tensor(3.0), tensor(6.0)));
}

TEST_CASE("with_aux carries a result out of each transform, and nests") {
  const auto f = [](const Tensor& x) { return lm::with_aux(cubes(x), std::pair{2 * x, 7}); };
  const auto has = [](const auto& result, const Tensor& value) {
    return equal(result.value, value) && equal(result.aux.first, 2 * point) && result.aux.second == 7;
  };
  const Tensor gradient = 3 * point * point;
  CHECK(has(lm::grad(f)(point), gradient));
  CHECK(has(lm::jacfwd(f, {.chunk_size = 1})(point), gradient));
  CHECK(has(lm::jit(lm::jacrev(f))(point), gradient));
  CHECK(has(lm::hessian(f)(point), diag(6 * point)));
  CHECK(has(lm::hvp(f, point, point), 6 * point * point));
  CHECK(has(lm::vmap(lm::grad(lm::grad(f)))(point), 6 * point));
  CHECK(has(lm::value_and_grad(f)(point).first, tensor(35.0)));
  CHECK(has(lm::jvp(f, point, point).first, tensor(35.0)));
  CHECK(equal(std::get<0>(lm::vjp(f, point).second(tensor(1.0))), gradient));

  // To a derivative further out, it is a result like any other.
  CHECK(derivative_is([&](const Tensor& x) { return lm::grad(f)(x).aux.first; }, point, 2 * lm::eye(2)));
}

TEST_CASE("under a derivative alone, C++ may read a tensor and branch on it") {
  const Function f = [](Tensor x) {
    while (x < 10) x *= x;
    return x * x.item<double>();
  };
  CHECK(derivative_is(f, tensor(2.0), tensor(32.0 * 16)));
  CHECK(second_derivative_is(f, tensor(2.0), tensor(48.0 * 16)));
}

TEST_CASE("derivatives refuse bad arguments by name") {
  CHECK(throws<lm::ShapeError>([] { lm::grad(products)(point); }, "grad: the function must return one element"));
  CHECK(throws<lm::DTypeError>([] { lm::grad(cubes)(tensor(1)); }, "grad: can differentiate only with respect to"));
  CHECK(throws<lm::DTypeError>([] { lm::hessian(cubes)(tensor(1)); }, "hessian: can differentiate only"));
  CHECK(throws<lm::ShapeError>([] { lm::jvp(cubes, point, value_there); }, "jvp: the tangent is float64[3], but"));
  CHECK(throws<lm::DTypeError>([] { lm::hvp(cubes, point, tensor({1, 0})); }, "hvp: the tangent is int64[2], but"));
  CHECK(throws<lm::ShapeError>([] { lm::vjp(products, point).second(point); }, "vjp: the cotangent is float64[2]"));
  CHECK(throws<lm::ShapeError>([] { lm::linearize(products, point).second(value_there); }, "linearize: the tangent"));
  CHECK(throws<lm::ValueError>([] { lm::jacrev(cubes, {.chunk_size = 0})(point); }, "jacrev: chunk_size must be"));
  const auto first = [](const std::vector<Tensor>& list) { return list[0]; };
  CHECK(throws<lm::ValueError>([&] { lm::jvp(first, std::vector{point}, {}); }, "must have the structure of"));
}

TEST_CASE("gradcheck passes what is right, and says where a rule is wrong") {
  CHECK(lm::gradcheck(products, point));
  CHECK(lm::gradcheck([](const Tensor& x, const Tensor& i) { return exp(x[i]); }, tensor({1.0F, 2.0F}), tensor(1)));
  std::ostringstream report;
  const auto wrong = lm::gradcheck([](const Tensor& x) { return x[0] * stop_gradient(x[1]); }, point);
  report << wrong;
  CHECK(!wrong);
  CHECK(report.str().find("with respect to argument 0 at [1] is 0 in forward mode, but 2") != std::string::npos);

  // This is right to first order only.
  const auto tangent_line = [](const Tensor& x) { return stop_gradient(x) * (2 * x - stop_gradient(x)); };
  CHECK(lm::gradcheck(tangent_line, point).message.find("the jvp of result") != std::string::npos);
}

TEST_CASE("a guarded Rodrigues formula has two finite derivatives at zero rotation") {
  const Function rotate = [](const Tensor& w) {
    const Tensor p = tensor({1.0, 2.0, 3.0});
    const Tensor angle = sqrt(dot(w, w));
    const Tensor axis = w / angle;
    const Tensor turned =
        p * cos(angle) + lm::linalg::cross(axis, p) * sin(angle) + axis * dot(axis, p) * (1 - cos(angle));
    return where(dot(w, w) > 0, turned, p + lm::linalg::cross(w, p));
  };
  for (const Function& f : {rotate, Function(lm::jit(rotate))}) {
    CHECK(derivative_is(f, lm::zeros({3}), tensor({{0.0, 3, -2}, {-3, 0, 1}, {2, -1, 0}})));
    CHECK(second_derivative_is(f, lm::zeros({3}), lm::zeros({3, 3, 3})));
  }
}

TEST_CASE("nested derivatives keep their perturbations apart") {
  for (const auto inner : {forward, reverse}) {
    const Function f = [&](const Tensor& x) { return x * inner([&](const Tensor& y) { return x * y + y * y; })(x); };
    CHECK(derivative_is(f, tensor(2.0), tensor(12.0)));
    CHECK(derivative_is(lm::jit(f), tensor(2.0), tensor(12.0)));
  }
}

TEST_CASE("a tensor that escapes names its transform wherever it is next used") {
  Tensor escaped;
  const auto leak = [&](const Tensor& x) { return escaped = x, sum(x); };
  const std::vector<std::pair<std::string, Function>> leaks{
      {"vmap", lm::vmap(leak)}, {"grad", lm::grad(leak)}, {"jacfwd", lm::jacfwd(leak)}, {"jit", lm::jit(leak)}};
  for (const auto& [name, call] : leaks) {
    call(point);
    const auto uses_it = [&](const Tensor& x) { return sum(x * escaped); };
    const auto gives_it = [&](const Tensor&) { return escaped; };
    const std::string message = "escaped from " + name;
    CHECK(throws<lm::TransformError>([&] { sin(escaped); }, "sin: got a tensor that " + message));
    CHECK(throws<lm::TransformError>([&] { escaped.to_vector<double>(); }, message));
    CHECK(throws<lm::TransformError>([&] { lm::jit(cubes)(escaped); }, message));
    CHECK(throws<lm::TransformError>([&] { lm::vmap(uses_it)(point); }, message));
    CHECK(throws<lm::TransformError>([&] { lm::grad(uses_it)(point); }, message));
    CHECK(throws<lm::TransformError>([&] { lm::jacfwd(gives_it)(point); }, message));
  }
}

TEST_CASE("a tracer cannot be used on another thread") {
  bool is_refused = false;
  const auto f = [&](const Tensor& x) {
    std::thread([&] {
      try {
        sin(x);
      } catch (const lm::TransformError&) {
        is_refused = true;
      }
    }).join();
    return cubes(x);
  };
  CHECK(equal(lm::grad(f)(point), 3 * point * point));
  CHECK(is_refused);
}

TEST_CASE("threads share a transformed function and a pullback") {
  const auto hessian = lm::hessian(cubes);
  const auto pullback = lm::vjp(cubes, point).second;
  std::atomic<int> wrong = 0;
  const auto work = [&](double k) {
    for (int call = 0; call < 100; ++call) {
      if (!equal(hessian(tensor({k, 1})), tensor({{6 * k, 0}, {0, 6}}))) ++wrong;
      if (!equal(std::get<0>(pullback(tensor(k))), tensor({12 * k, 27 * k}))) ++wrong;
    }
  };
  {
    const std::array threads{std::jthread(work, 1), std::jthread(work, 2), std::jthread(work, 3),
                             std::jthread(work, 4)};
  }
  CHECK(wrong == 0);
}
