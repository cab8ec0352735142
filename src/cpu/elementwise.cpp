#include "src/cpu/elementwise.hpp"

#include <bit>

#include "src/cpu/composites.hpp"
#include "src/cpu/elementwise_strided.hpp"
#include "src/cpu/parallel.hpp"
#include "src/cpu/processor.hpp"

namespace lamina::detail::host {
namespace {

[[gnu::always_inline]] inline ElementKernels& kernels() {
  static ElementKernels table = element_kernels_of(best_isa());
  return table;
}

template <std::same_as<Dense>... Operands>
[[gnu::always_inline]] inline Tensor map(const ElementKernel& kernel, DType dtype, const Operands&... operands) {
  constexpr std::size_t n = sizeof...(Operands);
  const std::array<const Dense*, n> list{&operands...};
  const Shape& shape = list[0]->type.shape;
  const std::int64_t count = list[0]->numel;
  unsigned repeated = 0;
  for (std::size_t k = 0; k < n; ++k) repeated |= static_cast<unsigned>(list[k]->is_splat) << k;

  if (repeated == (1U << n) - 1) {
    Tensor result =
        count == 1 ? Dense::empty_like(*list[0], dtype) : Dense::empty_strided(shape, dtype, Strides(shape.size(), 0));
    call<n>(kernel.loop, dense(result).data, {operands.data...}, 1, 0);
    return result;
  }
  if (((operands.is_row_major || operands.is_splat) && ...) && count * kernel.cost < parallel_threshold) {
    Tensor result = Dense::empty_like(*list[std::countr_one(repeated)], dtype);
    call<n>(kernel.loop, dense(result).data, {operands.data...}, count, repeated);
    return result;
  }
  return map_strided(kernel, dtype, list);
}

}  // namespace

[[gnu::noinline]] ElementKernels element_kernels_of(Isa chosen) {
  ElementKernels table;
  for_isa(chosen, [&]<Isa isa>() {
    add_exact_kernels<isa>(table);
    add_math_kernels<isa>(table);
  });
  table[BinaryFn::AtLeast] = table[BinaryFn::Max];
  table[BinaryFn::AtMost] = table[BinaryFn::Min];
  return table;
}

std::int64_t vector_bytes() { return processor_of(best_isa()).vector_bytes; }
ElementKernels& element_kernels() { return kernels(); }

Tensor kernel(const Unary& op, const Tensor& x) {
  const Dense& operand = dense(x);
  return map(kernels()[op.fn][operand.type.dtype], operand.type.dtype, operand);
}

Tensor kernel(const Binary& op, const Tensor& a, const Tensor& b) {
  const Dense& first = dense(a);
  return map(kernels()[op.fn][first.type.dtype], first.type.dtype, first, dense(b));
}

Tensor kernel(const Compare& op, const Tensor& a, const Tensor& b) {
  return map(kernels()[op.fn][a.dtype()], boolean, dense(a), dense(b));
}

Tensor kernel(const Select& /*op*/, const Tensor& condition, const Tensor& if_true, const Tensor& if_false) {
  const Dense& mask = dense(condition);
  if (mask.is_splat) return *mask.elements<bool>() ? if_true : if_false;
  return map(kernels().select[if_true.dtype()], if_true.dtype(), mask, dense(if_true), dense(if_false));
}

Tensor kernel(const Fma& /*op*/, const Tensor& a, const Tensor& b, const Tensor& c) {
  return map(kernels().fma[a.dtype()], a.dtype(), dense(a), dense(b), dense(c));
}

Tensor clamped(const Tensor& x, const Tensor& lower, const Tensor& upper) {
  return map(kernels().clamp[x.dtype()], x.dtype(), dense(x), dense(lower), dense(upper));
}

Tensor kernel(const StopGradient& /*op*/, const Tensor& x) { return x; }
Tensor kernel(const Probe& /*op*/, const Tensor& x) { return x; }
Tensor kernel(const Tie& /*op*/, const Tensor& x, const Tensor& /*anchor*/) { return x; }

Tensor kernel(const Convert& op, const Tensor& x) {
  return map(kernels().convert_to(op.dtype)[x.dtype()], op.dtype, dense(x));
}

}  // namespace lamina::detail::host
