// One gradient for each example of a batch, in one call: vmap(grad(loss)). Here they are clipped before they are
// averaged, as in differentially private training.
#include <cstdio>
#include <lamina/lamina.hpp>

namespace lm = lamina;
using lm::Tensor;

namespace {

struct Network {
  Tensor w1, b1, w2, b2;
  LAMINA_FIELDS(w1, b1, w2, b2)
};

// The cross-entropy of one example. Nothing here knows of a batch.
Tensor loss(const Network& net, const Tensor& point, const Tensor& label) {
  const Tensor logits = lm::matmul(lm::tanh(lm::matmul(point, net.w1) + net.b1), net.w2) + net.b2;
  return lm::logsumexp(logits) - logits[label];
}

Tensor mean_loss(const Network& net, const Tensor& points, const Tensor& labels) {
  return lm::mean(lm::vmap(loss, {.in_dims = {lm::none, 0, 0}})(net, points, labels));
}

// The gradient of one example, shortened to a length of at most 1.
Network clipped_gradient(const Network& net, const Tensor& point, const Tensor& label) {
  const auto [flat, unravel] = lm::ravel(lm::grad(loss)(net, point, label));
  return unravel(flat / lm::maximum(lm::linalg::vector_norm(flat), 1));
}

}  // namespace

int main() {
  // The task: tell whether the two coordinates of a point have the same sign.
  const Tensor keys = lm::random::split(lm::random::key(0), 3);
  const Tensor points = lm::random::normal(keys[0], {256, 2});
  const Tensor labels = (lm::prod(points, 1) > 0).to(lm::int64);
  Network net{lm::random::normal(keys[1], {2, 16}), lm::linspace(-1, 1, 16), 0.1 * lm::random::normal(keys[2], {16, 2}),
              lm::zeros({2})};

  // The network is shared, and the points and labels are mapped. Each field gains a leading dim of 256.
  const Network each = lm::vmap(lm::grad(loss), {.in_dims = {lm::none, 0, 0}})(net, points, labels);
  const bool matches_one = lm::allclose(each.w1[7], lm::grad(loss)(net, points[7], labels[7]).w1);
  const bool matches_all = lm::allclose(lm::mean(each.w1, 0), lm::grad(mean_loss)(net, points, labels).w1);
  std::printf("w1 is %s, and its gradients are %s\n", to_string(net.w1.shape()).c_str(),
              to_string(each.w1.shape()).c_str());

  const auto clipped_gradients = lm::vmap(clipped_gradient, {.in_dims = {lm::none, 0, 0}});
  const auto descend = [](const Tensor& weight, const Tensor& gradients) { return weight - lm::mean(gradients, 0); };
  for (int step = 1; step <= 300; ++step) {
    net = lm::tree_map(descend, net, clipped_gradients(net, points, labels));
    if (step % 50 == 0) std::printf("step %3d  loss %.4f\n", step, mean_loss(net, points, labels).item<double>());
  }
  return matches_one && matches_all && mean_loss(net, points, labels).item<double>() < 0.25 ? 0 : 1;
}
