// The workloads arm and ba again, as one would write them for Eigen: templated on the scalar, and run on lm::Real.

#include <Eigen/Geometry>
#include <lamina/eigen.hpp>
#include <limits>

#include "benchmarks/workload.hpp"

namespace bench {
namespace {

template <class T>
struct Link {
  Eigen::Matrix3<T> rotation, inertia;
  Eigen::Vector3<T> offset, com;
  T mass;
};

template <class T>
Eigen::VectorX<T> torques(const std::vector<Link<T>>& links, const Eigen::Vector3<T>& gravity,
                          const Eigen::VectorX<T>& q, const Eigen::VectorX<T>& qd, const Eigen::VectorX<T>& qdd) {
  using Vector = Eigen::Vector3<T>;
  const Vector z = Vector::UnitZ();
  Vector omega = Vector::Zero();
  Vector alpha = Vector::Zero();
  Vector a = -gravity;
  const auto acceleration_at = [&](const Vector& p) -> Vector {
    return a + alpha.cross(p) + omega.cross(omega.cross(p));
  };

  std::vector<Eigen::Matrix3<T>> frames;
  std::vector<Vector> forces;
  std::vector<Vector> moments;
  for (Eigen::Index i = 0; i < q.size(); ++i) {
    const Link<T>& link = links[i];
    const Eigen::Matrix3<T> turn{{cos(q[i]), -sin(q[i]), 0}, {sin(q[i]), cos(q[i]), 0}, {0, 0, 1}};
    const Eigen::Matrix3<T> frame = frames.emplace_back(link.rotation * turn);
    const Vector u = frame.transpose() * omega;
    a = frame.transpose() * acceleration_at(link.offset);
    omega = u + qd[i] * z;
    alpha = frame.transpose() * alpha + qdd[i] * z + u.cross(qd[i] * z);
    forces.emplace_back(link.mass * acceleration_at(link.com));
    moments.emplace_back(link.inertia * alpha + omega.cross(link.inertia * omega) + link.com.cross(forces[i]));
  }

  Eigen::VectorX<T> result(q.size());
  for (Eigen::Index i = q.size() - 1; i >= 0; --i) {
    result[i] = moments[i].z();
    if (i == 0) break;
    const Vector force = frames[i] * forces[i];
    forces[i - 1] += force;
    moments[i - 1] += frames[i] * moments[i] + links[i].offset.cross(force);
  }
  return result;
}

Tensors arm_jacobian(const Tensor& q, const Tensor& qd, const Tensor& qdd, const Tensor& rotation, const Tensor& offset,
                     const Tensor& mass, const Tensor& com, const Tensor& inertia, const Tensor& gravity) {
  std::vector<Link<lm::Real>> links;
  links.reserve(q.numel());
  for (std::int64_t i = 0; i < q.numel(); ++i)
    links.push_back({lm::unpack<3, 3>(rotation[i]), lm::unpack<3, 3>(inertia[i]), lm::unpack<3>(offset[i]),
                     lm::unpack<3>(com[i]), mass[i]});
  const auto of_state = [&](const Tensor& state) {
    const Eigen::VectorX<lm::Real> x = lm::unpack<Eigen::Dynamic>(state);
    return lm::pack(torques<lm::Real>(links, lm::unpack<3>(gravity), x.head(q.numel()), x.tail(q.numel()),
                                      lm::unpack<Eigen::Dynamic>(qdd)));
  };
  return {lm::jacrev(of_state)(lm::cat({q, qd}))};
}

// Unlike the tensor version, this has the usual branch for a small angle.
template <class T>
Eigen::Vector3<T> rotate(const Eigen::Vector3<T>& r, const Eigen::Vector3<T>& x) {
  if (r.squaredNorm() <= std::numeric_limits<double>::epsilon()) return x + r.cross(x);
  const T angle = r.norm();
  const Eigen::Vector3<T> axis = r / angle;
  return x * cos(angle) + axis.cross(x) * sin(angle) + axis * (axis.dot(x) * (1 - cos(angle)));
}

template <class T>
Eigen::Vector2<T> reproject(const Eigen::Vector<T, 9>& camera, const Eigen::Vector3<T>& point) {
  const Eigen::Vector3<T> y = rotate<T>(camera.template head<3>(), point) + camera.template segment<3>(3);
  const Eigen::Vector2<T> p = y.hnormalized();
  const T s = p.squaredNorm();
  return camera[6] * (1 + s * (camera[7] + camera[8] * s)) * p;
}

Tensors ba_blocks(const Tensor& cameras, const Tensor& points, const Tensor& camera_index, const Tensor& point_index,
                  const Tensor& observed) {
  const auto residual = lm::branches([](const Tensor& camera, const Tensor& point, const Tensor& seen) {
    return lm::pack(reproject(lm::unpack<9>(camera), lm::unpack<3>(point)) - lm::unpack<2>(seen));
  });
  const auto [value, jacobians] =
      lm::vmap(lm::value_and_jacrev<0, 1>(residual))(cameras[camera_index], points[point_index], observed);
  return {value, std::get<0>(jacobians), std::get<1>(jacobians)};
}

// The inputs and outputs of another workload.
Workload like(Workload workload, Function function) {
  workload.function = std::move(function);
  return workload;
}

}  // namespace

Workload arm_eigen(const Folder& folder) { return like(arm(folder), spread(arm_jacobian)); }
Workload ba_eigen(const Folder& folder) { return like(ba(folder), spread(ba_blocks)); }

}  // namespace bench
