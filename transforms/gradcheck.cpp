#include "lamina/transforms/gradcheck.hpp"

#include <cmath>
#include <ostream>

#include "lamina/ops.hpp"
#include "src/core/dtypes.hpp"
#include "transforms/arguments.hpp"

namespace lamina {
namespace detail {
namespace {

constexpr const char* gradcheck_name = "gradcheck";

using Numbers = std::vector<double>;

// Fixed weights that follow no pattern which a wrong rule could share.
TensorList weights_like(const TensorList& tensors) {
  TensorList weights;
  double phase = 1;
  for (const Tensor& like : tensors) {
    Numbers values(like.numel());
    for (double& value : values) value = 0.5 + std::fmod(phase += 0.6180339887498949, 1.0);
    weights.push_back(tensor(values, like.shape(), like.dtype(), like.device()));
  }
  return weights;
}

Shape position_in(const Shape& shape, std::int64_t offset) {
  Shape position = shape;
  for (std::size_t axis = shape.size(); axis-- > 0; offset /= shape[axis]) position[axis] = offset % shape[axis];
  return position;
}

struct Estimate {
  double value, tolerance;
};

// The derivative of each element of each result along one element of one argument: central differences at two steps,
// extrapolated. Their gap measures the truncation error.
std::vector<std::vector<Estimate>> differences(FlatFunction f, const TensorList& x, std::size_t argument,
                                               std::size_t element) {
  const Tensor& varied = x[argument];
  Numbers point = varied.to_vector<double>();
  const double centre = point[element];
  // A power of two, so that centre ± step is nearly always exact.
  const double step =
      std::exp2(std::round(std::log2(std::cbrt(epsilon_of(varied.dtype())) * std::max(std::abs(centre), 1.0))));
  std::vector<TensorList> samples;
  for (const double offset : {step, -step, step / 2, -step / 2}) {
    point[element] = centre + offset;
    TensorList moved = x;
    moved[argument] = tensor(point, varied.shape(), varied.dtype(), varied.device());
    samples.push_back(call_user(gradcheck_name, f, moved).values);
    require_like(gradcheck_name, "result at a nearby point", samples.back(), "result", types_of(samples.front()));
  }

  std::vector<std::vector<Estimate>> estimates(samples[0].size());
  for (std::size_t result = 0; result < estimates.size(); ++result) {
    if (!is_floating(samples[0][result].dtype())) continue;
    const double epsilon = std::max(epsilon_of(varied.dtype()), epsilon_of(samples[0][result].dtype()));
    std::vector<Numbers> y;
    y.reserve(samples.size());
    for (const TensorList& sample : samples) y.push_back(sample[result].to_vector<double>());
    for (std::size_t i = 0; i < y[0].size(); ++i) {
      const double coarse = (y[0][i] - y[1][i]) / (2 * step);
      const double fine = (y[2][i] - y[3][i]) / step;
      const double rounding = 16 * epsilon * (1 + std::abs(y[0][i])) / step;
      estimates[result].push_back(
          {(4 * fine - coarse) / 3, std::abs(fine - coarse) + rounding + 64 * std::sqrt(epsilon) * std::abs(fine)});
    }
  }
  return estimates;
}

// Compares the Jacobian of f, in both modes, with finite differences. Returns the first mismatch, or nothing.
std::string first_mismatch(FlatFunction f, const TensorList& x, std::string_view subject) {
  const std::array<std::pair<const char*, FlatJacobian>, 2> modes{
      {{"forward", flat_jacfwd(gradcheck_name, f, x, {})}, {"reverse", flat_jacrev(gradcheck_name, f, x, {})}}};
  for (std::size_t argument = 0; argument < x.size(); ++argument) {
    const std::int64_t columns = is_floating(x[argument].dtype()) ? x[argument].numel() : 0;
    for (std::int64_t column = 0; column < columns; ++column) {
      const auto estimates = differences(f, x, argument, column);
      for (const auto& [mode, jacobian] : modes) {
        for (std::size_t result = 0; result < estimates.size(); ++result) {
          const Shape& shape = jacobian.result.values[result].shape();
          const Tensor block = reshape(jacobian.blocks[result * x.size() + argument], {numel_of(shape), columns});
          const Numbers got = select(block, 1, column).to_vector<double>();
          for (std::size_t row = 0; row < estimates[result].size(); ++row) {
            const auto [wanted, tolerance] = estimates[result][row];
            if (std::isfinite(wanted) && std::abs(got[row] - wanted) <= tolerance) continue;
            return text(
                "the derivative of {} {} at {} with respect to argument {} at {} is {} in {} mode, but {} by finite "
                "differences",
                subject, result, position_in(shape, std::int64_t(row)), argument,
                position_in(x[argument].shape(), column), got[row], mode, wanted);
          }
        }
      }
    }
  }
  return {};
}

}  // namespace

GradcheckResult flat_gradcheck(FlatFunction f, const TensorList& x) {
  const auto along_weights = [&](const TensorList& at) {
    return FlatResult{flat_jvp(gradcheck_name, f, at, weights_like(at)).tangents};
  };
  const auto weighted_gradient = [&](const TensorList& at) {
    const Linearized linear = flat_linearize(gradcheck_name, f, at);
    return FlatResult{pull_back(gradcheck_name, linear.map, weights_like(linear.result.values))};
  };
  std::string problem = first_mismatch(f, x, "result");
  if (problem.empty()) problem = first_mismatch(along_weights, x, "the jvp of result");
  if (problem.empty()) problem = first_mismatch(weighted_gradient, x, "the vjp for argument");
  return {problem.empty(), problem.empty() ? "gradcheck passed" : "gradcheck failed: " + problem};
}

}  // namespace detail

std::ostream& operator<<(std::ostream& out, const GradcheckResult& result) { return out << result.message; }

}  // namespace lamina
