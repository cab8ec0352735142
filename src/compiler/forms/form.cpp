#include "src/compiler/forms/form.hpp"

#include <algorithm>

namespace lamina::detail::compiler {

std::int64_t extent_of(const Factors& factors) {
  std::int64_t extent = 1;
  for (const Factor& factor : factors) extent *= factor.extent;
  return extent;
}

Shape shape_of(const Form& form) {
  Shape shape;
  for (const Factors& factors : form) shape.push_back(extent_of(factors));
  return shape;
}

Axes loops_in_order(const Form& form) {
  Axes axes;
  for (const Factors& factors : form)
    for (const Factor& factor : factors)
      if (factor.axis != unrolled) axes.push_back(factor.axis);
  return axes;
}

Axes axes_of(const Form& form) {
  Axes axes = loops_in_order(form);
  std::ranges::sort(axes);
  return axes;
}

Affine row_major_index(const Form& form, const Positions& positions) {
  Affine index;
  std::int64_t stride = 1;
  for (std::size_t dim = form.size(); dim-- > 0; stride *= extent_of(form[dim]))
    index.add(positions[dim].affine, stride);
  return index;
}

void for_each_fibre(const Form& form, PositionsVisitor visit) {
  struct Counter {
    std::size_t dim;
    std::int64_t stride, extent, value;
  };
  std::vector<Counter> counters;  // The fastest first.
  Positions positions(form.size());
  for (std::size_t dim = form.size(); dim-- > 0;) {
    std::int64_t stride = 1;
    for (auto factor = form[dim].rbegin(); factor != form[dim].rend(); stride *= factor++->extent) {
      if (factor->extent == 0) return;
      if (factor->axis == unrolled) counters.push_back({dim, stride, factor->extent, 0});
      else positions[dim].affine.add(Affine::of(factor->axis), stride);
    }
  }
  const auto advance = [&](Counter& counter) {
    const std::int64_t step = counter.value + 1 < counter.extent ? 1 : -counter.value;
    counter.value += step;
    positions[counter.dim].affine.constant += step * counter.stride;
    return step > 0;
  };
  do visit(positions);
  while (std::ranges::any_of(counters, advance));
}

std::vector<std::int64_t> fibre_key(const Positions& positions) {
  std::vector<std::int64_t> key;
  key.reserve(positions.size());
  for (const Position& position : positions) key.push_back(position.affine.constant);
  return key;
}

}  // namespace lamina::detail::compiler
