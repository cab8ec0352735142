#include "tests/calls/free_signs.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace lamina::testing {
namespace {

// The results whose columns, and whose rows, change sign together.
struct Factors {
  std::size_t columns;
  std::optional<std::size_t> rows;
  std::int64_t determined;
};

std::optional<Factors> factors_of(const std::string& op, const Tensors& results) {
  if (!results.empty() && is_complex(results.back().dtype())) return none;
  if (op == "linalg.eigh") return Factors{1, none, results.at(1).size(-1)};
  if (op == "linalg.svd") return Factors{0, 2, results.at(1).size(-1)};
  if (op == "linalg.qr") return Factors{0, 1, std::min(results.at(0).size(-2), results.at(1).size(-1))};
  return none;
}

// Multiplies the first slices of x along dim -1 or -2 by the signs.
Tensor flipped(const Tensor& x, std::int64_t dim, const Tensor& signs) {
  return x * unsqueeze(pad(signs, {0, x.size(dim) - signs.size(-1)}, 1), dim == -1 ? -2 : -1);
}

void expect_orthogonal(const Tensor& x, const Tolerance& tolerance) {
  const Tensor product = matmul(transpose(x, -1, -2), x);
  const Tensor identity = broadcast_to(eye(x.size(-1), x.dtype(), x.device()), product.shape());
  step("orthogonality", [&] { expect_close(product, identity, {tolerance.rtol, tolerance.atol}); });
}

}  // namespace

Tensors with_signs_of(const std::string& op, Tensors results, const Tensors& reference) {
  if (op == "linalg.eigvals" && results.at(0).numel() > 0 && is_complex(reference.at(0).dtype())) {
    const Tensor distances = abs(unsqueeze(stop_gradient(results[0]), -2) - unsqueeze(reference[0], -1));
    return {take_along_dim(results[0], argmin(distances, -1), -1)};
  }
  const std::optional<Factors> factors = factors_of(op, results);
  if (!factors) return results;
  Tensor& x = results[factors->columns];
  const Tensor overlap = sum(narrow(stop_gradient(x) * reference.at(factors->columns), -1, 0, factors->determined), -2);
  const Tensor signs = copysign(ones_like(overlap), overlap).to(x.dtype());
  x = flipped(x, -1, signs);
  if (factors->rows) results.at(*factors->rows) = flipped(results.at(*factors->rows), -2, signs);
  return results;
}

Tensors determined_part(const std::string& op, Tensors results) {
  if (const std::optional<Factors> factors = factors_of(op, results)) {
    results[factors->columns] = narrow(results[factors->columns], -1, 0, factors->determined);
    if (op == "linalg.svd") results.at(2) = narrow(results.at(2), -2, 0, factors->determined);
  }
  return results;
}

void expect_results(const std::string& op, const Tensors& got, const Tensors& want, const Tolerance& tolerance) {
  expect_count(got, want);
  for (std::size_t i = 0; i < got.size(); ++i)
    if (got[i].shape() != want[i].shape()) expect_close(got, want, tolerance);
  const Tensors determined = determined_part(op, with_signs_of(op, got, want));
  expect_close(determined, determined_part(op, want), tolerance);
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (got[i].shape() == determined[i].shape()) continue;
    expect_orthogonal(got[i], tolerance);
  }
}

}  // namespace lamina::testing
