#include <cstdint>
#include <optional>

#include "tests/support/testing.hpp"

namespace {

const auto product = [](const Tensor& a, const Tensor& b) { return matmul(a, b); };

Tensor counting(const lm::Shape& shape) { return reshape(lm::arange(lm::zeros(shape).numel(), lm::float64), shape); }

// Three examples along `axis`, or one that is shared.
struct Examples {
  Tensor value;
  std::optional<std::int64_t> axis;

  Examples(lm::Shape shape, std::optional<std::int64_t> its_axis) : axis(its_axis) {
    if (axis) shape.insert(shape.begin() + *axis, 3);
    value = counting(shape);
  }
  Tensor operator[](int i) const { return axis ? select(value, *axis, i) : value; }
};

}  // namespace

TEST_CASE("vmap of matmul equals a loop, wherever the examples lie") {
  const lm::Shape sizes = GENERATE(lm::Shape{4, 5, 2}, lm::Shape{1, 5, 2}, lm::Shape{4, 1, 2}, lm::Shape{4, 5, 1});
  const std::vector<std::optional<std::int64_t>> axes{lm::none, 0, 1, 2, 3};
  for (const auto left : axes) {
    for (const auto right : axes) {
      if (!left && !right) continue;
      CAPTURE(sizes, left.value_or(-1), right.value_or(-1));
      const Examples a({2, sizes[0], sizes[1]}, left);
      const Examples b({2, sizes[1], sizes[2]}, right);
      CHECK(equal(lm::vmap(product, {.in_dims = {left, right}})(a.value, b.value),
                  lm::stack({matmul(a[0], b[0]), matmul(a[1], b[1]), matmul(a[2], b[2])})));
    }
  }
}

TEST_CASE("derivatives of matmul") {
  const Tensor a = tensor({{1.0, 2.0}, {3.0, 4.0}});
  const Tensor x = tensor({5.0, 6.0});
  const auto quadratic = [](const Tensor& m, const Tensor& v) { return dot(v, matmul(m, v)); };
  CHECK(equal(lm::grad(quadratic)(a, x), tensor({{25.0, 30.0}, {30.0, 36.0}})));
  CHECK(equal(lm::jacfwd<1>(quadratic)(a, x), tensor({40.0, 73.0})));
  CHECK(equal(lm::hessian([&](const Tensor& v) { return quadratic(a, v); })(x), tensor({{2.0, 5.0}, {5.0, 8.0}})));
}

TEST_CASE("a product with the identity, or with what is nearly that, is the full product") {
  const lm::DType dtype = GENERATE(lm::float32, lm::float64);
  const Tensor w = counting({20, 17}).to(dtype);
  const Tensor identity = lm::eye(20, dtype);
  const auto by_definition = [](const Tensor& a, const Tensor& b) { return sum(unsqueeze(a, 2) * b, 1); };
  const auto changed = [](const Tensor& x, int i, int j, double value) {
    return index_put(x, {i, j}, tensor(value, x.dtype()));
  };
  for (const Tensor& a :
       {identity, changed(identity, 0, 19, 1), changed(identity, 1, 0, 1), changed(identity, 19, 18, 1),
        changed(identity, 19, 19, 2), lm::eye(19, 20, dtype), ones_like(identity)}) {
    for (const Tensor& b : {w, changed(w, 3, 4, inf)}) {
      CHECK(equal(matmul(a, b), by_definition(a, b)));
      CHECK(equal(matmul(transpose(b, 0, 1), transpose(a, 0, 1)), transpose(by_definition(a, b), 0, 1)));
    }
  }
  CHECK(equal(lm::jacrev(product)(lm::ones({20}, dtype), w), transpose(w, 0, 1)));
  CHECK(equal(lm::jacfwd(product)(lm::ones({20}, dtype), w), transpose(w, 0, 1)));
}

TEST_CASE("rows and columns of a product that were not selected contribute nothing") {
  const Tensor data = tensor({{1.0, 2.0}, {not_a_number, inf}, {3.0, 4.0}});
  const Tensor live = tensor({{true}, {false}, {true}});
  const Tensor w = tensor({{1.0, 0.0}, {2.0, 1.0}});
  const auto by_rows = [&](const Tensor& m) { return sum(where(live, square(matmul(data, m)), 0)); };
  const auto by_columns = [&](const Tensor& m) {
    return sum(where(transpose(live, 0, 1), square(matmul(transpose(m, 0, 1), transpose(data, 0, 1))), 0));
  };
  const Tensor want = tensor({{76.0, 28.0}, {108.0, 40.0}});
  CHECK(equal(lm::grad(by_rows)(w), want));
  CHECK(equal(lm::grad(by_columns)(w), want));
  CHECK(equal(lm::jacrev(lm::grad(by_rows))(w)(0, 0), tensor({{20.0, 0.0}, {28.0, 0.0}})));

  // The mask passes through the product to the square root, whose derivative is NaN in the second row.
  const auto through = [&](const Tensor& x) { return sum(where(live, matmul(sqrt(x), w), 0)); };
  CHECK(equal(lm::grad(through)(tensor({{1.0, 4.0}, {-1.0, 0.0}, {4.0, 1.0}})),
              tensor({{0.5, 0.75}, {0.0, 0.0}, {0.25, 1.5}})));
}

TEST_CASE("an example that was not selected contributes nothing to the gradient of a shared matrix") {
  const auto loss = [](const Tensor& w, const Tensor& x) { return where(isfinite(x[0]), sum(matmul(w, x)), 0); };
  const Tensor w = lm::ones({2, 2});
  const Tensor xs = tensor({{1.0, 2.0}, {inf, not_a_number}});
  const lm::VmapOptions shared{.in_dims = {lm::none, 0}};
  CHECK(equal(lm::grad([&](const Tensor& m) { return sum(lm::vmap(loss, shared)(m, xs)); })(w),
              tensor({{1.0, 2.0}, {1.0, 2.0}})));
  CHECK(equal(lm::vmap(lm::grad(loss), shared)(w, xs), tensor({{{1.0, 2.0}, {1.0, 2.0}}, {{0.0, 0.0}, {0.0, 0.0}}})));
}
