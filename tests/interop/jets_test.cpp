// Random scalar programs with branches, loops and C++ state, on Reals and on Ceres's Jets.
#include <ceres/jet.h>

#include <random>

#include "tests/support/scalar_code.hpp"

namespace {

constexpr int variables = 4;
using Jet = ceres::Jet<double, variables>;

enum class Kind : std::uint8_t {
  Compute,
  Copy,
  SetConstant,
  If,
  IfBoth,
  Loop,
  Break,
  Return,
  Count,
  UseCount,
  Flag,
  IfFlags
};

struct Statement {
  Kind kind;
  int function, to, a, b;
  double constant;
  std::vector<Statement> first, second;
};
using Block = std::vector<Statement>;

class Generator {
 public:
  Generator(unsigned seed, bool has_state) : random_(seed), last_kind_(has_state ? Kind::IfFlags : Kind::Return) {}

  Block block(int statements, int repeats = 1) {
    Block list;
    for (; statements > 0; --statements) {
      Kind kind = below(3) == 0 ? Kind::Compute : static_cast<Kind>(below(static_cast<int>(last_kind_) + 1));
      const bool forks = (kind >= Kind::If && kind <= Kind::Return) || kind == Kind::Flag || kind == Kind::IfFlags;
      if (forks) forks_left_ -= repeats * (kind == Kind::IfBoth ? 2 : 1);
      if (forks && forks_left_ < 0) kind = Kind::Compute;
      Statement next{kind, below(7), below(variables), below(variables), below(variables), 0.37 * below(5) - 0.61,
                     {},   {}};
      if (kind == Kind::If || kind == Kind::IfBoth || kind == Kind::IfFlags)
        next.first = block(below(3), repeats), next.second = block(below(3), repeats);
      if (kind == Kind::Loop) next.first = block(1 + below(3), 2 * repeats);
      list.push_back(std::move(next));
    }
    return list;
  }

 private:
  int below(int count) { return static_cast<int>(random_() % count); }

  std::mt19937 random_;
  Kind last_kind_;
  int forks_left_ = 9;
};

template <class T>
class Machine {
 public:
  std::vector<T> run(const Block& program, std::vector<T> x) {
    v_ = std::move(x);
    perform(program);
    return {v_[0] + v_[1], v_[2] * v_[3]};
  }

 private:
  enum class Exit : std::uint8_t { None, Break, Return };

  // The root and the logarithm have no value on the sides that are not taken.
  static T compute(int function, const T& a, const T& b, double constant) {
    switch (function) {
      case 0: return a + b * constant;
      case 1: return sin(a - b);
      case 2: return a * b / (1.0 + b * b);
      case 3: return atan(a) * constant + 0.3;
      case 4: return exp(-a * a) - b;
      case 5: return 0.5 * a + 0.25;
      default: return cos(a) * b;
    }
  }
  bool test(const Statement& s) const { return v_[s.a] + 0.3 * v_[s.b] > T(s.constant); }

  Exit perform(const Block& block) {
    for (const Statement& s : block)
      if (const Exit exit = perform(s); exit != Exit::None) return exit;
    return Exit::None;
  }

  Exit perform(const Statement& s) {
    switch (s.kind) {
      case Kind::Compute: v_[s.to] = compute(s.function, v_[s.a], v_[s.b], s.constant); break;
      case Kind::Copy: v_[s.to] = v_[s.a]; break;
      case Kind::SetConstant: v_[s.to] = T(s.constant + 0.013); break;
      case Kind::If: {
        const T margin = v_[s.a] - s.constant;
        if (margin > T(0.0)) v_[s.to] = s.function % 2 == 0 ? sqrt(margin) : v_[s.to];
        else if (s.function == 1) v_[s.to] = log(1.0 - margin);
        return perform(test(s) ? s.first : s.second);
      }
      case Kind::IfBoth: return perform(test(s) && v_[s.to] < T(0.21) ? s.first : s.second);
      case Kind::Loop:
        for (int i = 0; i < 2; ++i)
          if (const Exit exit = perform(s.first); exit != Exit::None) return exit == Exit::Break ? Exit::None : exit;
        break;
      case Kind::Break: return test(s) ? Exit::Break : Exit::None;
      case Kind::Return: return test(s) ? Exit::None : Exit::Return;
      case Kind::Count: ++count_; break;
      case Kind::UseCount: v_[(s.to + count_) % variables] *= T(0.5 + 0.1 * count_); break;
      case Kind::Flag: flags_.at(s.to % 2) = test(s); break;
      case Kind::IfFlags: return perform(flags_[0] != flags_[1] ? s.first : s.second);
    }
    return Exit::None;
  }

  std::vector<T> v_;
  int count_ = 0;
  std::array<bool, 2> flags_{};
};

Tensor points() {
  return 1.5 * lm::sin(1 + lm::square(lm::reshape(lm::arange(48 * variables).to(lm::float64), {48, variables})));
}

// For each example and result: the value, and then the gradient.
Tensor by_jets(const Block& program, const Tensor& examples) {
  Doubles numbers;
  for (const Tensor& example : lm::unbind(examples)) {
    std::vector<Jet> x;
    for (const double value : example.to_vector<double>()) x.emplace_back(value, static_cast<int>(x.size()));
    for (const Jet& y : Machine<Jet>().run(program, x)) {
      numbers.push_back(y.a);
      numbers.insert(numbers.end(), y.v.begin(), y.v.end());
    }
  }
  return tensor(numbers, {examples.size(0), 2, 1 + variables});
}

Function by_reals(const Block& program, const lm::BranchOptions& options, bool is_forward) {
  const Function f = lm::branches(
      [&program](const Tensor& x) { return lm::pack(Machine<lm::Real>().run(program, lm::unpack(x))); }, options);
  return [=](const Tensor& x) {
    const auto [value, jacobian] = is_forward ? lm::value_and_jacfwd(f)(x) : lm::value_and_jacrev(f)(x);
    return lm::cat({lm::unsqueeze(value, 1), jacobian}, 1);
  };
}

}  // namespace

// LAMINA_PROGRAMS sets their number.
TEST_CASE("random scalar programs agree with Jets") {
  const char* const chosen = std::getenv("LAMINA_PROGRAMS");
  const unsigned count = chosen != nullptr ? std::stoul(chosen) : 40;
  const Tensor examples = points();
  for (unsigned seed = 0; seed < count; ++seed) {
    INFO("seed " << seed);
    const bool has_state = seed % 2 == 0;
    const Block program = Generator(seed, has_state).block(10);
    const Tensor want = by_jets(program, examples);
    const Function merged = by_reals(program, {}, seed % 3 == 0);
    CHECK(near(merged(examples[0]), want[0]));
    CHECK(near(lm::vmap(merged)(examples), want));
    if (seed % 7 == 0) CHECK(near(lm::jit(Function(lm::vmap(merged)))(examples), want));
    if (!has_state) CHECK(near(lm::vmap(by_reals(program, {.independent = true}, seed % 3 == 1))(examples), want));
  }
}

TEST_CASE("a condition that only one side of a fork knows is probed both ways") {
  for (const unsigned seed : {45, 2415, 3751, 13975}) {
    const Block program = Generator(seed, false).block(10);
    CHECK(near(lm::vmap(by_reals(program, {.independent = true}, false))(points()), by_jets(program, points())));
  }
}
