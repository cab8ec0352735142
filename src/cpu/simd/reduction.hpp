#pragma once

#include <cstdint>

#include "src/cpu/simd/isa.hpp"
#include "src/primitives/reduction.hpp"

namespace lamina::detail::host {

struct FoldAxis {
  std::int64_t size = 1, stride = 0;
};

// Reads three strided axes, combines along `folded`, and writes a row-major [outer, inner]. The order in which it
// combines depends on `folded` alone, so the other two can be split among threads in any way.
struct FoldLayout {
  FoldAxis outer, inner, folded;
};

using Fold = void (*)(const void* in, const FoldLayout& layout, void* out);

// For any combiner but LogSumExp.
template <Isa isa>
Fold fold_for(Combiner combiner, DType dtype);

// fold_for this processor.
Fold best_fold(Combiner combiner, DType dtype);

}  // namespace lamina::detail::host
