// The Jacobian of a robot's inverse dynamics, by the recursive Newton-Euler algorithm.

#include <numeric>

#include "benchmarks/workload.hpp"

namespace bench {
namespace {

using lm::linalg::cross;

// Each has one entry for each joint, except gravity.
struct Robot {
  Tensor rotation, offset, mass, com, inertia, gravity;
};

// The frame, turned about its z axis.
Tensor turned(const Tensor& frame, const Tensor& angle) {
  const Tensor c = cos(angle);
  const Tensor s = sin(angle);
  const Tensors axes = unbind(frame, 1);
  return lm::stack({c * axes[0] + s * axes[1], c * axes[1] - s * axes[0], axes[2]}, 1);
}

struct Motion {
  Tensor acceleration_at(const Tensor& p) const { return a + cross(alpha, p) + cross(omega, cross(omega, p)); }

  Tensor omega, alpha, a;
};

// Each joint's parent comes before it. That of the first is the base, -1.
using Parents = std::vector<std::int64_t>;

Tensor torques(const Robot& robot, const Parents& parents, const Tensor& q, const Tensor& qd, const Tensor& qdd) {
  const Tensor z = lm::tensor({0.0, 0.0, 1.0}, q.dtype(), q.device());
  std::vector<Motion> motions{{zeros_like(z), zeros_like(z), -robot.gravity}};
  Tensors frames;
  Tensors forces;
  Tensors moments;
  for (std::int64_t i = 0; i < q.numel(); ++i) {
    const Motion& parent = motions[parents[i] + 1];
    const Tensor frame = frames.emplace_back(turned(robot.rotation[i], q[i]));
    const Tensor u = matmul(parent.omega, frame);
    const Tensor a = matmul(parent.acceleration_at(robot.offset[i]), frame);
    const Motion own{u + qd[i] * z, matmul(parent.alpha, frame) + qdd[i] * z + cross(u, qd[i] * z), a};
    forces.push_back(robot.mass[i] * own.acceleration_at(robot.com[i]));
    moments.push_back(matmul(robot.inertia[i], own.alpha) + cross(own.omega, matmul(robot.inertia[i], own.omega)) +
                      cross(robot.com[i], forces[i]));
    motions.push_back(own);
  }
  for (std::int64_t i = q.numel() - 1; i > 0; --i) {
    const Tensor force = matmul(frames[i], forces[i]);
    forces[parents[i]] += force;
    moments[parents[i]] += matmul(frames[i], moments[i]) + cross(robot.offset[i], force);
  }
  return select(lm::stack(moments), 1, 2);
}

Workload dynamics_jacobian(const Folder& folder, const Parents& parents) {
  const auto jacobian = [parents](const Tensors& inputs) {
    const Robot robot{inputs[3], inputs[4], inputs[5], inputs[6], inputs[7], inputs[8]};
    const auto of_state = [&](const Tensor& state) {
      const Tensors halves = chunk(state, 2);
      return torques(robot, parents, halves[0], halves[1], inputs[2]);
    };
    return Tensors{lm::jacobian(of_state)(lm::cat({inputs[0], inputs[1]}))};
  };
  return {jacobian,
          folder.load({"q", "qd", "qdd", "rotation", "offset", "mass", "com", "inertia", "gravity"}),
          {"jacobian"}};
}

}  // namespace

Workload arm(const Folder& folder) {
  Parents chain(folder.load({"q"})[0].numel());
  std::iota(chain.begin(), chain.end(), -1);
  return dynamics_jacobian(folder, chain);
}

Workload humanoid(const Folder& folder) {
  return dynamics_jacobian(folder, folder.load({"parent"})[0].to_vector<std::int64_t>());
}

}  // namespace bench
