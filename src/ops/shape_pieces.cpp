// The ops that join, cut, repeat and pad tensors.
#include <cmath>

#include "lamina/ops/shape.hpp"
#include "src/core/memory.hpp"
#include "src/ops/shape.hpp"

namespace lamina {

using namespace detail;

namespace {

DType highest_dtype(const std::vector<Tensor>& tensors) {
  if (tensors.empty()) fail<ValueError>("the list of tensors is empty");
  DType dtype = boolean;
  for (const Tensor& tensor : tensors) dtype = promote_types(dtype, tensor.dtype());
  return dtype;
}

// Concatenates tensors whose shapes are known to fit.
Tensor concat_as(DType dtype, const Inputs& parts, std::int64_t axis) {
  if (std::ranges::all_of(parts, [&](const Tensor& part) { return part.dtype() == dtype; })) return concat(parts, axis);
  TensorList converted;
  for (const Tensor& part : parts) converted.push_back(convert(part, dtype));
  return concat(converted, axis);
}

bool differ_only_at(const Shape& a, const Shape& b, std::int64_t axis) {
  return a.size() == b.size() && replaced(a, axis, b[axis]) == b;
}

// `count` pieces of `length` elements; the last takes what is left.
std::vector<Tensor> cut_evenly(const Tensor& x, std::int64_t axis, std::int64_t count, std::int64_t length) {
  require_valid_shape({count});
  require_views_within_machine(count);
  std::vector<Tensor> pieces;
  pieces.reserve(count);
  for (std::int64_t i = 0; i < count; ++i)
    pieces.push_back(slice_axis(x, axis, make_span(i * length, std::min(length, x.shape()[axis] - i * length))));
  return pieces;
}

Tensor rotate_axis(const Tensor& x, std::int64_t axis, std::int64_t shift) {
  const std::int64_t size = x.shape()[axis];
  const std::int64_t wrapped = size == 0 ? 0 : (shift % size + size) % size;
  if (wrapped == 0) return x;
  const std::int64_t rest = size - wrapped;
  return bind(Concat{axis}, slice_axis(x, axis, make_span(rest, wrapped)), slice_axis(x, axis, make_span(0, rest)));
}

// Surrounds x with `value` along one axis, so that it starts at `before` of `size` elements.
Tensor pad_axis(const Tensor& x, std::int64_t axis, std::int64_t before, std::int64_t size, const Scalar& value) {
  const auto border = [&](std::int64_t width) {
    return filled(with_shape(type_of(x), replaced(x.shape(), axis, width)), value);
  };
  const std::int64_t after = size - before - x.shape()[axis];
  return before == 0 && after == 0 ? x : bind(Concat{axis}, border(before), x, border(after));
}

}  // namespace

Tensor cat(const std::vector<Tensor>& tensors, Dim dim) {
  const OpScope op("cat", tensors);
  const DType dtype = highest_dtype(tensors);
  // As in PyTorch, shape [0] goes with any other, so that a result can be grown from nothing.
  const auto counts = [](const Tensor& tensor) { return tensor.ndim() != 1 || tensor.numel() != 0; };
  const auto found = std::ranges::find_if(tensors, counts);
  const Tensor& first = found != tensors.end() ? *found : tensors[0];
  const std::int64_t axis = existing_axis(first, dim);

  Shape shape = replaced(first.shape(), axis, 0);
  Inputs parts;
  for (const Tensor& tensor : tensors) {
    if (!counts(tensor) && &tensor != &first) continue;
    if (!differ_only_at(first.shape(), tensor.shape(), axis))
      fail<ShapeError>("shapes may differ only in dim {}, got {} and {}", axis, first.shape(), tensor.shape());
    shape[axis] += tensor.shape()[axis];
    require_valid_shape(shape);
    parts.push_back(tensor);
  }
  return concat_as(dtype, parts, axis);
}

Tensor stack(const std::vector<Tensor>& tensors, Dim dim) {
  const OpScope op("stack", tensors);
  const DType dtype = highest_dtype(tensors);
  const Shape& each = tensors[0].shape();
  op.limit_rank(rank_of(each) + 1);
  const std::int64_t axis = checked_axis(dim, rank_of(each) + 1);
  for (const Tensor& tensor : tensors)
    if (tensor.shape() != each) fail<ShapeError>("shapes must be equal, got {} and {}", each, tensor.shape());
  const Shape shape = inserted(each, axis, std::ssize(tensors));
  require_valid_shape(shape);

  // Reshaping each part costs more than joining small ones, so only the last case does it.
  if (axis < rank_of(each)) return reshape_to(concat_as(dtype, tensors, axis), shape);
  TensorList parts;
  if (each.empty()) {
    Assemble assemble{shape, {}};
    assemble.regions.reserve(tensors.size());
    for (std::int64_t i = 0; i < shape[0]; ++i) {
      assemble.regions.push_back({{.start = i, .size = 1, .drops_axis = true}});
      parts.push_back(convert(tensors[i], dtype));
    }
    return bind_list(std::move(assemble), parts);
  }
  for (const Tensor& tensor : tensors) parts.push_back(insert_axis(tensor, axis));
  return concat_as(dtype, parts, axis);
}

std::vector<Tensor> split(const Tensor& input, std::int64_t split_size, Dim dim) {
  const OpScope op("split", input);
  const std::int64_t axis = existing_axis(input, dim);
  const std::int64_t size = input.shape()[axis];
  if (split_size < 0 || (split_size == 0 && size > 0))
    fail<ValueError>("split_size must be positive, got {}", split_size);
  return cut_evenly(input, axis, size > 0 ? (size - 1) / split_size + 1 : 1, split_size);
}

std::vector<Tensor> split(const Tensor& input, const IntList& sections, Dim dim) {
  const OpScope op("split", input);
  const std::int64_t axis = existing_axis(input, dim);
  const std::int64_t size = input.shape()[axis];
  std::int64_t total = 0;
  for (const std::int64_t length : sections) {
    if (length < 0) fail<ValueError>("a section cannot be negative, got {}", sections);
    total += std::min(length, size + 1 - total);  // Stops just past the size, so it cannot overflow.
  }
  if (total != size) fail<ShapeError>("sections {} must add up to {}, the size of dim {}", sections, size, axis);

  std::vector<Tensor> pieces;
  pieces.reserve(sections.size());
  std::int64_t start = 0;
  for (const std::int64_t length : sections) {
    pieces.push_back(slice_axis(input, axis, make_span(start, length)));
    start += length;
  }
  return pieces;
}

std::vector<Tensor> split(const Tensor& input, std::initializer_list<Dim> sections, Dim dim) {
  return split(input, IntList(sections), dim);
}

std::vector<Tensor> chunk(const Tensor& input, std::int64_t chunks, Dim dim) {
  const OpScope op("chunk", input);
  const std::int64_t axis = existing_axis(input, dim);
  if (chunks < 1) fail<ValueError>("chunks must be positive, got {}", chunks);
  const std::int64_t size = input.shape()[axis];
  if (size == 0) return cut_evenly(input, axis, chunks, 0);
  return split(input, (size - 1) / chunks + 1, axis);
}

std::vector<Tensor> unbind(const Tensor& input, Dim dim) {
  const OpScope op("unbind", input);
  const std::int64_t axis = existing_axis(input, dim);
  require_views_within_machine(input.shape()[axis]);
  std::vector<Tensor> pieces;
  pieces.reserve(input.shape()[axis]);
  for (std::int64_t i = 0; i < input.shape()[axis]; ++i) pieces.push_back(take_at(input, axis, i));
  return pieces;
}

Tensor roll(const Tensor& input, const IntList& shifts, const Dims& dims) {
  const OpScope op("roll", input);
  if (shifts.size() != std::max<std::size_t>(dims.size(), 1))
    fail<ValueError>("it takes one shift for each dim, or one with no dims; got shifts {} and dims {}", shifts, dims);
  if (dims.empty()) return reshape_to(rotate_axis(flattened(input), 0, shifts[0]), input.shape());
  Tensor result = input;
  for (std::size_t i = 0; i < dims.size(); ++i) result = rotate_axis(result, existing_axis(input, dims[i]), shifts[i]);
  return result;
}

Tensor tile(const Tensor& input, const IntList& dims) {
  const OpScope op("tile", input);
  op.limit_rank(rank_of(dims));
  const std::int64_t rank = std::max(rank_of(dims), input.ndim());
  const IntList counts = padded_to_rank(dims, rank);
  const Shape sizes = padded_to_rank(input.shape(), rank);

  // Each axis gets a new one in front, along which it repeats.
  Shape spaced;
  Shape repeated;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    if (counts[axis] < 0) fail<ValueError>("a count cannot be negative, got {}", dims);
    spaced.append(Shape{1, sizes[axis]});
    repeated.append(Shape{sizes[axis] == 0 ? 1 : counts[axis], sizes[axis]});
  }
  require_valid_shape(repeated);
  Shape shape;
  for (std::int64_t axis = 0; axis < rank; ++axis) shape.push_back(counts[axis] * sizes[axis]);
  return reshape_to(expand_to(reshape_to(input, spaced), repeated), shape);
}

Tensor repeat_interleave(const Tensor& input, std::int64_t repeats, std::optional<Dim> dim) {
  const OpScope op("repeat_interleave", input);
  const std::int64_t axis = dim ? existing_axis(input, *dim) : 0;
  if (repeats < 0) fail<ValueError>("repeats cannot be negative, got {}", repeats);
  const Tensor source = dim ? input : flattened(input);
  const Shape repeated = inserted(source.shape(), axis + 1, repeats);
  require_valid_shape(repeated);
  return merge_axes(unreduce(source, repeated, {axis + 1}), axis, axis + 1);
}

Tensor pad(const Tensor& input, const IntList& pad, Scalar value) {
  const OpScope op("pad", input);
  if (pad.size() % 2 != 0) fail<ValueError>("pad must hold pairs of counts, got {}", pad);
  if (rank_of(pad) > 2 * input.ndim())
    fail<ShapeError>("pad {} has more pairs than shape {} has dims", pad, input.shape());

  Shape shape = input.shape();
  Region kept = whole_region(shape);  // What the crops leave of the input,
  Region placed = kept;               // and where that lies in the result.
  for (std::int64_t pair = 0; pair < rank_of(pad) / 2; ++pair) {
    const std::int64_t axis = input.ndim() - 1 - pair;
    // Any count past these bounds is refused below; within them the sums cannot overflow.
    const std::int64_t before = std::clamp(pad[2 * pair], -2 * max_numel, 2 * max_numel);
    const std::int64_t after = std::clamp(pad[2 * pair + 1], -2 * max_numel, 2 * max_numel);
    const std::int64_t length = shape[axis] + std::min<std::int64_t>(before, 0) + std::min<std::int64_t>(after, 0);
    if (length < 0) fail<ShapeError>("pad {} crops more than the {} elements of dim {}", pad, shape[axis], axis);
    kept[axis] = make_span(std::max<std::int64_t>(-before, 0), length);
    placed[axis] = make_span(std::max<std::int64_t>(before, 0), length);
    shape[axis] += before + after;
  }
  require_valid_shape(shape);

  Tensor result = slice_region(input, kept);
  if (result.shape() == shape) return result;
  if (!is_complex(value.dtype()) && value.to_double() == 0 && !std::signbit(value.to_double()))
    return bind(Assemble{shape, {placed}}, result);
  for (std::int64_t axis = input.ndim(); axis-- > 0;)
    result = pad_axis(result, axis, placed[axis].start, shape[axis], value);
  return result;
}

Tensor diff(const Tensor& input, std::int64_t n, Dim dim, const std::optional<Tensor>& prepend,
            const std::optional<Tensor>& append) {
  const OpScope op("diff", input, prepend, append);
  const std::int64_t axis = existing_axis(input, dim);
  if (n < 0) fail<ValueError>("n cannot be negative, got {}", n);
  std::vector<Tensor> parts{input};
  if (prepend) parts.insert(parts.begin(), *prepend);
  if (append) parts.push_back(*append);
  for (const Tensor& part : parts)
    if (!differ_only_at(input.shape(), part.shape(), axis))
      fail<ShapeError>("prepend and append may differ from shape {} only in dim {}, got {}", input.shape(), axis,
                       part.shape());
  if (n == 0) return input;

  Tensor result = cat(parts, axis);
  const std::int64_t final_size = std::max<std::int64_t>(result.shape()[axis] - n, 0);
  if (final_size == 0 || result.numel() == 0) return slice_axis(result, axis, make_span(0, final_size));
  constexpr std::int64_t max_order = 1'000'000;  // Each is a pass over at least as many elements.
  if (n > max_order) fail<ValueError>("n must be at most {}, or leave no elements, got {}", max_order, n);
  for (std::int64_t size = result.shape()[axis] - 1; size >= final_size; --size)
    result = binary(result.dtype() == boolean ? BinaryFn::Xor : BinaryFn::Sub,
                    slice_axis(result, axis, make_span(1, size)), slice_axis(result, axis, make_span(0, size)));
  return result;
}

}  // namespace lamina
