#include <algorithm>

#include "tests/support/scalar_code.hpp"

using lm::Real;

namespace {

// A function of one Real that may branch, as a function of a tensor.
auto branching(const std::function<Real(Real)>& f, std::int64_t max_paths = 64) {
  return std::function<Tensor(const Tensor&)>(
      lm::branches([f](const Tensor& x) { return f(x).tensor(); }, {.max_paths = max_paths}));
}

using Code = std::function<Real(const Reals&)>;

Function plain(const Code& code) {
  return [code](const Tensor& x) { return code(lm::unpack(x)).tensor(); };
}

Tensor examples(std::int64_t count, std::int64_t size) {
  return 2 * lm::sin(lm::square(lm::reshape(lm::arange(count * size).to(lm::float64), {count, size})));
}

// Batched, the merged paths give the values and the gradients that each example has alone.
Verdict merges(const Function& f, std::int64_t size, const lm::BranchOptions& options = {}) {
  const Tensor x = examples(24, size);
  const auto [values, gradients] = lm::vmap(lm::value_and_grad(Function(lm::branches(f, options))))(x);
  for (std::int64_t i = 0; i < x.size(0); ++i) {
    const auto [value, gradient] = lm::value_and_grad(f)(x[i]);
    if (Verdict verdict =
            near(lm::cat({lm::unsqueeze(values[i], 0), gradients[i]}), lm::cat({lm::unsqueeze(value, 0), gradient}));
        !verdict)
      return verdict;
  }
  return {};
}

std::size_t program_size(const Function& f, std::int64_t size, const lm::BranchOptions& options = {}) {
  return lm::graph_of(Function(lm::branches(f, options)), lm::zeros({size})).size();
}

Real huber(const Real& r) { return abs(r) <= 1 ? 0.5 * r * r : abs(r) - 0.5; }

Real sum_of_losses(const Reals& x) {
  Real total = 0;
  for (const Real& r : x) total += huber(r);
  return total;
}

// It counts in C++, where lamina cannot see it.
Real mean_of_inliers(const Reals& x) {
  Real total = 0;
  int count = 0;
  for (const Real& r : x)
    if (abs(r) < 1) total += r * r, ++count;
  return count > 0 ? total / count : total;
}

constexpr lm::BranchOptions independent{.independent = true};

Real root_or_double(const Real& x) { return x > 0 ? sqrt(x) : 2 * x; }

}  // namespace

TEST_CASE("branches follows ifs, early returns and bounded loops") {
  const auto code = []<class T>(const std::vector<T>& v) -> std::vector<T> {
    T x = v[0];
    if (x < 0 && v[1] < 0) return {x * v[1], 7};
    for (int i = 0; i < 3 && x > 1; ++i) x = sqrt(x) - 0.25;
    return {x, std::max(v[1], T(0)) > 0 ? log(v[1]) : v[1] * x};
  };
  check_like_doubles(code, {{-1, -2}, {-1, 2}, {0.5, -3}, {1.2, 1}, {3, -1}, {900, 2}}, 64);
}

TEST_CASE("a path that is not taken adds no NaN") {
  const auto f = branching(root_or_double);
  const Tensor x = tensor({-1.0, 0.0, 4.0});
  const auto total = [&](const Tensor& y) { return lm::sum(lm::vmap(f)(y)); };
  CHECK(equal(lm::jit(lm::grad(total))(x), tensor({2.0, 2.0, 0.25})));
  CHECK(equal(lm::grad(lm::jit(total))(x), tensor({2.0, 2.0, 0.25})));
  const auto root_first = branching([](const Real& y) {
    const Real root = sqrt(y);
    return root > 1 ? root : y;
  });
  CHECK(equal(lm::vmap(lm::grad(root_first))(x), tensor({1.0, 1.0, 0.25})));
}

TEST_CASE("paths share their beginning, and a condition that is tested again does not fork again") {
  const auto f = branching(
      [](const Real& x) {
        Real y = erf(x);
        for (int i = 0; i < 20; ++i) y += exp(x) > 1 ? 1 : -1;
        return 1 < exp(x) ? y : -y;
      },
      2);
  CHECK(near(lm::vmap(f)(tensor({-1.0, 1.0})), tensor({20 + std::erf(1), 20 + std::erf(1)})));
  const std::string text = lm::graph_of(f, tensor(1.0)).text();
  CHECK(text.find("erf") == text.rfind("erf"));
}

TEST_CASE("where all conditions have values, the function runs once") {
  int runs = 0;
  const auto halve = branching([&](Real x) {
    ++runs;
    while (x > 1) x /= 2;
    return x;
  });
  CHECK(equal(lm::jacfwd(halve)(tensor(0x1p100)), tensor(0x1p-100)));
  CHECK(runs == 1);
  CHECK(throws<lm::TransformError>([&] { lm::jit(halve)(tensor(3.0)); }, "more than 64 paths"));
  CHECK(runs == 2);
}

TEST_CASE("too many paths is an error that names lm::where") {
  const Tensor x = tensor({0.5, 2.5});
  const auto count_below = [](int n) {
    return [n](const Real& y) {
      int count = 0;
      for (int i = 0; i < n; ++i) count += i < y ? 1 : 0;
      return Real(count);
    };
  };
  CHECK(equal(lm::vmap(branching(count_below(3), 8))(x), tensor({1.0, 3.0})));
  CHECK(throws<lm::TransformError>([&] { lm::vmap(branching(count_below(3), 7))(x); },
                                   "branches: there are more than 7"));
  CHECK(throws<lm::TransformError>([&] { lm::vmap(branching(count_below(50)))(x); }, "lm::where"));
  const auto stuck = [](Real y) {
    while (y > 5) y = +y;
    return y;
  };
  CHECK(throws<lm::TransformError>([&] { lm::vmap(branching(stuck))(x); }, "lm::while_loop"));
  const auto halve = [](Real y) {
    while (y > 1) y /= 2;
    return y.tensor();
  };
  CHECK(throws<lm::TransformError>([&] { lm::jit(lm::branches([&](const Tensor& y) { return halve(y); }))(x[0]); },
                                   "forks more than 4096 times"));
  CHECK(throws<lm::ValueError>([&] { branching(stuck, 0)(x[0]); }, "max_paths must be at least 1"));
}

TEST_CASE("a check or an exception counts only on the path that is taken") {
  const auto f = branching([](const Real& x) {
    if (x < 0) throw std::domain_error("x is negative");
    if (x < 10) return Real(tensor({5.0, 6.0})[x.tensor().to(lm::int64)]);
    lm::check(x.tensor() > 20, "x is in the gap");
    return x;
  });
  CHECK(equal(lm::vmap(f)(tensor({1.0, 30.0})), tensor({6.0, 30.0})));
  CHECK(equal(lm::jit(lm::vmap(lm::grad(f)))(tensor({1.0, 30.0})), tensor({0.0, 1.0})));
  CHECK(message_of<lm::ValueError>([&] { lm::jit(f)(tensor(-1.0)); }) == "x is negative");
  CHECK(message_of<lm::ValueError>([&] { lm::vmap(f)(tensor({1.0, 15.0})); }) == "x is in the gap");
  CHECK(message_of<lm::IndexError>([&] { lm::vmap(f)(tensor({30.0, 3.0})); }) ==
        message_of<lm::IndexError>([&] { f(tensor(3.0)); }));
  const auto always = branching([](const Real& x) -> Real { throw std::range_error(x > 0 ? "above" : "below"); });
  CHECK(message_of<std::range_error>([&] { lm::jit(always)(tensor(1.0)); }) == "above");
}

TEST_CASE("branches nests with itself, derivatives, loops and custom rules") {
  const Tensor x = tensor({-2.0, 4.0});
  const auto plain = [](const Tensor& y) { return root_or_double(y).tensor(); };
  CHECK(equal(lm::vmap(lm::branches(lm::grad(plain)))(x), tensor({2.0, 0.25})));

  const auto inner = branching(root_or_double, 2);
  const auto outer = branching([&](const Real& y) { return Real(inner(inner(y.tensor()))) > 0 ? y : -y; }, 2);
  CHECK(equal(lm::jit(lm::vmap(outer))(x), tensor({2.0, 4.0})));

  const auto step = [&](const Tensor& carry, const Tensor&) { return std::pair{inner(carry), lm::none}; };
  const auto twice = [&](const Tensor& y) { return lm::scan(step, y, 2).first; };
  CHECK(equal(lm::jit(lm::vmap(twice))(tensor({-2.0, 16.0})), tensor({-8.0, 2.0})));

  const auto rule = [](const auto& primals, const auto& tangents) {
    return std::pair{std::get<0>(primals), 5 * std::get<0>(tangents)};
  };
  const auto steep = lm::custom_jvp([](const Tensor& y) { return y; }, rule);
  const auto custom = branching([&](const Real& y) { return root_or_double(steep(y.tensor())); }, 2);
  CHECK(equal(lm::vmap(lm::grad(custom))(x), tensor({10.0, 1.25})));
}

TEST_CASE("a branch that cannot be followed says what to do") {
  const Tensor x = tensor({-2.0, 4.0});
  const auto plain = [](const Tensor& y) { return root_or_double(y).tensor(); };
  CHECK(throws<lm::TransformError>([&] { lm::vmap(plain)(x); }, "batched by vmap; wrap the function"));
  CHECK(throws<lm::TransformError>([&] { lm::jit(plain)(x[0]); }, "in lm::branches, or use lm::where"));
  CHECK(throws<lm::TransformError>([&] { lm::jit(lm::branches(lm::vmap(plain)))(x); }, "batched by vmap"));

  const auto shapes = [](const Tensor& y) { return Real(y) > 0 ? y : lm::stack({y, y}); };
  CHECK(throws<lm::TransformError>([&] { lm::vmap(lm::branches(shapes))(x); }, "float64[] on one path and float64[2]"));
  const auto flags = [](const Tensor& y) { return std::pair<Tensor, bool>(y, Real(y) > 0); };
  CHECK(throws<lm::TransformError>([&] { lm::jit(lm::branches(flags))(x[0]); }, "return that value as a tensor"));
  int runs = 0;
  const auto impure = branching([&](const Real& y) { return runs++ == 0 && y > 0 ? y : -y; });
  CHECK(throws<lm::TransformError>([&] { lm::vmap(impure)(x); }, "must be pure"));
}

TEST_CASE("a result that is a constant on one path takes the dtype that it has on another") {
  for (const auto& ramp :
       {branching([](const Real& y) { return y < 0 ? 1 : y; }), branching([](const Real& y) { return y > 0 ? y : 1; })})
    CHECK(equal(lm::vmap(ramp)(tensor({-1.0F, 2.0F})), tensor({1.0F, 2.0F})));
}

TEST_CASE("paths rejoin, so the program grows with the branches and not with the paths") {
  const Code weighted = [](const Reals& x) {
    Real total = 0;
    for (double weight = 1; const Real& r : x) weight *= 3, total += r > 0 ? weight : 0;
    return total * x[0];
  };
  const Code largest = [](const Reals& x) {
    return sin(*std::ranges::max_element(x, [](const Real& a, const Real& b) -> bool { return a < b; }));
  };
  const Code checked = [](const Reals& x) {
    Real total = 0;
    for (const Real& r : x) total += huber(r), lm::check((total < 100).tensor(), "the loss is too large");
    return total;
  };
  for (const Code& code : {Code(sum_of_losses), Code(mean_of_inliers), weighted, checked}) {
    CHECK(merges(plain(code), 6));
    CHECK(program_size(plain(code), 10) < 3 * program_size(plain(code), 5));
  }
  CHECK(merges(plain(largest), 5));
  CHECK(program_size(plain(sum_of_losses), 10) < 120);
}

TEST_CASE("C++ state that ties branches together never makes a merge wrong") {
  const Code flags = [](const Reals& x) {
    const bool first = x[0] > 0;
    const Real between = huber(x[1]);
    const bool second = x[2] > 0;
    return first != second ? between * x[0] : between + x[2];
  };
  const Code listed = [](const Reals& x) {
    Reals kept;
    std::ranges::copy_if(x, std::back_inserter(kept), [](const Real& r) -> bool { return r > 0; });
    return kept.size() < 2 ? x[0] : kept[0] / (1 + kept[1]);
  };
  CHECK(merges(plain(flags), 3));
  CHECK(merges(plain(listed), 4));
}

TEST_CASE("independent branches need no walk of every path") {
  const Code skipping = [](const Reals& x) {
    Real total = 0;
    Real count = 0;
    for (const Real& r : x) {
      if (abs(r) > 1) continue;
      total += r * r, count += 1;
    }
    return count > 0 ? total / count : total;
  };
  const Code clamped = [](const Reals& x) {
    Real state = 0;
    for (const Real& r : x) {
      state = state + r;
      if (state > 1) state = 1;
      else if (state < -1 && r < 0) state = sin(state);
    }
    return state;
  };
  const Code stopping = [](const Reals& x) {
    Real total = 0;
    for (const Real& r : x) {
      const Real loss = huber(r);
      if (total > 12) return -total;
      if (loss > 5) throw std::range_error("no example gets here");
      total += std::max(loss, r);
    }
    return total;
  };
  const Code tabled = [](const Reals& x) {
    Real total = 0;
    for (std::size_t i = 1; i < x.size(); ++i) {
      Real weight = 1;
      if (x[i] > 0) weight = x[i - 1] > 0 ? 1 : 2;
      else weight = x[i - 1] > 1 ? 1 : 3;
      total += weight * x[i];
    }
    return total;
  };
  for (const Code& code : {Code(sum_of_losses), skipping, clamped, stopping, tabled}) {
    CHECK(merges(plain(code), 30, independent));
    CHECK(program_size(plain(code), 30, independent) < 4 * program_size(plain(code), 10, independent));
  }
  const Function on_tensors = [](const Tensor& x) {
    Tensor total = tensor({0.0, 0.0});
    for (std::int64_t i = 0; i < x.numel(); ++i)
      if (Real(x[i]) > 0) total = total + x[i] * tensor({1.0, 2.0});
    return lm::sum(total * total);
  };
  CHECK(merges(on_tensors, 24, independent));
}

TEST_CASE("branches that are not independent are merged rightly or refused") {
  CHECK(merges(plain(mean_of_inliers), 4, independent));
  // Neither the first path nor one turn from it shows the tie.
  const Code tied = [](const Reals& x) {
    int run = 0;
    Real total = 0;
    for (const Real& r : x) {
      const bool is_positive = r > 0;
      run = run % 4 == 3 ? 3 : run + (is_positive == (run % 2 == 1) ? 1 : 0);
      total += r;
    }
    return run == 3 ? total : 2 * total;
  };
  CHECK(throws<lm::TransformError>([&] { program_size(plain(tied), 3, independent); }, "were said to be independent"));
}

TEST_CASE("a condition whose value is known does not fork") {
  int runs = 0;
  const auto step = [&](const Tensor& pose, const Tensor& delta) {
    ++runs;
    Real moved = pose;
    for (std::int64_t i = 0; i < 7; ++i) moved += lm::unpack(delta)[i] * Real(delta[i]) < 1e-9 ? Real(delta[i]) : 0;
    return (moved * moved + (Real(lm::sum(delta)) == 0 ? 0 : 1)).tensor();
  };
  const auto tangent = [&](const Tensor& pose) { return lm::jacfwd<1>(lm::branches(step))(pose, lm::zeros({7})); };
  CHECK(equal(lm::jit(tangent)(tensor(3.0)), lm::full({7}, 6.0)));
  CHECK(runs == 1);
}

TEST_CASE("a static Real may be initialised on any path") {
  for (const bool is_independent : {false, true}) {
    const auto code = [&]<int>(const Reals& x) {
      const auto scaled = [](const Real& r) {
        static const Real third = Real(1) / 3;
        return third * r;
      };
      return (x[0] > 0 ? x[0] : scaled(x[0])) + huber(x[1]);
    };
    const Code fresh = [&](const Reals& x) { return is_independent ? code.operator()<0>(x) : code.operator()<1>(x); };
    CHECK(merges(plain(fresh), 2, {.independent = is_independent}));
  }
}

TEST_CASE("a side with a loop or an external call runs only for the examples that take it") {
  int calls = 0;
  const auto counted = lm::external([&](const Tensor& y) { return ++calls, y; }, tensor(0.0));
  const auto f = branching([&](const Real& x) -> Real {
    if (x < 0) return Real(counted(x.tensor())) + 1;
    return lm::while_loop([](const Tensor& y) { return y != 0; }, [](const Tensor& y) { return y - 1; }, x.tensor());
  });
  CHECK(equal(lm::jit(lm::vmap(f))(tensor({-2.0, 3.0, 5.0})), tensor({-1.0, 0.0, 0.0})));
  CHECK(calls == 1);
}
