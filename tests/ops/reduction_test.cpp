#include <numbers>

#include "tests/support/testing.hpp"

using lm::linalg::vector_norm;
using std::numbers::ln2;
using std::numbers::sqrt2;

TEST_CASE("reductions take dims and keepdim") {
  const Tensor x = tensor({{1.0, 2.0, 6.0}, {4.0, 0.0, -1.0}});
  CHECK(equal(lm::sum(x), tensor(12.0)));
  CHECK(equal(lm::sum(x, {-1, 0}, true), tensor({{12.0}})));
  CHECK(equal(lm::mean(x, -1, true), tensor({{3.0}, {1.0}})));
  CHECK(equal(lm::prod(x, 0), tensor({4.0, 0.0, -6.0})));
  CHECK(equal(lm::var(x, 1), tensor({7.0, 7.0})));
  CHECK(near(lm::stddev(x, 0, 0), tensor({1.5, 1.0, 3.5})));
  CHECK(equal(lm::count_nonzero(x, 1), tensor({3, 2})));
  CHECK(equal(lm::argmin(x), tensor(5)));
  CHECK(equal(lm::argmax(x, lm::none, true), tensor({{2}})));
}

TEST_CASE("integers and bools add as int64, and wrap") {
  CHECK(equal(lm::sum(tensor({true, true, false})), tensor(2)));
  CHECK(equal(lm::cumprod(tensor({65536, 65536}, lm::int32), 0), tensor({65536.0, 0x1p32}, lm::int64)));
  CHECK(lm::sum(tensor({INT64_MAX, INT64_C(1)})).item<std::int64_t>() == INT64_MIN);
  CHECK(near(lm::logsumexp(tensor({0, 0})), tensor(ln2)));
}

TEST_CASE("a 0-d tensor is one element along dim 0") {
  const Tensor x = tensor(-3.0);
  for (const Tensor& same :
       {lm::sum(x, 0), lm::prod(x, -1), lm::amax(x), lm::logsumexp(x), lm::cumsum(x, 0), lm::cummax(x, 0).values,
        lm::sort(x).values, lm::topk(x, 1).values, lm::median(x), lm::median(x, 0, true).values})
    CHECK(equal(same, x));
  CHECK(equal(vector_norm(x), tensor(3.0)));
  CHECK(equal(lm::softmax(x, 0), tensor(1.0)));
  CHECK(equal(lm::argmax(x, 0, true), tensor(0)));
  CHECK(equal(lm::var(x), tensor(not_a_number)));
}

TEST_CASE("reductions over no elements") {
  const Tensor x = lm::zeros({0, 2});
  CHECK(equal(lm::sum(x, 0), tensor({0.0, 0.0})));
  CHECK(equal(lm::prod(x), tensor(1.0)));
  CHECK(equal(lm::all(x), tensor(true)));
  CHECK(equal(lm::any(x), tensor(false)));
  CHECK(equal(lm::logsumexp(x), tensor(-inf)));
  CHECK(equal(vector_norm(x, 3), tensor(0.0)));
  for (const Tensor& average : {lm::mean(x), lm::var(x, {}, -1), lm::stddev(x), lm::median(x)})
    CHECK(equal(average, tensor(not_a_number)));
  CHECK(equal(lm::amax(x, 1), lm::zeros({0})));
  CHECK(equal(lm::softmax(x, 0), x));
  CHECK(message_of<lm::ShapeError>([&] { lm::amax(x); }) ==
        "amax: dim 0 of shape [0, 2] is empty; it needs at least one element");
  CHECK(throws<lm::ShapeError>([&] { lm::argmin(x, 0); }, "argmin: dim 0"));
  CHECK(throws<lm::ShapeError>([&] { lm::median(x, 0); }, "median: dim 0"));
  CHECK(throws<lm::ShapeError>([&] { vector_norm(x, -1); }, "linalg::vector_norm: dim 0"));
}

TEST_CASE("reductions refuse bad arguments") {
  const Tensor x = lm::ones({2, 3});
  CHECK(throws<lm::ShapeError>([&] { lm::cumsum(x, 2); }, "cumsum: dim 2 is out of range"));
  CHECK(throws<lm::ValueError>([&] { lm::count_nonzero(x, {1, -1}); }, "count_nonzero: dim 1 appears more than once"));
  CHECK(throws<lm::DTypeError>([] { lm::mean(tensor({1, 2})); },
                               "mean: input must be float32, float64, complex64 or complex128, got int64"));
  CHECK(throws<lm::DTypeError>([&] { lm::argmax(x > 0); }, "argmax: input must hold numbers, got bool"));
  CHECK(throws<lm::ShapeError>([&] { lm::topk(x, 4); }, "topk: k must be from 0 to 3, the size of dim 1, got 4"));
  CHECK(throws<lm::ShapeError>([&] { lm::topk(x, -1); }, "got -1"));
  CHECK(throws<lm::ValueError>([&] { vector_norm(x, not_a_number); }, "ord must be a number"));
  CHECK(throws<lm::ShapeError>([&] { lm::searchsorted(x, lm::ones({3, 3})); }, "got [2, 3] and [3, 3]"));
  CHECK(throws<lm::ShapeError>([&] { lm::searchsorted(tensor(1.0), x); }, "at least one dim"));
  CHECK(throws<lm::ValueError>([] { lm::sum(Tensor()); }, "undefined"));
}

TEST_CASE("vector_norm of each order") {
  const Tensor x = tensor({3.0, -4.0});
  CHECK(equal(vector_norm(x), tensor(5.0)));
  CHECK(equal(vector_norm(x, 1), tensor(7.0)));
  CHECK(equal(vector_norm(tensor({3.0, 0.0, 1.0}), 0), tensor(2.0)));
  CHECK(equal(vector_norm(x, inf), tensor(4.0)));
  CHECK(equal(vector_norm(x, -inf), tensor(3.0)));
  CHECK(near(vector_norm(x, 3), tensor(std::cbrt(91.0))));
  CHECK(near(vector_norm(x, -1), tensor(12.0 / 7)));
  const Tensor special = tensor({{0.0, 0.0}, {0.0, 2.0}, {inf, 2.0}, {not_a_number, 2.0}});
  for (const double ord : {0.5, 2.0, 4.0})
    CHECK(near(vector_norm(special, ord, 1), tensor({0.0, 2.0, inf, not_a_number})));
  CHECK(near(vector_norm(special, -2, 1), tensor({0.0, 0.0, 2.0, not_a_number})));
}

TEST_CASE("norms and deviations neither overflow nor underflow") {
  for (const double scale : {1e200, 1e-200, 1e307, 1e-160, 5e-324}) {
    const Tensor x = tensor({3.0, -4.0}) * scale;
    CHECK(near(vector_norm(x), tensor(5 * scale), 1e-14, 0));
    CHECK(near(vector_norm(x, 3), tensor(std::cbrt(91.0) * scale), 1e-14, 0));
    CHECK(near(lm::stddev(tensor({1.0, 3.0, 5.0}) * scale), tensor(2 * scale), 1e-14, scale < 1e-300 ? scale : 0));
  }
  for (const float scale : {1e30F, 1e-30F})
    CHECK(near(vector_norm(lm::full({10000}, scale).contiguous()), tensor(100 * scale), 1e-6, 0));
  CHECK(equal(lm::stddev(tensor({0.1, 0.1, 0.1})), tensor(0.0)));
  CHECK(equal(lm::var(tensor({1.0, 2.0, 3.0}) + 1e15), tensor(1.0)));
}

TEST_CASE("sums of exponentials at extreme values") {
  const Tensor x = tensor({{-inf, -inf}, {-inf, 1.0}, {inf, inf}, {inf, -inf}, {800.0, 800.0}, {not_a_number, inf}});
  const Tensor totals = tensor({-inf, 1.0, inf, inf, 800 + ln2, not_a_number});
  CHECK(near(lm::logsumexp(x, 1), totals));
  CHECK(near(lm::logcumsumexp(x, 1), lm::stack({x(lm::ellipsis, 0), totals}, 1)));
  CHECK(near(lm::logcumsumexp(tensor({-800.0, 0.0, -50.0}), 0), tensor({-800.0, 0.0, std::exp(-50.0)}), 1e-14, 0));
  CHECK(equal(lm::softmax(tensor({1e300, -inf, 1e300}), 0), tensor({0.5, 0.0, 0.5})));
  CHECK(near(lm::log_softmax(tensor({1e300, -inf, 1e300}), 0), tensor({-ln2, -inf, -ln2})));
}

TEST_CASE("ties and NaN in sorting") {
  const Tensor x = tensor({1.0, not_a_number, 0.0, 1.0, -0.0, inf});
  CHECK(equal(lm::argsort(x), tensor({2, 4, 0, 3, 5, 1})));
  CHECK(equal(lm::argsort(x, 0, true), tensor({1, 5, 0, 3, 2, 4})));
  CHECK(equal(lm::topk(x, 3).values, tensor({not_a_number, inf, 1.0})));
  CHECK(equal(lm::sort(tensor({true, false, true})).indices, tensor({1, 0, 2})));
  CHECK(equal(lm::median(x), tensor(not_a_number)));
  CHECK(equal(lm::median(x, 0).indices, tensor(1)));
  CHECK(equal(lm::median(tensor({{4, 1}, {3, 2}})), tensor(2)));

  const auto [values, indices] = lm::cummax(tensor({1.0, 3.0, 3.0, 2.0, not_a_number, 9.0}), 0);
  CHECK(equal(values, tensor({1.0, 3.0, 3.0, 3.0, not_a_number, not_a_number})));
  CHECK(equal(indices, tensor({0, 1, 2, 2, 4, 4})));
}

TEST_CASE("searchsorted") {
  const Tensor sorted = tensor({1.0, 2.0, 2.0, inf, not_a_number});
  const Tensor values = tensor({{0.0, 2.0}, {inf, not_a_number}});
  CHECK(equal(lm::searchsorted(sorted, values), tensor({{0, 1}, {3, 4}})));
  CHECK(equal(lm::searchsorted(sorted, values, true), tensor({{0, 3}, {4, 5}})));
  CHECK(equal(lm::searchsorted(tensor({{1, 2}, {5, 6}}), tensor({{1.5}, {sqrt2}})), tensor({{1}, {0}})));
  const auto search = [](const Tensor& sequence) { return lm::searchsorted(sequence, tensor(1)); };
  const std::string message = "searchsorted: sorted_sequence must ascend, but 2 follows 3";
  CHECK(message_of<lm::ValueError>([&] { search(tensor({1, 3, 2})); }) == message);
  CHECK(message_of<lm::ValueError>([&] { lm::vmap(search)(tensor({{1, 2, 3}, {1, 3, 2}})); }) == message);
  CHECK(message_of<lm::ValueError>([&] { lm::jit(search)(tensor({1, 3, 2})); }) == message);
  CHECK_THROWS_AS(search(tensor({not_a_number, 1.0})), lm::ValueError);
  CHECK(equal(lm::searchsorted(lm::zeros({0}), tensor(1.0)), tensor(0)));
  CHECK(equal(lm::searchsorted(lm::arange(1000), lm::arange(1001)), lm::arange(1001)));
}
