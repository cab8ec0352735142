#pragma once

#include <IpTNLP.hpp>
#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "lamina/lamina.hpp"
#include "lamina/transforms/sparse.hpp"

// A nonlinear program for Ipopt, with compiled sparse derivatives. Only a program that includes this needs Ipopt.
namespace lamina {

// Each broadcasts to the shape of x, or of the constraints g. One that is left out is infinite, except that with
// neither bound the constraints are g = 0.
struct IpoptBounds {
  std::optional<Tensor> x_lower = none, x_upper = none, g_lower = none, g_upper = none;
};

// Where Ipopt stopped. The Lagrangian is cost + sum(multipliers * g). What is not known there is NaN.
struct IpoptSolution {
  Ipopt::SolverReturn status;
  Tensor x;
  double cost;
  Tensor constraints, multipliers;
  Tensor lower_multipliers, upper_multipliers;  // Of the bounds on x.
};

namespace detail {

// Each takes x and then the parameters. Between those, the Hessian takes the weights of the cost and the constraints.
struct NonlinearProgram {
  Kernel cost, gradient, constraints;
  SparseJacobian jacobian, hessian;
};

template <class Cost, class Constraints, class... Params>
constexpr bool require_nonlinear_program() {
  if constexpr (!require_sparse<Cost, Tensor, Params...>()) return false;  // NOLINT(bugprone-branch-clone)
  else if constexpr (!require_sparse<Constraints, Tensor, Params...>()) return false;
  else if constexpr (!std::same_as<ReturnedBy<Cost, Tensor, Params...>, Tensor> ||
                     !std::same_as<ReturnedBy<Constraints, Tensor, Params...>, Tensor>)
    static_assert(never<Cost>,
                  "lamina: the cost and the constraints must each return one Tensor; join several with cat");
  else return true;
  return false;
}

}  // namespace detail

class IpoptProblem : public Ipopt::TNLP {
 public:
  using Index = Ipopt::Index;

  // These three change the problem for the next solve, and compile nothing.
  void set_start(const Tensor& x0) {
    if (x0.shape() != x_shape_) throw ShapeError(mismatch("the start", to_string(x0.shape()), to_string(x_shape_)));
    start_ = x0.to_vector<double>();
  }

  void set_bounds(const IpoptBounds& bounds) {
    const double infinity = std::numeric_limits<double>::infinity();
    const double g_default = bounds.g_lower || bounds.g_upper ? infinity : 0;
    Interval x{bound("x_lower", bounds.x_lower, -infinity, x_shape_),
               bound("x_upper", bounds.x_upper, infinity, x_shape_)};
    Interval g{bound("g_lower", bounds.g_lower, -g_default, g_shape_),
               bound("g_upper", bounds.g_upper, g_default, g_shape_)};
    require_ordered("x", x);
    require_ordered("g", g);
    x_bounds_ = std::move(x);
    g_bounds_ = std::move(g);
  }

  template <detail::HoldsTensors... Params>
  void set_params(const Params&... params) {
    detail::TensorList leaves = detail::leaves_of(params...);
    if (leaves.size() != params_.size())
      throw ValueError(
          mismatch("the number of parameter tensors", std::to_string(leaves.size()), std::to_string(params_.size())));
    for (std::size_t i = 0; i < leaves.size(); ++i) {
      const std::string which = "parameter tensor " + std::to_string(i);
      if (leaves[i].device() != cpu) throw DeviceError(mismatch(which, "on " + to_string(leaves[i].device()), "cpu"));
      if (leaves[i].shape() != params_[i].shape())
        throw ShapeError(mismatch(which, to_string(leaves[i].shape()), to_string(params_[i].shape())));
      if (leaves[i].dtype() != params_[i].dtype())
        throw DTypeError(mismatch(which, to_string(leaves[i].dtype()), to_string(params_[i].dtype())));
    }
    // Ipopt would take that error for a point that cannot be evaluated.
    const auto behind = [&](std::size_t others) {
      detail::TensorList arguments(others);
      arguments.append(leaves);
      return arguments;
    };
    jacobian_pattern_.require_connectivities(behind(1));
    hessian_pattern_.require_connectivities(behind(3));
    params_ = std::move(leaves);
  }

  // Of the last solve, whether or not that succeeded.
  const IpoptSolution& solution() const {
    if (!solution_) throw ValueError("ipopt_problem: there is no solution yet; pass the problem to OptimizeTNLP");
    return *solution_;
  }

  // The rest is what Ipopt calls.
  bool get_nlp_info(Index& n, Index& m, Index& jacobian_entries, Index& hessian_entries,
                    IndexStyleEnum& style) override {
    solution_.reset();
    x_structure_ = x_bounds_;
    g_structure_ = g_bounds_;
    n = static_cast<Index>(start_.size());
    m = static_cast<Index>(g_bounds_.lower.size());
    jacobian_entries = static_cast<Index>(jacobian_pattern_.nnz());
    hessian_entries = static_cast<Index>(hessian_pattern_.nnz());
    style = C_STYLE;
    return true;
  }

  // With warm_start_same_structure, Ipopt skips get_nlp_info, and would ignore a bound of a new kind.
  bool get_bounds_info(Index /*n*/, double* x_lower, double* x_upper, Index /*m*/, double* g_lower,
                       double* g_upper) override {
    if (!x_bounds_.has_structure_of(x_structure_) || !g_bounds_.has_structure_of(g_structure_)) return false;
    std::ranges::copy(x_bounds_.lower, x_lower);
    std::ranges::copy(x_bounds_.upper, x_upper);
    std::ranges::copy(g_bounds_.lower, g_lower);
    std::ranges::copy(g_bounds_.upper, g_upper);
    return true;
  }

  // A warm start takes the multipliers of the last solve that had any, and before that zeros.
  bool get_starting_point(Index /*n*/, bool wants_x, double* x, bool wants_z, double* z_lower, double* z_upper,
                          Index /*m*/, bool wants_multipliers, double* multipliers) override {
    solution_.reset();
    if (wants_x) std::ranges::copy(start_, x);
    if (wants_z) warm_start_.lower.copy_to(std::span(z_lower, start_.size()));
    if (wants_z) warm_start_.upper.copy_to(std::span(z_upper, start_.size()));
    if (wants_multipliers) warm_start_.of_constraints.copy_to(std::span(multipliers, g_bounds_.lower.size()));
    return true;
  }

  bool eval_f(Index n, const double* x, bool /*is_new*/, double& cost) override {
    return evaluate(cost_, {elements(x, n)}, cost);
  }

  bool eval_grad_f(Index n, const double* x, bool /*is_new*/, double* gradient) override {
    return evaluate(gradient_, {elements(x, n)}, elements(gradient, n));
  }

  bool eval_g(Index n, const double* x, bool /*is_new*/, Index m, double* g) override {
    return evaluate(constraints_, {elements(x, n)}, elements(g, m));
  }

  bool eval_jac_g(Index n, const double* x, bool /*is_new*/, Index /*m*/, Index entries, Index* rows, Index* columns,
                  double* values) override {
    if (values == nullptr) return write_pattern(jacobian_pattern_, rows, columns);
    return evaluate(jacobian_, {elements(x, n)}, elements(values, entries)) &&
           are_usable(values, jacobian_pattern_.cols(), jacobian_pattern_.cols());
  }

  bool eval_h(Index n, const double* x, bool /*is_new*/, double cost_weight, Index m, const double* multipliers,
              bool /*are_new*/, Index entries, Index* rows, Index* columns, double* values) override {
    if (values == nullptr) return write_pattern(hessian_pattern_, rows, columns);
    return evaluate(hessian_, {elements(x, n), cost_weight, elements(multipliers, m)}, elements(values, entries)) &&
           are_usable(values, hessian_pattern_.rows(), hessian_pattern_.cols());
  }

  void finalize_solution(Ipopt::SolverReturn status, Index n, const double* x, const double* z_lower,
                         const double* z_upper, Index m, const double* g, const double* multipliers, double cost,
                         const Ipopt::IpoptData* /*data*/, Ipopt::IpoptCalculatedQuantities* /*quantities*/) override {
    const auto like_x = [&](const double* values) { return tensor(elements(values, n), x_shape_); };
    const auto like_g = [&](const double* values) { return tensor(elements(values, m), g_shape_); };
    IpoptSolution found{status, like_x(x), cost, like_g(g), like_g(multipliers), like_x(z_lower), like_x(z_upper)};
    if (has_values(status)) {
      find_multipliers_of_fixed(x, multipliers, found);
      if (all(isfinite(found.multipliers)) && all(isfinite(found.lower_multipliers - found.upper_multipliers)))
        warm_start_ = {found.multipliers, found.lower_multipliers, found.upper_multipliers};
    } else {
      found.cost = values_at(x, cost_)[0];
      found.constraints = like_g(values_at(x, constraints_).data());
      found.multipliers = full(g_shape_, unknown);
      found.lower_multipliers = found.upper_multipliers = full(x_shape_, unknown);
    }
    solution_ = std::move(found);
  }

 private:
  friend struct detail::Factory;
  IpoptProblem(const detail::NonlinearProgram& program, const Tensor& x0, const IpoptBounds& bounds,
               detail::TensorList params)
      : cost_(program.cost),
        gradient_(program.gradient),
        constraints_(program.constraints),
        jacobian_(program.jacobian.kernel()),
        hessian_(program.hessian.kernel()),
        jacobian_pattern_(program.jacobian),
        hessian_pattern_(program.hessian),
        x_shape_(x0.shape()),
        g_shape_(program.constraints.outputs()[0].shape),
        warm_start_{zeros(g_shape_), zeros(x_shape_), zeros(x_shape_)},
        params_(std::move(params)) {
    set_start(x0);
    set_bounds(bounds);
  }

  static constexpr double unknown = std::numeric_limits<double>::quiet_NaN();

  struct Function {
    explicit Function(const Kernel& its_kernel) : kernel(its_kernel), work(kernel.workspace()) {}

    Kernel kernel;
    Workspace work;
  };

  struct Interval {
    bool is_point(std::size_t i) const { return lower[i] == upper[i]; }

    bool has_structure_of(const Interval& other) const {
      constexpr double no_bound = 1e19;  // Ipopt's default.
      const auto kind = [](const Interval& of, std::size_t i) {
        return std::tuple(of.is_point(i), of.lower[i] > -no_bound, of.upper[i] < no_bound);
      };
      for (std::size_t i = 0; i < other.lower.size(); ++i)
        if (kind(*this, i) != kind(other, i)) return false;
      return true;
    }

    std::vector<double> lower, upper;
  };

  struct Multipliers {
    Tensor of_constraints, lower, upper;
  };

  template <class T>
  static std::span<T> elements(T* first, Index count) {
    return {first, static_cast<std::size_t>(count)};
  }

  static std::string mismatch(const std::string& what, const std::string& got, const std::string& needed) {
    return "ipopt_problem: " + what + " is " + got + ", but the problem needs " + needed;
  }

  static std::vector<double> bound(const char* name, const std::optional<Tensor>& given, double otherwise,
                                   const Shape& shape) {
    try {
      return broadcast_to(given.value_or(tensor(otherwise)), shape).to_vector<double>();
    } catch (const ShapeError&) {
      throw ShapeError(mismatch(name, to_string(given->shape()), "a shape that broadcasts to " + to_string(shape)));
    }
  }

  static void require_ordered(const std::string& name, const Interval& interval) {
    const auto holds_a_number = [](double low, double high) {
      return low < high || (low == high && std::isfinite(low));
    };
    const auto [lower, upper] = std::ranges::mismatch(interval.lower, interval.upper, holds_a_number);
    if (lower == interval.lower.end()) return;
    throw ValueError("ipopt_problem: element " + std::to_string(lower - interval.lower.begin()) + " of " + name +
                     " has no value between its bounds, " + std::to_string(*lower) + " and " + std::to_string(*upper));
  }

  static bool write_pattern(const SparseJacobian& derivative, Index* rows, Index* columns) {
    const auto narrowed = [](std::int64_t index) { return static_cast<Index>(index); };
    std::ranges::transform(derivative.rows(), rows, narrowed);
    std::ranges::transform(derivative.cols(), columns, narrowed);
    return true;
  }

  // After any other status, Ipopt passes zeros for all but x.
  static bool has_values(Ipopt::SolverReturn status) {
    using namespace Ipopt;
    constexpr std::array with_values{SUCCESS,
                                     MAXITER_EXCEEDED,
                                     STOP_AT_TINY_STEP,
                                     STOP_AT_ACCEPTABLE_POINT,
                                     LOCAL_INFEASIBILITY,
                                     USER_REQUESTED_STOP,
                                     FEASIBLE_POINT_FOUND,
                                     DIVERGING_ITERATES,
                                     RESTORATION_FAILURE,
                                     ERROR_IN_STEP_COMPUTATION};
    return std::ranges::count(with_values, status) > 0;
  }

  // Ipopt takes a fixed variable out of the problem, and before 3.14 gives 0 for the multipliers of its bounds.
  // They follow from lower - upper = the Lagrangian's slope.
  void find_multipliers_of_fixed(const double* x, const double* multipliers, IpoptSolution& found) {
    const Tensor is_fixed = tensor(x_bounds_.lower, x_shape_) == tensor(x_bounds_.upper, x_shape_);
    if (!any(is_fixed)) return;
    std::vector<double> slopes = values_at(x, gradient_);
    const std::vector<double> entries = values_at(x, jacobian_);
    for (std::size_t k = 0; k < entries.size(); ++k)
      slopes[jacobian_pattern_.cols()[k]] += multipliers[jacobian_pattern_.rows()[k]] * entries[k];
    const Tensor slope = tensor(slopes, x_shape_);
    found.lower_multipliers = where(is_fixed, maximum(slope, 0), found.lower_multipliers);
    found.upper_multipliers = where(is_fixed, maximum(-slope, 0), found.upper_multipliers);
  }

  // By default Ipopt hands a NaN to its linear solver. It drops the derivatives by a fixed variable.
  bool are_usable(const double* entries, const std::vector<std::int64_t>& by,
                  const std::vector<std::int64_t>& and_by) const {
    for (std::size_t k = 0; k < by.size(); ++k)
      if (!std::isfinite(entries[k]) && !x_bounds_.is_point(by[k]) && !x_bounds_.is_point(and_by[k])) return false;
    return true;
  }

  std::vector<double> values_at(const double* x, Function& function) {
    std::vector<double> values(zeros(function.kernel.outputs()[0].shape).numel());
    if (!evaluate(function, {std::span(x, start_.size())}, values)) std::ranges::fill(values, unknown);
    return values;
  }

  // A failed check gives false, and Ipopt then tries a shorter step.
  bool evaluate(Function& function, std::initializer_list<InputBuffer> first, const OutputBuffer& output) {
    inputs_.assign(first);
    inputs_.insert(inputs_.end(), params_.begin(), params_.end());
    return function.kernel.try_run(inputs_, {output}, function.work);
  }

  Function cost_, gradient_, constraints_, jacobian_, hessian_;
  SparseJacobian jacobian_pattern_, hessian_pattern_;
  Shape x_shape_, g_shape_;
  Multipliers warm_start_;
  detail::TensorList params_;
  std::vector<double> start_;
  Interval x_bounds_, g_bounds_;
  Interval x_structure_, g_structure_;  // The bounds from which Ipopt last took the structure, if it has.
  std::vector<InputBuffer> inputs_;
  std::optional<IpoptSolution> solution_;
};

// Minimises cost(x, params...), which has one element, with x and the tensor constraints(x, params...) in their bounds.
// x is float64, of any shape. Pass the result to IpoptApplication::OptimizeTNLP.
template <class Cost, class Constraints, class... Params>
Ipopt::SmartPtr<IpoptProblem> ipopt_problem(const Cost& cost, const Constraints& constraints, const Tensor& x0,
                                            const IpoptBounds& bounds = {}, const Params&... params) {
  if constexpr (detail::require_nonlinear_program<Cost, Constraints, Params...>()) {
    if (x0.dtype() != float64)
      throw DTypeError("ipopt_problem: x0 must be float64, got " + to_string(x0.dtype()) + "; use to(lm::float64)");
    const auto f = [&](const Tensor& x, const Params&... p) {
      const Tensor value = cost(x, p...);
      if (value.numel() != 1)
        throw ShapeError("ipopt_problem: the cost must have one element, got shape " + to_string(value.shape()));
      return reshape(value, {}).to(float64);
    };
    const auto g = [&](const Tensor& x, const Params&... p) { return Tensor(constraints(x, p...)).to(float64); };
    const auto lagrangian = [&](const Tensor& x, const Tensor& weight, const Tensor& multipliers, const Params&... p) {
      // Ipopt leaves the cost out by a weight of 0, which must not meet an infinite derivative.
      return where(weight != 0, weight * f(x, p...), 0) + sum(multipliers * g(x, p...));
    };

    const Kernel compiled_g = compile(g, x0, params...);
    const Tensor multipliers = zeros(compiled_g.outputs()[0].shape);
    const detail::NonlinearProgram program{
        compile(f, x0, params...), compile(grad(f), x0, params...), compiled_g,
        detail::make_sparse(detail::flat_sparse_jacobian, g, x0, params...),
        detail::make_sparse(detail::flat_sparse_hessian, lagrangian, x0, tensor(1.0), multipliers, params...).lower()};
    return new IpoptProblem(detail::Factory::make<IpoptProblem>(program, x0, bounds, detail::leaves_of(params...)));
  } else {
    return nullptr;
  }
}

}  // namespace lamina
