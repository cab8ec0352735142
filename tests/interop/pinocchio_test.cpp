// Pinocchio on Real, against its own analytic derivatives.
#include "lamina/pinocchio.hpp"

// The adapter comes first.
#include <pinocchio/algorithm/aba-derivatives.hpp>
#include <pinocchio/algorithm/aba.hpp>
#include <pinocchio/algorithm/joint-configuration.hpp>
#include <pinocchio/spatial/explog.hpp>

#include "tests/support/derivatives.hpp"

using lm::Real;
namespace pin = pinocchio;

namespace {

// With all of Pinocchio's 25 kinds of joint, this file would take minutes to compile.
template <class Scalar, int Options>
struct FewJoints : pin::JointCollectionDefaultTpl<Scalar, Options> {
  using All = pin::JointCollectionDefaultTpl<Scalar, Options>;
  using JointModelVariant = boost::variant<typename All::JointModelRX, typename All::JointModelFreeFlyer>;
  using JointDataVariant = boost::variant<typename All::JointDataRX, typename All::JointDataFreeFlyer>;
};
template <class Scalar>
using Model = pin::ModelTpl<Scalar, 0, FewJoints>;
template <class Scalar>
using Data = pin::DataTpl<Scalar, 0, FewJoints>;

// A floating base with a chain of three joints.
Model<double> robot() {
  Model<double> model;
  const auto add = [&](const Model<double>::JointModel& joint) {
    const double k = model.njoints;
    const pin::SE3 place(pin::exp3(Eigen::Vector3d(0.1 * k, -0.4, 0.2)), Eigen::Vector3d(0.1, 0.2 * k, 0.3));
    const pin::JointIndex index = model.addJoint(model.njoints - 1, joint, place, std::to_string(k));
    model.appendBodyToJoint(index, pin::Inertia::FromBox(k, 0.3, 0.2, 0.5), place);
  };
  add(pin::JointModelFreeFlyer());
  for (int i = 0; i < 3; ++i) add(pin::JointModelRX());
  return model;
}

}  // namespace

TEST_CASE("log6 is one path, and has Pinocchio's Jacobian") {
  const auto log_of = lm::branches(
      [](const Tensor& twist, const Tensor& step) {
        const auto exp = [](const Tensor& v) { return pin::exp6(pin::MotionTpl<Real>(lm::unpack<6>(v))); };
        return lm::pack(pin::log6(exp(twist) * exp(step)).toVector());
      },
      {.max_paths = 1});
  const Function jacobian = [&](const Tensor& twist) { return lm::jacfwd<1>(log_of)(twist, lm::zeros({6})); };
  const Tensor twists =
      tensor({{0.0, 0.0, 0.0, 0.0, 0.0, 0.0}, {0.4, -1.0, 2.0, 0.3, -0.2, 0.9}, {1.0, 0.5, -0.3, 0.1, 3.0, -0.4}});
  const Tensor batched = lm::jit(Function(lm::vmap(jacobian)))(twists);
  for (std::int64_t i = 0; i < twists.size(0); ++i) {
    const Tensor want = lm::from_eigen(pin::Jlog6(pin::exp6(pin::Motion(lm::to_eigen<double, 6, 1>(twists[i])))));
    CHECK(near(batched[i], want, 1e-7, 1e-9));
    CHECK(near(lm::jacrev<1>(log_of)(twists[i], lm::zeros({6})), want, 1e-7, 1e-9));
  }
}

TEST_CASE("the forward dynamics of a floating robot has Pinocchio's derivatives") {
  const Model<double> model = robot();
  const Model<Real> on_reals = model.cast<Real>();
  const auto vector = [](const Tensor& x) { return lm::unpack<Eigen::Dynamic>(x); };
  const auto acceleration = [&](const Tensor& q, const Tensor& step, const Tensor& v, const Tensor& tau) {
    Data<Real> data(on_reals);
    return lm::pack(
        pin::aba(on_reals, data, pin::integrate(on_reals, vector(q), vector(step)), vector(v), vector(tau)));
  };
  const Tensor v = lm::cos(lm::arange(model.nv).to(lm::float64));
  const Function jacobians = [&](const Tensor& q) {
    const auto [by_q, by_v, by_tau] =
        lm::jacrev<1, 2, 3>(lm::branches(acceleration, {.max_paths = 1}))(q, lm::zeros_like(v), v, -v);
    return lm::stack({by_q, by_v, by_tau});
  };
  const Function compiled = lm::jit(jacobians);
  const Eigen::VectorXd speeds = lm::to_eigen<double>(v);
  for (const Eigen::VectorXd& q : {pin::neutral(model), pin::integrate(model, pin::neutral(model), speeds)}) {
    Data<double> data(model);
    pin::computeABADerivatives(model, data, q, speeds, Eigen::VectorXd(-speeds));
    const Eigen::MatrixXd inverse_mass = data.Minv.selfadjointView<Eigen::Upper>();
    const Tensor want =
        lm::stack({lm::from_eigen(data.ddq_dq), lm::from_eigen(data.ddq_dv), lm::from_eigen(inverse_mass)});
    CHECK(near(jacobians(lm::from_eigen(q)), want, 1e-7, 1e-9));
    CHECK(near(compiled(lm::from_eigen(q)), want, 1e-7, 1e-9));
  }
}
