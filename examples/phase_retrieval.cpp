// Recovers a complex image from the intensities of its diffraction patterns, which have lost their phases. Each
// pattern is taken through another random phase mask. The method is gradient descent on the amplitudes' misfit.
#include <iostream>
#include <lamina/lamina.hpp>
#include <numbers>

namespace lm = lamina;
using lm::Tensor;

namespace {

constexpr std::int64_t side = 32, mask_count = 8;
constexpr int max_iterations = 2000;
constexpr double momentum = 0.9;

// A lens-shaped phase on a soft disc.
Tensor specimen() {
  const Tensor x = lm::linspace(-1, 1, side);
  const Tensor radius2 = lm::square(x) + lm::square(lm::unsqueeze(x, 1));
  return lm::polar(0.2 + lm::exp(-3 * radius2), 4 * radius2 + x);
}

Tensor amplitudes(const Tensor& image, const Tensor& masks) {
  return lm::abs(lm::fft::fft2(masks * image, {}, {-2, -1}, "ortho"));
}

Tensor misfit(const Tensor& image, const Tensor& masks, const Tensor& measured) {
  return lm::sum(lm::square(amplitudes(image, masks) - measured)) / (2 * mask_count);
}

// No measurement sees a phase that all pixels share, so that is taken out first.
double relative_error(const Tensor& image, const Tensor& truth) {
  const Tensor turn = lm::sgn(lm::vdot(lm::flatten(image), lm::flatten(truth)));
  return (lm::linalg::vector_norm(turn * image - truth) / lm::linalg::vector_norm(truth)).item<double>();
}

}  // namespace

int main() {
  const Tensor truth = specimen();
  const Tensor phases = 2 * std::numbers::pi * lm::random::uniform(lm::random::key(0), {mask_count, side, side});
  const Tensor masks = lm::polar(lm::ones_like(phases), phases);
  const Tensor measured = amplitudes(truth, masks);

  const auto slope = lm::jit(lm::value_and_grad(misfit));
  Tensor image = lm::ones({side, side}, lm::complex128);
  Tensor velocity = lm::zeros_like(image);
  for (int iteration = 0; iteration < max_iterations; ++iteration) {
    const auto [loss, gradient] = slope(image, masks, measured);
    if (iteration % 100 == 0) std::cout << "step " << iteration << ": misfit " << loss << '\n';
    if (loss.item<double>() < 1e-18) break;
    velocity = momentum * velocity - gradient;  // The gradient points uphill as it is, with no conj.
    image = image + velocity;
  }
  const double error = relative_error(image, truth);
  std::cout << "relative error of the image: " << error << '\n';
  return error < 1e-8 ? 0 : 1;
}
