#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <vector>

#include "src/compiler/cuda/grid.hpp"
#include "src/core/dense.hpp"

// Eager kernels are the function templates in device/. A launch generates the kernel that calls one, with parameters
// that come from the same description as the bytes passed for them, so the compiler checks the call.
namespace lamina::detail::gpu {

using compiler::cuda_c::Grid;
using compiler::cuda_c::grid_for;

// The fields of a Divisor of elements.cuh. A GPU has no instruction that divides.
IntList divisor_words(std::int64_t divisor);

struct Argument {
  // As Elements.
  Argument(const Tensor& x);
  template <std::integral T>
  Argument(T number) : code("int64_t"), words{static_cast<std::int64_t>(number)} {}
  // A struct of int64 fields.
  Argument(std::string type, IntList fields) : code(std::move(type)), words(std::move(fields)) {}

  // To the first element of a tensor in device memory.
  static Argument pointer(const Tensor& x);
  static Argument divisor(std::int64_t value) { return {"Divisor", divisor_words(value)}; }
  // An expression that is compiled into the kernel.
  static Argument compiled(std::string expression) { return {std::move(expression), {}}; }

  std::string code;  // The type, or with no words, the expression.
  IntList words;
  Tensor tensor;
};

// The first argument is a tensor, which gives the device. `library` is a constant that defines the function,
// or is empty for those of elements.cuh.
void launch(std::string_view library, std::string_view function, Grid grid, const std::vector<Argument>& arguments);

// out = function(operands...) for each element. All have one shape, and any strides.
void map_into(const Tensor& out, const Argument& function, const TensorList& operands);

}  // namespace lamina::detail::gpu
