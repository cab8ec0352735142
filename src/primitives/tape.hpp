#pragma once

#include <memory>

#include "src/primitives/signature.hpp"

// Scalar code, as a function from the float64 numbers along a last axis to others; see tape_program.hpp.
namespace lamina::detail {

struct TapeProgram;
using TapePtr = std::shared_ptr<const TapeProgram>;

std::size_t instruction_count(const TapeProgram& tape);

// (x) gives the tape's outputs.
struct TapeValue {
  static constexpr std::int64_t core_rank = 1;
  TapePtr tape;
};

// (x, live, v) gives the product of the Jacobian at x, or of its transpose, with v. Where the bool `live` is false, v
// is a structural zero. In the result a structural zero is -0, and any other zero is +0.
struct TapeSlope {
  static constexpr std::int64_t core_rank = 1;
  TapePtr tape;
  bool transposed;
};

TensorType result_type(const TapeValue& op, const TensorType& x);
TensorType result_type(const TapeSlope& op, const TensorType& x, const TensorType& live, const TensorType& v);

// X(primitive, name, operands, results, effect, linearity)
#define LAMINA_TAPE_PRIMITIVES(X)             \
  X(TapeValue, "tape", 1, 1, None, Nonlinear) \
  X(TapeSlope, "tape_slope", 3, 1, None, InLastOperand)

}  // namespace lamina::detail
