#pragma once

#include "src/cpu/simd/tape.hpp"

namespace lamina::detail::host {

// Those for this processor.
const TapeKernels& best_tape_kernels();

}  // namespace lamina::detail::host
