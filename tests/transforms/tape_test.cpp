// Real's tape, against the same code on 0-d tensors.
#include <thread>

#include "lamina/eigen/sparse.hpp"
#include "tests/support/scalar_code.hpp"

using lm::Real;

namespace {

// Enough steps of `relax` for a recording to keep the tape whole.
constexpr int many_steps = 400;

template <class T>
std::vector<T> relax(std::vector<T> u, int steps) {
  for (int step = 0; step < steps; ++step) {
    std::vector<T> next;
    for (std::size_t i = 0; i < u.size(); ++i) {
      const T slope = u[std::min(i + 1, u.size() - 1)] - u[i];
      next.push_back(u[i] + 0.01 * lm::where(slope > 0, sin(slope), slope / (2 + u[i] * u[i])));
    }
    u = std::move(next);
  }
  return u;
}

Function on_reals(int steps) {
  return [steps](const Tensor& x) { return lm::pack(relax(lm::unpack(x), steps)); };
}

Function on_tensors(int steps) {
  return [steps](const Tensor& x) {
    const auto step = [](const Tensor& u, const Tensor&) {
      return std::pair{lm::stack(relax(lm::unbind(u), 1)), lm::none};
    };
    return lm::scan(step, x, steps).first;
  };
}

Function total_of(const Function& f) {
  return [f](const Tensor& x) { return lm::sum(lm::square(f(x))); };
}

bool holds_tape(const Function& f, const Tensor& x) {
  return lm::graph_of(f, x).text().find("tape") != std::string::npos;
}

// The code after enough other work that it is neither inlined nor a few instructions.
Function at_end_of_long_tape(const std::function<Reals(const Reals&)>& code, int length = 13'000) {
  return [=](const Tensor& t) {
    Reals x = lm::unpack(t);
    for (int i = 0; i < length; ++i) x[0] = -x[0];
    return lm::pack(code(x));
  };
}

}  // namespace

TEST_CASE("a tape has the derivatives of its ops, to any order and in any nesting") {
  const Tensor x = tensor({0.3, -1.2, 0.8, 0.5});
  const Function f = on_reals(3);
  const Function reference = on_tensors(3);
  CHECK(derivative_holds_everywhere(f, x, forward(reference)(x)));
  CHECK(derivative_is(f, x, forward(forward(reference))(x), 2));
  CHECK(derivative_is(total_of(f), x, forward(forward(forward(total_of(reference))))(x), 3));
}

TEST_CASE("a long tape stays one primitive in a recording, under every transform") {
  const Tensor batch = lm::sin(lm::reshape(lm::arange(44).to(lm::float64), {11, 4}));
  const Function f = on_reals(many_steps);
  CHECK(holds_tape(f, batch[0]));
  CHECK(!holds_tape(on_reals(10), batch[0]));
  const auto transforms =
      std::vector<Function (*)(const Function&)>{[](const Function& g) { return g; }, forward, reverse,
                                                 [](const Function& g) -> Function { return lm::hessian(total_of(g)); },
                                                 [](const Function& g) { return reverse(Function(lm::jit(g))); }};
  for (const auto transform : transforms) {
    const Tensor want = lm::vmap(transform(on_tensors(many_steps)))(batch);
    CHECK(near(lm::jit(Function(lm::vmap(transform(f))))(batch), want));
    CHECK(near(lm::jit(transform(f))(batch[0]), want[0]));
  }
  const Function in_float = [&](const Tensor& x) { return f(x.to(lm::float32)); };
  CHECK(near(lm::jit(reverse(in_float))(batch[0]).to(lm::float64), reverse(f)(batch[0]), 1e-4, 1e-5));
  CHECK(equal(lm::jit(in_float)(batch[0]), in_float(batch[0])));
  CHECK(equal(lm::vmap(f)(lm::zeros({0, 4})), lm::zeros({0, 4})));
}

TEST_CASE("each function has the same slopes on a tape as on tensors, also at special points") {
  const auto all = []<class T>(const std::vector<T>& v) {
    const T& a = v[0];
    const T& b = v[1];
    return std::vector<T>{a / b,  1 / a,   a * b,   sqrt(a), exp(a),    log(a),   log1p(a),  sin(a),      asin(a),
                          tan(a), atan(a), tanh(a), erf(a),  lgamma(a), floor(a), pow(a, b), atan2(a, b), hypot(a, b)};
  };
  const Function scalar = [&](const Tensor& x) { return lm::pack(all(lm::unpack(x))); };
  const Function reference = [&](const Tensor& x) { return lm::stack(all(lm::unbind(x))); };
  for (const Tensor& x : {tensor({0.3, 1.7}), tensor({0.0, 0.0}), tensor({0.0, 2.0}), tensor({1.0, 0.0})}) {
    INFO(x);
    CHECK(derivative_is(scalar, x, forward(reference)(x)));
    CHECK(near(lm::vmap(reverse(scalar))(lm::stack({x, x + 1}))[0], forward(reference)(x)));
  }
  CHECK(derivative_is(scalar, tensor({0.3, 1.7}), forward(forward(reference))(tensor({0.3, 1.7})), 2));
}

TEST_CASE("a structural zero stays 0 through a tape, and a zero that was computed does not") {
  const Function f = at_end_of_long_tape([](const Reals& x) {
    return Reals{sqrt(x[0]), x[1], lm::where(x[0] > 1, log(x[0]), 3 * x[1]), sqrt(x[0] * x[0]), -sqrt(x[0] * -x[0])};
  });
  const Tensor x = tensor({0.0, 2.0});
  const Tensor want = tensor({{inf, 0.0}, {0.0, 1.0}, {0.0, 3.0}, {not_a_number, 0.0}, {not_a_number, 0.0}});
  CHECK(derivative_holds_everywhere(f, x, want));
  // The mask goes on to the tensor ops on both sides.
  const Function between = [](const Tensor& t) {
    return lm::sqrt(at_end_of_long_tape([](const Reals& y) { return y; })(lm::sqrt(t)));
  };
  CHECK(derivative_holds_everywhere(between, tensor({0.0, 1.0}), tensor({{inf, 0.0}, {0.0, 0.25}})));
  CHECK(!lm::any(lm::signbit(reverse(f)(x)[1])).item<bool>());
}

TEST_CASE("the square of a hypot is smooth at the origin on a tape too") {
  const Function f = at_end_of_long_tape([](const Reals& x) {
    const Real r = hypot(x[0], x[1]);
    return Reals{1.5 * r * r + pow(r / 2, 2) + pow(r, 10)};
  });
  CHECK(derivative_holds_everywhere(f, lm::zeros({2}), 3.5 * lm::unsqueeze(lm::eye(2), 0), 2));
}

TEST_CASE("a norm of three is smooth but at the origin, where its square is, on tapes of any length") {
  for (const int length : {0, 13'000}) {
    const Function norm = at_end_of_long_tape([](const Reals& x) { return Reals{hypot(x[0], x[1], x[2])}; }, length);
    const Function square =
        at_end_of_long_tape([](const Reals& x) { return Reals{pow(hypot(x[0], x[1], x[2]), 2)}; }, length);
    const Tensor twice = 2 * lm::unsqueeze(lm::eye(3), 0);
    CHECK(derivative_holds_everywhere(square, lm::zeros({3}), twice, 2));
    CHECK(derivative_holds_everywhere(lm::jit(square), lm::zeros({3}), twice, 2));
    CHECK(derivative_holds_everywhere(square, tensor({1.0, -2.0, 0.0}), twice, 2));
    CHECK(derivative_holds_everywhere(norm, lm::zeros({3}), lm::zeros({1, 3})));
    for (const Tensor& axis : lm::unbind(lm::eye(3)))
      CHECK(derivative_holds_everywhere(norm, 2 * axis, lm::unsqueeze(lm::diag(1 - axis) / 2, 0), 2));
    for (const double scale : {1e-300, 1e300})
      CHECK(near(lm::jit(norm)(scale * tensor({2.0, -3.0, 6.0})), tensor({7 * scale}), 1e-15, 0));
    CHECK(equal(norm(tensor({1.0, -inf, 0.0})), tensor({inf})));
    CHECK(lm::isnan(norm(tensor({1.0, not_a_number, 0.0}))).item<bool>());
  }
}

TEST_CASE("Reals of outer layers enter an inner tape, and keep their own derivatives") {
  const Function f = [](const Tensor& t) {
    const Reals x = relax(lm::unpack(t), 1);
    Real kept;
    const auto inner = [&](const Tensor& s) {
      kept = x[0] * x[1];
      return (sin(x[0] * Real(s)) * x[1] * x[1] + x[0]).tensor();
    };
    const Real slope = lm::sum(lm::vmap(lm::grad(inner))(tensor({0.0, 0.0})));
    return (slope + kept).tensor();
  };
  const Function reference = [](const Tensor& t) {
    const Tensor x = on_tensors(1)(t);
    return 2 * x[0] * x[1] * x[1] + x[0] * x[1];
  };
  const Tensor x = tensor({0.3, -1.2});
  CHECK(derivative_holds_everywhere(f, x, forward(reference)(x)));
  CHECK(second_derivative_is(f, x, forward(forward(reference))(x)));
}

TEST_CASE("taking many tensors from one tape costs linear work") {
  const auto observed = [](int steps) -> Function {
    return [steps](const Tensor& x) {
      Reals u = lm::unpack(x);
      std::vector<Tensor> seen;
      for (int step = 0; step < steps; ++step) u = relax(u, 10), seen.push_back(u.back().tensor() + u[1].tensor());
      for (const Real& cell : u) seen.push_back(cell.tensor());
      return lm::sum(lm::stack(seen));
    };
  };
  const Tensor x = tensor({0.3, -1.2, 0.8, 0.5});
  const auto instructions = [&](int steps) {
    const std::string text = lm::graph_of(observed(steps), x).text();
    std::size_t total = 0;
    for (std::size_t at = 0; (at = text.find("tape{", at)) != std::string::npos; at += 5)
      total += std::stoul(text.substr(at + 5, 9));
    return total;
  };
  CHECK(instructions(200) - instructions(150) < 1.2 * static_cast<double>(instructions(150) - instructions(100)));
  const Function reference = [](Tensor u) {
    Tensor total = tensor(0.0);
    for (int step = 0; step < 5; ++step) u = on_tensors(10)(u), total = total + u[3] + u[1];
    return total + lm::sum(u);
  };
  CHECK(derivative_is(observed(5), x, reverse(reference)(x)));
  CHECK(near(lm::vmap(reverse(observed(5)))(lm::stack({x, -x}))[0], reverse(reference)(x)));
}

TEST_CASE("a long tape has its sparsity, and goes into kernels and C") {
  const auto code = [](const Reals& x) { return Reals{x[0] * x[1], floor(x[0]) + x[2], 0 * x[1] + sin(x[3])}; };
  const Function f = at_end_of_long_tape(code);
  const Function longer = at_end_of_long_tape(code, 200'000);
  const Tensor x = tensor({0.3, -1.2, 0.8, 0.5});
  const auto jacobian = lm::sparse_jacobian(longer, x);
  CHECK(jacobian.cols() == std::vector<std::int64_t>{0, 1, 2, 3});
  CHECK(near(jacobian.values(x), tensor({-1.2, 0.3, 1.0, std::cos(0.5)})));
  const auto hessian = lm::sparse_hessian([&](const Tensor& y) { return lm::sum(longer(y)); }, x);
  CHECK(hessian.cols() == std::vector<std::int64_t>{1, 0, 3});
  CHECK(near(hessian.values(x), tensor({1.0, 1.0, -std::sin(0.5)})));

  const Function compiled = lm::jit(f);
  CHECK(near(compiled(x), f(x)));
  CHECK(lm::compile(reverse(compiled), x).plan().find("tape") == std::string::npos);
  CHECK(lm::export_c(compiled, "f", x).source.find("sin") != std::string::npos);
}

TEST_CASE("Reals serve in a custom rule, on tangents too") {
  const auto rule = [](const auto& primals, const auto& tangents) {
    const Reals x = lm::unpack(std::get<0>(primals));
    const Reals dx = lm::unpack(std::get<0>(tangents));
    return std::pair{(x[0] * x[1]).tensor(), (2 * (dx[0] * x[1] + x[0] * dx[1]) - dx[0] * x[1] + dx[1]).tensor()};
  };
  const Function f = lm::custom_jvp([](const Tensor& x) { return x[0] * x[1]; }, rule);
  CHECK(derivative_holds_everywhere(f, tensor({2.0, 3.0}), tensor({3.0, 5.0})));
}

TEST_CASE("each thread has its own tapes, and a Real that escapes is an error") {
  const Tensor x = tensor({0.3, -1.2, 0.8, 0.5});
  const Tensor want = reverse(on_tensors(20))(x);
  std::array<Tensor, 3> got;
  {
    std::vector<std::jthread> threads;
    threads.reserve(got.size());
    for (Tensor& result : got)
      threads.emplace_back([&] {
        for (int i = 0; i < 20; ++i) result = reverse(on_reals(20))(x);
      });
  }
  for (const Tensor& result : got) CHECK(near(result, want));

  Real escaped;
  std::string from_other_thread;
  const Function leaks = [&](const Tensor& t) {
    const Real y = Real(t) * 2 + escaped;
    std::jthread([&] { from_other_thread = message_of<lm::TransformError>([&] { return y * y; }); }).join();
    escaped = y;
    return y.tensor();
  };
  CHECK(equal(lm::grad(leaks)(tensor(1.0)), tensor(2.0)));
  CHECK(from_other_thread.find("escaped") != std::string::npos);
  CHECK(throws<lm::TransformError>([&] { lm::grad(leaks)(tensor(1.0)); }, "escaped from a transform"));
  CHECK(throws<lm::TransformError>([&] { return static_cast<double>(escaped); }, "escaped from a transform"));
}
