#pragma once

// Residual blocks for Ceres Solver. It is compiled with the user's own Ceres: the library does not depend on it.
#include <ceres/evaluation_callback.h>

#include <initializer_list>
#include <memory>
#include <span>
#include <utility>

#include "lamina/detail/ceres/blocks.hpp"
#include "lamina/detail/ceres/residual.hpp"
#include "lamina/eigen.hpp"

namespace lamina {

// Many residual blocks with one function, whose Jacobians a compiled kernel evaluates all at once. The template
// arguments are those of ceres::SizedCostFunction. Make it the problem's Options::evaluation_callback.
template <int Residuals, int... Sizes>
  requires(Residuals > 0 && sizeof...(Sizes) > 0 && ((Sizes > 0) && ...))
class CeresBatch final : public ceres::EvaluationCallback {
  using Blocks = detail::CeresBlocks<Residuals, Sizes...>;

 public:
  using Parameters = typename Blocks::Parameters;

  // The function is templated on a scalar, `bool(const T* parameters..., const T* observation, T* residuals)`, or is
  // `Tensor(const Tensor& parameters..., const Tensor& observation)`. Either may leave out the observation, and branch.
  template <class F>
  explicit CeresBatch(F residual, const BranchOptions& options = {})
      : blocks_(std::make_shared<Blocks>(
            detail::ceres_residual<Residuals, sizeof...(Sizes)>(std::move(residual), options))) {}
  CeresBatch(const CeresBatch&) = delete;
  CeresBatch& operator=(const CeresBatch&) = delete;

  // A new cost function, for AddResidualBlock with the same parameters. The first call compiles. The observation is
  // copied, and has the same shape in every call.
  ceres::CostFunction* add(const Parameters& parameters) { return blocks_->add(parameters, {}, none); }
  ceres::CostFunction* add(const Parameters& parameters, double observation) {
    return blocks_->add(parameters, {&observation, 1}, Shape{});
  }
  ceres::CostFunction* add(const Parameters& parameters, std::span<const double> observation) {
    return blocks_->add(parameters, observation, Shape{observation.size()});
  }
  ceres::CostFunction* add(const Parameters& parameters, std::initializer_list<double> observation) {
    return add(parameters, std::span(observation.begin(), observation.size()));
  }
  ceres::CostFunction* add(const Parameters& parameters, const Tensor& observation) {
    return blocks_->add(parameters, observation.to_vector<double>(), observation.shape());
  }
  template <class Derived>
  ceres::CostFunction* add(const Parameters& parameters, const Eigen::DenseBase<Derived>& observation) {
    return add(parameters, from_eigen(observation));
  }

  void PrepareForEvaluation(bool evaluate_jacobians, bool new_evaluation_point) override {
    blocks_->prepare(evaluate_jacobians, new_evaluation_point);
  }

 private:
  std::shared_ptr<Blocks> blocks_;
};

}  // namespace lamina
