// The ops that view a tensor's elements in another arrangement.
#include "lamina/ops/shape.hpp"

#include "src/ops/shape.hpp"

namespace lamina {
namespace detail {

std::int64_t existing_axis(const Tensor& x, std::int64_t dim) {
  if (x.ndim() == 0) fail<ShapeError>("the tensor must have at least one dim, got a 0-d one");
  return checked_axis(dim, x.ndim());
}

Span checked_position(std::int64_t position, std::int64_t axis, std::int64_t size) {
  if (position < -size || position >= size)
    fail<IndexError>("index {} is out of range for dim {} of size {}", position, axis, size);
  return {.start = position < 0 ? position + size : position, .size = 1, .drops_axis = true};
}

Span checked_slice(const Slice& range, std::int64_t size) {
  if (range.step < 1) fail<ValueError>("a slice's step must be positive, got {}; flip reverses a dim", range.step);
  const auto clamped = [&](std::int64_t bound) {
    return std::clamp<std::int64_t>(bound < 0 ? bound + size : bound, 0, size);
  };
  const std::int64_t start = clamped(range.start.value_or(0));
  const std::int64_t stop = clamped(range.stop.value_or(size));
  return make_span(start, stop > start ? (stop - start - 1) / range.step + 1 : 0, range.step);
}

}  // namespace detail

using namespace detail;

Tensor reshape(const Tensor& input, const Shape& shape) {
  const OpScope op("reshape", input);
  op.limit_rank(rank_of(shape));
  if (std::ranges::count(shape, -1) > 1) fail<ShapeError>("only one size may be -1, got shape {}", shape);
  if (std::ranges::any_of(shape, [](std::int64_t size) { return size < -1; }))
    fail<ShapeError>("a size cannot be below -1, got shape {}", shape);

  Shape resolved = shape;
  std::int64_t* inferred = std::ranges::find(resolved, -1);
  if (inferred != resolved.end()) *inferred = 1;
  require_valid_shape(resolved);
  if (inferred != resolved.end()) {
    if (numel_of(resolved) == 0) fail<ShapeError>("the -1 in shape {} could be any size, as another is 0", shape);
    *inferred = input.numel() / numel_of(resolved);
  }
  if (numel_of(resolved) != input.numel())
    fail<ShapeError>("shape {} does not fit the {} elements of shape {}", shape, input.numel(), input.shape());
  return reshape_to(input, resolved);
}

Tensor flatten(const Tensor& input, Dim start_dim, Dim end_dim) {
  const OpScope op("flatten", input);
  const std::int64_t first = checked_axis(start_dim, input.ndim());
  const std::int64_t last = checked_axis(end_dim, input.ndim());
  if (first > last) fail<ValueError>("start_dim {} must not come after end_dim {}", start_dim, end_dim);
  return input.ndim() == 0 ? flattened(input) : merge_axes(input, first, last);
}

Tensor squeeze(const Tensor& input, const Dims& dim) {
  const OpScope op("squeeze", input);
  const Axes axes = reduced_axes(dim, input.ndim());
  Shape shape;
  for (std::int64_t axis = 0; axis < input.ndim(); ++axis)
    if (input.shape()[axis] != 1 || !contains(axes, axis)) shape.push_back(input.shape()[axis]);
  return reshape_to(input, shape);
}

Tensor unsqueeze(const Tensor& input, Dim dim) {
  const OpScope op("unsqueeze", input);
  op.limit_rank(input.ndim() + 1);
  return insert_axis(input, checked_axis(dim, input.ndim() + 1));
}

Tensor permute(const Tensor& input, const Dims& dims) {
  const OpScope op("permute", input);
  if (rank_of(dims) != input.ndim())
    fail<ShapeError>("dims must list each dim of shape {} once, got {}", input.shape(), dims);
  return permute_axes(input, checked_axes(dims, input.ndim()));
}

Tensor transpose(const Tensor& input, Dim dim0, Dim dim1) {
  const OpScope op("transpose", input);
  const std::int64_t first = checked_axis(dim0, input.ndim());
  const std::int64_t second = checked_axis(dim1, input.ndim());
  return first == second ? input : swap_axes(input, first, second);
}

Tensor movedim(const Tensor& input, const Dims& source, const Dims& destination) {
  const OpScope op("movedim", input);
  if (source.size() != destination.size())
    fail<ValueError>("source and destination must be equally long, got {} and {}", source, destination);
  const std::int64_t rank = input.ndim();
  const Axes from = checked_axes(source, rank);
  const Axes to = checked_axes(destination, rank);
  if (rank == 0) return input;
  // The axes that are not named fill the remaining places in their old order.
  const Axes places = joined(to, other_axes(to, rank));
  return permute_axes(input, picked(joined(from, other_axes(from, rank)), inverse_permutation(places)));
}

Tensor expand(const Tensor& input, const Shape& size) {
  const OpScope op("expand", input);
  op.limit_rank(rank_of(size));
  const std::int64_t added = rank_of(size) - input.ndim();
  Shape shape = size;
  for (std::int64_t axis = 0; added >= 0 && axis < input.ndim(); ++axis)
    if (shape[added + axis] == -1) shape[added + axis] = input.shape()[axis];
  require_valid_shape(shape);
  return checked_expand("input", input, shape);
}

Tensor broadcast_to(const Tensor& input, const Shape& size) {
  const OpScope op("broadcast_to", input);
  op.limit_rank(rank_of(size));
  return expand(input, size);
}

Tensor narrow(const Tensor& input, Dim dim, std::int64_t start, std::int64_t length) {
  const OpScope op("narrow", input);
  const std::int64_t axis = existing_axis(input, dim);
  const std::int64_t size = input.shape()[axis];
  if (length < 0) fail<ValueError>("length cannot be negative, got {}", length);
  const std::int64_t first = start < 0 ? start + size : start;
  if (first < 0 || length > size - first)
    fail<ShapeError>("start {} and length {} do not fit in dim {} of size {}", start, length, axis, size);
  return slice_axis(input, axis, make_span(first, length));
}

Tensor select(const Tensor& input, Dim dim, std::int64_t index) {
  const OpScope op("select", input);
  const std::int64_t axis = existing_axis(input, dim);
  return slice_axis(input, axis, checked_position(index, axis, input.shape()[axis]));
}

Tensor flip(const Tensor& input, const Dims& dims) {
  const OpScope op("flip", input);
  const Axes axes = checked_axes(dims, input.ndim());
  if (input.ndim() == 0) return input;
  Tensor result = input;
  for (const std::int64_t axis : axes) {
    const std::int64_t size = input.shape()[axis];
    result = slice_axis(result, axis, make_span(size - 1, size, -1));
  }
  return result;
}

std::vector<Tensor> meshgrid(const std::vector<Tensor>& tensors, std::string_view indexing) {
  const OpScope op("meshgrid", tensors);
  op.limit_rank(std::ssize(tensors));
  if (tensors.empty()) fail<ValueError>("the list of tensors is empty");
  if (indexing != "ij" && indexing != "xy") fail<ValueError>(R"(indexing must be "ij" or "xy", got "{}")", indexing);
  Shape sizes;
  for (const Tensor& tensor : tensors) {
    if (tensor.ndim() > 1) fail<ShapeError>("each tensor must be 0-d or 1-d, got shape {}", tensor.shape());
    require_same_dtype("the first tensor", tensors[0], "each other", tensor);
    sizes.push_back(tensor.numel());
  }
  Axes axes = axis_range(0, rank_of(sizes));
  if (indexing == "xy" && axes.size() > 1) std::swap(axes[0], axes[1]);
  const Shape shape = picked(sizes, axes);
  require_valid_shape(shape);

  std::vector<Tensor> grids;
  grids.reserve(tensors.size());
  for (std::size_t i = 0; i < tensors.size(); ++i)
    grids.push_back(expand_to(reshape_to(tensors[i], replaced(Shape(shape.size(), 1), axes[i], sizes[i])), shape));
  return grids;
}

}  // namespace lamina
