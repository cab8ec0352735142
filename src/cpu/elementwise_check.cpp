#include <cstring>
#include <optional>

#include "src/core/bits.hpp"
#include "src/core/dense.hpp"
#include "src/cpu/elementwise.hpp"
#include "src/cpu/strided_loop.hpp"
#include "src/primitives/failed_check.hpp"

namespace lamina::detail::host {
namespace {

// The row-major number of the first false element within `shape`.
std::optional<std::int64_t> first_false(const Dense& ok, const Shape& shape, StridedLoop<1>::Order order) {
  const StridedLoop<1> loop(shape, {&ok.strides}, order);
  const std::int64_t step = loop.steps()[0];
  std::optional<std::int64_t> found;
  std::int64_t passed = 0;
  loop.for_each_run([&](const StridedLoop<1>::Offsets& offsets, std::int64_t count) {
    const bool* run = ok.elements<bool>() + offsets[0];
    if (!found && (step != 1 || std::memchr(run, 0, count) != nullptr)) {
      for (std::int64_t i = 0; !found && i < count; ++i)
        if (!run[i * step]) found = passed + i;
    }
    passed += count;
  });
  return found;
}

std::uint64_t word_at(const Dense& x, const Shape& shape, std::int64_t number) {
  std::int64_t offset = 0;
  for (std::size_t axis = shape.size(); axis-- > 0; number /= shape[axis])
    offset += number % shape[axis] * x.strides[axis];
  return bits_at(x.data + offset * element_bytes(x.type.dtype), x.type.dtype);
}

}  // namespace

TensorList kernel(const Check& op, const Inputs& inputs) {
  using Order = StridedLoop<1>::Order;
  const Dense& ok = dense(inputs[0]);
  if (ok.numel == 0 || (ok.is_row_major && std::memchr(ok.data, 0, ok.numel) == nullptr)) return {};

  // Along a repeated axis, the first false element is at position 0.
  Shape shape = ok.type.shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    if (ok.strides[axis] == 0) shape[axis] = 1;
  if (!first_false(ok, shape, Order::ByFirstOperand)) return {};

  FailedCheck failure{{op, shape}, *first_false(ok, shape, Order::RowMajor)};
  for (std::size_t k = 1; k < inputs.size(); ++k) {
    failure.check.dtypes.push_back(inputs[k].dtype());
    failure.words.push_back(word_at(dense(inputs[k]), shape, failure.element));
  }
  raise(failure);
}

}  // namespace lamina::detail::host
