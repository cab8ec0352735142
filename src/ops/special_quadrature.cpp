#include "src/ops/special_quadrature.hpp"

#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "lamina/creation.hpp"
#include "lamina/ops/elementwise.hpp"
#include "src/ops/reduction.hpp"

namespace lamina::detail {
namespace {

// With this, the worst error of a tail over parameters from 1e-3 to 1e4 is about 1e-13.
constexpr double tail_node_crowding = 2.5;

using TailNodes = std::array<double, tail_node_count>;

struct TailRule {
  TailNodes points, weights;
};

// Gauss-Legendre in v from 0 to 1, where s is a multiple of expm1(crowding v). That puts more points near 0, where the
// integrand is largest and a singularity may be close.
TailRule make_tail_rule() {
  TailRule rule{};
  for (int i = 0; i < tail_node_count; ++i) {
    double root = std::cos(std::numbers::pi * (i + 0.75) / (tail_node_count + 0.5));
    double slope = 0;
    for (int newton_step = 0; newton_step < 6; ++newton_step) {
      double legendre = 1;
      double previous = 0;
      for (int k = 1; k <= tail_node_count; ++k)
        previous = std::exchange(legendre, ((2 * k - 1) * root * legendre - (k - 1) * previous) / k);
      slope = tail_node_count * (previous - root * legendre) / ((1 - root) * (1 + root));
      root -= legendre / slope;
    }
    const double exponent = tail_node_crowding * (1 + root) / 2;
    const double stretch = tail_node_crowding * std::exp(exponent) / std::expm1(tail_node_crowding);
    rule.points[i] = std::expm1(exponent) / std::expm1(tail_node_crowding);
    rule.weights[i] = stretch / ((1 - root) * (1 + root) * slope * slope);
  }
  return rule;
}

const TailRule& tail_rule() {
  static const TailRule rule = make_tail_rule();
  return rule;
}

Tensor node_column(const TailNodes& numbers, Device device) { return move_to(insert_axis(tensor(numbers), 1), device); }

}  // namespace

TailQuadrature::TailQuadrature(const Tensor& ends)
    : lengths_(abs(as_constant(ends))), points_(node_column(tail_rule().points, ends.device()) * as_constant(ends)) {}

Tensor TailQuadrature::integral(const Tensor& values) const {
  return lengths_ * reduce(Combiner::Sum, node_column(tail_rule().weights, values.device()) * values, {0});
}

Tensor lower_tail_length(const Tensor& slope, const Tensor& curvature) {
  const Tensor rate = as_constant(slope);
  const Tensor half_linear = rate - tail_depth / 2;
  const Tensor root_of_product = std::sqrt(2 * tail_depth) * sqrt(rate + as_constant(curvature));
  return 2 * tail_depth / (half_linear + hypot(half_linear, root_of_product));
}

}  // namespace lamina::detail
