// The reprojection residual of each observation, and its Jacobian blocks.

#include "benchmarks/workload.hpp"

namespace bench {
namespace {

// Rodrigues' formula for a rotation vector r that is not small.
Tensor rotate(const Tensor& r, const Tensor& x) {
  const Tensor angle = sqrt(sum(r * r));
  const Tensor axis = r / angle;
  const Tensor c = cos(angle);
  return x * c + lm::linalg::cross(axis, x) * sin(angle) + axis * (dot(axis, x) * (1 - c));
}

// A camera is (rotation[3], translation[3], focal length, k1, k2).
Tensor residual(const Tensor& camera, const Tensor& point, const Tensor& observed) {
  const Tensor y = rotate(camera[lm::slice(0, 3)], point) + camera[lm::slice(3, 6)];
  const Tensor p = y[lm::slice(0, 2)] / y[2];
  const Tensor s = sum(p * p);
  return camera[6] * (1 + s * (camera[7] + camera[8] * s)) * p - observed;
}

Tensors blocks(const Tensor& cameras, const Tensor& points, const Tensor& camera_index, const Tensor& point_index,
               const Tensor& observed) {
  const auto [value, jacobians] =
      lm::vmap(lm::value_and_jacrev<0, 1>(residual))(cameras[camera_index], points[point_index], observed);
  const auto& [d_camera, d_point] = jacobians;
  return {value, d_camera, d_point};
}

}  // namespace

Workload ba(const Folder& folder) {
  return {spread(blocks),
          folder.load({"cameras", "points", "camera_index", "point_index", "observed"}),
          {"residual", "d_camera", "d_point"}};
}

}  // namespace bench
