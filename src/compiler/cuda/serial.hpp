#pragma once

#include <optional>
#include <string>

#include "src/compiler/cuda/text.hpp"
#include "src/compiler/ir/program.hpp"
#include "src/core/lists.hpp"

// A whole program as statements that one thread runs, with its workspace in local arrays.
namespace lamina::detail::compiler::cuda_c {

// The most positions that any of its nests has, which is how many threads it could use. It is none for a program that
// one thread cannot run, since it checks or calls the library.
std::optional<std::int64_t> serial_width(const Program& program);

// Gives a pointer to an input, an output or a constant.
using ArrayName = FunctionRef<std::string(Storage, std::size_t slot)>;
std::string print_serial(const Program& program, ArrayName array_name);

// A kernel that runs it with a thread for each example. Its arguments are a pointer to each input, output and constant,
// and the int64 number of examples. The outputs and the flagged inputs have one example after another.
KernelText print_examples(const Program& program, const TypeList& inputs, const Flags& is_batched,
                          const TypeList& outputs);

}  // namespace lamina::detail::compiler::cuda_c
