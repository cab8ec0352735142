#include "src/mpi/header.hpp"

#include <cmath>
#include <numbers>

#include "src/core/dense.hpp"
#include "src/core/dtypes.hpp"
#include "src/core/fail.hpp"

namespace lamina::detail {
namespace {

// Ranks may round differently, so values are the same if they agree to about this share of their digits.
constexpr double compared_digits = 2.0 / 3;

// A polynomial hash that a double holds exactly.
double hashed(double hash, std::int64_t number) {
  return std::fmod(hash * 65599 + static_cast<double>(number % 0x7FFFFFFF) + 1, 0x7FFFFFFF);
}

// A Weyl sequence in [1, 2).
double weight_at(double position) { return 1 + std::fmod(position * std::numbers::phi, 1); }

// A sum with weights that have no pattern. A value that is not finite, or so large that it could
// overflow the sum, counts as 1, and so hides no others.
template <class T>
void add_to_checksum(std::span<const T> values, double& blocks, double& sum, double& magnitude) {
  static const std::array weights = [] {
    std::array<double, 1024> table{};
    for (double position = 0; double& weight : table) weight = weight_at(++position);
    return table;
  }();
  for (; !values.empty(); values = values.subspan(std::min(values.size(), weights.size()))) {
    const std::size_t count = std::min(values.size(), weights.size());
    double own_sum = 0;
    double own_magnitude = 0;
#pragma omp simd reduction(+ : own_sum, own_magnitude)
    for (std::size_t i = 0; i < count; ++i) {
      const auto x = static_cast<double>(values[i]);
      const double term = weights[i] * (std::abs(x) < 1e290 ? x : 1);
      own_sum += term;
      own_magnitude += std::abs(term);
    }
    sum += weight_at(++blocks) * own_sum;
    magnitude += own_magnitude;
  }
}

}  // namespace

Header Header::of(const Collective& op, const TensorList& operands) {
  double shapes = 0;
  double dtypes = 0;
  double blocks = 0;
  double sum = 0;
  double tolerance = 0;
  for (const Tensor& x : operands) {
    shapes = hashed(shapes, x.ndim());
    for (const std::int64_t extent : x.shape()) shapes = hashed(shapes, extent);
    dtypes = hashed(dtypes, static_cast<std::int64_t>(x.dtype()));
    if (op.exchange != Exchange::Compare) continue;
    double magnitude = 0;
    with_element_type(x.dtype(), [&]<class T>() {
      add_to_checksum(std::span<const T>(dense(x).elements<T>(), x.numel()), blocks, sum, magnitude);
    });
    if (is_floating(x.dtype())) tolerance += magnitude * std::pow(traits_of(x.dtype()).epsilon, compared_digits);
  }
  return {.is_staying = 1,
          .exchange = Range::of(static_cast<double>(op.exchange)),
          .shapes = Range::of(shapes),
          .dtypes = Range::of(dtypes),
          .checksum = Range::of(sum),
          .tolerance = tolerance};
}

std::string described(const Collective& op, const TensorList& operands) {
  std::string types;
  for (const Tensor& x : operands) types += (types.empty() ? "" : ", ") + to_string(type_of(x));
  return text("{} of {}", name_of(op.exchange), types);
}

}  // namespace lamina::detail
