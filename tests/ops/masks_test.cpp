#include <array>
#include <functional>
#include <map>

#include "lamina/eigen/sparse.hpp"
#include "tests/sparse/checks.hpp"
#include "tests/support/derivatives.hpp"

using lm::none;

namespace {

using MaskedOp = std::function<Tensor(const Tensor& input, const Tensor& mask)>;

std::map<std::string, MaskedOp> masked_ops() {
  return {
      {"masked_scatter", [](const Tensor& x, const Tensor& m) { return lm::masked_scatter(x, m, lm::ones({3, 4})); }},
      {"masked_select", [](const Tensor& x, const Tensor& m) { return lm::masked_select(x, m); }},
      {"masked_fill", [](const Tensor& x, const Tensor& m) { return lm::masked_fill(x, m, 1); }},
      {"where", [](const Tensor& x, const Tensor& m) { return lm::where(m, 1, x); }}};
}

struct DiscreteOp {
  std::string name;
  std::function<Tensor(const Tensor&)> op;
  Tensor want;  // At [0, 5, -2].
};

// Ops that give integers or bools from floats.
std::vector<DiscreteOp> discrete_ops() {
  using X = const Tensor&;
  const Tensor first = tensor({true, false, false});
  const Tensor second = tensor({false, true, false});
  const Tensor third = tensor({false, false, true});
  const Tensor never = tensor({false, false, false});
  return {{"count_nonzero", [](X x) { return lm::count_nonzero(x); }, tensor(2)},
          {"nonzero_static", [](X x) { return lm::nonzero_static(x, 3); }, tensor({{1}, {2}, {-1}})},
          {"argmax", [](X x) { return lm::argmax(x); }, tensor(1)},
          {"argmin", [](X x) { return lm::argmin(x); }, tensor(2)},
          {"argsort", [](X x) { return lm::argsort(x); }, tensor({2, 0, 1})},
          {"sort", [](X x) { return lm::sort(x, 0, true).indices; }, tensor({1, 0, 2})},
          {"topk", [](X x) { return lm::topk(x, 1).indices; }, tensor({1})},
          {"median", [](X x) { return lm::median(x, 0).indices; }, tensor(0)},
          {"cummax", [](X x) { return lm::cummax(x, 0).indices; }, tensor({0, 1, 1})},
          {"searchsorted", [](X x) { return lm::searchsorted(lm::sort(x).values, x); }, tensor({1, 2, 0})},
          {"one_hot", [](X x) { return lm::one_hot(lm::argmax(x), 3); }, tensor({0, 1, 0})},
          {"to(int32)", [](X x) { return x.to(lm::int32); }, tensor({0, 5, -2}, lm::int32)},
          {"to(boolean)", [](X x) { return x.to(lm::boolean); }, ~first},
          {"all", [](X x) { return lm::all(x); }, tensor(false)},
          {"any", [](X x) { return lm::any(x); }, tensor(true)},
          {"eq", [](X x) { return x == 0; }, first},
          {"ne", [](X x) { return x != 0; }, ~first},
          {"lt", [](X x) { return x < 0; }, third},
          {"le", [](X x) { return x <= 0; }, ~second},
          {"gt", [](X x) { return x > 0; }, second},
          {"ge", [](X x) { return x >= 0; }, ~third},
          {"isclose", [](X x) { return lm::isclose(x, -x); }, first},
          {"isnan", [](X x) { return lm::isnan(x); }, never},
          {"isinf", [](X x) { return lm::isinf(x); }, never},
          {"isfinite", [](X x) { return lm::isfinite(x); }, ~never},
          {"signbit", [](X x) { return lm::signbit(x); }, third},
          {"logical_not", [](X x) { return lm::logical_not(x); }, first},
          {"logical_and", [](X x) { return lm::logical_and(x, x - 5); }, third},
          {"logical_or", [](X x) { return lm::logical_or(x, x); }, ~first},
          {"logical_xor", [](X x) { return lm::logical_xor(x, x - 5); }, ~third}};
}

// Sizes on both sides of where a basis is deferred, an axis is unrolled, and a loop is specialised by its lanes.
constexpr std::array sizes{2, 7, 8, 16, 17, 70};

// The Jacobian of f is `want` in both modes: eagerly, under vmap and jit, in chunks, of jit(f), as a kernel, and
// sparse.
Verdict jacobian_holds_everywhere(const Function& f, const Tensor& x, const Tensor& want) {
  if (Verdict verdict = derivative_holds_everywhere(f, x, want); !verdict) return verdict;
  if (const Verdict verdict = derivative_is(lm::jit(f), x, want); !verdict) return {"of jit: " + verdict.problem};
  const lm::SparseJacobian sparse = lm::sparse_jacobian(f, x);
  const std::map<std::string, Tensor> others{
      {"jacfwd in chunks", lm::jacfwd(f, {.chunk_size = 3})(x)},
      {"jacrev in chunks", lm::jacrev(f, {.chunk_size = 1})(x)},
      {"kernel", lm::compile(forward(f), x)(std::vector{x})[0]},
      {"sparse", lm::reshape(spread_out(sparse, sparse.values(x)), want.shape())}};
  for (const auto& [name, got] : others)
    if (const Verdict verdict = near(got, want); !verdict) return {name + ": " + verdict.problem};
  return {};
}

Tensor counting(std::int64_t n) { return lm::arange(n, lm::float64); }

}  // namespace

TEST_CASE("an integer or bool result of a differentiated tensor is a constant, under every transform") {
  const Tensor x = tensor({0.0, 5.0, -2.0});
  for (const DiscreteOp& entry : discrete_ops()) {
    INFO(entry.name);
    const auto f = [&](const Tensor& v) { return lm::with_aux(lm::sum(v * v), entry.op(v)); };
    CHECK(equal(entry.op(x), entry.want));
    CHECK(equal(lm::grad(f)(x).aux, entry.want));
    CHECK(equal(lm::jacrev(f)(x).aux, entry.want));
    CHECK(equal(lm::jacfwd(f)(x).aux, entry.want));
    CHECK(equal(lm::hessian(f)(x).aux, entry.want));
    CHECK(equal(lm::vmap(entry.op)(lm::stack({-x, x}))[1], entry.want));
    CHECK(equal(lm::vmap(lm::grad(f))(lm::stack({-x, x})).aux[1], entry.want));

    const auto scaled = [&](const Tensor& v) { return lm::sum(v * v) * lm::sum(entry.op(v)); };
    const auto factor = lm::sum(entry.want).item<double>();
    CHECK(derivative_is(scaled, x, 2 * factor * x));
    CHECK(second_derivative_is(scaled, x, 2 * factor * lm::eye(3)));
  }
}

TEST_CASE("an index and a count found inside vmap of grad") {
  const auto f = [](const Tensor& x) { return x[lm::argmax(x)] * lm::count_nonzero(x); };
  CHECK(equal(lm::vmap(lm::grad(f))(tensor({{0.0, 5.0, 2.0}, {4.0, 1.0, 1.0}})),
              tensor({{0.0, 2.0, 0.0}, {3.0, 0.0, 0.0}})));
}

TEST_CASE("a floating-point mask is the same DTypeError, word for word, under every transform") {
  const Tensor x = lm::ones({1, 3});
  const Tensor mask = tensor({{1.0, 0.0, 1.0}});
  for (const auto& entry : masked_ops()) {
    const MaskedOp& op = entry.second;
    const std::string message =
        entry.first + (entry.first == "where" ? ": condition" : ": mask") + " must be bool, got float64";
    const auto total = [&](const Tensor& v, const Tensor& m) { return lm::sum(op(v, m)); };
    CHECK(message_of<lm::DTypeError>([&] { op(x, mask); }) == message);
    CHECK(message_of<lm::DTypeError>([&] { lm::grad(total)(x, mask); }) == message);
    CHECK(message_of<lm::DTypeError>([&] { lm::grad<1>(total)(x, mask); }) == message);
    CHECK(message_of<lm::DTypeError>([&] { lm::jacrev(op)(x, mask); }) == message);
    CHECK(message_of<lm::DTypeError>([&] { lm::jacfwd(op)(x, mask); }) == message);
    CHECK(message_of<lm::DTypeError>([&] { lm::vmap(op)(x[none], mask[none]); }) == message);
    CHECK(message_of<lm::DTypeError>([&] { lm::vmap(op, {.in_dims = {0, none}})(x[none], mask); }) == message);
    CHECK(message_of<lm::DTypeError>([&] { lm::vmap(op, {.in_dims = {none, 0}})(x, mask[none]); }) == message);
  }
}

TEST_CASE("with a bool mask they all differentiate, and all but masked_select batch over the mask") {
  const Tensor x = tensor({{2.0, 3.0, 4.0}});
  const Tensor masks = tensor({{true, false, true}, {false, true, false}});
  for (const auto& entry : masked_ops()) {
    INFO(entry.first);
    const MaskedOp& op = entry.second;
    const auto squares = [&](const Tensor& v) { return lm::sum(lm::square(op(v, masks[0]))); };
    const auto over_masks = lm::vmap(op, {.in_dims = {none, 0}});
    if (entry.first == "masked_select") {
      CHECK(derivative_is(squares, x, tensor({{4.0, 0.0, 8.0}})));
      CHECK(throws<lm::TransformError>([&] { over_masks(x, masks); }, "masked_select: the shape of the result"));
      CHECK(equal(lm::vmap(op, {.in_dims = {0, none}})(lm::cat({x, -x}), masks[1]), tensor({{3.0}, {-3.0}})));
    } else {
      CHECK(derivative_is(squares, x, tensor({{0.0, 6.0, 0.0}})));
      CHECK(equal(over_masks(x, masks), tensor({{{1.0, 3.0, 1.0}}, {{2.0, 1.0, 4.0}}})));
    }
  }
}

TEST_CASE("masked_scatter takes its source in order") {
  const auto f = [](const Tensor& source) {
    return lm::masked_scatter(lm::zeros({3}), tensor({true, false, true}), source);
  };
  CHECK(equal(f(tensor({7.0, 8.0, 9.0})), tensor({7.0, 0.0, 8.0})));
  CHECK(derivative_is(f, tensor({7.0, 8.0, 9.0}), tensor({{1.0, 0.0, 0.0}, {0.0, 0.0, 0.0}, {0.0, 1.0, 0.0}})));
  CHECK(message_of<lm::ShapeError>([&] { f(tensor({7.0})); }) ==
        "masked_scatter: mask selects 2 elements, but source has only 1");
}

TEST_CASE("a batched bool index names an alternative of fixed size") {
  const Tensor x = tensor({1, 2, 3});
  const Tensor masks = tensor({{true, false, false}, {true, true, false}});
  CHECK(equal(lm::vmap([&](const Tensor& m) { return lm::masked_fill(x, m, 0); })(masks),
              tensor({{0, 2, 3}, {0, 0, 3}})));
  CHECK(message_of<lm::TransformError>([&] { lm::vmap([&](const Tensor& m) { return x[m]; })(masks); }) ==
        "index: the shape of the result depends on the values of a tensor, but it is batched by vmap; in place of a "
        "bool index use where, masked_fill or nonzero_static, whose shapes are fixed");
}

TEST_CASE("nonzero counts inside the op") {
  CHECK(equal(lm::nonzero(tensor({{0.0, 2.0, -0.0}, {not_a_number, 0.0, 0.5}})), tensor({{0, 1}, {1, 0}, {1, 2}})));
  CHECK(equal(lm::nonzero(lm::zeros({2, 3})), lm::zeros({0, 2}, lm::int64)));
  CHECK(equal(lm::nonzero(lm::zeros({2, 0, 3})), lm::zeros({0, 3}, lm::int64)));
  CHECK(lm::nonzero(tensor(1)).shape() == lm::Shape{1, 0});
  CHECK(lm::nonzero(tensor(0)).shape() == lm::Shape{0, 0});
  CHECK(derivative_is([](const Tensor& x) { return lm::sum(x[lm::nonzero(x)]); }, tensor({0.0, 5.0, 2.0}),
                      tensor({0.0, 1.0, 1.0})));
}

TEST_CASE("batched, nonzero names nonzero_static, which works") {
  const Tensor xs = tensor({{0, 5, 0}, {1, 2, 3}, {0, 0, 0}});
  CHECK(throws<lm::TransformError>([&] { lm::vmap([](const Tensor& x) { return lm::nonzero(x); })(xs); },
                                   "use nonzero_static"));
  CHECK(equal(lm::vmap([](const Tensor& x) { return lm::nonzero_static(x, 2); })(xs),
              tensor({{{1}, {-1}}, {{0}, {1}}, {{-1}, {-1}}})));
  CHECK(equal(lm::nonzero_static(lm::zeros({0, 2}), 1, 7), tensor({{7, 7}})));
  CHECK_THROWS_AS(lm::nonzero_static(xs, INT64_MAX), lm::ShapeError);
}

TEST_CASE("one_hot") {
  CHECK(equal(lm::one_hot(tensor({2, 0})), tensor({{0, 0, 1}, {1, 0, 0}})));
  CHECK(message_of<lm::IndexError>([] { lm::one_hot(tensor({0, 3}), 3); }) ==
        "one_hot: class 3 is out of range for 3 classes");
  CHECK(throws<lm::TransformError>([] { lm::vmap([](const Tensor& c) { return lm::one_hot(c); })(tensor({0, 1})); },
                                   "pass num_classes"));
  CHECK_THROWS_AS(lm::one_hot(tensor({-1})), lm::IndexError);
  CHECK_THROWS_AS(lm::one_hot(tensor({INT64_MAX})), lm::ShapeError);
}

TEST_CASE("an element that is not read adds nothing, not even an infinite slope") {
  using X = const Tensor&;
  const Tensor last = tensor({2});
  const std::map<std::string, Function> readers{
      {"index", [&](X y) { return y[last]; }},
      {"0-d index", [&](X y) { return y[lm::argmax(y)]; }},
      {"bool index", [&](X y) { return y[tensor({false, false, true})]; }},
      {"two indices", [&](X y) { return y[none](tensor({0}), last); }},
      {"gather", [&](X y) { return lm::gather(y, 0, last); }},
      {"index_select", [&](X y) { return lm::index_select(y[none], 1, last); }},
      {"take_along_dim", [&](X y) { return lm::take_along_dim(y, last, 0); }},
      {"embedding", [&](X y) { return lm::nn::embedding(last, lm::unsqueeze(y, 1)); }},
      {"topk", [](X y) { return lm::topk(y, 1).values; }},
      {"sort", [](X y) { return lm::sort(y).values[2]; }},
      {"cummax", [](X y) { return lm::cummax(lm::flip(y, {0}), 0).values / 3; }},
      {"median", [&](X y) { return lm::median(lm::cat({y, y[last], y[last]}), 0).values; }},
      {"max_pool2d", [](X y) { return lm::nn::max_pool2d(y[none][none], {1, 3}); }},
      {"rows of a product", [&](X y) { return lm::matmul(lm::unsqueeze(y, 1), lm::full({1, 2}, 0.5))[last]; }},
      {"relu", [](X y) { return lm::nn::relu(y - 1.5); }},
      {"relu of a product",
       [](X y) { return lm::nn::relu(lm::matmul(lm::unsqueeze(y - 1.5, 1), lm::full({1, 2}, 0.5))); }},
      {"relu in a scan", [](X y) {
         const auto step = [](X total, X row) { return std::pair{total + lm::nn::relu(row - 1.5), total}; };
         const auto [total, earlier] = lm::scan(step, tensor(0.0), y);
         return total;
       }}};
  for (const auto& entry : readers) {
    INFO(entry.first);
    const Function f = [&](X x) { return lm::sum(entry.second(lm::sqrt(x))); };
    CHECK(derivative_holds_everywhere(f, tensor({0.0, 1.0, 4.0}), tensor({0.0, 0.0, 0.25})));
    CHECK(second_derivative_is(f, tensor({0.0, 1.0, 4.0}), lm::diag(tensor({0.0, 0.0, -0.03125}))));
  }
  CHECK(derivative_holds_everywhere([](X x) { return lm::nn::relu(lm::sqrt(x)); }, tensor(0.0), tensor(0.0)));
  CHECK(derivative_holds_everywhere([&](X x) { return lm::sqrt(x)[tensor({2, 1})]; }, tensor({0.0, 1.0, 4.0}),
                                    tensor({{0.0, 0.0, 0.25}, {0.0, 0.5, 0.0}})));
}

TEST_CASE("a row that is not read adds nothing to the gradient of the other factor") {
  const Tensor rows = tensor({{1.0, 2.0}, {inf, not_a_number}});
  const Function f = [&](const Tensor& w) { return lm::sum(lm::matmul(rows, w)[tensor({0})]); };
  CHECK(derivative_holds_everywhere(f, lm::ones({2}), tensor({1.0, 2.0})));
  CHECK(derivative_holds_everywhere(f, lm::ones({2, 2}), tensor({{1.0, 1.0}, {2.0, 2.0}})));
}

TEST_CASE("the masks of relu and of an ignored target do not copy shared weights for each example") {
  const auto loss = [](const Tensor& x, const Tensor& label, const Tensor& w1, const Tensor& w2) {
    const Tensor hidden = lm::nn::relu(lm::matmul(lm::nn::relu(lm::matmul(lm::tanh(x), w1)), w1));
    return lm::nn::cross_entropy(lm::matmul(hidden, w2), label);
  };
  const auto slopes = lm::vmap(lm::grad(loss), {.in_dims = {0, 0, none, none}});
  const std::string text =
      lm::graph_of(slopes, lm::ones({5, 7}), lm::zeros({5}, lm::int64), lm::ones({7, 7}), lm::ones({7, 2})).text();
  CHECK(text.find("[5, 7]") != std::string::npos);
  CHECK(text.find("[5, 7, 7]") == std::string::npos);
}

TEST_CASE("an infinite entry of a Jacobian spoils no other") {
  const Function f = [](const Tensor& x) { return lm::stack({x[0] + x[1], lm::sqrt(x[0])}); };
  CHECK(jacobian_holds_everywhere(f, tensor({0.0, 1.0}), tensor({{1.0, 1.0}, {inf, 0.0}})));
  const Function root = [](const Tensor& x) { return lm::sqrt(x); };
  for (const int n : sizes) {
    CAPTURE(n);
    CHECK(jacobian_holds_everywhere(root, counting(n), lm::diag(0.5 / lm::sqrt(counting(n)))));
  }

  const auto of_two = [](const Tensor& a, const Tensor& b) { return lm::sqrt(a) + lm::log(b); };
  const auto forward_blocks = [&](const Tensor& x) {
    const auto [by_a, by_b] = lm::jacfwd<0, 1>(of_two)(x, 1 - x);
    return lm::stack({by_a, by_b});
  };
  CHECK(holds_everywhere(forward_blocks, counting(2), tensor({{{inf, 0.0}, {0.0, 0.5}}, {{1.0, 0.0}, {0.0, inf}}})));
}

TEST_CASE("an infinite entry of a Hessian spoils no other") {
  const Function f = [](const Tensor& x) { return lm::sum(lm::sqrt(x)); };
  for (const int n : {2, 8, 17}) {
    CAPTURE(n);
    const Tensor want = lm::diag(-0.25 * lm::pow(counting(n), -1.5));
    CHECK(derivative_holds_everywhere(f, counting(n), want, 2));
    const lm::SparseHessian sparse = lm::sparse_hessian(f, counting(n));
    CHECK(near(spread_out(sparse, sparse.values(counting(n))), want));
  }
}

TEST_CASE("what is cut off in front of an infinite slope has no derivative, in either mode") {
  using X = const Tensor&;
  const std::map<std::string, Function> cuts{
      {"maximum", [](X v) { return lm::maximum(v, 0); }},
      {"clamp", [](X v) { return lm::clamp(v, 0, 9); }},
      {"where", [](X v) { return lm::where(v > 0, v, 0); }},
      {"relu", [](X v) { return lm::nn::relu(v); }},
      {"amax", [](X v) { return lm::amax(lm::stack({v, lm::zeros_like(v)}), 0); }},
      {"index", [](X v) { return lm::cat({lm::zeros({1}), v})[tensor({0, 2})]; }},
      {"jit", lm::jit([](X v) { return lm::maximum(v, 0); })},
      {"checkpoint", lm::checkpoint([](X v) { return lm::maximum(v, 0); })},
      {"cond", [](X v) { return lm::cond(v[1] > 0, [&] { return lm::maximum(v, 0); }, [&] { return v; }); }}};
  const Tensor x = tensor({-1.0, 4.0});
  for (const auto& entry : cuts) {
    INFO(entry.first);
    const Function f = [&](X v) { return lm::sum(lm::sqrt(entry.second(v))); };
    CHECK(jacobian_holds_everywhere(f, x, tensor({0.0, 0.25})));
    CHECK(second_derivative_is(f, x, tensor({{0.0, 0.0}, {0.0, -0.03125}})));
    CHECK(holds_everywhere([&](X v) { return lm::jvp(f, v, lm::ones({2})).second; }, x, tensor(0.25)));
  }

  const Function in_a_step = [](X v) {
    const auto step = [](X total, X row) { return std::pair{total + lm::sqrt(lm::maximum(row, 0)), std::tuple{}}; };
    return lm::scan(step, tensor(0.0), v).first;
  };
  CHECK(derivative_holds_everywhere(in_a_step, x, tensor({0.0, 0.25})));
}

TEST_CASE("the zeros of a Jacobian pass through shapes, indices, reductions and whole rows") {
  using X = const Tensor&;
  const Tensor w = tensor({{2.0, 1.0}, {1.0, 3.0}});
  const std::map<std::string, Function> maps{
      {"transpose", [](X x) { return lm::transpose(x, 0, 1); }},
      {"roll", [](X x) { return lm::roll(x, {1}, {0}) + x; }},
      {"broadcast", [](X x) { return lm::unsqueeze(x, 1) + x; }},
      {"gather", [](X x) { return x[tensor({2, 0, 0})]; }},
      {"index_add", [](X x) { return lm::index_add(lm::ones({2, 2}), 0, tensor({1, 0, 1}), x); }},
      {"sum", [](X x) { return lm::sum(x, 1); }},
      {"prod", [](X x) { return lm::prod(x, 0); }},
      {"cumsum", [](X x) { return lm::cumsum(x, 0); }},
      {"cumprod", [](X x) { return lm::cumprod(x, 1); }},
      {"rows of a product", [&](X x) { return lm::matmul(x, w); }},
      {"columns of a product", [&](X x) { return lm::matmul(w, lm::transpose(x, 0, 1)); }},
      {"columns of a solve", [&](X x) { return lm::abs(lm::linalg::solve(w, lm::transpose(x, 0, 1))); }}};
  // Adding `steep` changes no value and no zero, and makes every slope infinite on both sides of the map.
  const auto steep = [](X y) { return y + lm::sqrt(y - lm::stop_gradient(y)); };
  const Tensor x = generic({3, 2});
  for (const auto& entry : maps) {
    INFO(entry.first);
    const Function f = [&](X v) { return steep(entry.second(steep(v))); };
    const Tensor is_zero = lm::jacfwd(entry.second)(x) == 0;
    CHECK(holds_everywhere([&](X v) { return forward(f)(v) == 0; }, x, is_zero));
    CHECK(holds_everywhere([&](X v) { return reverse(f)(v) == 0; }, x, is_zero));
  }
}

TEST_CASE("the zeros of a Jacobian pass from step to step of a loop, and out of it") {
  using X = const Tensor&;
  const auto in_scan = [](const Function& step) -> Function {
    return [=](X x) { return lm::scan([&](X c, X) { return std::pair{step(c), none}; }, x, 3).first; };
  };
  const auto in_while = [](const Function& step) -> Function {
    return [=](X x) {
      using Carry = std::pair<Tensor, Tensor>;
      const Carry start{x, lm::sum(x < 0)};
      return lm::while_loop([](const Carry& c) { return c.second < 3; },
                            [&](const Carry& c) { return Carry{step(c.first), c.second + 1}; }, start)
          .first;
    };
  };
  const Function mixing = [](X c) { return lm::stack({c[0] + c[1], lm::sqrt(c[0])}); };
  const Function doubling = [](X c) { return 2 * c; };
  const Function cut = [](X c) { return lm::maximum(lm::sqrt(c) - 1.5, 0); };
  const std::vector<std::pair<Function, Tensor>> cases{
      {mixing, tensor({0.0, 1.0})}, {doubling, tensor({0.0, 1.0})}, {cut, tensor({1.0, 1e8})}};
  for (const auto& [step, x] : cases) {
    const Tensor want = forward([&, f = step](X v) { return lm::sqrt(f(f(f(v)))); })(x);
    REQUIRE(!lm::any(lm::isnan(want)).item<bool>());
    for (const Function& loop : {in_scan(step), in_while(step)}) {
      const Function f = [&](X v) { return lm::sqrt(loop(v)); };
      CHECK(near(lm::jit(forward(f))(x), want));
      CHECK(near(lm::jit(reverse(f))(x), want));
    }
  }
}

TEST_CASE("the zeros of a Jacobian pass through a recorded loop over chunks") {
  const Function roots = [](const Tensor& x) { return lm::sqrt(x); };
  const Tensor x = counting(7);
  const Tensor want = forward(roots)(x);
  CHECK(derivative_holds_everywhere(lm::vmap(roots, {.chunk_size = 2}), x, want));
  CHECK(holds_everywhere(lm::jacfwd(roots, {.chunk_size = 2}), x, want));
  CHECK(holds_everywhere(lm::jacrev(roots, {.chunk_size = 2}), x, want));
}

TEST_CASE("a row of data that is not finite spoils no other row's Jacobian") {
  const Tensor data = tensor({{1.0, 2.0}, {inf, not_a_number}});
  const Function f = [&](const Tensor& w) { return lm::matmul(lm::matmul(data, w), 3 * lm::eye(2)); };
  const Tensor want = lm::reshape(tensor({3.0, 0.0, 6.0, 0.0, 0.0, 3.0, 0.0, 6.0}), {2, 2, 2});
  CHECK(holds_everywhere([&](const Tensor& w) { return forward(f)(w)[0]; }, lm::ones({2, 2}), want));
  CHECK(holds_everywhere([&](const Tensor& w) { return reverse(f)(w)[0]; }, lm::ones({2, 2}), want));
}

TEST_CASE("under jit, a product with a constant 0 is 0 at every size") {
  for (const int n : sizes) {
    CAPTURE(n);
    const auto squares = [](const Tensor& x) { return lm::square(lm::unsqueeze(x, 1) - x); };
    const Function f = [&](const Tensor& x) { return lm::sum((1 - lm::eye(n)) * (1 / squares(x))); };
    const Function quotient = [&](const Tensor& x) { return lm::sum((1 - lm::eye(n)) * x[1] / squares(x)); };
    const Function guarded = [&](const Tensor& x) { return lm::sum(lm::where(lm::eye(n) == 0, 1 / squares(x), 0)); };
    const Tensor x = counting(n);
    CHECK(near(lm::jit(f)(x), guarded(x)));
    CHECK(near(lm::jit(quotient)(x), guarded(x)));
    CHECK(near(lm::compile(f, x)(std::vector{x})[0], guarded(x)));
    CHECK(near(lm::jit(lm::grad(f))(x), lm::grad(guarded)(x)));
    CHECK(derivative_is(lm::jit(f), x, lm::grad(guarded)(x)));

    // The slope of the logarithm is a quotient, which the constant meets only in reverse mode.
    const Function entropy = [&](const Tensor& p) { return lm::sum(x * lm::log(p)); };
    const Tensor slopes = lm::where(x == 0, 0, lm::ones_like(x));
    CHECK(near(lm::jit(lm::grad(entropy))(x), slopes));
    CHECK(near(lm::jit(lm::jacfwd(entropy))(x), slopes));
  }
}

TEST_CASE("the directions of a Jacobian do not copy the weights") {
  const auto f = [](const Tensor& x, const Tensor& w) {
    const Tensor y = lm::matmul(lm::tanh(lm::matmul(x, w)), w);
    return y[lm::slice(0, 5)] - y[lm::slice(1, 6)];
  };
  for (const std::string& text : {lm::graph_of(lm::jacrev(f), lm::ones({7}), lm::ones({7, 7})).text(),
                                  lm::graph_of(lm::jacrev(lm::jit(f)), lm::ones({7}), lm::ones({7, 7})).text()}) {
    CHECK(text.find("[5, 7]") != std::string::npos);
    CHECK(text.find("[5, 7, 7]") == std::string::npos);
  }
}
