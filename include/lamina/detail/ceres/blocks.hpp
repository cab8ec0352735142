#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "lamina/detail/ceres/residual.hpp"
#include "lamina/detail/ceres/visit_order.hpp"
#include "lamina/transforms/compile.hpp"

namespace lamina::detail {

// The residual blocks of a CeresBatch: where their parameters are, and their last results.
template <int Residuals, int... Sizes>
class CeresBlocks {
  static constexpr std::size_t count = sizeof...(Sizes);
  static constexpr std::array<std::size_t, count> sizes{Sizes...};
  using Parameters = std::array<const double*, count>;

 public:
  explicit CeresBlocks(CeresResidual residual) : residual_(std::move(residual)) {}

  // Returns the block's number.
  std::size_t add(const Parameters& parameters, std::span<const double> observation,
                  const std::optional<Shape>& shape) {
    if (std::ranges::count(parameters, nullptr) > 0)
      throw ValueError("CeresBatch::add: needs " + std::to_string(count) + " parameter blocks, and none may be null");
    if (shape.has_value() != residual_.takes_observation)
      throw ValueError(shape ? "CeresBatch::add: got an observation, but the function takes none"
                             : "CeresBatch::add: the function takes an observation, but got none");
    if (!kernels_) compile(shape);
    if (shape != observation_shape_)
      throw ShapeError("CeresBatch::add: the observation has shape " + to_string(*shape) + ", but the first had " +
                       to_string(*observation_shape_));
    observation_size_ = observation.size();
    observations_.insert(observations_.end(), observation.begin(), observation.end());
    sources_.push_back(parameters);
    all_.resize(sources_.size());
    order_.resize(sources_.size());
    ready_ = Ready::Nothing;
    return sources_.size() - 1;
  }

  // From now on the block's parameters may be gone.
  void remove(std::size_t block) { sources_[block] = {}; }

  void evaluate_all(bool with_jacobians, bool is_new_point) {
    if (sources_.empty()) return;
    if (is_new_point || ready_ == Ready::Nothing) {
      for (std::size_t block = 0; block < sources_.size(); ++block)
        if (sources_[block][0] != nullptr) all_.set_parameters(block, sources_[block].data());
    }
    order_.start_pass();
    ready_ = Ready::Nothing;
    if (run(all_, observations_, with_jacobians)) ready_ = with_jacobians ? Ready::Jacobians : Ready::Values;
  }

  // Prefetches for a block that Ceres will soon ask for.
  void look_ahead(const VisitOrder::Visit& now, bool with_jacobians) {
    const VisitOrder::Visit* soon = order_.note(now);
    if (soon == nullptr) return;
    // Ceres's own records of a block are allocated just after its cost function.
    prefetch(soon->cost_function, 192);
    all_.prefetch_row(soon->block, with_jacobians);
  }

  // CostFunction::Evaluate, from any thread. If the batch was last run at another point, or not at all, or stopped at a
  // failed check, the block is evaluated by itself.
  bool evaluate(std::size_t block, const double* const* parameters, double* residuals, double** jacobians) {
    if (ready_ >= (jacobians != nullptr ? Ready::Jacobians : Ready::Values) && all_.has_parameters(block, parameters))
      return all_.copy_results(block, residuals, jacobians);
    const std::scoped_lock lock(one_is_in_use_);
    one_.resize(1);
    one_.set_parameters(0, parameters);
    const auto observation = std::span(observations_).subspan(block * observation_size_, observation_size_);
    return run(one_, observation, jacobians != nullptr) && one_.copy_results(0, residuals, jacobians);
  }

 private:
  enum class Ready : std::uint8_t { Nothing, Values, Jacobians };

  struct Kernels {
    Kernel values, jacobians;
    Workspace for_values = values.workspace(), for_jacobians = jacobians.workspace();
  };

  // The inputs and the outputs of the kernels, each with one row for each block.
  struct Rows {
    std::array<std::vector<double>, count> parameters, jacobians;
    std::vector<double> residuals;
    std::vector<std::int32_t> has_succeeded;

    // Calls f(k, sizes[k]) for each parameter block, with the size as a constant.
    template <class F>
    static void for_each_size(const F& f) {
      std::size_t k = 0;
      (f(k++, std::integral_constant<std::size_t, Sizes>()), ...);
    }

    void resize(std::size_t rows) {
      for (std::size_t k = 0; k < count; ++k) {
        parameters[k].resize(rows * sizes[k]);
        jacobians[k].resize(rows * Residuals * sizes[k]);
      }
      residuals.resize(rows * Residuals);
      has_succeeded.resize(rows);
    }

    void prefetch_row(std::size_t row, bool with_jacobians) const {
      prefetch(&residuals[row * Residuals], Residuals * sizeof(double));
      prefetch(&has_succeeded[row], 1);
      for_each_size([&](std::size_t k, auto size) {
        prefetch(&parameters[k][row * size], size * sizeof(double));
        if (with_jacobians) prefetch(&jacobians[k][row * Residuals * size], Residuals * size * sizeof(double));
      });
    }

    void set_parameters(std::size_t row, const double* const* values) {
      for_each_size(
          [&](std::size_t k, auto size) { std::memcpy(&parameters[k][row * size], values[k], size * sizeof(double)); });
    }

    bool has_parameters(std::size_t row, const double* const* values) const {
      std::uint64_t difference = 0;
      for_each_size([&](std::size_t k, auto size) {
        for (std::size_t i = 0; i < size; ++i)
          difference |=
              std::bit_cast<std::uint64_t>(parameters[k][row * size + i]) ^ std::bit_cast<std::uint64_t>(values[k][i]);
      });
      return difference == 0;
    }

    bool copy_results(std::size_t row, double* to_residuals, double** to_jacobians) const {
      std::memcpy(to_residuals, &residuals[row * Residuals], Residuals * sizeof(double));
      for_each_size([&](std::size_t k, auto size) {
        if (to_jacobians != nullptr && to_jacobians[k] != nullptr)
          std::memcpy(to_jacobians[k], &jacobians[k][row * Residuals * size], Residuals * size * sizeof(double));
      });
      return has_succeeded[row] != 0;
    }
  };

  void compile(const std::optional<Shape>& shape) {
    const std::vector<Tensor> parameters{zeros({Sizes})...};
    const std::optional<Tensor> observation = shape ? std::optional(zeros(*shape)) : none;
    const auto& f = residual_.function;
    kernels_.emplace(Kernels{compile_batched(f, parameters, observation),
                             Residuals < (Sizes + ...)
                                 ? compile_batched(value_and_jacrev(f), parameters, observation)
                                 : compile_batched(value_and_jacfwd(f), parameters, observation)});
    observation_shape_ = shape;
  }

  bool run(Rows& rows, std::span<const double> observations, bool with_jacobians) {
    std::vector<InputBuffer> inputs(rows.parameters.begin(), rows.parameters.end());
    if (observation_shape_) inputs.emplace_back(observations);
    std::vector<OutputBuffer> outputs{rows.residuals, rows.has_succeeded};
    if (!with_jacobians) return kernels_->values.try_run(inputs, outputs, kernels_->for_values);
    for (std::vector<double>& jacobian : rows.jacobians) outputs.emplace_back(jacobian);
    return kernels_->jacobians.try_run(inputs, outputs, kernels_->for_jacobians);
  }

  CeresResidual residual_;
  std::optional<Kernels> kernels_;
  std::optional<Shape> observation_shape_;
  std::size_t observation_size_ = 0;
  std::vector<double> observations_;
  std::vector<Parameters> sources_;
  Rows all_, one_;
  Ready ready_ = Ready::Nothing;
  std::mutex one_is_in_use_;
  VisitOrder order_;
};

}  // namespace lamina::detail
