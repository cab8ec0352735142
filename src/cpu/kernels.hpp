#pragma once

#include "src/core/inputs.hpp"
#include "src/primitives/primitive.hpp"

// The kernel of each primitive, defined in the files of its family.
namespace lamina::detail::host {

#define LAMINA_DECLARE(P, name, operands, results, ...) \
  LAMINA_RESULTS_##results(Tensor, TensorList) kernel(const P& LAMINA_OPERANDS_##operands(Tensor, Inputs));
LAMINA_KERNEL_PRIMITIVES(LAMINA_DECLARE)
#undef LAMINA_DECLARE

}  // namespace lamina::detail::host
