#include "tests/laws/draw.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <numbers>
#include <numeric>
#include <string_view>
#include <utility>

namespace lamina::testing {
namespace {

// Not std::uniform_real_distribution, whose values differ between standard libraries.
double uniform(Rng& rng, Interval range) {
  return range.low + (range.high - range.low) * std::ldexp(static_cast<double>(rng() >> 11), -53);
}

double random_sign(Rng& rng) { return rng() % 2 == 0 ? 1 : -1; }

Tensor filled_by(const Shape& shape, DType dtype, const std::function<double()>& next) {
  std::vector<double> values(static_cast<std::size_t>(element_count(shape)));
  std::ranges::generate(values, next);
  return tensor(values, shape, dtype, drawing_device());
}

std::size_t position_of(const Shape& shape, std::int64_t dim) {
  return static_cast<std::size_t>(dim < 0 ? dim + std::ssize(shape) : dim);
}

// One row-major matrix, inside the values of a batch.
struct Matrix {
  double* data;
  std::int64_t rows, columns;

  double& operator()(std::int64_t i, std::int64_t j) const { return data[i * columns + j]; }
};

// Zero matrices, each then changed by `fill`.
Tensor matrices_by(const Shape& shape, DType dtype, const std::function<void(const Matrix&)>& fill) {
  std::vector<double> values(static_cast<std::size_t>(element_count(shape)));
  const std::int64_t rows = size_at(shape, -2);
  const std::int64_t columns = size_at(shape, -1);
  for (std::int64_t start = 0; start < std::ssize(values); start += rows * columns)
    fill({values.data() + start, rows, columns});
  return tensor(values, shape, dtype, drawing_device());
}

// A diagonal whose magnitudes start at 1 and lie at least 0.3 apart.
void fill_diagonal(const Matrix& a, Rng& rng, bool positive) {
  for (std::int64_t i = 0; i < std::min(a.rows, a.columns); ++i) {
    a(i, i) = uniform(rng, {1, 1.2}) + 0.5 * static_cast<double>(i);
    if (!positive) a(i, i) *= random_sign(rng);
  }
}

// A diagonal of 0s, 1s and 2s, or also -1s, most of them equal to the one before.
void fill_degenerate_diagonal(const Matrix& a, Rng& rng, double least) {
  double value = 0;
  for (std::int64_t i = 0; i < std::min(a.rows, a.columns); ++i) {
    if (i == 0 || rng() % 2 == 0) value = std::floor(uniform(rng, {least, 3}));
    a(i, i) = value;
  }
}

// 0, an end of the interval, its middle, or a whole number.
double landmark(Rng& rng, Interval range) {
  const std::array landmarks{0.0, range.low, range.high, (range.low + range.high) / 2, std::round(range.high / 2)};
  return landmarks[rng() % landmarks.size()];
}

void rotate(double& x, double& y, double angle) {
  const double turned = std::cos(angle) * x - std::sin(angle) * y;
  y = std::sin(angle) * x + std::cos(angle) * y;
  x = turned;
}

// Givens rotations on both sides, which keep the singular values; equal ones keep the eigenvalues.
void rotate_both_sides(const Matrix& a, Rng& rng, bool equally) {
  const Interval angles{-std::numbers::pi, std::numbers::pi};
  for (std::int64_t p = 0; p < std::max(a.rows, a.columns); ++p) {
    for (std::int64_t q = 0; q < p; ++q) {
      const double left = uniform(rng, angles);
      const double right = equally ? left : uniform(rng, angles);
      for (std::int64_t j = 0; p < a.rows && j < a.columns; ++j) rotate(a(p, j), a(q, j), left);
      for (std::int64_t i = 0; p < a.columns && i < a.rows; ++i) rotate(a(i, p), a(i, q), right);
    }
  }
}

}  // namespace

Device drawing_device() {
  const char* name = std::getenv("LAMINA_TEST_DEVICE");
  return name != nullptr && std::string_view(name) == "cuda" ? cuda() : cpu;
}

Draw::Draw(std::function<std::int64_t(std::int64_t)> choose, Rng& rng, Data data)
    : choose_(std::move(choose)),
      rng_(rng),
      floating_(data == Data::Single || (data == Data::Any && choose_(4) == 3) ? float32 : float64),
      coarse_(data == Data::Any && flag()),
      degenerate_(data == Data::Degenerate) {}

std::int64_t Draw::size(std::int64_t least) {
  return std::max(least, one_of<std::int64_t>({1, 2, 3, 2, 3, 4, 1, 2, 3, 5, 0}));
}

Shape Draw::shape(std::int64_t min_rank, std::int64_t max_rank, std::int64_t least_size) {
  Shape result;
  for (std::int64_t rank = between(min_rank, max_rank); rank > 0; --rank) result.push_back(size(least_size));
  return result;
}

Shape Draw::broadcastable(const Shape& to) {
  if (flag()) return to;
  Shape result(to.begin() + between(0, std::ssize(to)), to.end());
  for (std::int64_t& extent : result) extent = flag() ? extent : 1;
  return result;
}

std::int64_t Draw::dim(const Shape& of) {
  const std::int64_t rank = std::max<std::int64_t>(std::ssize(of), 1);
  const std::int64_t position = between(0, rank - 1);
  return flag() ? position - rank : position;
}

Dims Draw::permutation(const Shape& of) {
  Dims order(of.size(), 0);
  std::iota(order.begin(), order.end(), 0);
  for (std::int64_t i = 1; i < std::ssize(order); ++i) std::swap(order.begin()[i], order.begin()[i - between(0, i)]);
  for (std::int64_t& position : order) position -= flag() ? std::ssize(of) : 0;
  return order;
}

Dims Draw::dims(const Shape& of) {
  const Dims order = permutation(of);
  return {order.begin(), order.begin() + between(0, std::ssize(order))};
}

Tensor Draw::values(const Shape& shape, DType dtype, Interval range) {
  if (dtype == boolean) return indices(shape, range.low > 0 ? 1 : 0, 2, dtype);
  if (is_integer(dtype))
    return indices(shape, std::llround(std::ceil(range.low)), std::llround(std::floor(range.high)) + 1, dtype);
  if (degenerate_) {
    const std::array palette{landmark(rng_, range), landmark(rng_, range), landmark(rng_, range)};
    return filled_by(shape, dtype, [&] { return palette[rng_() % palette.size()]; });
  }
  return filled_by(shape, dtype, [&] {
    const double value = uniform(rng_, range);
    const double on_grid = std::round(2 * value) / 2;
    return coarse_ && range.low <= on_grid && on_grid <= range.high ? on_grid : value;
  });
}

Tensor Draw::indices(const Shape& shape, std::int64_t low, std::int64_t end, DType dtype) {
  return filled_by(shape, dtype, [&] {
    return static_cast<double>(low + static_cast<std::int64_t>(rng_() % static_cast<std::uint64_t>(end - low)));
  });
}

Argument Draw::number(DType dtype, Interval range) {
  if (dtype == boolean) return range.low > 0 || flag();
  if (is_integer(dtype)) return between(std::llround(std::ceil(range.low)), std::llround(std::floor(range.high)));
  if (degenerate_) return one_of({0.0, range.low, range.high, 1.0});
  return range.low + (range.high - range.low) * static_cast<double>(between(0, 8)) / 8;
}

Argument Draw::operand(const Shape& shape, DType dtype, Interval range) {
  return choose_(5) == 4 ? number(dtype, range) : values(shape, dtype, range);
}

Tensor Draw::matrices(const Shape& shape) {
  return matrices_by(shape, floating_, [&](const Matrix& a) {
    if (degenerate_) fill_degenerate_diagonal(a, rng_, -1);
    else fill_diagonal(a, rng_, false);
    if (!degenerate_ || rng_() % 2 == 0) rotate_both_sides(a, rng_, false);
  });
}

Tensor Draw::symmetric_matrices(const Shape& shape, bool positive_definite) {
  return matrices_by(shape, floating_, [&](const Matrix& a) {
    if (degenerate_) fill_degenerate_diagonal(a, rng_, positive_definite ? 1 : -1);
    else fill_diagonal(a, rng_, positive_definite);
    if (!degenerate_ || rng_() % 2 == 0) rotate_both_sides(a, rng_, true);
  });
}

Tensor Draw::dominant_matrices(const Shape& shape) {
  if (degenerate_) return flag() ? matrices(shape) : reals(shape);
  return matrices_by(shape, floating_, [&](const Matrix& a) {
    std::generate_n(a.data, a.rows * a.columns, [&] { return uniform(rng_, {-0.3, 0.3}); });
    fill_diagonal(a, rng_, false);
  });
}

Tensors random_like(const Tensors& like, Rng& rng) {
  Tensors result;
  for (const Tensor& x : like)
    result.push_back(
        filled_by(x.shape(), x.dtype(), [&] { return is_floating(x.dtype()) ? uniform(rng, {-1, 1}) : 0; }));
  return result;
}

Shape concatenated(Shape first, const Shape& second) {
  for (const std::int64_t extent : second) first.push_back(extent);
  return first;
}

std::int64_t size_at(const Shape& shape, std::int64_t dim) {
  return shape.empty() ? 1 : shape[position_of(shape, dim)];
}

Shape with_size(Shape shape, std::int64_t dim, std::int64_t size) {
  if (!shape.empty()) shape[position_of(shape, dim)] = size;
  return shape;
}

Shape without_dim(const Shape& shape, std::int64_t dim) {
  const std::int64_t* dropped = shape.begin() + position_of(shape, dim);
  return concatenated({shape.begin(), dropped}, {dropped + 1, shape.end()});
}

std::int64_t element_count(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

}  // namespace lamina::testing
