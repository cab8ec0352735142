// Derivatives of multilayer perceptrons with tanh activations.

#include "benchmarks/workload.hpp"

namespace bench {
namespace {

struct Layer {
  Tensor w, b;
  LAMINA_FIELDS(w, b)

  Tensor operator()(const Tensor& x) const { return matmul(x, w) + b; }
};

struct Mlp {
  Layer first, second, third;
  LAMINA_FIELDS(first, second, third)

  Tensor operator()(const Tensor& x) const { return third(tanh(second(tanh(first(x))))); }
};

Tensors input_jacobians(const Tensor& x, const Tensor& w1, const Tensor& b1, const Tensor& w2, const Tensor& b2,
                        const Tensor& w3, const Tensor& b3) {
  return {lm::vmap(lm::jacrev(Mlp{{w1, b1}, {w2, b2}, {w3, b3}}))(x)};
}

Tensor classification_loss(const Mlp& mlp, const Tensor& x, const Tensor& label) {
  const Tensor logits = mlp(x);
  return logsumexp(logits) - logits[label];
}

Tensors sample_gradients(const Tensor& x, const Tensor& label, const Tensor& w1, const Tensor& b1, const Tensor& w2,
                         const Tensor& b2, const Tensor& w3, const Tensor& b3) {
  const Mlp mlp{{w1, b1}, {w2, b2}, {w3, b3}};
  const Mlp d = lm::vmap(lm::grad(classification_loss), {.in_dims = {lm::none, 0, 0}})(mlp, x, label);
  return {d.first.w, d.first.b, d.second.w, d.second.b, d.third.w, d.third.b};
}

// A scalar function of the plane. A bias on its output would not change its Laplacian.
struct Field {
  Layer first, second;
  Tensor w;
  LAMINA_FIELDS(first, second, w)

  Tensor operator()(const Tensor& x) const { return matmul(tanh(second(tanh(first(x)))), w)[0]; }
};

Tensor poisson_loss(const Field& u, const Tensor& points, const Tensor& source) {
  const auto laplacian = [&](const Tensor& x) { return trace(lm::hessian(u)(x)); };
  return mean(square(lm::vmap(laplacian)(points) + source));
}

Tensors poisson_gradient(const Tensor& x, const Tensor& source, const Tensor& w1, const Tensor& b1, const Tensor& w2,
                         const Tensor& b2, const Tensor& w3) {
  const auto [value, d] = lm::value_and_grad(poisson_loss)(Field{{w1, b1}, {w2, b2}, w3}, x, source);
  return {value, d.first.w, d.first.b, d.second.w, d.second.b, d.w};
}

Tensors shallow_jacobian(const Tensor& x, const Tensor& w1, const Tensor& b1, const Tensor& w2, const Tensor& b2) {
  return {lm::jacrev([&](const Tensor& input) { return matmul(tanh(matmul(input, w1) + b1), w2) + b2; })(x)};
}

}  // namespace

Workload mlp_jacobian(const Folder& folder) {
  return {spread(input_jacobians), folder.load({"x", "w1", "b1", "w2", "b2", "w3", "b3"}), {"jacobian"}};
}

Workload per_sample_grads(const Folder& folder) {
  return {spread(sample_gradients),
          folder.load({"x", "label", "w1", "b1", "w2", "b2", "w3", "b3"}),
          {"d_w1", "d_b1", "d_w2", "d_b2", "d_w3", "d_b3"}};
}

Workload pinn(const Folder& folder) {
  return {spread(poisson_gradient),
          folder.load({"x", "source", "w1", "b1", "w2", "b2", "w3"}),
          {"value", "d_w1", "d_b1", "d_w2", "d_b2", "d_w3"}};
}

Workload eager_jacobian(const Folder& folder) {
  return {spread(shallow_jacobian), folder.load({"x", "w1", "b1", "w2", "b2"}), {"jacobian"}};
}

}  // namespace bench
