#pragma once

// Residual blocks for Ceres Solver. It is compiled with the user's own Ceres: the library does not depend on it.
#include <ceres/evaluation_callback.h>
#include <ceres/sized_cost_function.h>

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "lamina/detail/ceres/blocks.hpp"
#include "lamina/detail/ceres/residual.hpp"
#include "lamina/eigen.hpp"

namespace lamina {

// Many residual blocks with one function, which a compiled kernel evaluates all at once. The template arguments are
// those of ceres::SizedCostFunction. Make it the problem's Options::evaluation_callback.
template <int Residuals, int... Sizes>
  requires(Residuals > 0 && sizeof...(Sizes) > 0 && ((Sizes > 0) && ...))
class CeresBatch final : public ceres::EvaluationCallback {
  using Blocks = detail::CeresBlocks<Residuals, Sizes...>;

 public:
  using Parameters = std::array<const double*, sizeof...(Sizes)>;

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
  ceres::CostFunction* add(const Parameters& parameters) { return add_block(parameters, {}, none); }
  ceres::CostFunction* add(const Parameters& parameters, double observation) {
    return add_block(parameters, {&observation, 1}, Shape{});
  }
  ceres::CostFunction* add(const Parameters& parameters, std::span<const double> observation) {
    return add_block(parameters, observation, Shape{observation.size()});
  }
  ceres::CostFunction* add(const Parameters& parameters, std::initializer_list<double> observation) {
    return add(parameters, std::span(observation.begin(), observation.size()));
  }
  ceres::CostFunction* add(const Parameters& parameters, const Tensor& observation) {
    return add_block(parameters, observation.to_vector<double>(), observation.shape());
  }
  template <class Derived>
  ceres::CostFunction* add(const Parameters& parameters, const Eigen::DenseBase<Derived>& observation) {
    return add(parameters, from_eigen(observation));
  }

  void PrepareForEvaluation(bool evaluate_jacobians, bool new_evaluation_point) override {
    blocks_->evaluate_all(evaluate_jacobians, new_evaluation_point);
  }

 private:
  class Cost final : public ceres::SizedCostFunction<Residuals, Sizes...> {
   public:
    Cost(std::shared_ptr<Blocks> blocks, std::size_t block) : blocks_(std::move(blocks)), block_(block) {}
    ~Cost() override { blocks_->remove(block_); }

    bool Evaluate(const double* const* parameters, double* residuals, double** jacobians) const override {
      blocks_->look_ahead({block_, this}, jacobians != nullptr);
      return blocks_->evaluate(block_, parameters, residuals, jacobians);
    }

   private:
    std::shared_ptr<Blocks> blocks_;
    std::size_t block_;
  };

  ceres::CostFunction* add_block(const Parameters& parameters, std::span<const double> observation,
                                 const std::optional<Shape>& shape) {
    return new Cost(blocks_, blocks_->add(parameters, observation, shape));
  }

  std::shared_ptr<Blocks> blocks_;
};

}  // namespace lamina
