#pragma once

#include <cstddef>
#include <cstdint>

#include "src/core/dtypes.hpp"
#include "src/cpu/simd/isa.hpp"
#include "src/primitives/elementwise.hpp"

namespace lamina::detail::host {

// Computes `count` adjacent results from up to three operands. Operand k is adjacent too, unless bit k of `repeated` is
// set: then it is one element. At least one operand is not repeated.
using ElementLoop = void (*)(void* out, const void* a, const void* b, const void* c, std::int64_t count,
                             unsigned repeated);

struct ElementKernel {
  ElementLoop loop = nullptr;
  std::int64_t cost = 1;  // Of one element, roughly, in additions.
  // For compiled code: the same on one whole vector, if it is a maths function.
  const void* vector_function = nullptr;
};

// The kernels of one function, by the dtype of its operands.
class KernelsByDType {
 public:
  [[gnu::always_inline]] ElementKernel& operator[](DType dtype) { return kernels_[static_cast<std::size_t>(dtype)]; }

 private:
  ElementKernel kernels_[dtype_count];
};

class ElementKernels {
 public:
  [[gnu::always_inline]] KernelsByDType& operator[](UnaryFn fn) { return unary_[static_cast<std::size_t>(fn)]; }
  [[gnu::always_inline]] KernelsByDType& operator[](BinaryFn fn) { return binary_[static_cast<std::size_t>(fn)]; }
  [[gnu::always_inline]] KernelsByDType& operator[](Comparison fn) { return compare_[static_cast<std::size_t>(fn)]; }
  [[gnu::always_inline]] KernelsByDType& convert_to(DType dtype) { return convert_[static_cast<std::size_t>(dtype)]; }

  KernelsByDType select, fma, clamp;
  // Just a vector function. It returns the sine of its first argument, and stores the cosine where its second points.
  KernelsByDType sine_and_cosine;

 private:
  KernelsByDType unary_[unary_fn_count];
  KernelsByDType binary_[binary_fn_count];
  KernelsByDType compare_[comparison_count];
  KernelsByDType convert_[dtype_count];
};

// Arithmetic, logic and copies, whose results are the same on every processor.
template <Isa isa>
void add_exact_kernels(ElementKernels& kernels);

// The other functions of floating-point numbers. A row that still has no kernel then gets a loop over its formula.
template <Isa isa>
void add_math_kernels(ElementKernels& kernels);

}  // namespace lamina::detail::host
