#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "tests/support/testing.hpp"

namespace {

struct Params {
  Tensor w, b;
  LAMINA_FIELDS(w, b)
};

struct Model {
  std::vector<Params> layers;
  std::map<std::string, Tensor> extras;
  std::optional<Tensor> gain;
  int depth;
  LAMINA_FIELDS(layers, extras, gain, depth)
};

struct Nested {
  Tensor value;
  std::vector<Nested> children;
  LAMINA_FIELDS(value, children)
};

Model model() {
  return {{{tensor({1.0, 2.0}), tensor(3.0)}}, {{"z", tensor(5.0)}, {"a", tensor(4.0)}}, tensor(6.0), 7};
}

Tensor loss(const Params& p) { return lm::sum(p.w * p.w) * p.b; }

}  // namespace

TEST_CASE("leaves are in depth-first order, and other values pass through") {
  const auto [flat, unravel] =
      lm::ravel(std::tuple{model(), std::string("name"), std::array{tensor(7.0), tensor(8.0)}});
  CHECK(equal(flat, lm::arange(1.0, 9.0)));
  const auto [doubled, name, pair] = unravel(flat * 2);
  CHECK(equal(doubled.layers[0].w, tensor({2.0, 4.0})));
  CHECK(equal(doubled.extras.at("z"), tensor(10.0)));
  CHECK(equal(pair[1], tensor(16.0)));
  CHECK(doubled.depth == 7);
  CHECK(name == "name");
  CHECK(throws<lm::ShapeError>([call = unravel] { call(lm::zeros({3})); }, "unravel: needs a vector of 8 elements"));
}

TEST_CASE("ravel promotes, and unravel restores each dtype") {
  const auto [flat, unravel] = lm::ravel(std::pair{tensor({1.5F}), tensor({2.0})});
  CHECK(equal(flat, tensor({1.5, 2.0})));
  CHECK(equal(unravel(flat).first, tensor({1.5F})));
}

TEST_CASE("tree_map pairs up leaves, and refuses trees of another structure") {
  const Model sum = lm::tree_map([](const auto& a, const auto& b) { return a + 10 * b; }, model(), model());
  CHECK(equal(*sum.gain, tensor(66.0)));
  CHECK(lm::tree_map([](const Tensor& x) { return x.numel(); }, std::vector{lm::ones({2, 3})}) ==
        std::vector<std::int64_t>{6});
  const auto add = [](const Tensor& a, const Tensor& b) { return a + b; };
  Model other = model();
  other.gain.reset();
  CHECK(throws<lm::ValueError>([&] { lm::tree_map(add, model(), other); },
                               "tree_map: each tree must have the structure"));
  other = model();
  other.extras = {{"b", tensor(1.0)}, {"z", tensor(1.0)}};
  CHECK_THROWS_AS(lm::tree_map(add, model(), other), lm::ValueError);
}

TEST_CASE("a gradient has the structure of its argument") {
  const Model g = lm::grad([](const Model& m) { return loss(m.layers[0]) + m.extras.at("a") * m.depth; })(model());
  CHECK(equal(g.layers[0].w, tensor({6.0, 12.0})));
  CHECK(equal(g.layers[0].b, tensor(5.0)));
  CHECK(equal(g.extras.at("a"), tensor(7.0)));
  CHECK(equal(*g.gain, tensor(0.0)));

  const Nested tree{tensor(2.0), {{tensor(3.0), {}}}};
  CHECK(equal(lm::grad([](const Nested& n) { return n.value * n.children[0].value; })(tree).children[0].value,
              tensor(2.0)));
}

TEST_CASE("a Jacobian of trees is the result's tree of the argument's trees") {
  const auto f = [](const Tensor& a, const Tensor& b) { return std::pair{a * b, lm::sum(a)}; };
  const auto check = [](const auto& jacobian) {
    CHECK(equal(std::get<0>(jacobian.first), tensor({{3.0, 0.0}, {0.0, 3.0}})));
    CHECK(equal(std::get<1>(jacobian.first), tensor({1.0, 2.0})));
    CHECK(equal(std::get<0>(jacobian.second), tensor({1.0, 1.0})));
    CHECK(equal(std::get<1>(jacobian.second), tensor(0.0)));
  };
  check(lm::jacrev<0, 1>(f)(tensor({1.0, 2.0}), tensor(3.0)));
  check(lm::jacfwd<0, 1>(f, {.chunk_size = 2})(tensor({1.0, 2.0}), tensor(3.0)));

  const auto [by_w, by_b] = lm::hessian(loss)(model().layers[0]);
  CHECK(equal(by_w.w, 6 * lm::eye(2)));
  CHECK(equal(by_w.b, tensor({2.0, 4.0})));
  CHECK(equal(by_b.b, tensor(0.0)));
}

TEST_CASE("vmap names the leaf whose size differs") {
  const auto f = lm::vmap([](const Tensor& x, const Params& p) { return x * p.b; });
  CHECK(message_of<lm::ShapeError>([&] { f(lm::ones({8}), Params{lm::ones({8}), lm::ones({3})}); }) ==
        "vmap: argument 1.b has 3 examples but argument 0 has 8; if all examples share it, give it in_dim none");
}

TEST_CASE("a transform of a move-only function is copyable, and a tuple of references is copied") {
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): it loses sight of a moved capture.
  const auto g = lm::grad([scale = std::make_unique<double>(3)](const Tensor& x) { return x * *scale; });
  const std::function<Tensor(const Tensor&)> copy = g;
  CHECK(equal(copy(tensor(1.0)), tensor(3.0)));

  const Tensor a = tensor(2.0);
  const Tensor b = tensor(5.0);
  const auto [value, tangent] = lm::jvp([](const Tensor& x, const Tensor& y) { return x * y; }, std::tie(a, b), {a, a});
  CHECK(equal(value, tensor(10.0)));
  CHECK(equal(tangent, tensor(14.0)));
  CHECK(equal(a, tensor(2.0)));
}
