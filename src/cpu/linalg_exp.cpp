// The matrix exponential and its derivatives, in float64 whatever the dtype.

#include <vector>

#include "src/core/dtypes.hpp"
#include "src/cpu/linalg_blocked.hpp"
#include "src/scalar/exponential.hpp"

namespace lamina::detail::host {

Tensor kernel(const MatrixExp&, const Inputs& inputs) {
  using std::int64_t;
  using View = const MatrixView<double>&;
  const auto add_product = [](View a, View b, View sum, const scalar::Alone& team) {
    if (a.rows >= 6) Blocked<double>::add_product(a, b, sum);
    else scalar::add_product(a, b, sum, team);
  };
  Tensor result = Dense::empty(type_of(inputs[0]));
  if (result.numel() == 0) return result;
  const int64_t n = rows_of(result.shape());
  const int64_t terms = int64_t{1} << (inputs.size() - 1);
  with_floating_type(result.dtype(), [&]<class T>() {
    std::vector<MatrixBatch<T>> operands;
    for (const Tensor& input : inputs) operands.emplace_back(input);
    const MatrixBatch<T> outs(result);
    outs.in_parallel(8 * n, [&](int64_t first, int64_t last) {
      const ScratchMatrix<double> work(n * n * terms, scalar::exponential_jets);
      const ScratchMatrix<double> ones(n, 1);
      for (int64_t i = first; i < last; ++i) {
        std::fill_n(work.data, work.rows, 0.0);
        for (std::size_t k = 0; k < operands.size(); ++k)
          MatrixView<double>{work.data + (int64_t{1} << k) / 2 * n * n, n, n, 1, n}.assign(operands[k][i]);
        outs[i].assign(scalar::Exponential(n, terms, work.data, ones.data, scalar::Alone{}, add_product).run());
      }
    });
  });
  return result;
}

}  // namespace lamina::detail::host
