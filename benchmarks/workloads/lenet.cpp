// The gradient of LeNet-5, a convolutional network, on a batch of images.

#include "benchmarks/workload.hpp"

namespace bench {
namespace {

struct LeNet {
  Tensor kernel1, bias1, kernel2, bias2, w1, b1, w2, b2, w3, b3;
  LAMINA_FIELDS(kernel1, bias1, kernel2, bias2, w1, b1, w2, b2, w3, b3)

  Tensor operator()(const Tensor& images) const {
    Tensor h = lm::nn::avg_pool2d(tanh(lm::nn::conv2d(images, kernel1, bias1)), 2);
    h = lm::nn::avg_pool2d(tanh(lm::nn::conv2d(h, kernel2, bias2)), 2);
    h = tanh(matmul(flatten(h, 1), w1) + b1);
    return matmul(tanh(matmul(h, w2) + b2), w3) + b3;
  }
};

Tensor lenet_loss(const LeNet& net, const Tensor& images, const Tensor& label) {
  return lm::nn::cross_entropy(net(images), label);
}

Tensors lenet_gradient(const Tensors& in) {
  const LeNet net{in[2], in[3], in[4], in[5], in[6], in[7], in[8], in[9], in[10], in[11]};
  const auto [value, d] = lm::value_and_grad(lenet_loss)(net, in[0], in[1]);
  return {value, d.kernel1, d.bias1, d.kernel2, d.bias2, d.w1, d.b1, d.w2, d.b2, d.w3, d.b3};
}

}  // namespace

Workload lenet(const Folder& folder) {
  return {lenet_gradient,
          folder.load({"x", "label", "kernel1", "bias1", "kernel2", "bias2", "w1", "b1", "w2", "b2", "w3", "b3"}),
          {"value", "d_kernel1", "d_bias1", "d_kernel2", "d_bias2", "d_w1", "d_b1", "d_w2", "d_b2", "d_w3", "d_b3"}};
}

}  // namespace bench
