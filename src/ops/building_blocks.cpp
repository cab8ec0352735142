#include "src/ops/building_blocks.hpp"

#include <numeric>

#include "src/core/dtypes.hpp"
#include "src/core/fail.hpp"
#include "src/cpu/indexing.hpp"
#include "src/cuda/elementwise.hpp"
#include "src/dispatch/complex.hpp"

namespace lamina::detail {
namespace {

std::int64_t from_front(const Tensor& x, std::int64_t axis) { return axis < 0 ? axis + x.ndim() : axis; }

}  // namespace

void refuse_to_drop_imaginary_part(DType dtype) {
  fail<DTypeError>("a complex number as {} would lose its imaginary part; take real(z) or abs(z) first", dtype);
}

Tensor filled_with_complex(const TensorType& type, const Scalar& value) {
  if (type.dtype == boolean) return filled(type, value.to_double() != 0 || value.imag() != 0);
  if (!is_complex(type.dtype)) refuse_to_drop_imaginary_part(type.dtype);
  const TensorType part = with_dtype(type, real_dtype(type.dtype));
  return complex_of(filled(part, value.to_double()), filled(part, value.imag()));
}

Tensor convert_to_complex(const Tensor& x, DType dtype) {
  const auto [re, im] = split_complex(x);
  Tensor first = convert(re, real_dtype(dtype));
  return complex_of(first, is_complex(x.dtype()) ? convert(im, first.dtype()) : filled_like(first, 0));
}

Tensor iota(const Shape& shape, std::int64_t axis, Device device) {
  if (device != cpu) return gpu::iota(shape, axis, device);
  Tensor counts = Dense::empty_strided(shape, int64, replaced(Strides(shape.size(), 0), axis, 1));
  auto* first = dense(counts).elements<std::int64_t>();
  if (counts.numel() > 0) std::iota(first, first + shape[axis], std::int64_t{0});
  return counts;
}

Tensor permute_axes(const Tensor& x, const Axes& axes) {
  return std::ranges::is_sorted(axes) ? x : bind(Permute{axes}, x);
}

Tensor move_axis(const Tensor& x, std::int64_t from, std::int64_t to) {
  from = from_front(x, from);
  to = from_front(x, to);
  return from == to ? x : bind(Permute{inserted(erased(axis_range(0, x.ndim()), from), to, from)}, x);
}

Tensor swap_axes(const Tensor& x, std::int64_t first, std::int64_t second) {
  Axes axes = axis_range(0, x.ndim());
  std::swap(axes[from_front(x, first)], axes[from_front(x, second)]);
  return permute_axes(x, axes);
}

Tensor merge_axes(const Tensor& x, std::int64_t first, std::int64_t last) {
  const Shape& shape = x.shape();
  first = from_front(x, first);
  last = from_front(x, last) + 1;
  return reshape_to(
      x, joined(sublist(shape, 0, first), Shape{numel_of(sublist(shape, first, last))}, sublist(shape, last)));
}

Tensor slice_axis(const Tensor& x, std::int64_t axis, const Span& span) {
  const bool is_whole = span.size == x.shape()[axis] && span.step == 1 && !span.drops_axis;
  return is_whole ? x : bind(SliceAxis{axis, span}, x);
}

Tensor slice_region(const Tensor& x, const Region& region) {
  Tensor part = x;
  for (std::int64_t axis = x.ndim(); axis-- > 0;) part = slice_axis(part, axis, region[axis]);
  return part;
}

Tensor embed_in_zeros(const Tensor& x, const Shape& shape, std::int64_t axis, const Span& span) {
  Region region = whole_region(shape);
  region[axis] = span;
  return bind(Assemble{shape, {region}}, x);
}

// Updates are added one after another, so n of them to one element may lose n roundings. Where n could be large, the
// sum is taken in float64.
Tensor add_at(const Gather& place, Tensor table, const Tensor& index, const Tensor& updates) {
  constexpr std::int64_t max_float32_updates = 16384;
  const bool is_long = numel_of(sublist(index.shape(), place.batch_rank)) > max_float32_updates;
  const DType dtype = is_long && is_narrow_float(table.dtype()) ? float64 : table.dtype();
  const Scatter sum{Combiner::Sum, place.axis, place.batch_rank};
  if (dtype == table.dtype() && host::try_scatter_in_place(sum, table, index, updates)) return table;
  return convert(bind(sum, convert(table, dtype), index, convert(updates, dtype)), table.dtype());
}

Tensor fill_at(const Gather& place, const Tensor& table, const Tensor& index, const Scalar& value) {
  return bind(Scatter{none, place.axis, place.batch_rank}, table, index,
              filled(result_type(place, type_of(table), type_of(index)), value));
}

Tensor unreduce(const Tensor& reduced, const Shape& shape, const Axes& axes) {
  const bool are_leading = axes.empty() || axes.back() + 1 == rank_of(axes);
  return expand_to(are_leading ? reduced : reshape_to(reduced, with_ones_at(shape, axes)), shape);
}

}  // namespace lamina::detail
