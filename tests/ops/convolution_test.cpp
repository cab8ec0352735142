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

// The definition, one output pixel at a time.
Tensor convolve_directly(const Convolution& c, const Tensor& input, const Tensor& weight) {
  const Tensor padded = lm::pad(input, {c.padding[1], c.padding[1], c.padding[0], c.padding[0]});
  const std::int64_t height = (c.weight[2] - 1) * c.dilation[0] + 1;
  const std::int64_t width = (c.weight[3] - 1) * c.dilation[1] + 1;
  const Tensor kernels = lm::reshape(weight, {c.groups, c.weight[0] / c.groups, -1});
  std::vector<Tensor> rows;
  for (std::int64_t top = 0; top + height <= padded.size(2); top += c.stride[0]) {
    std::vector<Tensor> pixels;
    for (std::int64_t left = 0; left + width <= padded.size(3); left += c.stride[1]) {
      const Tensor patch = padded(lm::ellipsis, lm::slice(top, top + height, c.dilation[0]),
                                  lm::slice(left, left + width, c.dilation[1]));
      pixels.push_back(lm::flatten(lm::sum(lm::reshape(patch, {c.input[0], c.groups, 1, -1}) * kernels, -1), 1));
    }
    rows.push_back(lm::stack(pixels, 2));
  }
  return lm::stack(rows, 2);
}

}  // namespace

TEST_CASE("convolution is cross-correlation") {
  CHECK(equal(nn::conv1d(tensor({{1.0, 2.0, 4.0}}), tensor({{{1.0, 10.0}}}), tensor({0.5}), 2, 1),
              tensor({{10.5, 42.5}})));
  CHECK(equal(nn::conv2d(image(), tensor({{{{1.0, 0.0}, {0.0, 10.0}}}})), tensor({{{51.0, 62.0}, {84.0, 95.0}}})));
  CHECK(nn::conv2d(lm::zeros({0, 2, 4, 4}), lm::zeros({3, 2, 3, 3})).shape() == lm::Shape{0, 3, 2, 2});
}

TEST_CASE("conv2d and its gradients match the definition") {
  const Convolution c = GENERATE(Convolution{{2, 3, 5, 6}, {2, 3, 3, 2}, {1, 2}, {1, 0}, {2, 1}, 1},
                                 Convolution{{2, 1, 5, 4}, {7, 1, 2, 3}, {1, 1}, {0, 2}, {1, 2}, 1},
                                 Convolution{{1, 4, 6, 5}, {6, 2, 3, 3}, {2, 3}, {1, 1}, {1, 1}, 2},
                                 Convolution{{2, 2, 3, 3}, {2, 1, 3, 3}, {1, 1}, {0, 0}, {1, 1}, 2},
                                 Convolution{{1, 2, 2, 75}, {2, 2, 1, 35}, {1, 3}, {0, 1}, {1, 2}, 1});
  const auto fast = [&](const Tensor& x, const Tensor& w) {
    return nn::conv2d(x, w, none, c.stride, c.padding, c.dilation, c.groups);
  };
  const auto direct = [&](const Tensor& x, const Tensor& w) { return convolve_directly(c, x, w); };
  const auto [got, got_pullback] = lm::vjp(fast, varied(c.input), varied(c.weight));
  const auto [want, want_pullback] = lm::vjp(direct, varied(c.input), varied(c.weight));
  REQUIRE(equal(got, want));
  const auto [got_input, got_weight] = got_pullback(varied(want.shape()));
  const auto [want_input, want_weight] = want_pullback(varied(want.shape()));
  CHECK(equal(got_input, want_input));
  CHECK(equal(got_weight, want_weight));
}

TEST_CASE("a batch that is convolved in several parts matches its images one by one") {
  const Tensor images = varied({5, 4, 128, 128});
  const auto convolve = [](const Tensor& x) { return nn::conv2d(x, varied({2, 4, 3, 3}), varied({2}), 1, 1); };
  const Tensor together = convolve(images);
  for (int i = 0; i < 5; ++i) CHECK(lm::all(together[i] == convolve(images[i])).item<bool>());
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
