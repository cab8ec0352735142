#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/interpolation.hpp"
#include "lamina/ops/shape.hpp"
#include "src/ops/elementwise.hpp"
#include "src/ops/interpolation.hpp"
#include "src/ops/shape.hpp"

namespace lamina {

using namespace detail;

namespace {

// Along the first axis.
Tensor rows_from(const Tensor& x, std::int64_t start, std::int64_t count) {
  return slice_axis(x, 0, make_span(start, count));
}
Tensor row_at(const Tensor& x, std::int64_t position) {
  return rows_from(x, position < 0 ? position + x.shape()[0] : position, 1);
}
Tensor all_but_first(const Tensor& x) { return rows_from(x, 1, x.shape()[0] - 1); }
Tensor all_but_last(const Tensor& x) { return rows_from(x, 0, x.shape()[0] - 1); }

// Row i is x[i + offset], or 0 if there is none.
Tensor neighbour_rows(const Tensor& x, std::int64_t offset) {
  const std::int64_t count = x.shape()[0] - std::abs(offset);
  return embed_in_zeros(rows_from(x, std::max<std::int64_t>(offset, 0), count), x.shape(), 0,
                        make_span(std::max<std::int64_t>(-offset, 0), count));
}

// Solves below[i] y[i - 1] + y[i] + above[i] y[i + 1] = rhs[i] by parallel cyclic reduction, which needs no loop over
// the rows. Each level doubles the distance between the unknowns of an equation. A spline's coefficients sum to at most
// 1/2 away from its ends, and each level squares that, so after seven they are far below rounding.
Tensor solve_dominant_tridiagonal(Tensor below, Tensor above, Tensor rhs) {
  constexpr std::int64_t max_distance = 64;
  for (std::int64_t distance = 1; distance < rhs.shape()[0] && distance <= max_distance; distance *= 2) {
    const auto earlier = [&](const Tensor& x) { return below * neighbour_rows(x, -distance); };
    const auto later = [&](const Tensor& x) { return above * neighbour_rows(x, distance); };
    const Tensor diagonal = 1 - earlier(above) - later(below);
    rhs = (rhs - earlier(rhs) - later(rhs)) / diagonal;
    const Tensor next_below = -earlier(below) / diagonal;
    above = -later(above) / diagonal;
    below = next_below;
  }
  return rhs;
}

// The second derivatives m at the knots, from the widths h and the chords' slopes d of the intervals. The slope is
// continuous at an inner knot if h[i - 1] m[i - 1] + 2 (h[i - 1] + h[i]) m[i] + h[i] m[i + 1] = 6 (d[i] - d[i - 1]).
Tensor knot_curvatures(const Tensor& widths, const Tensor& chords, bool is_natural) {
  const std::int64_t inner = widths.shape()[0] - 1;
  const Tensor zero = filled_like(row_at(chords, 0), 0);
  if (inner == 0) return cat({zero, zero});
  const Tensor span = all_but_last(widths) + all_but_first(widths);
  const Tensor below = 0.5 * all_but_last(widths) / span;
  const Tensor above = 0.5 * all_but_first(widths) / span;
  const Tensor rhs = 3 * (all_but_first(chords) - all_but_last(chords)) / span;
  if (is_natural) return cat({zero, solve_dominant_tridiagonal(below, above, rhs), zero});
  if (inner == 1) return expand_to(rhs / 1.5, replaced(rhs.shape(), 0, 3));  // A parabola.

  // Not-a-knot: m is linear over the first two intervals, so m[0] = m[1] + first (m[1] - m[2]), and likewise at the
  // other end. That is put into the outer equations.
  const Tensor first = row_at(widths, 0) / row_at(widths, 1);
  const Tensor last = row_at(widths, -1) / row_at(widths, -2);
  const Tensor unchanged = filled_like(rows_from(span, 1, inner - 2), 0);
  const Tensor no_term = filled_like(first, 0);
  const Tensor diagonal = 1 + cat({0.5 * first, unchanged, 0.5 * last});
  const Tensor from_first = cat({row_at(below, 0) * first, unchanged, no_term});
  const Tensor from_last = cat({no_term, unchanged, row_at(above, -1) * last});
  const Tensor m =
      solve_dominant_tridiagonal((below - from_last) / diagonal, (above - from_first) / diagonal, rhs / diagonal);
  return cat({row_at(m, 0) + first * (row_at(m, 0) - row_at(m, 1)), m,
              row_at(m, -1) + last * (row_at(m, -1) - row_at(m, -2))});
}

}  // namespace

CubicSpline cubic_spline(const Tensor& xp, const Tensor& fp, std::string_view ends) {
  const OpScope op("cubic_spline", xp, fp);
  if (ends != "not-a-knot" && ends != "natural")
    fail<ValueError>(R"(ends must be "not-a-knot" or "natural", got "{}")", ends);
  require_knots(xp, 2);
  const std::int64_t count = xp.numel();
  if (fp.ndim() == 0 || fp.shape()[0] != count)
    fail<ShapeError>("fp must have a value for each of the {} points along its first dim, got shape {}", count,
                     fp.shape());
  op.limit_rank(fp.ndim() + 1);
  const DType dtype = floating_dtype(promoted_dtype({xp, fp}));
  const Tensor knots = convert(xp, real_dtype(dtype));
  check_knots(knots);

  const Tensor values = reshape_to(convert(fp, dtype), {count, fp.numel() / count});
  const Tensor widths = insert_axis(all_but_first(knots) - all_but_last(knots), 1);
  const Tensor chords = (all_but_first(values) - all_but_last(values)) / widths;
  const Tensor curvatures = knot_curvatures(widths, chords, ends == "natural");
  const Tensor at_start = all_but_last(curvatures);
  const Tensor at_end = all_but_first(curvatures);
  const Tensor coefficients = stack({all_but_last(values), chords - widths * (2 * at_start + at_end) / 6,
                                     0.5 * at_start, (at_end - at_start) / (6 * widths)});
  return {knots, reshape_to(coefficients, joined(Shape{4, count - 1}, sublist(fp.shape(), 1)))};
}

Tensor CubicSpline::operator()(const Tensor& x) const {
  const OpScope op("cubic_spline", x, knots, coefficients);
  if (knots.ndim() != 1 || knots.numel() < 2 || coefficients.ndim() < 2 ||
      sublist(coefficients.shape(), 0, 2) != Shape{4, knots.numel() - 1})
    fail<ShapeError>("knots must be [n] with n >= 2, and coefficients [4, n - 1, ...], got {} and {}", knots.shape(),
                     coefficients.shape());
  const Shape shape = joined(x.shape(), sublist(coefficients.shape(), 2));
  op.limit_rank(rank_of(shape));
  require_valid_shape(shape);
  const DType dtype = floating_dtype(promoted_dtype({x, knots, coefficients}));
  const Tensor at = convert(x, real_dtype(dtype));
  const Tensor starts = convert(knots, real_dtype(dtype));
  const Tensor interval = interval_of(starts, at);
  const Tensor offset =
      unreduce(at - bind(Gather{0, 0}, starts, interval), shape, axis_range(x.ndim(), rank_of(shape)));
  const auto coefficient = [&](std::int64_t power) {
    return convert(bind(Gather{0, 0}, take_at(coefficients, 0, power), interval), dtype);
  };
  Tensor result = coefficient(3);
  for (const std::int64_t power : {2, 1, 0}) result = result * offset + coefficient(power);
  return result;
}

}  // namespace lamina
