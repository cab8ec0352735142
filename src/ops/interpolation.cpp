#include "src/ops/interpolation.hpp"

#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/interpolation.hpp"
#include "src/ops/elementwise.hpp"
#include "src/ops/reduction.hpp"
#include "src/ops/shape.hpp"

namespace lamina {
namespace detail {

void require_knots(const Tensor& xp, std::int64_t least) {
  if (xp.ndim() != 1 || xp.numel() < least)
    fail<ShapeError>("xp must be a vector of {} or more points, got shape {}", least, xp.shape());
}

void check_knots(const Tensor& xp) {
  const Tensor knots = as_constant(xp);
  check_values(ErrorKind::Value, isfinite(knots), "xp must be finite, got {}", {knots});
  const std::int64_t steps = knots.numel() - 1;
  if (steps == 0) return;
  const Tensor earlier = slice_axis(knots, 0, {.size = steps});
  const Tensor later = slice_axis(knots, 0, {.start = 1, .size = steps});
  check_values(ErrorKind::Value, earlier < later, "xp must increase strictly, but {} follows {}", {later, earlier});
}

Tensor interval_of(const Tensor& knots, const Tensor& x) {
  const Tensor inner = slice_axis(as_constant(knots), 0, make_span(1, knots.numel() - 2));
  return reshape_to(bind(SearchSorted{true}, inner, flattened(as_constant(x))), x.shape());
}

Tensor blend(const Tensor& start, const Tensor& end, const Tensor& weight) {
  const Tensor shares = where(weight == 1, 0, (1 - weight) * start) + where(weight == 0, 0, weight * end);
  return where(isfinite(end - start), lerp(start, end, weight), shares);
}

}  // namespace detail

using namespace detail;

Tensor interp(const Tensor& x, const Tensor& xp, const Tensor& fp, std::optional<double> left,
              std::optional<double> right) {
  const OpScope op("interp", x, xp, fp);
  require_knots(xp, 1);
  if (fp.shape() != xp.shape()) fail<ShapeError>("fp must have the shape of xp, {}, got {}", xp.shape(), fp.shape());
  const DType dtype = floating_dtype(promoted_dtype({x, xp, fp}));
  const Tensor at = convert(x, real_dtype(dtype));
  const Tensor knots = convert(xp, real_dtype(dtype));
  const Tensor values = convert(fp, dtype);
  check_knots(knots);

  const std::int64_t last = knots.numel() - 1;
  Tensor result = take_at(values, 0, 0);
  if (last > 0) {
    const Tensor interval = interval_of(knots, at);
    const Tensor next = interval + 1;
    const auto read = [](const Tensor& table, const Tensor& position) { return bind(Gather{0, 0}, table, position); };
    const Tensor start = read(knots, interval);
    result = blend(read(values, interval), read(values, next), (at - start) / (read(knots, next) - start));
  }
  const auto beyond = [&](std::optional<double> given, std::int64_t end) {
    return given ? filled({{}, dtype, op.device()}, *given) : take_at(values, 0, end);
  };
  result = where(at < take_at(knots, 0, 0), beyond(left, 0), result);
  return where(at > take_at(knots, 0, last), beyond(right, last), result);
}

}  // namespace lamina
