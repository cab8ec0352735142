// The primitive Scatter only adds floats. So the other reductions sort the updates until the last one to reach each
// element holds its result, and then write them all.
#include <array>

#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/indexing.hpp"
#include "lamina/ops/reduction.hpp"
#include "src/ops/indexing.hpp"
#include "src/ops/order_reversal.hpp"
#include "src/ops/surrogate.hpp"

namespace lamina {

using namespace detail;

namespace {

// Checked positions along an axis, and values of the same shape.
struct ScatteredUpdates {
  std::int64_t axis;
  Tensor positions, values;

  ScatteredUpdates sorted_by(const Tensor& keys) const {
    const Tensor order = argsort(keys, axis);
    return {axis, gather_along(positions, axis, order), gather_along(values, axis, order)};
  }
  Tensor written_over(const Tensor& table) const { return scatter(table, axis, positions, values); }
  Tensor added_to(const Tensor& table) const { return scatter_add(table, axis, positions, values); }
};

// A segmented scan by doubling (Hillis and Steele). It divides by nothing, so its derivatives are exact at zeros.
Tensor scattered_products(const Tensor& ones, const ScatteredUpdates& updates) {
  auto [axis, positions, products] = updates.sorted_by(updates.positions);
  const std::int64_t length = positions.shape()[axis];
  for (std::int64_t distance = 1; distance < length; distance *= 2) {
    const Span earlier = make_span(0, length - distance);
    const Span later = make_span(distance, length - distance);
    const Tensor is_same_place = slice_axis(positions, axis, earlier) == slice_axis(positions, axis, later);
    const Tensor own = slice_axis(products, axis, later);
    const Tensor extended = where(is_same_place, own * slice_axis(products, axis, earlier), own);
    products = concat(Inputs::of(slice_axis(products, axis, make_span(0, distance)), extended), axis);
  }
  return ScatteredUpdates{axis, positions, products}.written_over(ones);
}

// The table competes where `competes` is true. Those that tie share the derivative.
Tensor scattered_maxima(const Tensor& table, const Tensor& competes, const ScatteredUpdates& updates) {
  const auto& [axis, positions, values] = updates;
  const Tensor fixed = as_constant(values);
  const Tensor own = as_constant(table);
  const Tensor best_update = ScatteredUpdates{axis, positions, fixed}.sorted_by(fixed).written_over(own);
  Tensor best = where(competes, maximum(own, best_update), best_update);
  if (!is_floating(table.dtype())) return best;

  const Tensor wins = (fixed == gather(best, axis, positions)) | isnan(fixed);
  const Tensor table_wins = competes & ((own == best) | isnan(own));
  const Tensor total = scatter_add(zero_outside(table_wins, table), axis, positions, zero_outside(wins, values));
  const Tensor winners = scatter_add(convert(table_wins, best.dtype()), axis, positions, convert(wins, best.dtype()));
  return with_derivatives_of(total / winners, best);
}

}  // namespace

Tensor scatter_reduce(const Tensor& input, Dim dim, const Tensor& index, const Tensor& src, std::string_view reduce,
                      bool include_self) {
  const OpScope op("scatter_reduce", input, index, src);
  constexpr std::array<std::string_view, 5> reductions{"sum", "prod", "mean", "amax", "amin"};
  if (std::ranges::find(reductions, reduce) == reductions.end())
    fail<ValueError>(R"(reduce must be "sum", "prod", "mean", "amax" or "amin", got "{}")", reduce);
  require_same_dtype("input", input, "src", src);
  if (reduce == "mean" && input.dtype() == boolean)
    fail<DTypeError>("a mean needs numbers, got bool; convert input and src with to(float64)");
  if (reduce == "sum" && include_self) return scatter_add(input, dim, index, src);

  // This also checks the dim, the shapes and the index.
  const Tensor arrivals = at_least_1d(scatter_add(filled(with_dtype(type_of(input), int64), 0), dim, index,
                                                  filled(with_dtype(type_of(src), int64), 1)));
  if (index.numel() == 0) return input;
  const Tensor table = at_least_1d(input);
  const Tensor positions = at_least_1d(index);
  const ScatteredUpdates updates{checked_axis(dim, input.ndim()), convert(positions, int64),
                                 slice_region(at_least_1d(src), whole_region(positions.shape()))};
  const Tensor counts_itself = include_self ? filled(with_dtype(type_of(table), boolean), true) : arrivals == 0;

  Tensor result;
  if (reduce == "prod") {
    const Tensor ones = filled_like(table, 1);
    result = where(counts_itself, table, ones) * scattered_products(ones, updates);
  } else if (reduce == "amax") {
    result = scattered_maxima(table, counts_itself, updates);
  } else if (reduce == "amin") {
    const ScatteredUpdates mirrored{updates.axis, updates.positions, mirror_image(updates.values)};
    result = mirror_image(scattered_maxima(mirror_image(table), counts_itself, mirrored));
  } else {
    result = updates.added_to(zero_outside(counts_itself, table));
  }
  if (reduce == "mean") {
    const Tensor count = convert(arrivals + counts_itself, table.dtype());
    result = is_inexact(table.dtype()) ? result / count : floor_divide(result, count);
  }
  return reshape_to(result, input.shape());
}

}  // namespace lamina
