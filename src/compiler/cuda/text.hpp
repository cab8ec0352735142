#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "src/compiler/ir/builder.hpp"

// Pieces of CUDA C that eager and fused kernels share.
namespace lamina::detail::compiler::cuda_c {

// A source that compiles alone: the prelude, the special functions that the kernels need, the library and the kernels.
std::string complete_source(std::string_view library, std::string_view kernels);

struct KernelText {
  std::string name, definition;
};

// The name is the stem and a hash of the rest.
KernelText define_kernel(std::string_view stem, std::string_view parameters, std::string_view body);

// The statement that defines the value of an instruction that has no address.
std::string define_value(std::span<const Instruction> code, Id id);

// A lambda that computes what `build` makes of its operands, which are the items 0, 1, ...
std::string lambda_of(std::initializer_list<DType> operands, FunctionRef<Id(Builder&)> build);
// A lambda for the function of an Accumulate.
std::string lambda_of(BinaryFn function, DType dtype);

// The statement that combines the variable `term` into `place`, which other threads may be combining into too.
std::string accumulate_atomically(BinaryFn function, DType dtype, std::string_view place, std::string_view term);

}  // namespace lamina::detail::compiler::cuda_c
