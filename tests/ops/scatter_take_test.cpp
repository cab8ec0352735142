#include "tests/support/derivatives.hpp"

using lm::OutOfRange;

TEST_CASE("take refuses, clamps or fills") {
  const Tensor x = reshape(lm::arange(6), {2, 3});
  const Tensor index = tensor({2, -1, 3, 0}, {2, 2});
  CHECK(equal(take(x, 1, tensor(2)), tensor({2, 5})));
  CHECK(equal(take(x, -1, index, {.out_of_range = OutOfRange::Clamp}), tensor({2, 0, 2, 0, 5, 3, 5, 3}, {2, 2, 2})));
  CHECK(equal(take(x, 1, index, {.out_of_range = OutOfRange::Fill, .fill_value = 9}),
              tensor({2, 9, 9, 0, 5, 9, 9, 3}, {2, 2, 2})));
  CHECK(equal(take(lm::zeros({0}), 0, index, {OutOfRange::Fill, inf}), lm::full({2, 2}, inf)));
  CHECK(throws<lm::IndexError>([&] { take(x, 1, index); }, "take: index -1 is out of range for dim 1 of size 3"));
  CHECK(throws<lm::IndexError>([&] { take(lm::zeros({0}), 0, index, {OutOfRange::Clamp}); }, "of size 0"));
  CHECK(throws<lm::DTypeError>([&] { take(x, 0, tensor(0.0)); }, "index must be"));
}

TEST_CASE("a place that take fills is a structural zero") {
  // The slope is infinite both at the ends of the table, to which the index is clamped, and at the filled places.
  const Function f = [](const Tensor& x) { return sqrt(take(sqrt(x), 0, tensor({-1, 1, 3}), {OutOfRange::Fill})); };
  const Tensor x = tensor({0.0, 1.0, 0.0});
  CHECK(derivative_holds_everywhere(f, x, diag(tensor({0.0, 0.25, 0.0}))));
  CHECK(lm::sparse_jacobian(f, x).values(x).numel() == 1);
}

TEST_CASE("scatter_reduce combines what meets, and leaves the rest") {
  const Tensor input = tensor({2.0, 5.0, 7.0});
  const Tensor index = tensor({1, 0, 1, 1});
  const Tensor src = tensor({3.0, -1.0, 4.0, 2.0, 99.0});
  const auto check = [&](const char* reduce, const Tensor& with_self, const Tensor& without) {
    CAPTURE(reduce);
    CHECK(
        holds_everywhere([&](const Tensor& i) { return scatter_reduce(input, 0, i, src, reduce); }, index, with_self));
    CHECK(equal(scatter_reduce(input, 0, index, src, reduce, false), without));
    CHECK(equal(scatter_reduce(input.to(lm::int32), 0, index, src.to(lm::int32), reduce),
                floor(with_self).to(lm::int32)));
  };
  check("sum", tensor({1.0, 14, 7}), tensor({-1.0, 9, 7}));
  check("prod", tensor({-2.0, 120, 7}), tensor({-1.0, 24, 7}));
  check("mean", tensor({0.5, 3.5, 7}), tensor({-1.0, 3, 7}));
  check("amax", tensor({2.0, 5, 7}), tensor({-1.0, 4, 7}));
  check("amin", tensor({-1.0, 2, 7}), tensor({-1.0, 2, 7}));
  CHECK(throws<lm::ValueError>([&] { scatter_reduce(input, 0, index, src, "max"); }, "\"amin\", got \"max\""));
  CHECK(throws<lm::IndexError>([&] { scatter_reduce(input, 0, index + 2, src, "amax"); }, "scatter_reduce: index 3"));
}

TEST_CASE("scatter_reduce keeps NaN and infinity to their own elements") {
  const Tensor index = tensor({0, 0, 1, 1, 2});
  const Tensor src = tensor({not_a_number, 1.0, inf, 2.0, 3.0});
  const Tensor input = lm::full({3}, not_a_number);
  CHECK(equal(scatter_reduce(input, 0, index, src, "prod", false), tensor({not_a_number, inf, 3.0})));
  CHECK(equal(scatter_reduce(input, 0, index, src, "amax", false), tensor({not_a_number, inf, 3.0})));
  CHECK(equal(scatter_reduce(input, 0, index, src, "amin", false), tensor({not_a_number, 2.0, 3.0})));
}

TEST_CASE("scatter_reduce has the derivatives of amax at ties, and of prod at zeros") {
  const auto into_first = [](const char* reduce) -> Function {
    return [=](const Tensor& x) {
      return scatter_reduce(narrow(x, 0, 0, 1), 0, tensor({0, 0, 0}), narrow(sqrt(x), 0, 1, 3), reduce)[0];
    };
  };
  CHECK(derivative_holds_everywhere(into_first("amax"), tensor({2.0, 4, 0, 4}), tensor({1, 0.25, 0, 0.25}) / 3));
  const Function product = [](const Tensor& x) {
    return scatter_reduce(lm::ones({1}), 0, tensor({0, 0, 0}), x, "prod")[0];
  };
  CHECK(derivative_holds_everywhere(product, tensor({5.0, 0, 0}), tensor({0.0, 0, 0, 0, 0, 5, 0, 5, 0}, {3, 3}), 2));
}
