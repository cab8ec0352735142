// jacobian(f), and the directions that a compiled Jacobian skips.
#include <random>

#include "tests/support/derivatives.hpp"

namespace {

using Parents = std::vector<std::int64_t>;

Tensor drawn(const lm::Shape& shape, std::int64_t seed = 1) {
  return 0.5 + lm::random::uniform(lm::random::key(seed), shape);
}

// Short chains, which mostly start at the root.
Parents limbs(std::int64_t joints, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  Parents parents{-1};
  for (std::int64_t i = 1; i < joints; ++i) {
    if (i % 5 != 1) parents.push_back(i - 1);
    else parents.push_back(random() % 3 == 0 ? i / 5 : 0);
  }
  return parents;
}

// Motion goes out along a tree, and force comes back. `special` acts on the last joint's angle.
Tensor tree_dynamics(const Tensor& q, const Parents& parents, const Function& special) {
  std::vector<Tensor> motions{tensor({1.0, 0.5})};
  for (std::int64_t i = 0; i < q.numel(); ++i) {
    const Tensor angle = i + 1 == q.numel() ? special(q[i]) : q[i];
    const Tensor turn = lm::stack({lm::stack({cos(angle), -sin(angle)}), lm::stack({sin(angle), cos(angle)})});
    motions.push_back(matmul(turn, motions[parents[i] + 1]) + where(angle > 1, angle, 0.1));
  }
  for (std::int64_t i = q.numel() - 1; i > 0; --i) motions[parents[i] + 1] += tanh(motions[i + 1]) * motions[i + 1][0];
  return select(lm::stack(motions), 1, 1)[lm::slice(1, lm::none)];
}

std::size_t count_in(const lm::RecordedProgram& program, const std::string& part) {
  const std::string text = program.text();
  std::size_t count = 0;
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

}  // namespace

TEST_CASE("jacobian has the layout of jacfwd, in either mode") {
  using Pair = std::pair<Tensor, Tensor>;
  for (const std::int64_t outputs : {0, 1, 3, 9}) {
    int calls = 0;
    const auto f = [&](const Tensor& scale, const Pair& x) {
      ++calls;
      return lm::with_aux(Pair(sin(scale * lm::arange(outputs) * sum(x.first)), x.second * x.first[0]), scale);
    };
    const Pair x{drawn({2}), drawn({1, 1}).to(lm::float32)};
    const auto want = lm::value_and_jacfwd<1>(f)(tensor(2.0), x);
    calls = 0;
    for (const auto& got : {lm::value_and_jacobian<1>(f)(tensor(2.0), x),
                            lm::jit(lm::value_and_jacobian<1>(f, {.chunk_size = 2}))(tensor(2.0), x)})
      lm::tree_map(
          [](const Tensor& a, const Tensor& b) {
            CHECK(near(a, b, 1e-6));
            return a;
          },
          got, want);
    CHECK(calls == 2);
  }
}

TEST_CASE("jacobian takes the mode with fewer directions, and forward mode through a loop") {
  const auto is_like = [](const Function& f, const Function& mode, const Tensor& x) {
    return lm::graph_of(lm::jacobian(f), x).text() == lm::graph_of(mode, x).text();
  };
  const Function wide = [](const Tensor& x) { return sin(outer(x, x)); };
  const Function narrow = [](const Tensor& x) { return sin(cumsum(x, 0))[lm::slice(1, 4)]; };
  const Function looped = [](const Tensor& x) {
    return lm::scan([&](const Tensor& y, const Tensor&) { return std::pair(sin(y * x[3]), Tensor(y)); },
                    x[lm::slice(0, 3)], lm::zeros({50}))
        .first;
  };
  CHECK(is_like(wide, forward(wide), drawn({4})));
  CHECK(is_like(narrow, reverse(narrow), drawn({4})));
  CHECK(count_in(lm::graph_of(lm::jacobian(looped), drawn({4})), "scan") == 1);
  for (const Function& f : {wide, narrow, looped}) {
    CHECK(holds_everywhere(lm::jacobian(f), drawn({4}), lm::jacfwd(f)(drawn({4}))));
    CHECK(derivative_holds_everywhere(lm::jacobian(f), drawn({4}), lm::jacfwd(lm::jacfwd(f))(drawn({4}))));
  }
}

TEST_CASE("jacobian avoids a mode that the function refuses") {
  const auto clipped =
      lm::custom_vjp([](const Tensor& x) { return x; }, [](const Tensor& x) { return std::pair(x, x); },
                     [](const Tensor&, const Tensor& ct) { return std::tuple(clamp(ct, -0.5, 0.5)); });
  const Function spread = [&](const Tensor& x) { return clipped(x) * lm::ones({5}); };
  CHECK(holds_everywhere(lm::jacobian(spread), tensor(1.0), lm::full({5}, 0.5)));

  const Function unbounded = [](const Tensor& x) {
    return lm::while_loop([](const Tensor& s) { return s < 100; }, [](const Tensor& s) { return 2 * s; }, sum(x));
  };
  CHECK(near(lm::compile(lm::jacobian(unbounded), lm::ones({8}))(lm::ones({8}))[0], lm::full({8}, 16.0)));
}

TEST_CASE("jacobian mixes the modes for a dense row and a dense column") {
  const Function arrow = [](const Tensor& x) { return lm::cat({unsqueeze(sum(sin(x)), 0), x[0] * sqrt(x)}); };
  const Tensor x = index_put(drawn({50}), {7}, tensor(0.0));
  CHECK(holds_everywhere(lm::jacobian(arrow), x, lm::jacfwd(arrow)(x)));
  CHECK(near(lm::jit(lm::vmap(lm::jacobian(arrow)))(drawn({3, 50})), lm::vmap(lm::jacfwd(arrow))(drawn({3, 50}))));
  CHECK(count_in(lm::graph_of(lm::jacobian(arrow), x), "float64[51, 50]") == 1);
  CHECK(count_in(lm::graph_of(lm::jacobian(arrow), x), "float64[50, 50]") == 0);
}

TEST_CASE("a tree's compiled Jacobian skips directions, and keeps every entry") {
  for (const std::uint64_t seed : {1, 2}) {
    const Parents parents = limbs(seed == 1 ? 26 : 33, seed);
    const Function f = [&](const Tensor& q) {
      return tree_dynamics(q, parents, [](const Tensor& angle) { return sqrt(angle); });
    };
    const Tensor q = drawn({std::ssize(parents)});
    const Tensor at_pole = index_put(q, {-1}, tensor(0.0));
    for (const Function& jacobian : {forward(f), reverse(f)}) {
      // Few values hold all the directions.
      const lm::RecordedProgram program = lm::graph_of(jacobian, q);
      CHECK(count_in(program, ": float64[" + std::to_string(q.numel()) + ", 2") < 10);
      const auto compiled = lm::jit(jacobian);
      CHECK(near(compiled(q), jacobian(q)));
      CHECK(equal(isfinite(compiled(at_pole)), isfinite(jacobian(at_pole))));
    }
  }
}

TEST_CASE("skipped directions compose with other transforms") {
  const Parents parents = limbs(21, 3);
  const Function f = [&](const Tensor& q) { return tree_dynamics(q, parents, std::identity()); };
  const Tensor q = drawn({21});
  for (const Function& jacobian : {forward(f), reverse(f)}) {
    const Function slope = lm::grad([&](const Tensor& x) { return sum(sin(jacobian(x))); });
    CHECK(near(lm::jit(slope)(q), slope(q)));
    CHECK(near(lm::jit(lm::vmap(jacobian))(drawn({2, 21})), lm::vmap(jacobian)(drawn({2, 21}))));
  }
}
