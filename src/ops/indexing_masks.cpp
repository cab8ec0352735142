// The ops that select by a mask, or make one.
#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/indexing.hpp"
#include "lamina/ops/reduction.hpp"
#include "src/cpu/composites.hpp"
#include "src/ops/blocks.hpp"
#include "src/ops/indexing.hpp"

namespace lamina {
namespace detail {

Tensor true_positions(const Tensor& mask, std::int64_t count) {
  // True element k, counting from 0, comes right after the last position at which the running count is k. Running
  // counts from `count` up are clamped into one spare place.
  const Tensor running = cumsum(flattened(mask), 0);
  const Tensor last = bind(Scatter{Combiner::Max, 0, 0}, filled({{count + 1}, int64, mask.device()}, -1), running,
                           iota(running.shape(), 0, mask.device()));
  return slice_axis(last, 0, make_span(0, count)) + 1;
}

Tensor all_true_positions(const Tensor& mask, std::string_view way_out) {
  if (runs_eagerly_on_cpu(Inputs::of(mask))) return host::true_positions(mask);
  const Tensor count = sum(mask);
  return true_positions(
      mask,
      read_value(count, "the shape of the result depends on the values of a tensor", way_out).item<std::int64_t>());
}

}  // namespace detail

using namespace detail;

namespace {

Tensor is_nonzero(const Tensor& x) { return convert(x, boolean); }

// Row-major positions within `shape`, as one row of coordinates each.
Tensor coordinates_of(const Tensor& positions, const Shape& shape) {
  if (shape.empty() || numel_of(shape) == 0)
    return filled(with_shape(type_of(positions), {positions.numel(), rank_of(shape)}), 0);
  TensorList columns(shape.size());
  Tensor rest = insert_axis(positions, 1);
  for (std::size_t axis = shape.size() - 1; axis > 0; --axis) {
    const Tensor quotient = binary(BinaryFn::Div, rest, filled_like(rest, shape[axis]));
    columns[axis] = rest - quotient * shape[axis];
    rest = quotient;
  }
  columns[0] = rest;
  return concat(columns, 1);
}

// Checks a mask, and gives the type that it and the input broadcast to.
TensorType masked_type(const Tensor& input, const Tensor& mask) {
  require_bool("mask", mask);
  return with_shape(type_of(input), common_shape(input.shape(), mask.shape()));
}

std::int64_t count_classes(const Tensor& input) {
  if (input.numel() == 0) fail<ShapeError>("an empty input does not show the number of classes; pass num_classes");
  const Tensor highest = amax(input);
  const Tensor& value = read_value(highest, "the number of classes depends on the values of input", "pass num_classes");
  return std::clamp<std::int64_t>(value.item<std::int64_t>(), 0, max_numel) + 1;
}

}  // namespace

Tensor masked_fill(const Tensor& input, const Tensor& mask, const Operand& value) {
  const OpScope op("masked_fill", input, mask, value);
  const TensorType type = masked_type(input, mask);
  return bind(Select{}, expand_to(mask, type.shape), checked_fill(value, type), expand_to(input, type.shape));
}

Tensor masked_scatter(const Tensor& input, const Tensor& mask, const Tensor& source) {
  const OpScope op("masked_scatter", input, mask, source);
  const Shape shape = masked_type(input, mask).shape;
  require_same_dtype("input", input, "source", source);
  if (numel_of(shape) == 0) return expand_to(input, shape);

  const Tensor chosen = expand_to(mask, shape);
  const Tensor running = cumsum(flattened(chosen), 0);
  const Tensor count = take_at(running, 0, running.numel() - 1);
  check_values(ErrorKind::Shape, count <= source.numel(),
               text("mask selects {{}} elements, but source has only {}", source.numel()), {count});
  const Tensor values = bind(Gather{0, 0}, flattened(source), reshape_to(running - 1, shape));
  return bind(Select{}, chosen, values, expand_to(input, shape));
}

Tensor masked_select(const Tensor& input, const Tensor& mask) {
  const OpScope op("masked_select", input, mask);
  const Shape shape = masked_type(input, mask).shape;
  const Tensor positions =
      all_true_positions(expand_to(mask, shape), "for a fixed shape use where, masked_fill or nonzero_static");
  return bind(Gather{0, 0}, flattened(expand_to(input, shape)), positions);
}

Tensor nonzero(const Tensor& input) {
  const OpScope op("nonzero", input);
  return coordinates_of(all_true_positions(is_nonzero(input), "for a fixed shape use nonzero_static"), input.shape());
}

Tensor nonzero_static(const Tensor& input, std::int64_t size, std::int64_t fill_value) {
  const OpScope op("nonzero_static", input);
  if (size < 0) fail<ValueError>("size cannot be negative, got {}", size);
  require_valid_shape({size, input.ndim()});
  const Tensor mask = is_nonzero(input);
  const Tensor rows = coordinates_of(true_positions(mask, size), input.shape());
  return write_where(rows, 0, iota({size}, 0, op.device()) >= sum(mask), filled_like(rows, fill_value));
}

Tensor one_hot(const Tensor& input, std::int64_t num_classes) {
  const OpScope op("one_hot", input);
  op.limit_rank(input.ndim() + 1);
  require_integer("input", input);
  if (num_classes < 1 && num_classes != -1)
    fail<ValueError>("num_classes must be positive, or -1 to count them, got {}", num_classes);
  const Tensor classes = convert(input, int64);
  const std::int64_t count = num_classes == -1 ? count_classes(classes) : num_classes;
  const Shape shape = joined(input.shape(), Shape{count});
  require_valid_shape(shape);
  check_values(ErrorKind::Index, (classes >= 0) & (classes < count),
               text("class {{}} is out of range for {} classes", count), {classes});
  return convert(unreduce(classes, shape, {input.ndim()}) == iota(shape, input.ndim(), op.device()), int64);
}

}  // namespace lamina
