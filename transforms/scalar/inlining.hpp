#pragma once

#include <vector>

#include "lamina/tensor.hpp"
#include "src/primitives/tape_program.hpp"

// A tape's instructions as primitives.
namespace lamina::detail {

// `numbers` are the instruction's own. The operands have this shape, and so has the result.
Tensor bind_instruction(TapeOp op, const double* numbers, std::vector<Tensor> operands, const Shape& shape = {});

// The same as a TapeValue.
Tensor run_inlined(const TapeProgram& tape, const Tensor& x);

}  // namespace lamina::detail
