// Sophus and manif on Real, against their own analytic Jacobians.
#include "lamina/manif.hpp"
#include "lamina/sophus.hpp"
#include "tests/support/derivatives.hpp"

// The adapters come first.
#include <manif/SE3.h>

#include <sophus/se3.hpp>

using lm::Real;
using Twist = Eigen::Vector<double, 6>;

namespace {

// The identity, a tiny rotation, a usual one, and one of nearly half a turn.
Tensor twists() {
  return tensor({{0.0, 0.0, 0.0, 0.0, 0.0, 0.0},
                 {0.4, -1.0, 2.0, 0.0, 1e-12, 0.0},
                 {0.4, -1.0, 2.0, 0.3, -0.2, 0.9},
                 {1.0, 0.5, -0.3, 0.1, 3.0, -0.4}});
}

// `f` takes a twist and a step in the tangent space. Its Jacobian by the step, at 0, must be `analytic` of the twist.
void check_tangent_jacobian(const std::function<Tensor(const Tensor&, const Tensor&)>& f,
                            const std::function<Eigen::MatrixXd(const Twist&)>& analytic) {
  const Function jacobian = [&](const Tensor& twist) { return lm::jacrev<1>(lm::branches(f))(twist, lm::zeros({6})); };
  const Tensor batched = lm::jit(Function(lm::vmap(jacobian)))(twists());
  for (std::int64_t i = 0; i < twists().size(0); ++i) {
    const Tensor want = lm::from_eigen(analytic(lm::to_eigen<double, 6, 1>(twists()[i])));
    CHECK(near(batched[i], want, 1e-7, 1e-9));
    CHECK(near(lm::jacfwd<1>(f)(twists()[i], lm::zeros({6})), want, 1e-7, 1e-9));
  }
}

}  // namespace

TEST_CASE("Sophus's logarithm and exponential have its own Jacobians") {
  using Pose = Sophus::SE3<Real>;
  check_tangent_jacobian(
      [](const Tensor& twist, const Tensor& step) {
        return lm::pack((Pose::exp(lm::unpack<6>(step)) * Pose::exp(lm::unpack<6>(twist))).log());
      },
      [](const Twist& twist) { return Sophus::SE3d::leftJacobianInverse(twist); });
  check_tangent_jacobian(
      [](const Tensor& twist, const Tensor& step) {
        return lm::pack((Pose::exp(lm::unpack<6>(twist)) * Pose::exp(lm::unpack<6>(step))).params());
      },
      [](const Twist& twist) { return Sophus::SE3d::exp(twist).Dx_this_mul_exp_x_at_0(); });
}

TEST_CASE("what Sophus ensures is a check, for the examples that break it") {
  const Function normalised = [](const Tensor& q) {
    return lm::pack(Sophus::SO3<Real>(Eigen::Quaternion<Real>(lm::unpack<4>(q))).params());
  };
  const Function of_matrix =
      lm::branches([](const Tensor& r) { return lm::pack(Sophus::SO3<Real>(lm::unpack<3, 3>(r)).log()); });
  CHECK(near(lm::vmap(normalised)(2 * lm::eye(4)), lm::eye(4)));
  CHECK(near(lm::jit(of_matrix)(lm::eye(3)), lm::zeros({3})));
  for (const Function& f : {normalised, Function(lm::jit(normalised))})
    CHECK(throws<lm::ValueError>([&] { f(lm::zeros({4})); }, "Sophus: Quaternion"));
  CHECK(throws<lm::ValueError>([&] { lm::jit(of_matrix)(lm::ones({3, 3})); }, "Sophus: R is not orthogonal"));
}

TEST_CASE("manif's operations have its own Jacobians") {
  using Step = manif::SE3Tangent<Real>;
  const auto moved = [](const Tensor& twist, const Tensor& step) {
    return Step(lm::unpack<6>(twist)).exp() + Step(lm::unpack<6>(step));
  };
  check_tangent_jacobian(
      [&](const Tensor& twist, const Tensor& step) { return lm::pack(moved(twist, step).log().coeffs()); },
      [](const Twist& twist) {
        manif::SE3d::Jacobian jacobian;
        manif::SE3Tangentd(twist).exp().log(jacobian);
        return jacobian;
      });
  check_tangent_jacobian(
      [&](const Tensor& twist, const Tensor& step) {
        return lm::pack(moved(twist, step).act(Eigen::Vector3<Real>(1, 2, 3)));
      },
      [](const Twist& twist) {
        Eigen::Matrix<double, 3, 6> jacobian;
        manif::SE3Tangentd(twist).exp().act(Eigen::Vector3d(1, 2, 3), jacobian);
        return jacobian;
      });
}
