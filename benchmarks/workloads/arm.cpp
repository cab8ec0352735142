// The Jacobian of a serial arm's inverse dynamics, by the recursive Newton-Euler algorithm.

#include "benchmarks/workload.hpp"

namespace bench {
namespace {

using lm::linalg::cross;

// Each has one entry for each joint, except gravity.
struct Arm {
  Tensor rotation, offset, mass, com, inertia, gravity;
};

// The frame, turned about its z axis.
Tensor turned(const Tensor& frame, const Tensor& angle) {
  const Tensor c = cos(angle);
  const Tensor s = sin(angle);
  const Tensors axes = unbind(frame, 1);
  return lm::stack({c * axes[0] + s * axes[1], c * axes[1] - s * axes[0], axes[2]}, 1);
}

Tensor torques(const Arm& arm, const Tensor& q, const Tensor& qd, const Tensor& qdd) {
  const Tensor z = lm::tensor({0.0, 0.0, 1.0}, q.dtype(), q.device());
  Tensor omega = zeros_like(z);
  Tensor alpha = zeros_like(z);
  Tensor a = -arm.gravity;
  const auto acceleration_at = [&](const Tensor& p) { return a + cross(alpha, p) + cross(omega, cross(omega, p)); };

  Tensors frames;
  Tensors forces;
  Tensors moments;
  for (std::int64_t i = 0; i < q.numel(); ++i) {
    const Tensor frame = frames.emplace_back(turned(arm.rotation[i], q[i]));
    const Tensor u = matmul(omega, frame);
    a = matmul(acceleration_at(arm.offset[i]), frame);
    omega = u + qd[i] * z;
    alpha = matmul(alpha, frame) + qdd[i] * z + cross(u, qd[i] * z);
    forces.push_back(arm.mass[i] * acceleration_at(arm.com[i]));
    moments.push_back(matmul(arm.inertia[i], alpha) + cross(omega, matmul(arm.inertia[i], omega)) +
                      cross(arm.com[i], forces[i]));
  }
  for (std::int64_t i = q.numel() - 1; i > 0; --i) {
    const Tensor force = matmul(frames[i], forces[i]);
    forces[i - 1] += force;
    moments[i - 1] += matmul(frames[i], moments[i]) + cross(arm.offset[i], force);
  }
  return select(lm::stack(moments), 1, 2);
}

Tensors jacobian(const Tensor& q, const Tensor& qd, const Tensor& qdd, const Tensor& rotation, const Tensor& offset,
                 const Tensor& mass, const Tensor& com, const Tensor& inertia, const Tensor& gravity) {
  const Arm arm{rotation, offset, mass, com, inertia, gravity};
  const auto of_state = [&](const Tensor& state) {
    const Tensors halves = chunk(state, 2);
    return torques(arm, halves[0], halves[1], qdd);
  };
  return {lm::jacrev(of_state)(lm::cat({q, qd}))};
}

}  // namespace

Workload arm(const Folder& folder) {
  return {spread(jacobian),
          folder.load({"q", "qd", "qdd", "rotation", "offset", "mass", "com", "inertia", "gravity"}),
          {"jacobian"}};
}

}  // namespace bench
