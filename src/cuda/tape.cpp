// Each operation on a GPU's Reals is bound as a primitive of its own. So a tape's operands are on the CPU.
#include <stdexcept>

#include "src/cuda/kernels.hpp"

namespace lamina::detail::gpu {

Tensor kernel(const TapeValue& /*op*/, const Tensor& /*x*/) { throw std::logic_error("lamina: a tape on a GPU"); }

Tensor kernel(const TapeSlope& op, const Tensor& x, const Tensor& /*live*/, const Tensor& /*v*/) {
  return kernel(TapeValue{op.tape}, x);
}

}  // namespace lamina::detail::gpu
