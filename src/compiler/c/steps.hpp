#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <utility>

#include "src/compiler/ir/program.hpp"

namespace lamina::detail::compiler::c {

// The statements of a function that runs a program on one worker, and returns 0 or the number of the failed check.
struct Statements {
  std::string code;
  std::set<std::pair<Storage, std::size_t>> arrays;  // The inputs, outputs and constants that it uses.
  std::set<DType> scratch_dtypes;
};

// "in0", "out0" or "lm_table0".
std::string array_name(Storage storage, std::size_t slot);

// The workspace is `scratch`, which points to a union with an array of each dtype, named "as_float64" and so on. Its
// local part follows the shared one. A Call is a TransformError.
Statements print_steps(const Program& program);

}  // namespace lamina::detail::compiler::c
