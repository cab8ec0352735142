#include "transforms/spectral/divided_differences.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "lamina/creation.hpp"
#include "lamina/detail/flat_transforms.hpp"
#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/products.hpp"
#include "lamina/ops/reduction.hpp"
#include "lamina/transforms/taylor.hpp"
#include "src/core/dtypes.hpp"
#include "src/ops/linalg.hpp"
#include "src/ops/reduction.hpp"

namespace lamina::detail {
namespace {

using Indices = std::vector<std::int64_t>;

// The position of an ascending tuple among all of its length: the sum of the binomials C(tuple[j] + j, j + 1).
std::int64_t position_of_sorted(std::span<const std::int64_t> tuple) {
  std::int64_t position = 0;
  for (std::int64_t j = 0; j < std::ssize(tuple); ++j) {
    std::int64_t binomial = 1;
    for (std::int64_t i = 0; i <= j; ++i) binomial = binomial * (tuple[j] + i) / (i + 1);
    position += binomial;
  }
  return position;
}

// Calls visit for each tuple of numbers below n, in row-major order.
void for_each_tuple(std::int64_t n, int length, FunctionRef<void(const Indices&)> visit) {
  Indices tuple(length, 0);
  for (bool is_done = false; !is_done;) {
    visit(tuple);
    is_done = true;
    for (int j = length - 1; j >= 0 && is_done; --j) {
      tuple[j] = (tuple[j] + 1) % n;
      is_done = tuple[j] == 0;
    }
  }
}

// A divided difference is symmetric, so only those of the ascending tuples of nodes are computed.
struct SortedTuples {
  SortedTuples(std::int64_t n, int length) {
    const std::int64_t count = position_of_sorted(Indices(length, n - 1)) + 1;
    members.resize(count * length);
    without_last.resize(count);
    without_first.resize(count);
    Indices sorted;
    for_each_tuple(n, length, [&](const Indices& tuple) {
      sorted = tuple;
      std::ranges::sort(sorted);
      const std::int64_t position = of_any_tuple.emplace_back(position_of_sorted(sorted));
      if (sorted != tuple) return;
      std::ranges::copy(tuple, members.begin() + position * length);
      without_last[position] = position_of_sorted(std::span(tuple).first(length - 1));
      without_first[position] = position_of_sorted(std::span(tuple).subspan(1));
    });
  }

  Indices members, without_last, without_first, of_any_tuple;
};

// The Grundmann-Moeller rule of degree 5 on the unit simplex of dimension k. That of degree 3 has some of its points.
struct SimplexRule {
  explicit SimplexRule(int k) {
    for (int level = 0; level <= 2; ++level) {
      const double divisor = k + 1 + 2 * level;
      const auto weight = [&](int s) {
        if (level > s) return 0.0;
        return std::pow(-1, s - level) * std::pow(divisor, 2 * s + 1) /
               (std::pow(4, s) * std::tgamma(s - level + 1) * std::tgamma(k + s + level + 2));
      };
      for_each_tuple(k + 1, level, [&](const Indices& vertices) {
        if (!std::ranges::is_sorted(vertices)) return;
        for (std::int64_t vertex = 0; vertex <= k; ++vertex)
          barycentric.push_back(static_cast<double>(2 * std::ranges::count(vertices, vertex) + 1) / divisor);
        weights.push_back(weight(2));
        error_weights.push_back(weight(2) - weight(1));
      });
    }
  }

  std::vector<double> barycentric, weights, error_weights;
};

Tensor derivative_at(ElementwiseFunction f, const Tensor& x, int order) {
  if (order == 0) return f(x);
  if (order > 3) {  // Nested slopes cost 2^order.
    std::vector<Tensor> line(order, filled_like(x, 0));
    line[0] = filled_like(x, 1);
    return std::tgamma(order + 1) * taylor(f, x, line).second.back();
  }
  return slope([&](const Tensor& t) { return derivative_at(f, t, order - 1); }, x);
}

Tensor is_within(const Tensor& size, const Tensor& bound) {
  return bind(Compare{Comparison::Le, Brackets::Formula}, size, bound);
}

// The differences of one order, with a bound on their rounding errors.
struct Differences {
  Tensor values, noise;
};

// The quotient of differences loses epsilon / gap. Across a small gap the Hermite-Genocchi integral of the k-th
// derivative does not. Only f knows which gaps are small, so the integral is taken wherever it has converged and
// differs from the quotient by no more than rounding: a jump or a kink between the nodes fails that.
Differences next_order(ElementwiseFunction f, const Tensor& nodes, const Differences& lower, const SortedTuples& tuples,
                       int k, double epsilon) {
  const std::int64_t last = nodes.ndim();
  const SimplexRule rule(k);
  const auto constant = [&](const std::vector<double>& numbers) {
    return move_to(convert(tensor(numbers), nodes.dtype()), nodes.device());
  };
  const Shape each_tuple = replaced(nodes.shape(), last - 1, std::ssize(tuples.without_last));
  const Tensor corners = reshape_to(at_positions(nodes, tuples.members), inserted(each_tuple, last, k + 1));
  const Tensor origin = slice_axis(corners, last, {.size = 1});
  // Where a tuple repeats its first node the offset is a constant 0, so the compiler merges the equal samples.
  const Tensor members = reshape_to(move_to(tensor(tuples.members), nodes.device()), {each_tuple.back(), k + 1});
  const Tensor offsets = where(members != slice_axis(members, 1, {.size = 1}), corners - origin, 0);
  const Tensor gap = take_at(offsets, last, k);

  const Tensor coordinates = reshape_to(constant(rule.barycentric), {std::ssize(rule.weights), k + 1});
  const Tensor points = origin + matmul(offsets, matrix_transpose(coordinates));
  const Tensor samples = reshape_to(derivative_at(f, merge_axes(points, -2, -1), k), points.shape());
  const Tensor integral = reduce(Combiner::Sum, samples * constant(rule.weights), {last});
  const Tensor error = abs(reduce(Combiner::Sum, as_constant(samples) * constant(rule.error_weights), {last}));
  const Tensor size = reduce(Combiner::Max, abs(as_constant(samples)), {last});

  const Tensor divisor = where(gap == 0, 1, gap);
  const Tensor quotient =
      (at_positions(lower.values, tuples.without_first) - at_positions(lower.values, tuples.without_last)) / divisor;
  const Tensor noise =
      (at_positions(lower.noise, tuples.without_first) + at_positions(lower.noise, tuples.without_last) +
       epsilon * size * reduce(Combiner::Max, abs(corners), {last})) /
      abs(divisor);
  // A function such as exp(x) - 1 rounds like a number near 1, however small it is.
  Tensor hidden_noise = where(is_within(size, filled_like(size, 0)), 0, epsilon * (1 + size));
  for (int i = 0; i < k; ++i) hidden_noise = hidden_noise / abs(divisor);

  const Tensor has_converged = is_within(error, maximum(noise, 64 * epsilon * size));
  const Tensor agrees =
      is_within(abs(as_constant(integral) - as_constant(quotient)), error + 8 * (noise + hidden_noise));
  const Tensor takes_integral = (gap == 0) | (has_converged & agrees);
  return {where(takes_integral, integral, quotient), where(takes_integral, 4 * epsilon * size, noise)};
}

}  // namespace

Tensor at_positions(const Tensor& x, const Indices& positions) {
  return bind(Gather{x.ndim() - 1, 0}, x, move_to(tensor(positions), x.device()));
}

Tensor slope(ElementwiseFunction f, const Tensor& x) {
  const auto total = [&](const TensorList& t) { return FlatResult{{sum(f(t[0]))}}; };
  return flat_grad("linalg::matrix_function", total, {x}).tangents[0];
}

TensorList divided_differences(ElementwiseFunction f, const Tensor& nodes, int order) {
  const Tensor at_nodes = f(nodes);
  const double epsilon = std::max(epsilon_of(nodes.dtype()), epsilon_of(at_nodes.dtype()));
  Differences differences{convert(at_nodes, nodes.dtype()), {}};
  differences.noise = epsilon * abs(as_constant(differences.values));
  TensorList tables{differences.values};
  for (int k = 1; k <= order; ++k) {
    const SortedTuples tuples(nodes.shape().back(), k + 1);
    differences = next_order(f, nodes, differences, tuples, k, epsilon);
    tables.push_back(at_positions(differences.values, tuples.of_any_tuple));
  }
  for (Tensor& table : tables) table = convert(table, at_nodes.dtype());
  return tables;
}

}  // namespace lamina::detail
