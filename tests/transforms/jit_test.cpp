#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <span>
#include <sstream>
#include <thread>

#include "lamina/real.hpp"
#include "src/dispatch/bind.hpp"
#include "src/dispatch/layer.hpp"
#include "src/dispatch/runner.hpp"
#include "src/graph/graph.hpp"
#include "tests/support/derivatives.hpp"

namespace {

struct Layer {
  Tensor weight;
  std::optional<Tensor> bias;
  int power;
  LAMINA_FIELDS(weight, bias, power)
};

struct UsersError : std::exception {};

Tensor twice(const Tensor& x) { return 2 * x; }

// A layer outside all transforms, which notes what they leave to be run.
class Spy final : public lm::detail::Layer {
 public:
  Spy(const Function& f, const Tensor& x) : Layer("spy") { result = value_of(f(Spied::make(*this, x))); }

  lm::detail::TensorList process(const lm::detail::Primitive& primitive, const lm::detail::Inputs& inputs) override {
    if (const auto* call = std::get_if<lm::detail::ClosedCall>(&primitive)) {
      calls.push_back(call->runner);
      products += std::ranges::count_if(call->body->nodes, lm::detail::is_one_of<lm::detail::MatMul>,
                                        &lm::detail::Node::primitive);
    }
    if (std::holds_alternative<lm::detail::Unary>(primitive) || std::holds_alternative<lm::detail::Binary>(primitive))
      ++elementwise_ops;
    lm::detail::TensorList values;
    for (const Tensor& input : inputs) values.push_back(value_of(input));
    lm::detail::TensorList results = lm::detail::bind_all(primitive, values);
    for (Tensor& each : results) each = Spied::make(*this, each);
    return results;
  }

  Tensor result;
  std::vector<std::shared_ptr<const lm::detail::Runner>> calls;
  int elementwise_ops = 0;
  std::int64_t products = 0;  // In the calls.

 private:
  struct Spied final : lm::detail::TracerOf<Spied> {
    Spied(const Layer& layer, const Tensor& x) : TracerOf(layer, x.shape(), x.dtype(), x.device()), value(x) {}
    Tensor value;
  };

  Tensor value_of(const Tensor& x) const { return own<Spied>(x) != nullptr ? own<Spied>(x)->value : x; }
};

bool has_compiler() { return !Spy(lm::jit(twice), tensor(1.0)).calls.empty(); }

}  // namespace

TEST_CASE("jit records once for each shape and dtype, and copies share the cache") {
  int traces = 0;
  const auto f = lm::jit([&](const Tensor& x) { return ++traces, sum(x * x); });
  CHECK(equal(f(tensor({1.0, 2.0})), tensor(5.0)));
  CHECK(equal(Function(f)(tensor({3.0, 4.0})), tensor(25.0)));
  CHECK(equal(f(flip(tensor({1.0, 3.0}), 0)), tensor(10.0)));
  CHECK(traces == 1);
  CHECK(equal(f(tensor({1.0F, 2.0F})), tensor(5.0F)));
  CHECK(equal(f(tensor({{1.0, 2.0}})), tensor(5.0)));
  CHECK(equal(f(lm::zeros({0})), tensor(0.0)));
  CHECK(f.compilations() == 4);
  CHECK(traces == 4);
  CHECK(lm::jit(twice).compilations() == 0);
}

TEST_CASE("the cache is keyed on structure and on values that are not tensors") {
  const auto f = lm::jit([](const Layer& layer, const std::map<std::string, Tensor>& terms, std::string_view name) {
    return std::pair{pow(layer.weight, layer.power) + layer.bias.value_or(tensor(0.0)) + terms.begin()->second,
                     terms.begin()->first + std::string(name)};
  });
  const Tensor two = tensor(2.0);
  const std::map<std::string, Tensor> a{{"a", two}};
  std::string name = "x";
  const auto gives = [&](const Layer& layer, const auto& terms, double value, std::string_view text) {
    const auto [got, its_text] = f(layer, terms, std::string_view(name));
    return equal(got, tensor(value)) && its_text == text;
  };
  CHECK(gives({two, lm::none, 2}, a, 6, "ax"));
  CHECK(gives({two, lm::none, 3}, a, 10, "ax"));
  CHECK(gives({two, two, 3}, a, 12, "ax"));
  CHECK(gives({two, two, 3}, std::map<std::string, Tensor>{{"b", two}}, 12, "bx"));
  name[0] = 'y';
  CHECK(gives({two, two, 3}, a, 12, "ay"));
  CHECK(gives({tensor(3.0), two, 3}, a, 31, "ay"));
  CHECK(f.compilations() == 5);

  const auto nested = lm::jit([](const std::vector<std::vector<Tensor>>& rows) { return rows[0].size(); });
  CHECK(nested(std::vector<std::vector<Tensor>>{{two, two}, {}}) == 2);
  CHECK(nested(std::vector<std::vector<Tensor>>{{two}, {two}}) == 1);
}

TEST_CASE("one text in two C++ types does not share a recording") {
  const auto f =
      lm::jit([](const Tensor& x, const auto& label) { return std::pair{x, std::decay_t<decltype(label)>(label)}; });
  CHECK(std::string_view(f(tensor(1.0), "label").second) == "label");
  CHECK(f(tensor(1.0), std::string("label")).second == "label");
}

TEST_CASE("a constant is fixed in its recording") {
  const auto f = lm::jit([](const Tensor& x, double divisor) { return x / divisor; });
  const Tensor one = tensor(1.0);
  for (int pass = 0; pass < 2; ++pass)
    for (const double divisor : {2.0, 0.0, -0.0, not_a_number})
      CHECK(equal(f(one, lm::constant(divisor)), tensor(1 / divisor)));
  CHECK(f.compilations() == 4);
  CHECK(equal(lm::grad(f)(one, lm::constant(2.0)), tensor(0.5)));
  CHECK(equal(lm::jit(f)(one, lm::constant(2.0)), tensor(0.5)));
  CHECK(f.compilations() == 4);
}

TEST_CASE("the cache is bounded, and drops the least recently used") {
  const auto f = lm::jit(twice, {.max_entries = 2});
  const auto compilations_after = [&](int size) {
    CHECK(equal(f(lm::ones({size})), lm::full({size}, 2.0)));
    return f.compilations();
  };
  CHECK(compilations_after(1) == 1);
  CHECK(compilations_after(2) == 2);
  CHECK(compilations_after(1) == 2);
  CHECK(compilations_after(3) == 3);
  CHECK(compilations_after(1) == 3);
  CHECK(compilations_after(2) == 4);
  CHECK(throws<lm::ValueError>([] { lm::jit(twice, {.max_entries = 0}); }, "jit: max_entries must be at least 1"));
}

TEST_CASE("a trace that fails leaves nothing behind") {
  bool is_broken = true;
  const auto f = lm::jit([&](const Tensor& x) {
    if (is_broken) throw UsersError();
    return x + 1;
  });
  CHECK_THROWS_AS(f(tensor(1.0)), UsersError);
  CHECK_THROWS_AS(f(tensor(1.0)), UsersError);
  CHECK(f.compilations() == 0);
  CHECK_THROWS_AS(lm::check(tensor(false), "not recorded"), lm::ValueError);
  is_broken = false;
  CHECK(equal(f(tensor(1.0)), tensor(2.0)));
}

TEST_CASE("threads share a jitted function, also while it evicts") {
  const std::int64_t max_entries = GENERATE(1, 64);
  const auto f = lm::jit(lm::grad([](const Tensor& x) { return sum(x * x); }), {max_entries});
  std::atomic<int> wrong = 0;
  const auto work = [&](double k) {
    for (int call = 0; call < 30; ++call) {
      const Tensor x = lm::arange(1 + call % 3) + k;
      if (!equal(f(x), 2 * x)) ++wrong;
    }
  };
  {
    const std::array<std::jthread, 4> threads{std::jthread(work, 1), std::jthread(work, 2), std::jthread(work, 3),
                                              std::jthread(work, 4)};
  }
  CHECK(wrong == 0);
  CHECK((max_entries == 1 ? f.compilations() > 3 : f.compilations() == 3));
}

TEST_CASE("a captured tensor that is assigned to gives its new value, in both modes and under vmap") {
  Tensor w;
  const Function f = [&](const Tensor& x) { return w * x * x; };
  const Tensor one = tensor(1.0);
  for (const Function& g :
       {Function(lm::jit(lm::grad(f))), Function(lm::jit(lm::jacfwd(f))), Function(lm::grad(lm::jit(f))),
        Function(lm::jacfwd(lm::jit(f))), Function(lm::jit(lm::grad(lm::jit(f))))}) {
    for (const double value : {10.0, 20.0, 30.0}) {
      w = tensor(value);
      CHECK(equal(g(one), tensor(2 * value)));
      CHECK(equal(lm::vmap(g)(lm::ones({2})), lm::full({2}, 2 * value)));
    }
  }
}

TEST_CASE("a recording is stale however its tensor was read, and however it changed") {
  Layer layer{{}, lm::none, 1};
  Tensor& w = layer.weight;
  const auto inner = lm::jit([&](const Tensor& x) { return w * x; });
  const auto body = [&](const Tensor& c, const Tensor&) { return std::pair{w * c, lm::none}; };
  const auto rule = [&](const auto& x, const auto& dx) { return std::pair{std::get<0>(x), w * std::get<0>(dx)}; };
  const std::vector<Function> readers{[&](const Tensor& x) { return Layer(layer).weight * x; },
                                      [&](const Tensor& x) { return sqrt(square(w)) * x; },
                                      [&](const Tensor& x) { return w.item<double>() * x; },
                                      [&](const Tensor& x) { return inner(x); },
                                      [&](const Tensor& x) { return inner(tensor(1.0)) * x; },
                                      [&](const Tensor& x) { return lm::scan(body, x, 1).first; },
                                      lm::grad(lm::custom_jvp(twice, rule))};
  const std::vector<std::function<void()>> changes{[&] { w = tensor(3.0); }, [&] { w += 2; },
                                                   [&] { layer = {tensor(7.0), lm::none, 1}; },
                                                   [&] {
                                                     Tensor other = tensor(9.0);
                                                     std::swap(other, w);
                                                   },
                                                   [&] {
                                                     std::destroy_at(&w);
                                                     std::construct_at(&w, tensor(11.0));
                                                   }};
  for (std::size_t reader = 0; reader < readers.size(); ++reader) {
    w = tensor(2.0);
    const auto f = lm::jit(readers[reader]);
    CHECK(equal(f(tensor(1.0)), w));
    for (const auto& change : changes) {
      CAPTURE(reader, w);
      change();
      CHECK(equal(f(tensor(1.0)), w));
    }
  }

  const auto of_shape = lm::jit([&] { return lm::ones(w.shape()); });
  CHECK(equal(of_shape(), tensor(1.0)));
  w = lm::zeros({2});
  CHECK(equal(of_shape(), lm::ones({2})));
  const Tensor taken = std::move(w);
  CHECK(throws<lm::ValueError>(of_shape, "undefined"));
}

TEST_CASE("a captured Real is followed too, and a captured number is not") {
  lm::Real r = 2;
  lm::Bool flag = lm::Real(tensor(1.0)) > 0;
  double number = 1;
  const auto f = lm::jit([&](const Tensor& x) { return (where(flag, r, -r) * x * number).tensor(); });
  CHECK(equal(f(tensor(1.0)), tensor(2.0)));
  number = 100;
  CHECK(equal(f(tensor(1.0)), tensor(2.0)));
  number = 1;
  for (const lm::Real& value : {lm::Real(3), lm::Real(tensor(4.0)), lm::Real(tensor(5.0)), lm::Real(6)}) {
    r = value;
    flag = !flag;
    CHECK(equal(f(tensor(1.0)), (flag ? value : -value).tensor()));
  }
}

TEST_CASE("a captured tensor that changes at every step becomes a hidden argument") {
  std::vector<Tensor> w{tensor(0.0), tensor(0.0)};
  const Tensor rate = tensor(1.0);
  int traces = 0;
  const auto inner = lm::jit([&](const Tensor& x) { return w[1] * x; });
  const auto f =
      lm::jit([&](const Tensor& x) { return ++traces, exp(0 * w[0]) * w[0] * rate.item<double>() + inner(x); });
  for (int step = 0; step < 50; ++step) {
    REQUIRE(equal(f(tensor(10.0)), tensor(21.0 * step)));
    REQUIRE(equal(inner(tensor(10.0)), tensor(20.0 * step)));
    w[0] += 1;
    w[1] += 2;
  }
  CHECK(traces == 2);
  CHECK(f.compilations() == 2);

  const Function of_weight = [&](const Tensor& s) { return w[1] = s, f(tensor(3.0)); };
  CHECK(derivative_is(of_weight, tensor(1.0), tensor(3.0)));
  CHECK(throws<lm::TransformError>([&] { f(tensor(3.0)); }, "escaped"));
}

TEST_CASE("a captured tensor that changes at every step and cannot be an argument is an error") {
  std::vector<Tensor> w{tensor(0.0)};
  const auto loop = [&](const Function& f, const auto& step) {
    const auto fast = lm::jit(f);
    int wrong = 0;
    const auto run = [&] {
      for (int i = 0; i < 50; ++i, step()) {
        const Tensor result = fast(tensor(1.0));
        if (!equal(result, w[0])) ++wrong;
      }
    };
    CHECK(throws<lm::TransformError>(run, "pass it as an argument"));
    CHECK(wrong == 0);
    CHECK(fast.compilations() < 10);
  };
  loop([&](const Tensor& x) { return w[0].item<double>() * x; }, [&] { w[0] += 1; });
  loop([&](const Tensor& x) { return w[0] * x; }, [&] { w = std::vector{w[0] + 1}; });
  loop([&](const Tensor& x) { return (w[0] += 1) * x; }, [] {});
}

TEST_CASE("only a change to a variable that was read makes a recording stale") {
  const Tensor w = tensor({1.0, 2.0});
  Tensor unread = w;
  const auto f = lm::jit([w](const Layer& layer, const lm::Real& r) {
    const std::vector<Tensor> local{w, w + 1};
    return sum(local[1] * layer.weight) * r.tensor();
  });
  for (int step = 0; step < 20; ++step) {
    const auto copy = f;  // NOLINT(performance-unnecessary-copy-initialization)
    REQUIRE(equal(copy(Layer{w * step, lm::none, 1}, lm::Real(2)), tensor(16.0 * step)));
    unread = unread + 1;
  }
  CHECK(f.compilations() == 1);
  const Function of_real = [&](const Tensor& x) { return f(Layer{w, lm::none, 1}, lm::Real(x)); };
  CHECK(derivative_is(of_real, tensor(2.0), tensor(8.0)));
}

TEST_CASE("a captured tracer is not kept") {
  Tensor scale;
  const auto f = lm::jit([&](const Tensor& x) { return scale * x; });
  const Function of_scale = [&](const Tensor& s) { return scale = s, f(tensor({3.0})); };
  CHECK(derivative_is(of_scale, tensor(1.0), tensor({3.0})));
  CHECK(equal(lm::vmap(of_scale)(tensor({1.0, 2.0})), tensor({{3.0}, {6.0}})));
}

TEST_CASE("a view among the arguments is compared by its contents") {
  const auto f = lm::jit([](const Tensor& x, const std::pair<std::span<const double>, const char*>& views) {
    return x * views.first[0] + views.second[0];
  });
  std::vector<double> numbers{2.0};
  std::string text = "a";
  const auto call = [&] { return f(tensor(1.0), std::pair{std::span<const double>(numbers), text.c_str()}); };
  CHECK(equal(call(), tensor(2.0 + 'a')));
  numbers[0] = 3;
  CHECK(equal(call(), tensor(3.0 + 'a')));
  text[0] = 'b';
  CHECK(equal(call(), tensor(3.0 + 'b')));
  numbers = std::vector{3.0};
  CHECK(equal(call(), tensor(3.0 + 'b')));
  CHECK(f.compilations() == 3);
}

TEST_CASE("so is a view or a reference in a plain struct") {
  struct Label {
    const char* text;
    bool operator==(const Label&) const = default;
  };
  struct Options {
    std::string_view mode;
    Label label;
    const int& count;
    std::string owned;
  };
  const auto f = lm::jit([](const Tensor& x, const Options& o) { return x * o.count + o.mode[0] - o.label.text[0]; });
  std::string mode = "a";
  std::string label = "a";
  int count = 2;
  const auto call = [&] { return f(tensor(1.0), Options{mode, {label.c_str()}, count, "kept"}).item<double>(); };
  CHECK(call() == 2);
  mode[0] = 'd';
  CHECK(call() == 5);
  label[0] = 'b';
  CHECK(call() == 4);
  count = 7;
  CHECK(call() == 9);
  CHECK(f(tensor(1.0), Options{"d", {"b"}, 7, "kept"}).item<double>() == 9);
  CHECK(f.compilations() == 4);
}

TEST_CASE("a function and a constant address are arguments") {
  const auto apply = lm::jit([](const auto& op, const Layer* layer) { return op(layer->weight); });
  Layer layer{tensor(2.0), lm::none, 1};
  CHECK(equal(apply(twice, lm::constant(&layer)), tensor(4.0)));
  CHECK(equal(apply(&lm::neg, lm::constant(&layer)), tensor(-2.0)));
  layer.weight = tensor(3.0);
  CHECK(equal(apply(twice, lm::constant(&layer)), tensor(6.0)));
}

TEST_CASE("a jitted function can be transformed, and is inlined in another") {
  const auto cube = lm::jit([](const Tensor& x) { return x * x * x; });
  CHECK(derivative_is(cube, tensor(2.0), tensor(6.0), 3));
  CHECK(equal(lm::vmap(cube)(tensor({1.0, 2.0})), tensor({1.0, 8.0})));
  CHECK(equal(lm::jit(cube)(tensor(2.0)), tensor(8.0)));
  CHECK(lm::graph_of(cube, tensor(2.0)).size() == 2);
  CHECK(cube.compilations() == 1);
  CHECK(equal(lm::jit([] { return lm::ones({2}); })(), lm::ones({2})));
}

TEST_CASE("a transform of a jitted function runs compiled calls, and the same ones the next time") {
  const Tensor w = reshape(lm::arange(9.0), {3, 3}) / 10;
  const Function f = [&](const Tensor& x) { return sum(sin(matmul(w, x)) * exp(x)) + lm::linalg::vector_norm(x); };
  const auto fast = lm::jit(f);
  const std::vector<std::function<Function(const Function&)>> transforms{
      [](const Function& g) { return lm::grad(g); },
      forward,
      reverse,
      [](const Function& g) { return lm::hessian(g); },
      [](const Function& g) { return [g](const Tensor& x) { return lm::vmap(g)(lm::stack({x, x})); }; },
      [](const Function& g) { return [g](const Tensor& x) { return lm::vmap(lm::grad(g))(lm::stack({x, x})); }; }};
  const Tensor x = tensor({0.5, -1.0, 2.0});
  const bool compiles = has_compiler();
  for (const auto& transform : transforms) {
    const Spy first(transform(fast), x);
    const Spy second(transform(fast), 2 * x);
    CHECK(near(first.result, transform(f)(x)));
    CHECK(near(second.result, transform(f)(2 * x)));
    if (!compiles) continue;
    CHECK(first.elementwise_ops == 0);
    CHECK(!first.calls.empty());
    CHECK(std::ranges::all_of(first.calls, &lm::detail::Runner::compiles));
    CHECK(first.calls == second.calls);
  }
  CHECK(fast.compilations() == 1);
}

TEST_CASE("a Jacobian's basis enters and leaves a call, and its product picks a row") {
  const Tensor w = reshape(sin(lm::arange(12.0)), {4, 3});
  const Function dense = [&](const Tensor& x) { return tanh(matmul(w, x)); };
  const Function rows = [&](const Tensor& x) { return tanh(matmul(x, transpose(w, 0, 1))); };
  const Function scaled = [](const Tensor& x) { return sin(x); };
  const Function fast_scaled = lm::jit(scaled);
  const Tensor x = reshape(cos(lm::arange(18.0)), {2, 3, 3});
  const std::int64_t of_the_value = has_compiler() ? 1 : 0;
  for (const auto& jacobian : {forward, reverse}) {
    for (const auto& [f, at] : {std::pair{dense, Tensor(x[0][0])}, {dense, x[0]}, {rows, x}}) {
      const Spy spy(jacobian(lm::jit(f)), at);
      CHECK(near(spy.result, jacobian(f)(at)));
      CHECK(spy.products == of_the_value);
    }
    const Function fast = lm::jit(dense);
    const Spy chained(jacobian([&](const Tensor& y) { return fast_scaled(fast(fast_scaled(y))); }), x[0][0]);
    CHECK(near(chained.result, jacobian([&](const Tensor& y) { return scaled(dense(scaled(y))); })(x[0][0])));
    CHECK(chained.products == of_the_value);
  }

  // The position of a basis vector may lie in another tensor.
  const auto two = [&](const Tensor& a, const Tensor& b) { return std::pair{dense(a) * sum(b), dense(b)}; };
  const auto ravelled = [&](const auto& f) {
    return [f](const std::pair<Tensor, Tensor>& p) { return f(p.first, p.second); };
  };
  const std::pair<Tensor, Tensor> point{x[0][0], x[1]};
  const Tensor wanted = lm::ravel(lm::jacfwd(ravelled(two))(point)).first;
  CHECK(near(lm::ravel(lm::jacfwd(ravelled(lm::jit(two)))(point)).first, wanted));
  CHECK(near(lm::ravel(lm::jacrev(ravelled(lm::jit(two)))(point)).first, wanted));

  // An infinite weight spoils no other entry.
  const Tensor steep = tensor({{1.0, HUGE_VAL}, {2.0, 3.0}});
  const Function product = lm::jit([&](const Tensor& y) { return matmul(steep, y); });
  for (const auto& jacobian : {forward, reverse}) CHECK(equal(jacobian(product)(lm::ones({2})), steep));
}

TEST_CASE("a smooth whole within a jitted function is compiled, and one that leaves it stays exact") {
  const Tensor repeated = diag_embed(tensor({4.0, 4.0, 9.0}));
  const Tensor weights = reshape(lm::arange(9.0), {3, 3});
  const auto spectrum = [](const Tensor& a) {
    const auto [w, v] = lm::linalg::eigh(a);
    return std::pair{w, v};
  };
  const auto root_of = [&](const std::pair<Tensor, Tensor>& parts, const Tensor& powers) {
    return sum(weights * matmul(parts.second * pow(parts.first, powers), transpose(parts.second, 0, 1)));
  };
  const Function whole = [&](const Tensor& a) { return root_of(spectrum(a), tensor(0.5)); };
  const Tensor wanted = lm::grad([&](const Tensor& a) { return sum(weights * lm::linalg::matrix_sqrt(a)); })(repeated);
  const Function fast = lm::jit(whole);
  const Spy spy(lm::grad(fast), repeated);
  CHECK(near(spy.result, wanted));
  CHECK(spy.calls.empty() != has_compiler());
  CHECK(near(lm::hessian(fast)(repeated), lm::hessian(whole)(repeated)));

  const auto fast_spectrum = lm::jit(spectrum);
  CHECK(near(lm::grad([&](const Tensor& a) { return root_of(fast_spectrum(a), tensor(0.5)); })(repeated), wanted));
  const auto of_powers = lm::jit([&](const Tensor& a, const Tensor& powers) { return root_of(spectrum(a), powers); });
  CHECK(near(lm::grad(of_powers)(repeated, tensor({0.5, 0.5, 0.5})), wanted));
}

TEST_CASE("the calls that come of a jitted function are bounded, shared by threads, and die with it") {
  std::vector<std::weak_ptr<const lm::detail::Runner>> calls;
  const auto alive = [&] { return std::ranges::count_if(calls, [](const auto& call) { return !call.expired(); }); };
  {
    const auto fast = lm::jit([](const Tensor& x) { return x * x; });
    for (int size = 1; size <= 34; ++size)
      for (const auto& call : Spy(lm::vmap(fast), lm::ones({size})).calls) calls.emplace_back(call);
    CHECK(alive() == (has_compiler() ? 32 : 0));

    std::atomic<int> wrong = 0;
    const auto work = [&](double k) { wrong += equal(lm::grad(fast)(tensor(k)), tensor(2 * k)) ? 0 : 1; };
    {
      const std::array<std::jthread, 3> threads{std::jthread(work, 1), std::jthread(work, 2), std::jthread(work, 3)};
    }
    CHECK(wrong == 0);
  }
  CHECK(alive() == 0);
}

TEST_CASE("the side that where does not select adds nothing through a call") {
  const auto root = lm::jit([](const Tensor& x) { return sqrt(x); });
  const auto positive = lm::jit([](const Tensor& x, const Tensor& y) { return where(x > 0, y, 0); });
  const Tensor x = tensor({-1.0, 0.0, 4.0});
  for (const Function& f : {Function([&](const Tensor& v) { return sum(where(v > 0, root(v), 0)); }),
                            Function([&](const Tensor& v) { return sum(positive(v, sqrt(v))); })}) {
    CHECK(near(lm::grad(f)(x), tensor({0.0, 0.0, 0.25})));
    CHECK(near(lm::hessian(f)(x), diag_embed(tensor({0.0, 0.0, -1.0 / 32}))));
  }
}

TEST_CASE("a smooth whole may have its parts on both sides of a call") {
  const Function norm = [](const Tensor& x) { return lm::linalg::vector_norm(sin(x)); };
  const Function squared = [](const Tensor& r) { return square(r); };
  const Function fast_norm = lm::jit(norm);
  const Function fast_squared = lm::jit(squared);
  const auto twins = lm::jit([](const Tensor& x) { return std::pair{sin(x), sin(x)}; });
  const Function of_twins = [&](const Tensor& x) {
    const auto [a, b] = twins(x);
    return sum(abs(a) * abs(b));
  };
  for (const Function& f : {Function([&](const Tensor& x) { return squared(fast_norm(x)); }),
                            Function([&](const Tensor& x) { return fast_squared(norm(x)); }), of_twins})
    CHECK(near(lm::hessian(f)(lm::zeros({2})), 2 * lm::eye(2)));

  const Function values = lm::jit([](const Tensor& a) { return lm::linalg::svdvals(a); });
  const Function energy = [&](const Tensor& t) {
    return sum(square(values(lm::eye(2) + t * tensor({{0.0, 1.0}, {1.0, 0.0}}))));
  };
  CHECK(near(lm::hessian(energy)(tensor(0.0)), tensor(4.0)));

  // The scale of the values is the same for each, which only the inside of the call shows.
  const Function spread = lm::jit([](const Tensor& t) { return expand(exp(t), {2}); });
  const Function scaled = [&](const Tensor& t) {
    const Tensor w = lm::linalg::eigvalsh(lm::eye(2) + t * tensor({{0.0, 1.0}, {1.0, 0.0}}));
    return sum(square(w) * spread(t));
  };
  CHECK(near(lm::hessian(scaled)(tensor(0.0)), tensor(6.0)));
}

TEST_CASE("a derived call keeps custom rules, checks and external calls") {
  int runs = 0;
  const auto counted = lm::external([&](const Tensor& x) { return ++runs, x + 1; }, tensor(0.0));
  const auto f = [&](const Tensor& x, const Tensor& scale) {
    lm::check(x > 0, "x must be positive");
    const auto rule = [&](const auto& p, const auto& dp) { return std::pair{std::get<0>(p), scale * std::get<0>(dp)}; };
    return lm::custom_jvp([](const Tensor& y) { return y; }, rule)(x) * counted(stop_gradient(x));
  };
  const auto fast = lm::jit(f);
  const Tensor three = tensor(3.0);
  CHECK(equal(lm::grad(fast)(tensor(1.0), three), tensor(6.0)));
  CHECK(runs == 1);
  const Function total = [&](const Tensor& x) { return sum(lm::vmap(fast, {.in_dims = {0, lm::none}})(x, three)); };
  CHECK(equal(lm::grad(total)(tensor({1.0, 2.0})), tensor({6.0, 9.0})));
  CHECK(runs == 3);
  CHECK(throws<lm::ValueError>([&] { lm::grad(total)(tensor({1.0, -2.0})); }, "x must be positive"));
  CHECK(throws<lm::TransformError>([&] { lm::grad<0, 1>(fast)(three, three); }, "captures a tensor"));
}

TEST_CASE("a pullback of a jitted function outlives it, and is inlined in a recording") {
  const auto pullback = lm::vjp(lm::jit([](const Tensor& x) { return sin(x); }), tensor(1.0)).second;
  const Function apply = [&](const Tensor& v) { return std::get<0>(pullback(v)); };
  CHECK(holds_everywhere(apply, tensor(2.0), 2 * cos(tensor(1.0))));
  CHECK(derivative_is(apply, tensor(2.0), cos(tensor(1.0))));
  CHECK(lm::graph_of(apply, tensor(2.0)).size() == 1);
}

TEST_CASE("a pullback and a pushforward are arguments like any other") {
  const auto apply = lm::jit([](const auto& linear, const Tensor& v) { return linear(v); });
  const auto f = [](const Tensor& x) { return x * x; };
  for (const double at : {1.0, 2.0}) {
    CHECK(equal(std::get<0>(apply(lm::vjp(f, tensor(at)).second, tensor(3.0))), tensor(6 * at)));
    CHECK(equal(apply(lm::linearize(f, tensor(at)).second, tensor(3.0)), tensor(6 * at)));
  }
  CHECK(apply.compilations() == 2);
  const auto logarithm = lm::vjp([](const Tensor& x) { return log(x); }, tensor(2.0)).second;
  CHECK(equal(std::get<0>(apply(logarithm, tensor(3.0))), tensor(1.5)));
}

TEST_CASE("indexing with the columns of a split gives the eager result on every call") {
  const auto f = [](const Tensor& x, const Tensor& rows) { return sum(lm::index(x, split(rows, 1, 1))); };
  const auto squared = [&](const Tensor& x, const Tensor& rows) { return square(f(x, rows)); };
  const lm::VmapOptions over_rows{.in_dims = {lm::none, 0}};
  const Tensor x = reshape(lm::arange(60.0), {3, 4, 5});
  const Tensor first = tensor({{0, 0, 1}, {1, 2, 3}, {2, 3, 4}, {1, 2, 3}});
  REQUIRE(equal(f(x, first), tensor(1.0 + 33 + 59 + 33)));

  const auto fast = lm::jit(f);
  const auto fast_gradient = lm::jit(lm::grad(squared));
  const auto fast_batch = lm::jit(lm::vmap(f, over_rows));
  for (int call = 0; call < 100; ++call) {
    const Tensor rows = (first + call) % tensor({3, 4, 5});
    const Tensor both = lm::stack({rows, first});
    REQUIRE(equal(fast(x, rows), f(x, rows)));
    REQUIRE(equal(fast_gradient(x, rows), lm::grad(squared)(x, rows)));
    REQUIRE(equal(lm::grad(fast)(x, rows), lm::grad(f)(x, rows)));
    REQUIRE(equal(fast_batch(x, both), lm::stack({f(x, rows), f(x, first)})));
    REQUIRE(equal(lm::vmap(fast, over_rows)(x, both), fast_batch(x, both)));
  }
  CHECK(fast.compilations() == 1);
}

TEST_CASE("checks survive jit in program order, used or not") {
  const auto f = [](const Tensor& x, const Tensor& i) {
    const Tensor unused = x[i];
    lm::check(x[0] > 0, "the second check");
    return x;
  };
  const auto fast = lm::jit(f);
  const Tensor x = tensor({1.0, 2.0, 3.0});
  const std::string eager = message_of<lm::IndexError>([&] { f(-x, tensor(3)); });
  for (int call = 0; call < 2; ++call) {
    CHECK(message_of<lm::IndexError>([&] { fast(-x, tensor(3)); }) == eager);
    CHECK(throws<lm::ValueError>([&] { fast(-x, tensor(2)); }, "the second check"));
    CHECK(equal(fast(x, tensor(2)), x));
  }
  const auto on_constants = lm::jit([](const Tensor& y) { return lm::check(tensor(false), "always"), y; });
  for (int call = 0; call < 2; ++call) CHECK(throws<lm::ValueError>([&] { on_constants(x); }, "always"));
}

TEST_CASE("no rewrite changes an infinity, a NaN or the sign of a zero") {
  CHECK(equal(lm::jit([](const Tensor& x) { return log(exp(x)); })(tensor(100.0F)), tensor(inf, lm::float32)));
  const Function f = [](const Tensor& x) {
    const Tensor& same = x;
    return lm::stack({x - same, x / same, 1 / (x + 0), 1 / (x - 0), 1 / (0 - x), 1 / -(-x), x * 1, square(sqrt(x))});
  };
  const Tensor x = tensor({0.0, -0.0, inf, -inf, not_a_number, -1.0});
  CHECK(equal(lm::jit(f)(x), f(x)));
}

TEST_CASE("a recorded tensor cannot be read") {
  CHECK(throws<lm::TransformError>([] { lm::jit([](const Tensor& x) { return x > 0 ? x : -x; })(tensor(1.0)); },
                                   "recorded by jit; keep it a tensor, and branch with lm::where, lm::cond"));
}

TEST_CASE("simplifying merges, folds and drops") {
  const auto size_of = [](const Function& f) { return lm::graph_of(f, lm::ones({2, 3})).size(); };
  CHECK(size_of([](const Tensor& x) { return sin(x * 2) + sin(x * 2); }) == 3);
  CHECK(size_of([](const Tensor& x) { return x + exp(lm::eye(2, 3) * 2); }) == 1);
  CHECK(size_of([](const Tensor& x) { return exp(sin(x)), x; }) == 0);
  CHECK(size_of([](const Tensor& x) { return -(-(x * 1 / 1 - 0)); }) == 0);
  CHECK(size_of([](const Tensor& x) { return transpose(transpose(reshape(flatten(x), {2, 3}), 0, 1), 0, 1); }) == 0);
  CHECK(size_of([](const Tensor& x) { return where(tensor(true), x, exp(x)); }) == 0);
}

TEST_CASE("the carries and outputs of a scan or a cond that nothing needs are dropped") {
  using Three = std::array<Tensor, 3>;
  const Function f = [](const Tensor& x) {
    const auto body = [&](const Three& c, const Tensor&) {
      const Three next = lm::cond(x > 0, [&] { return Three{c[1], sin(c[1]), exp(c[2])}; }, [&] { return c; });
      return std::pair{next, exp(c[0])};
    };
    return lm::scan(body, Three{x, x, exp(x)}, 3).first[0];
  };
  const std::string text = lm::graph_of(f, tensor(1.0)).text();
  CHECK(text.find("scan{length 3, carries 2, sequences 0}") != std::string::npos);
  CHECK(text.find("exp") == std::string::npos);
  CHECK(near(lm::jit(f)(tensor(1.0)), sin(sin(tensor(1.0)))));
}

TEST_CASE("graph_of prints text and Graphviz") {
  const auto f = [](const Tensor& x, const Tensor& xs) {
    lm::check(x > 0, "x must be \"positive\"");
    return lm::scan([&](const Tensor& c, const Tensor& row) { return std::pair{c * x + row, c}; }, sin(x) * 2, xs);
  };
  const lm::RecordedProgram program = lm::graph_of(f, tensor(1.0), lm::zeros({5}));
  std::ostringstream printed;
  printed << program;
  CHECK(printed.str() == R"(graph(%0: float64[], %1: float64[5]) {
  %2: bool[] = lt(0, %0)
  check{ValueError, "x must be \"positive\""}(%2)
  %3: float64[] = sin(%0)
  %4: float64[] = mul(%3, 2)
  %5: float64[], %6: float64[5] = scan{length 5, carries 1, sequences 1}(%4, %1, %0)
    graph(%7: float64[], %8: float64[], %9: float64[]) {
      %10: float64[] = mul(%7, %9)
      %11: float64[] = add(%10, %8)
      return %11, %7
    }
  return %5, %6
}
)");
  CHECK(program.size() == 7);

  CHECK(lm::graph_of(twice, lm::ones({2})).graphviz() == R"dot(digraph lamina {
  n0 [shape=ellipse, label="%0: float64[2]"];
  n1 [shape=box, label="%1: float64[2] = mul(2, %0)"];
  n0 -> n1;
  n2 [shape=ellipse, label="return %1"];
  n1 -> n2;
}
)dot");
  const std::string dot = program.graphviz();
  CHECK(dot.find("subgraph cluster_") != std::string::npos);
  CHECK(dot.find(R"(\"x must be \\\"positive\\\"\")") != std::string::npos);
}
