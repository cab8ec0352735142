#include "tests/support/testing.hpp"

using namespace lamina;

TEST_CASE("the special functions match values computed in arbitrary precision") {
  CHECK(near(digamma(tensor({1e-10, 0.25, 9.5, 1e15, -0.3, -1e-10, -1000.25})),
             tensor({-1.0000000000577215e+10, -4.2274535333762655e+00, 2.1977378764029494e+00, 3.4538776394910684e+01,
                     2.1133097796353990e+00, 9.9999999994227848e+09, 1.0050097693066705e+01}),
             1e-13, 0));
  CHECK(near(polygamma(1, tensor({0.25, 30.0, 1e200, -0.3, -20.5})),
             tensor({1.7197329154507109e+01, 3.3895060357739946e-02, 9.9999999999999998e-201, 1.3945160267805722e+01,
                     9.8219943446498803e+00}),
             1e-13, 0));
  CHECK(
      near(polygamma(4, tensor({1e-10, 3.0, -1e-10, -20.5})),
           tensor({-2.3999999999999995e+51, -1.3626612344087824e-01, 2.3999999999999995e+51, -3.0793205973402757e-05}),
           1e-13, 0));
  CHECK(near(polygamma(200, tensor({50.0, 400.0})), tensor({-2.5829713930705358e+33, -1.9406812065035299e-148}), 1e-13,
             0));
  CHECK(near(polygamma(2000, tensor({735.0})), tensor({-1.2860847578536023e+00}), 1e-11, 0));
  CHECK(near(sinc(tensor({1e-7, 0.25, -1.5, 1000000.25})),
             tensor({9.9999999999998357e-01, 9.0031631615710606e-01, -2.1220659078919379e-01, 2.2507902276952083e-07}),
             1e-13, 0));
  CHECK(equal(digamma(tensor({0.0, -0.0, -2, inf})), tensor({-inf, inf, not_a_number, inf})));
  CHECK(equal(polygamma(1, tensor({0.0, -2, inf})), tensor({inf, inf, 0})));
  CHECK(equal(sinc(tensor({0.0, 3, 1e308, -inf, not_a_number})), tensor({1, 0, 0, 0, not_a_number})));
  CHECK(throws<ValueError>([] { polygamma(-1, ones({1})); }, "polygamma: n must be from 0 to 1000000, got -1"));
}

TEST_CASE("a number does not widen a tensor, unless it is of a higher kind") {
  CHECK(equal(tensor({1.0F}) * 2.0, tensor({2.0F})));
  CHECK(equal(3 - tensor({1}, int32), tensor({2}, int32)));
  CHECK(equal(tensor({1}, int32) + 0.5, tensor({1.5})));
  CHECK(equal(tensor({true, false}) + true, tensor({true, true})));
  CHECK(equal(tensor({3}) / 2, tensor({1.5})));
  CHECK(equal(add(1, 2.5), tensor(3.5)));
}

TEST_CASE("a number that does not fit int32 is compared exactly, and refused in arithmetic") {
  const Tensor x = tensor({0, 7}, int32);
  constexpr std::int64_t big = std::int64_t{1} << 32;
  CHECK(equal(x == big, tensor({false, false})));
  CHECK(equal(tensor(big) > x, tensor({true, true})));
  CHECK(throws<ValueError>([&] { add(x, big); }, "add: the number 4294967296 does not fit"));
  CHECK(throws<ValueError>([&] { where(x > 0, x, big); }, "where: the number 4294967296 does not fit"));
  CHECK(throws<ValueError>([&] { clamp(x, none, big); }, "clamp: the number 4294967296 does not fit"));
}

TEST_CASE("integer arithmetic wraps, and division by zero is refused") {
  const Tensor lowest = tensor({INT64_MIN});
  for (const Tensor& result : {-lowest, abs(lowest), floor_divide(lowest, -1), lowest - 1 + 1})
    CHECK(result.item<std::int64_t>() == INT64_MIN);
  CHECK(equal(lowest % -1, tensor({0})));
  const Tensor a = tensor({7, -7, 7, -7});
  const Tensor b = tensor({2, 2, -2, -2});
  CHECK(equal(floor_divide(a, b), tensor({3, -4, -4, 3})));
  CHECK(equal(remainder(a, b), tensor({1, 1, -1, -1})));
  CHECK(equal(fmod(a, b), tensor({1, -1, 1, -1})));
  CHECK(equal(pow(tensor({3, -1, 2}), tensor({4, -3, -1})), tensor({81, -1, 0})));
  CHECK(throws<ValueError>([&] { remainder(a, 0); }, "remainder: integer division by zero"));
  CHECK(throws<ValueError>([&] { floor_divide(a, b - 2); }, "floor_divide: integer division by zero"));
  CHECK(throws<ValueError>([&] { pow(a, -1); }, "pow: an integer cannot be raised to the negative power -1"));
}

TEST_CASE("floor_divide agrees with remainder where the quotient rounds up") {
  CHECK(equal(floor_divide(tensor({1.0, -1.0}), 0.1), tensor({9.0, -10.0})));
  CHECK(equal(floor_divide(tensor({1.0, -1.0}), inf), tensor({0.0, -1.0})));
}

TEST_CASE("NaN passes through extrema, clamps and activations") {
  const Tensor x = tensor({not_a_number, -1.0, 2.0});
  CHECK(equal(maximum(0, x), tensor({not_a_number, 0, 2})));
  CHECK(equal(minimum(x, 0), tensor({not_a_number, -1, 0})));
  CHECK(equal(clamp(ones({3}), x), tensor({not_a_number, 1, 2})));
  CHECK(equal(nn::relu(x), tensor({not_a_number, 0, 2})));
  CHECK(equal(xlogy(0, x), tensor({not_a_number, 0, 0})));
  CHECK(equal(nan_to_num(tensor({not_a_number, inf, -inf}), inf, 1, 2), tensor({inf, 1, 2})));
}

TEST_CASE("activations keep their accuracy in the negative tail") {
  CHECK(near(nn::gelu(tensor(-10.0)), tensor(-7.619853024160526e-23), 1e-12, 0));
  CHECK(near(nn::softplus(tensor(-50.0)), tensor(1.9287498479639178e-22), 1e-12, 0));
  CHECK(near(nn::elu(tensor(-1e-20), 2), tensor(-2e-20), 1e-12, 0));
  CHECK(throws<ValueError>([] { nn::gelu(ones({1}), "erf"); }, R"(approximate must be "none" or "tanh", got "erf")"));
}

TEST_CASE("lerp is exact at its ends, and isclose on large integers") {
  CHECK(equal(lerp(tensor(1e20), tensor(0.1), tensor({0.0, 1.0})), tensor({1e20, 0.1})));
  CHECK(equal(isclose(tensor({INT64_MAX, INT64_MIN}), tensor(INT64_MAX - 1), 0, 0), tensor({false, false})));
  CHECK(
      equal(isclose(tensor({inf, 1.0, not_a_number}), tensor({inf, inf, not_a_number})), tensor({true, false, false})));
  CHECK(allclose(tensor({1.0, not_a_number}), tensor({1.000001, not_a_number}), 1e-5, 0, true));
}

TEST_CASE("an error names the op that was called") {
  const Tensor mask = tensor({true});
  CHECK(throws<ShapeError>([] { gt(ones({2}), ones({3})); }, "gt: shapes [2] and [3] do not broadcast"));
  CHECK(throws<DTypeError>([] { where(ones({1}), 1, 2); }, "where: condition must be bool, got float64"));
  CHECK(throws<DTypeError>([&] { sub(mask, mask); }, "sub: the operands cannot both be bool"));
  CHECK(throws<DTypeError>([&] { bitwise_and(mask, 1.0); }, "bitwise_and: the operands must be bool, int32 or int64"));
  CHECK(throws<ValueError>([] { clamp(ones({1})); }, "clamp: at least one of min and max must be given"));
  CHECK(throws<ValueError>([] { rsqrt(Tensor()); }, "rsqrt: got an undefined tensor"));
}

TEST_CASE("check throws the user's message as it is, under every transform") {
  const auto f = [](const Tensor& x) {
    check(x > 0, "x must be in {} {0} {{positive}");
    return sum(x);
  };
  const Tensor x = tensor({1.0, -1.0});
  CHECK(message_of<ValueError>([&] { f(x); }) == "x must be in {} {0} {{positive}");
  CHECK(message_of<ValueError>([&] { vmap(grad(f))(x); }) == "x must be in {} {0} {{positive}");
  CHECK(equal(vmap(grad(f))(abs(x)), ones({2})));
  CHECK_NOTHROW(f(zeros({0})));
}
