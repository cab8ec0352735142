#include "src/runtime/kernel/binding.hpp"

#include <algorithm>
#include <new>

#include "src/core/dense.hpp"
#include "src/dispatch/complex.hpp"
#include "src/dispatch/lazy_constants.hpp"

namespace lamina::detail {

struct BufferAccess {
  static const RawBuffer& raw(const InputBuffer& buffer) { return buffer.raw_; }
  static const RawBuffer& raw(const OutputBuffer& buffer) { return buffer.raw_; }
};

namespace {

std::vector<BoundBuffer> unbound(const std::vector<BufferType>& types, const char* role) {
  std::vector<BoundBuffer> buffers;
  buffers.reserve(types.size());
  for (const BufferType& type : types) buffers.push_back({&type, role, buffers.size(), numel_of(type.shape)});
  return buffers;
}

// It refers to the buffer, whose tensor, if it has one, belongs to no transform.
[[gnu::always_inline]] inline BufferView view_of(const RawBuffer& buffer) {
  if (buffer.tensor != nullptr) {
    const Dense& x = dense(is_concrete(*buffer.tensor) ? *buffer.tensor : *as_tracer(*buffer.tensor)->readable());
    return {x.data,
            x.numel,
            x.type.dtype,
            x.is_row_major,
            {x.type.shape.data(), x.type.shape.size()},
            {x.strides.data(), x.strides.size()}};
  }
  // Only the view of an output is written to, and that was made from writable memory.
  auto* const data = static_cast<std::byte*>(const_cast<void*>(buffer.data));
  if (!buffer.is_matrix) return {data, buffer.size, buffer.dtype};
  const auto [rows, columns] = buffer.shape;
  const bool is_row_major =
      buffer.size == 0 || ((rows == 1 || buffer.strides[0] == columns) && (columns == 1 || buffer.strides[1] == 1));
  return {data, buffer.size, buffer.dtype, is_row_major, buffer.shape, buffer.strides};
}

// Whether the rows of a matrix of the right size stand for the leading dims of [examples, shape...], and its columns
// for the rest. Only what has one dim longer than 1 may be a row or a column, so that a layout is never guessed.
bool matrix_fits(std::int64_t rows, std::int64_t columns, std::int64_t examples, const Shape& shape) {
  if (rows == 0 || columns == 0) return true;
  if (rows == 1 || columns == 1) return examples == rows * columns || contains(shape, rows * columns);
  std::int64_t leading = examples;
  for (const std::int64_t extent : shape) {
    if (leading == rows) return true;
    leading *= extent;
  }
  return false;
}

}  // namespace

Binding::Binding(const CompiledKernel& kernel)
    : inputs(unbound(kernel.inputs, "input")),
      outputs(unbound(kernel.outputs, "output")),
      is_batched_(kernel.is_batched),
      device_(kernel.device) {}

bool Binding::bind_inputs(std::span<const InputBuffer> given, OnError on_error) {
  if (given.size() != inputs.size())
    return refuse<ValueError>(on_error, "the number of inputs must be {}, got {}", inputs.size(), given.size());
  counted_ = nullptr;
  examples = is_batched_ ? 0 : 1;
  return std::ranges::all_of(
      inputs, [&](BoundBuffer& input) { return bind_one(input, BufferAccess::raw(given[input.position]), on_error); });
}

bool Binding::bind(std::span<const InputBuffer> given_inputs, std::span<const OutputBuffer> given_outputs,
                   OnError on_error) {
  if (!bind_inputs(given_inputs, on_error)) return false;
  if (given_outputs.size() != outputs.size())
    return refuse<ValueError>(on_error, "the number of outputs must be {}, got {}", outputs.size(),
                              given_outputs.size());
  for (BoundBuffer& output : outputs)
    if (!bind_one(output, BufferAccess::raw(given_outputs[output.position]), on_error)) return false;
  return check_overlaps(on_error);
}

[[gnu::always_inline]] inline bool Binding::bind_one(BoundBuffer& buffer, const RawBuffer& raw, OnError on_error) {
  const auto& [type, role, position, numel, view, is_staged] = buffer;
  if (raw.tensor != nullptr && !raw.tensor->defined())
    return refuse<ValueError>(on_error, "input {} is an undefined tensor", position);
  if (raw.tensor != nullptr && !is_concrete(*raw.tensor) && !is_lazy(*raw.tensor) && !is_untraced_complex(*raw.tensor))
    return refuse<TransformError>(
        on_error, "input {} belongs to a transform, and a kernel takes only concrete tensors; use jit", position);
  if (raw.tensor != nullptr && raw.tensor->device() != device_)
    return refuse<DeviceError>(on_error, "input {} must be on {}, got {}", position, device_, raw.tensor->device());
  ::new (&buffer.view)
      BufferView(view_of(raw));  // In place: an assignment reads back what was just stored, and stalls.
  buffer.is_staged = !view.is_row_major;
  if (view.dtype != type->dtype)
    return refuse<DTypeError>(on_error, "{} {} must be {}, got {}", role, position, type->dtype, view.dtype);
  if (view.data == nullptr && view.size != 0)
    return refuse<ValueError>(on_error, "{} {} is a null pointer", role, position);

  if (type->is_batched && counted_ == nullptr) {
    const bool has_rows = raw.tensor != nullptr && !view.shape.empty();
    if (has_rows || numel != 0) counted_ = &buffer, examples = has_rows ? view.shape[0] : view.size / numel;
  }
  return check_shape(buffer, raw, on_error);
}

inline bool Binding::check_shape(const BoundBuffer& buffer, const RawBuffer& raw, OnError on_error) const {
  const BufferView& view = buffer.view;
  const Shape& shape = buffer.type->shape;
  const bool is_batched = buffer.type->is_batched;
  const std::int64_t count = is_batched ? examples : 1;
  std::int64_t size = 0;
  const bool size_fits = !__builtin_mul_overflow(count, buffer.numel, &size) && view.size == size;
  bool fits = size_fits;
  if (raw.is_matrix) fits = fits && matrix_fits(view.shape[0], view.shape[1], count, shape);
  // With a predicate it is a loop, and no call of memcmp.
  const auto is_shape = [&](auto dims) {
    return std::equal(dims.begin(), dims.end(), shape.begin(), shape.end(), std::equal_to());
  };
  if (raw.tensor != nullptr)
    fits = is_batched ? !view.shape.empty() && view.shape[0] == count && is_shape(view.shape.subspan(1))
                      : is_shape(view.shape);
  if (!fits && on_error == OnError::Throw) fail_shape(buffer, raw, size_fits);
  return fits;
}

void Binding::fail_shape(const BoundBuffer& buffer, const RawBuffer& raw, bool size_fits) const {
  const BufferView& view = buffer.view;
  const Shape& shape = buffer.type->shape;
  const bool is_batched = buffer.type->is_batched;
  std::string wanted = text("have shape {}", shape);
  if (is_batched && raw.tensor != nullptr && view.shape.size() == shape.size())
    wanted = text("have a dim for the batch in front of shape {}", shape);
  else if (is_batched && (counted_ == nullptr || (counted_ == &buffer && !size_fits)))
    wanted = text("hold whole examples of shape {}", shape);
  else if (is_batched && counted_ == &buffer) wanted = text("have shape {}", inserted(shape, 0, examples));
  else if (is_batched)
    wanted = text("have shape {}, since {} {} has {} examples", inserted(shape, 0, examples), counted_->role,
                  counted_->position, examples);
  std::string got = text("{} elements", view.size);
  if (raw.is_matrix) got = text("a {} x {} matrix", view.shape[0], view.shape[1]);
  if (raw.tensor != nullptr) got = text("shape {}", raw.tensor->shape());
  fail<ShapeError>("{} {} must {}, got {}", buffer.role, buffer.position, wanted, got);
}

bool Binding::check_overlaps(OnError on_error) {
  for (BoundBuffer& output : outputs) {
    if (output.is_staged && repeats_elements(output.view))
      return refuse<ValueError>(on_error, "output {} has strides that put two elements in one place", output.position);
    for (const BoundBuffer& earlier : std::span(outputs).first(output.position))
      if (overlap(earlier.view, output.view))
        return refuse<ValueError>(on_error, "outputs {} and {} overlap", earlier.position, output.position);
    for (const BoundBuffer& input : inputs) {
      if (!overlap(input.view, output.view)) continue;
      output.is_staged = true;
      // One tile is written before the next is read.
      if (is_batched_ && !(input.type->is_batched && coincide(input.view, output.view)))
        return refuse<ValueError>(on_error,
                                  "output {} overlaps input {}; in a batch, each example may overwrite only itself",
                                  output.position, input.position);
    }
  }
  return true;
}

}  // namespace lamina::detail
