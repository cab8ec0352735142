#include <cstdint>

#include "tests/support/derivatives.hpp"

namespace nn = lm::nn;
using lm::none;

namespace {

// Small whole numbers, so that sums are exact in any order.
Tensor varied(const lm::Shape& shape) {
  const Tensor i = lm::arange(lm::zeros(shape).numel());
  return lm::reshape(i * i % 17 - 8, shape).to(lm::float64);
}

// One channel of 3 x 3 pixels.
Tensor image() { return tensor({{{1.0, 2.0, 3.0}, {4.0, 5.0, 6.0}, {7.0, 8.0, 9.0}}}); }

struct Convolution {
  lm::Shape input, weight, stride, padding, dilation;
  std::int64_t groups;
};

// The definition, one tap at a time.
Tensor convolve_directly(const Convolution& c, const Tensor& input, const Tensor& weight) {
  const Tensor padded = lm::pad(input, {c.padding[1], c.padding[1], c.padding[0], c.padding[0]});
  const auto pixels = [&](std::size_t dim, std::int64_t tap) {
    const std::int64_t later = (c.weight[2 + dim] - 1 - tap) * c.dilation[dim];
    return lm::slice(tap * c.dilation[dim], padded.shape()[2 + dim] - later, c.stride[dim]);
  };
  Tensor total = lm::zeros({}, input.dtype());
  for (std::int64_t r = 0; r < c.weight[2]; ++r) {
    for (std::int64_t s = 0; s < c.weight[3]; ++s) {
      const Tensor seen = padded(lm::ellipsis, pixels(0, r), pixels(1, s));
      const Tensor sums = lm::matmul(lm::reshape(weight(lm::ellipsis, r, s), {c.groups, -1, c.weight[1]}),
                                     lm::reshape(seen, {c.input[0], c.groups, c.weight[1], -1}));
      total = total + lm::reshape(sums, {c.input[0], c.weight[0], seen.size(2), seen.size(3)});
    }
  }
  return total;
}

// The value, and what a cotangent gives for both operands.
template <class F>
auto with_gradients(const F& convolve) {
  return [=](const Tensor& x, const Tensor& w) {
    const auto [y, pullback] = lm::vjp(convolve, x, w);
    const auto [dx, dw] = pullback(varied(y.shape()).to(y.dtype()));
    return std::vector{y, dx, dw};
  };
}

}  // namespace

TEST_CASE("convolution is cross-correlation") {
  CHECK(equal(nn::conv1d(tensor({{1.0, 2.0, 4.0}}), tensor({{{1.0, 10.0}}}), tensor({0.5}), 2, 1),
              tensor({{10.5, 42.5}})));
  CHECK(equal(nn::conv2d(image(), tensor({{{{1.0, 0.0}, {0.0, 10.0}}}})), tensor({{{51.0, 62.0}, {84.0, 95.0}}})));
  CHECK(nn::conv2d(lm::zeros({0, 2, 4, 4}), lm::zeros({3, 2, 3, 3})).shape() == lm::Shape{0, 3, 2, 2});
}

TEST_CASE("conv2d and its gradients match the definition") {
  // Stencils and calls; several blocks of the taps, of the pixels and of the images; and pixels that nothing reads.
  const Convolution c = GENERATE(Convolution{{2, 3, 5, 6}, {2, 3, 3, 2}, {1, 2}, {1, 0}, {2, 1}, 1},
                                 Convolution{{2, 1, 5, 4}, {2, 1, 2, 3}, {1, 1}, {0, 2}, {1, 2}, 1},
                                 Convolution{{1, 4, 6, 5}, {6, 2, 3, 3}, {2, 3}, {1, 1}, {1, 1}, 2},
                                 Convolution{{2, 2, 20, 21}, {2, 1, 3, 3}, {1, 1}, {0, 0}, {1, 1}, 2},
                                 Convolution{{1, 2, 2, 75}, {2, 2, 1, 35}, {1, 3}, {0, 1}, {1, 2}, 1},
                                 Convolution{{1, 1, 1, 900}, {1, 1, 1, 70}, {1, 1}, {0, 0}, {1, 1}, 1},
                                 Convolution{{3, 18, 21, 29}, {4, 9, 3, 3}, {1, 1}, {1, 0}, {1, 1}, 2},
                                 Convolution{{2, 2, 7, 40}, {13, 2, 2, 5}, {2, 1}, {0, 3}, {1, 5}, 1},
                                 Convolution{{1, 3, 9, 11}, {12, 3, 4, 3}, {1, 1}, {0, 0}, {1, 2}, 1},
                                 Convolution{{70, 3, 4, 5}, {9, 3, 2, 2}, {1, 1}, {0, 0}, {1, 1}, 1});
  const lm::DType dtype = c.input[0] % 2 == 0 ? lm::float32 : lm::float64;
  const auto fast = [&](const Tensor& x, const Tensor& w) {
    return nn::conv2d(x, w, none, c.stride, c.padding, c.dilation, c.groups);
  };
  const auto direct = [&](const Tensor& x, const Tensor& w) { return convolve_directly(c, x, w); };
  const Tensor x = varied(c.input).to(dtype);
  const Tensor w = varied(c.weight).to(dtype);
  const std::vector<Tensor> want = with_gradients(direct)(x, w);
  const auto compiled = lm::jit(with_gradients(fast));
  for (const int threads : {3, 1}) {
    lm::set_num_threads(threads);
    for (const std::vector<Tensor>& got : {with_gradients(fast)(x, w), compiled(x, w)})
      for (std::size_t i = 0; i < want.size(); ++i) CHECK(lm::all(got[i] == want[i]).item<bool>());
  }
  CHECK(lm::all(fast(x.to(lm::int32), w.to(lm::int32)) == want[0].to(lm::int32)).item<bool>());
}

TEST_CASE("the gradient of a convolution leaves out the pixels that no live output reads") {
  const auto first = [](const Tensor& x, const Tensor& w) { return nn::conv1d(x, w)(0, 0); };
  CHECK(equal(lm::grad<1>(first)(tensor({{1.0, 2.0, inf}}), lm::ones({1, 1, 2})), tensor({{{1.0, 2.0}}})));
  const auto of_roots = [](const Tensor& x) { return lm::sum(nn::conv1d(lm::sqrt(x), lm::ones({1, 1, 1}), none, 2)); };
  CHECK(derivative_is(of_roots, tensor({{1.0, 0.0, 4.0}}), tensor({{0.5, 0.0, 0.25}})));
}

TEST_CASE("convolution refuses what does not fit") {
  const Tensor kernel = lm::ones({1, 1, 2, 2});
  CHECK(message_of<lm::ShapeError>([&] { nn::conv2d(image(), kernel, none, 1, 0, 3); }) ==
        "nn::conv2d: a kernel of size 2 with dilation 3 does not fit in size 3 with padding 0");
  CHECK(throws<lm::ShapeError>([] { nn::conv2d(image(), lm::ones({1, 2, 2, 2})); }, "for 1 channels and 1 groups"));
  CHECK(throws<lm::ShapeError>([&] { nn::conv2d(image(), kernel, lm::ones({2})); }, "bias must have shape [1]"));
  CHECK(throws<lm::ValueError>([&] { nn::conv2d(image(), kernel, none, {1, 0}); }, "stride must be at least 1"));
  CHECK(throws<lm::ValueError>([&] { nn::conv2d(image(), kernel, none, {1, 1, 1}); }, "one number or two"));
  CHECK(throws<lm::DTypeError>([&] { nn::conv2d(image(), kernel.to(lm::float32)); }, "one dtype"));
  CHECK_THROWS_AS(nn::conv2d(image(), kernel, none, 1, INT64_MAX), lm::ShapeError);
  CHECK_THROWS_AS(nn::conv2d(image(), kernel, none, 1, 0, INT64_MAX), lm::ShapeError);
  CHECK(equal(nn::conv2d(image(), kernel, none, INT64_MAX), tensor({{{12.0}}})));
}

TEST_CASE("max_pool2d") {
  CHECK(equal(nn::max_pool2d(image(), 2), tensor({{{5.0}}})));
  CHECK(equal(nn::max_pool2d(image(), 2, {}, 0, 1, true), tensor({{{5.0, 6.0}, {8.0, 9.0}}})));
  CHECK(equal(nn::max_pool2d(-image().to(lm::int32), 2, 2, 1), tensor({{{-1, -2}, {-4, -5}}}, lm::int32)));
  CHECK(equal(nn::max_pool2d(image(), {1, 2}, 1, 0, 2), tensor({{{3.0}, {6.0}, {9.0}}})));
  CHECK(equal(nn::max_pool2d(tensor({{{not_a_number, 1.0}}}), {1, 2}), tensor({{{not_a_number}}})));
  CHECK(throws<lm::ValueError>([] { nn::max_pool2d(image(), 2, 1, 2); }, "at most half the kernel size"));
}

TEST_CASE("tied maxima share the derivative equally") {
  CHECK(derivative_is([](const Tensor& x) { return lm::sum(nn::max_pool2d(x, 2)); }, tensor({{{3.0, 3.0}, {3.0, 1.0}}}),
                      tensor({{{1.0, 1.0}, {1.0, 0.0}}}) / 3));
}

TEST_CASE("avg_pool2d counts the padding if asked, and never the overhang") {
  CHECK(near(nn::avg_pool2d(image(), 2, 2, 1), tensor({{{0.25, 1.25}, {2.75, 7.0}}})));
  CHECK(near(nn::avg_pool2d(image(), 2, 2, 1, false, false), tensor({{{1.0, 2.5}, {5.5, 7.0}}})));
  CHECK(near(nn::avg_pool2d(image(), 2, 2, 0, true), tensor({{{3.0, 4.5}, {7.5, 9.0}}})));
  CHECK(near(nn::avg_pool2d(image().to(lm::float32), 3), tensor({{{5.0F}}})));
  CHECK(equal(nn::avg_pool2d(tensor({{{-1, -2, 4, 7}}}), {1, 2}), tensor({{{-1, 5}}})));
  CHECK(throws<lm::ShapeError>([] { nn::avg_pool2d(image()[0], 2); }, "got [3, 3]"));
}

TEST_CASE("embedding reads rows, and adds up the gradients of repeated ones") {
  const Tensor weight = tensor({{1.0, 2.0}, {3.0, 4.0}, {5.0, 6.0}});
  CHECK(equal(nn::embedding(tensor({{2, 0}}), weight), tensor({{{5.0, 6.0}, {1.0, 2.0}}})));
  CHECK(derivative_is([](const Tensor& w) { return lm::sum(nn::embedding(tensor({2, 2, 0}), w)); }, weight,
                      tensor({{1.0, 1.0}, {0.0, 0.0}, {2.0, 2.0}})));
  CHECK(message_of<lm::IndexError>([&] { nn::embedding(tensor({-1}), weight); }) ==
        "nn::embedding: index -1 is out of range for dim 0 of size 3");
}
