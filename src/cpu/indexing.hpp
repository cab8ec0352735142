#pragma once

#include "src/cpu/kernels.hpp"

namespace lamina::detail::host {

// Scatters into the table's own memory, if all are concrete and on the CPU, and the caller alone can see that memory.
// Returns whether it did.
bool try_scatter_in_place(const Scatter& op, const Tensor& table, const Tensor& index, const Tensor& updates);

}  // namespace lamina::detail::host
