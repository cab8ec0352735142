#include "src/cuda/elementwise.hpp"
#include "src/cuda/linalg_matrices.hpp"
#include "src/cuda/shape.hpp"
#include "src/scalar/exponential.hpp"

namespace lamina::detail::gpu {

Tensor kernel(const MatrixExp& /*op*/, const Inputs& inputs) {
  static const std::string& library = linalg_library(
#include "cuda/linalg_exp.inc"
  );
  const Matrices out(type_of(inputs[0]));
  if (out.tensor.numel() == 0) return out.tensor;
  const std::int64_t n = out.rows;
  const std::int64_t terms = std::int64_t{1} << (inputs.size() - 1);
  const std::int64_t axis = out.tensor.ndim() - 2;
  const Tensor work = out.empty_for_each({scalar::exponential_jets * terms, n, n}, float64);
  copy_into(work, constant_like(work, 0));
  for (std::size_t k = 0; k < inputs.size(); ++k)
    copy_into(slice_at(work, axis, (std::int64_t{1} << k) / 2), transposed(inputs[k]));
  launch(
      library, "exponentiate", out.team_grid(),
      {out.data(), Argument::pointer(work), Argument::pointer(out.empty_for_each({n}, float64)), terms, out.batch()});
  return out.tensor;
}

}  // namespace lamina::detail::gpu
