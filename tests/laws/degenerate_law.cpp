// Derivatives at ties, zeros, repeated eigenvalues and low rank, against finite differences along a line.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "lamina/lamina.hpp"
#include "tests/calls/expect.hpp"
#include "tests/laws/laws.hpp"
#include "tests/laws/property.hpp"

namespace lamina::testing {
namespace {

constexpr double unknown = std::numeric_limits<double>::quiet_NaN();
constexpr double steepest = 300;  // A larger slope is taken for a jump or a pole.
constexpr int max_neighbours = 1000;

// Smooth functions of results that need not be smooth themselves.
Tensors smooth_combinations(const Subject& subject, const Tensors& results) {
  const std::string& op = subject.op;
  if (op == "sort" || op == "linalg.eigh" || op == "linalg.eigvalsh") return {sum(sin(results[0].to(float64)))};
  if (op == "linalg.svd" || op == "linalg.svdvals") return {sum(cos(results[results.size() / 2]))};
  if (op == "linalg.qr" && !subject.is_complex)
    return {matmul(results[0], narrow(results[1], -2, 0, results[0].size(-1)))};
  return {};
}

// All the floating-point results of a subject in one vector.
Function in_one_vector(const Subject& subject) {
  return [=](const Tensors& x) -> Tensors {
    const Tensors results = subject.f(subject.is_symmetric ? Tensors{symmetric_part(x[0])} : x);
    Tensors parts;
    for (const Tensor& y : joined(results, smooth_combinations(subject, results)))
      if (y.dtype() == float64) parts.push_back(flatten(y));
    return {parts.empty() ? zeros({0}, float64, drawing_device()) : cat(parts)};
  };
}

// t -> f(x + t direction)
Function along(const Function& f, const Tensors& x, const Tensors& direction) {
  return [=](const Tensors& t) {
    Tensors point = x;
    for (std::size_t i = 0; i < x.size(); ++i) point[i] = x[i] + t[0] * direction[i];
    return f(point);
  };
}

// Of a function of a number whose last result is a vector, appends the derivative of that.
Function with_derivative(Transform mode, const Function& f) {
  return [=](const Tensors& t) {
    const auto last = [&](const Tensor& at) {
      const Tensors results = f({at});
      return with_aux(results.back(), results);
    };
    const auto found = mode == Transform::Jvp ? jacfwd(last)(t[0]) : jacrev(last)(t[0]);
    return joined(found.aux, {found.value});
  };
}

// The first and second derivative of one element.
using Derivatives = std::array<double, 2>;

// From one side of 0, with an error of order h². They are NaN where the op refuses its input.
std::vector<Derivatives> one_sided_differences(const Function& line, double h, std::size_t count) {
  std::array<std::vector<double>, 4> y;
  try {
    for (std::size_t k = 0; k < y.size(); ++k)
      y[k] = line({tensor(static_cast<double>(k) * h, float64, drawing_device())})[0].to_vector<double>();
  } catch (const Error&) {
    y.fill(std::vector(count, unknown));
  }
  std::vector<Derivatives> found;
  found.reserve(count);
  for (std::size_t i = 0; i < count; ++i)
    found.push_back({(4 * y[1][i] - 3 * y[0][i] - y[2][i]) / (2 * h),
                     (2 * y[0][i] - 5 * y[1][i] + 4 * y[2][i] - y[3][i]) / (h * h)});
  return found;
}

// The values that a difference quotient has taken. One that is not finite makes it unbounded.
struct Hull {
  double low = std::numeric_limits<double>::infinity();
  double high = -low;

  void add(double value) {
    const bool is_finite = std::isfinite(value);
    low = is_finite ? std::min(low, value) : -std::numeric_limits<double>::infinity();
    high = is_finite ? std::max(high, value) : std::numeric_limits<double>::infinity();
  }
  double width() const { return high - low; }
  double magnitude() const { return std::max(std::abs(low), std::abs(high)); }
  // Samples only approach the ends, hence the share of the width.
  bool admits(double value, double error) const {
    const double slack = error * (1 + magnitude()) + width() / 10;
    return low - slack <= value && value <= high + slack;
  }
};

// The derivatives of each element along one direction: from both sides of a point, and at points next to it. Where the
// element is smooth they all agree. At a kink the slopes span its generalised derivative, in Clarke's sense.
class Neighbourhood {
 public:
  Neighbourhood(Function f, Tensors x, Tensors direction, std::size_t count, Rng& rng)
      : f_(std::move(f)), x_(std::move(x)), direction_(std::move(direction)), hulls_(count), rng_(rng) {
    for (const double h : {1e-4, -1e-4}) add_differences(x_, h);
  }

  // Only a derivative that the two sides do not bear out makes it look further.
  void expect_derivatives(const Tensor& derivatives, std::size_t order) {
    const std::vector<double> got = derivatives.to_vector<double>();
    for (std::size_t i = 0; i < got.size(); ++i) {
      while (!admits(i, order, got[i])) {
        if (++neighbours_ > max_neighbours) {
          const Hull& hull = hulls_[i][order - 1];
          throw Failure("derivative " + std::to_string(order) + " of element " + std::to_string(i) + " is " +
                        describe(got[i]) + ", but finite differences give " + describe(hull.low) + " to " +
                        describe(hull.high));
        }
        Tensors neighbour = random_like(x_, rng_);
        for (std::size_t j = 0; j < x_.size(); ++j) neighbour[j] = x_[j] + 2e-3 * neighbour[j];
        add_differences(neighbour, 1e-5);
      }
    }
  }

 private:
  void add_differences(const Tensors& point, double h) {
    const std::vector<Derivatives> found = one_sided_differences(along(f_, point, direction_), h, hulls_.size());
    for (std::size_t i = 0; i < found.size(); ++i)
      for (std::size_t k = 0; k < 2; ++k) hulls_[i][k].add(found[i][k]);
  }

  bool admits(std::size_t element, std::size_t order, double derivative) const {
    const auto& [slopes, curvatures] = hulls_[element];
    if (!std::isfinite(derivative) || slopes.magnitude() > steepest) return true;
    if (order == 1) return slopes.admits(derivative, 1e-5);
    // A pole of the curvature, as in U where two pivots vanish.
    if (curvatures.width() > steepest * steepest && std::abs(derivative) > steepest * steepest) return true;
    const bool is_kink = slopes.width() > (neighbours_ == 0 ? 1e-4 : 0.05) * (1 + curvatures.magnitude());
    return is_kink || curvatures.admits(derivative, 1e-3);
  }

  Function f_;
  Tensors x_, direction_;
  std::vector<std::array<Hull, 2>> hulls_;
  Rng& rng_;
  int neighbours_ = 0;
};

// `transformed` wraps the function from the point to the derivatives.
void expect_right_or_loud(const Row& row, Transform inner, Transform outer, Rng& rng,
                          const std::function<Function(const Function&)>& transformed) {
  Draw d(choose, rng, Data::Degenerate);
  const Subject subject = subject_of(Call(row.op, row.generate(d)));
  Positions wrt = choose_some(floating_positions(subject.arguments));
  std::erase_if(wrt, [&](std::size_t i) { return std::ranges::count(subject.traceable, i) == 0; });
  if (wrt.empty() || floating_positions(subject.results).empty() || row.op == "stop_gradient") return;

  const Function f = restricted(in_one_vector(subject), subject.arguments, wrt);
  const Tensors x = picked(subject.arguments, wrt);
  const Tensors direction = random_like(x, rng);
  const Function derivatives = transformed([&](const Tensors& point) {
    const Function line = with_derivative(outer, with_derivative(inner, along(f, point, direction)));
    return part(line({tensor(0.0, float64, drawing_device())}), 1, 2);
  });
  const auto name = [](Transform mode) { return std::string(mode == Transform::Jvp ? "jacfwd" : "jacrev"); };
  step(name(outer) + " of " + name(inner) + " in " + to_string(IntList(wrt)) + " of " + subject.description, [&] {
    Tensors found;
    try {
      found = derivatives(x);
    } catch (const LinalgError&) {
      return;
    }
    Neighbourhood neighbourhood(f, x, direction, static_cast<std::size_t>(found[0].numel()), rng);
    neighbourhood.expect_derivatives(found[0], 1);
    neighbourhood.expect_derivatives(found[1], 2);
  });
}

Transform choose_mode() { return choose(2) == 0 ? Transform::Jvp : Transform::Vjp; }

}  // namespace

void degenerate_derivatives_are_right_or_loud(const Row& row, Transform inner, Rng& rng) {
  const bool is_batched = choose(3) == 2;
  expect_right_or_loud(row, inner, choose_mode(), rng, [=](const Function& f) -> Function {
    if (!is_batched) return f;
    return [=](const Tensors& x) {
      const InDims dims(x.size(), 0);
      return example_of(batched(f, dims)(stacked({x, x}, dims)), 0, 1);
    };
  });
}

void compiled_degenerate_derivatives_are_right_or_loud(const Row& row, Transform /*inner*/, Rng& rng) {
  const Transform inner = choose_mode();
  expect_right_or_loud(row, inner, choose_mode(), rng, compiled);
}

}  // namespace lamina::testing
