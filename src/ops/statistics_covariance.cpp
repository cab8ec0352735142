#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/products.hpp"
#include "lamina/ops/reduction.hpp"
#include "lamina/ops/shape.hpp"
#include "lamina/ops/statistics.hpp"
#include "src/ops/complex.hpp"
#include "src/ops/elementwise.hpp"
#include "src/ops/real_form.hpp"
#include "src/ops/surrogate.hpp"

namespace lamina {

using namespace detail;

namespace {

// A row for each variable, less its first observation. That makes a variable that never changes exactly 0.
Tensor shifted_observations(const Tensor& input) {
  if (input.dtype() == boolean) fail<DTypeError>("input must hold numbers, got bool; convert it with to(float64)");
  if (input.ndim() > 2) fail<ShapeError>("input must have at most 2 dims, got shape {}", input.shape());
  const Tensor x = to_floating(input.ndim() == 2 ? input : reshape_to(input, {1, input.numel()}));
  require_valid_shape({x.shape()[0], x.shape()[0]});
  return x.numel() == 0 ? x : x - slice_axis(as_constant(x), 1, {.size = 1});
}

Tensor checked_weights(std::string_view parameter, const Tensor& weights, const Tensor& observations) {
  const std::int64_t count = observations.shape()[1];
  if (weights.ndim() > 1 || weights.numel() != count)
    fail<ShapeError>("{} must be a vector with a weight for each of the {} observations, got shape {}", parameter,
                     count, weights.shape());
  check_values(ErrorKind::Value, !(weights < 0), text("{} cannot be negative, got {{}}", parameter),
               {as_constant(weights)});
  return reshape_to(convert(weights, real_dtype(observations.dtype())), {count});
}

// As in PyTorch, that of one variable is 0-d.
Tensor without_single_variable(const Tensor& matrix) { return matrix.numel() == 1 ? reshape_to(matrix, {}) : matrix; }

}  // namespace

Tensor cov(const Tensor& input, double correction, const std::optional<Tensor>& fweights,
           const std::optional<Tensor>& aweights) {
  const OpScope op("cov", input, fweights, aweights);
  const Tensor x = shifted_observations(input);
  if (!fweights && !aweights) {
    const auto count = static_cast<double>(x.shape()[1]);
    const Tensor centred = minus_mean(x, {1});
    const double divisor = count == 0 ? 0 : std::max(count - correction, 0.0);
    return without_single_variable(matmul(centred, adjoint_of(centred)) / divisor);
  }

  if (fweights) require_integer("fweights", *fweights);
  if (aweights) require_floating("aweights", *aweights);
  const Tensor ones = filled({{x.shape()[1]}, real_dtype(x.dtype()), x.device()}, 1);
  const Tensor repeats = fweights ? checked_weights("fweights", *fweights, x) : ones;
  const Tensor importance = aweights ? checked_weights("aweights", *aweights, x) : ones;
  const Tensor weights = repeats * importance;
  const Tensor total = sum(weights);
  check_values(ErrorKind::Value, total != 0, "the weights sum to 0");
  const Tensor centred = x - sum(x * weights, 1, true) / total;
  const Tensor divisor = clamp(total - correction * (sum(weights * importance) / total), 0);
  return without_single_variable(matmul(centred * weights, adjoint_of(centred)) / divisor);
}

Tensor corrcoef(const Tensor& input) {
  const OpScope op("corrcoef", input);
  Tensor centred = minus_mean(shifted_observations(input), {1});
  // The scale of a variable changes nothing, so each is brought to where its squares stay in range.
  if (centred.numel() > 0) centred = centred / amax(abs(as_constant(centred)), 1, true);
  const Tensor products = matmul(centred, adjoint_of(centred));
  const Tensor squares = real_part(diagonal(products));
  const Tensor correlations = products / sqrt(insert_axis(squares, 1) * squares);
  const Tensor rounded = as_constant(correlations);
  return without_single_variable(with_derivatives_of(correlations, rounded / maximum(abs(rounded), 1)));
}

}  // namespace lamina
