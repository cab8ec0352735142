// Random nests of control flow equal the plain C++ loop or `if`, under every ordering of up to three transforms.
#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <stdexcept>

#include "tests/laws/property.hpp"
#include "tests/support/testing.hpp"

using lamina::testing::choose;

namespace {

// A program runs with lamina's control flow, vmap and jit, or with what they stand for.
enum class Way : bool { Lamina, Plain };

// Every floating tensor is a vector of two.
struct State {
  Tensor u;
  std::pair<Tensor, Tensor> v_and_count;
  LAMINA_FIELDS(u, v_and_count)

  const Tensor& v() const { return v_and_count.first; }
  const Tensor& count() const { return v_and_count.second; }
  State with_u(const Tensor& other) const { return {other, v_and_count}; }
};

// The tensors that a block may capture: the program's arguments, a constant, and one from each block around it.
using Scope = std::vector<Tensor>;

Scope extended(Scope scope, const Tensor& more) {
  scope.push_back(more);
  return scope;
}

struct Block {
  std::string text;
  std::function<State(Way, const State&, const Scope&)> run;
};

// These three have rules that differ from the true derivative, so that a lost rule shows.
Tensor with_jvp_rule(const Tensor& x) {
  const auto rule = [](const auto& primals, const auto& tangents) {
    return std::pair{with_jvp_rule(std::get<0>(primals)), 2 * cos(std::get<0>(primals)) * std::get<0>(tangents)};
  };
  return lm::custom_jvp([](const Tensor& y) { return sin(y); }, rule)(x);
}

Tensor with_vjp_rule(const Tensor& x, const Tensor& y) {
  const auto forward = [](const Tensor& a, const Tensor& b) { return std::pair{with_vjp_rule(a, b), a * b}; };
  const auto backward = [](const Tensor& saved, const Tensor& ct) { return std::tuple{ct * cos(saved), flip(ct, 0)}; };
  return lm::custom_vjp([](const Tensor& a, const Tensor& b) { return sin(a + b); }, forward, backward)(x, y);
}

Tensor foreign(const Tensor& x) {
  const auto code = [](const Tensor& y) { return tensor({std::sin(y[1].item<double>()), 0.5}); };
  const auto rule = [](const auto& primals, const auto& tangents) {
    return std::pair{foreign(std::get<0>(primals)), sin(std::get<0>(primals)) * std::get<0>(tangents)};
  };
  return lm::custom_jvp(lm::external(code, x), rule)(x);
}

// The root of x = p + sin(x) / 100.
Tensor fixed_point(const Tensor& p) {
  const auto residual = [](const Tensor& x, const Tensor& q) { return q + sin(x) / 100 - x; };
  const auto solve = [&](const Tensor& guess, const Tensor& q) {
    return lm::while_loop([&](const Tensor& x) { return any(abs(residual(x, q)) > 1e-14); },
                          [&](const Tensor& x) { return x + residual(x, q); }, guess);
  };
  return lm::custom_root(residual, solve)(lm::zeros({2}), tanh(p));
}

// `c` is a captured tensor.
const std::array<std::pair<const char*, State (*)(const State&, const Tensor& c)>, 9> statements{{
    {"mix", [](const State& s, const Tensor& c) { return s.with_u(sin(s.u * c) + s.v() / 2); }},
    {"shift", [](const State& s, const Tensor& c) { return State{s.v(), {c, s.count()}}; }},
    {"reset", [](const State& s, const Tensor&) { return State{tensor({0.3, -0.8}), {s.u, s.count()}}; }},
    {"index", [](const State& s, const Tensor& c) { return State{s.u * c[s.count() % 2], {s.v(), s.count() + 1}}; }},
    {"where", [](const State& s, const Tensor& c) { return s.with_u(where(s.u > 0.123, sqrt(s.u), c)); }},
    {"custom_jvp", [](const State& s, const Tensor& c) { return s.with_u(with_jvp_rule(s.u) * c); }},
    {"custom_vjp", [](const State& s, const Tensor& c) { return s.with_u(with_vjp_rule(s.u, c)); }},
    {"external", [](const State& s, const Tensor& c) { return s.with_u(foreign(s.u + c)); }},
    {"custom_root", [](const State& s, const Tensor& c) { return s.with_u(fixed_point(s.u) + c); }},
}};

enum class Kind : std::uint8_t { Statement, Sequence, Cond, Scan, While, Checkpoint };

class Generator {
 public:
  explicit Generator(bool reverse_mode) : reverse_mode_(reverse_mode) {}

  Block block(Kind kind, int depth) const {
    const auto pick = static_cast<std::size_t>(choose(4));  // Which tensor is captured, counting from the last.
    const Capture capture = [pick](const Scope& scope) { return scope[scope.size() - 1 - pick % scope.size()]; };
    Block made;
    switch (kind) {
      case Kind::Statement: made = statement(capture); break;
      case Kind::Sequence: made = sequence(inner(depth), depth); break;
      case Kind::Cond: made = branch(capture, inner(depth), depth); break;
      case Kind::Scan: made = scan(capture, inner(depth)); break;
      case Kind::While: made = loop(capture, inner(depth)); break;
      case Kind::Checkpoint: made = checkpoint(inner(depth)); break;
    }
    made.text += "@" + std::to_string(pick);
    return made;
  }

 private:
  using Capture = std::function<Tensor(const Scope&)>;

  Block inner(int depth) const { return block(depth > 1 ? static_cast<Kind>(choose(6)) : Kind::Statement, depth - 1); }

  static Block statement(const Capture& capture) {
    const auto [name, chosen] = statements[choose(statements.size())];
    return {name, [=, apply = chosen](Way, const State& s, const Scope& scope) { return apply(s, capture(scope)); }};
  }

  Block sequence(const Block& first, int depth) const {
    const Block second = inner(depth);
    return {"(" + first.text + "; " + second.text + ")", [=](Way way, const State& s, const Scope& scope) {
              return second.run(way, first.run(way, s, scope), extended(scope, s.u));
            }};
  }

  // The first branch fails a check, and gives NaN, for any example that should not be in it.
  Block branch(const Capture& capture, const Block& first, int depth) const {
    const Block second = inner(depth);
    return {"cond(" + first.text + ", " + second.text + ")", [=](Way way, const State& s, const Scope& scope) {
              const Tensor gate = capture(scope)[0];
              const auto if_true = [&](const State& operand) {
                lm::check(gate > 0, "the branch was not taken");
                return first.run(way, operand.with_u(operand.u * sqrt(gate)), scope);
              };
              const auto if_false = [&](const State& operand) { return second.run(way, operand, scope); };
              if (way == Way::Lamina) return lm::cond(gate > 0.123, if_true, if_false, s);
              return gate > 0.123 ? if_true(s) : if_false(s);
            }};
  }

  static Block scan(const Capture& capture, const Block& body) {
    const std::int64_t length = std::array{2, 0, 1, 3}[choose(4)];
    const bool counts = choose(2) == 1;
    const lm::ScanOptions options{.reverse = choose(2) == 1};
    return {(options.reverse ? "reverse scan" : "scan") + std::to_string(length) + (counts ? " counted(" : "(") +
                body.text + ")",
            [=](Way way, const State& init, const Scope& scope) {
              const Tensor xs = cos(outer(lm::arange(1.0, 1.0 + static_cast<double>(length)), capture(scope)));
              const auto step = [&](const State& s, const Tensor& x) {
                const Tensor row = counts ? cos(capture(scope) * (x + 1)) : x;
                return std::pair{body.run(way, s, extended(scope, row)), s.u * row};
              };
              std::pair result{init, lm::zeros({0, 2})};
              if (way == Way::Lamina)
                result = counts ? lm::scan(step, init, length, options) : lm::scan(step, init, xs, options);
              for (std::int64_t taken = 0; way == Way::Plain && taken < length; ++taken) {
                const std::int64_t i = options.reverse ? length - 1 - taken : taken;
                const auto [carry, y] = step(result.first, counts ? tensor(i) : xs[i]);
                const Tensor row = unsqueeze(y, 0);
                result = {carry, options.reverse ? lm::cat({row, result.second}) : lm::cat({result.second, row})};
              }
              return result.first.with_u(result.first.u + sum(result.second * xs, 0) / 2);
            }};
  }

  // It takes from 0 to 3 steps. A step too many fails a check.
  Block loop(const Capture& capture, const Block& body) const {
    const bool follows_carry = choose(2) == 1;
    // Reverse mode has one way for a low bound, and another for a high one or none. An external call needs a low one.
    const bool needs_bound = reverse_mode_ && body.text.find("external") != std::string::npos;
    const auto bound = std::array<std::optional<std::int64_t>, 4>{3, 3, lm::none, 100}[needs_bound ? 0 : choose(4)];
    return {(bound ? "bound " + std::to_string(*bound) + " " : "") + (follows_carry ? "adaptive " : "") + "while(" +
                body.text + ")",
            [=](Way way, const State& init, const Scope& scope) {
              using Carry = std::pair<State, Tensor>;
              const auto test = [&](const Carry& c) {
                const Tensor gate = follows_carry ? c.first.u : capture(scope);
                return c.second < 2 * (gate[0] > -0.321) + (gate[1] > 0.123);
              };
              const auto step = [&](const Carry& c) {
                lm::check(test(c), "the step was not taken");
                return Carry{body.run(way, c.first, scope), c.second + 1};
              };
              Carry carry{init, tensor(0)};
              if (way == Way::Lamina) return lm::while_loop(test, step, carry, {bound}).first;
              while (test(carry)) carry = step(carry);
              return carry.first;
            }};
  }

  static Block checkpoint(const Block& body) {
    return {"checkpoint(" + body.text + ")", [=](Way way, const State& s, const Scope& scope) {
              const auto f = [&](const State& argument) { return body.run(way, argument, scope); };
              return way == Way::Lamina ? lm::checkpoint(f)(s) : f(s);
            }};
  }

  bool reverse_mode_;
};

// A transform turns a function of two vectors into another. It acts on the `chosen` ones, and captures the rest.
using Vectors = std::vector<Tensor>;
using Program = std::function<Tensor(const Vectors&)>;
using Transform = std::function<Tensor(const Program& f, const Vectors& chosen)>;

Tensor by_grad(const Program& f, const Vectors& x) {
  const Vectors slopes = lm::grad([&](const Vectors& at) { return dot(f(at), tensor({0.7, -0.4})); })(x);
  return slopes.front() + slopes.back() / 3;
}

Tensor by_jvp(const Program& f, const Vectors& x) {
  const auto [value, tangent] = lm::jvp(f, x, lm::tree_map([](const Tensor& t) { return cos(t); }, x));
  return tangent + value / 3;
}

Tensor three_examples(const Tensor& x) { return lm::stack({x, -x, 0.5 - flip(x, 0)}, 1); }

Tensor by_vmap(const Program& f, const Vectors& x) {
  return matmul(tensor({0.5, -0.3, 0.8}), lm::vmap(f, {.in_dims = 1})(lm::tree_map(three_examples, x)));
}

Tensor by_loop(const Program& f, const Vectors& x) {
  Vectors results;
  for (const int i : {0, 1, 2})
    results.push_back(f(lm::tree_map([&](const Tensor& t) { return select(three_examples(t), 1, i); }, x)));
  return matmul(tensor({0.5, -0.3, 0.8}), lm::stack(results));
}

Tensor by_jit(const Program& f, const Vectors& x) { return lm::jit(f)(x); }

Program transformed(const Program& f, std::string_view name, std::int64_t captured, Way way) {
  if (name == "jit" && way == Way::Plain) return f;
  if (name == "jit" && captured == 2) return lm::jit(f);  // This one keeps its recording for the next call.
  const std::map<std::string_view, Transform> transforms{
      {"grad", by_grad}, {"jvp", by_jvp}, {"vmap", way == Way::Lamina ? by_vmap : by_loop}, {"jit", by_jit}};
  return [=, transform = transforms.at(name)](const Vectors& x) {
    if (captured == 2) return transform(f, x);
    const auto of_one = [&](const Vectors& y) { return captured == 0 ? f({x[0], y[0]}) : f({y[0], x[1]}); };
    return transform(of_one, {x[1 - captured]});
  };
}

using Ordering = std::vector<std::string_view>;  // The innermost first.

std::vector<Ordering> orderings() {
  std::vector<Ordering> all(1);
  for (std::size_t i = 0; all[i].size() < 3; ++i) {
    for (const std::string_view name : {"grad", "jvp", "vmap", "jit"}) {
      all.push_back(all[i]);
      all.back().push_back(name);
    }
  }
  return all;
}

void equals_plain_code(Kind kind, const Ordering& ordering) {
  const Block block = Generator(std::ranges::count(ordering, "grad") > 0).block(kind, choose(2) == 0 ? 2 : 3);
  const auto program = [&](Way way) -> Program {
    return [&block, way](const Vectors& x) {
      const Tensor constant = tensor({0.6, -0.9});
      const State end = block.run(way, {x[0], {constant, tensor(0)}}, {constant, x[0], x[1]});
      return end.u * end.v() + end.u + end.count();
    };
  };
  Program got = program(Way::Lamina);
  Program want = program(Way::Plain);
  std::string text = block.text;
  for (const std::string_view name : ordering) {
    const std::int64_t captured = 2 - choose(3);  // An argument's position, or 2 for neither.
    got = transformed(got, name, captured, Way::Lamina);
    want = transformed(want, name, captured, Way::Plain);
    text.append(" | ").append(name).append(captured == 2 ? "" : " capturing " + std::to_string(captured));
  }

  const Tensor points = lm::random::uniform(lm::random::key(choose(1000)), {2, 2, 2}) * 2 - 1;
  for (const Tensor& point : unbind(points)) {
    Verdict verdict;
    try {
      const Tensor wanted = want(unbind(point));
      verdict = all(isfinite(wanted)) ? near(got(unbind(point)), wanted, 1e-8, 1e-9) : Verdict{"it is not finite"};
    } catch (const lm::Error& error) {
      verdict = {error.what()};
    }
    if (!verdict) throw std::runtime_error(text + "\nat " + to_string(point) + "\n" + verdict.problem);
  }
}

void try_every_ordering(const std::string& op, Kind kind) {
  const std::vector<Ordering> all = orderings();
  REQUIRE(all.size() == 1 + 4 + 16 + 64);
  for (const Ordering& ordering : all) {
    std::string name = op;
    for (const std::string_view transform : ordering) name.append(" | ").append(transform);
    const auto failure = lamina::testing::falsify(name, 3, [&] { equals_plain_code(kind, ordering); });
    if (failure) FAIL(*failure);
  }
}

}  // namespace

TEST_CASE("cond equals if") { try_every_ordering("cond", Kind::Cond); }
TEST_CASE("scan equals a for loop") { try_every_ordering("scan", Kind::Scan); }
TEST_CASE("while_loop equals a while loop") { try_every_ordering("while_loop", Kind::While); }
TEST_CASE("checkpoint equals a call") { try_every_ordering("checkpoint", Kind::Checkpoint); }
