#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lamina/transforms/compile.hpp"

namespace lamina::detail {

struct SparseState;

// All of SparseJacobian and SparseHessian that needs no Eigen. Copies share the pattern and the code, and several
// threads may use them at once.
class SparseDerivative {
 public:
  explicit SparseDerivative(std::shared_ptr<const SparseState> state) : state_(std::move(state)) {}
  SparseDerivative(const SparseDerivative&) = default;  // There is no move, so it is never empty.
  SparseDerivative& operator=(const SparseDerivative&) = default;

  // {rows, columns}. Both count elements in row-major order, through the tensors of a tree depth first.
  Shape shape() const;
  std::int64_t nnz() const;
  // The row and the column of each entry. The entries are sorted by row, and then by column.
  const std::vector<std::int64_t>& rows() const;
  const std::vector<std::int64_t>& cols() const;
  // Where the entries of each row start, and then nnz(). With cols() and the values, this is the CSR format.
  const std::vector<std::int64_t>& row_starts() const;
  // How many products with a vector one evaluation takes.
  std::int64_t colors() const;
  // A picture of the pattern.
  std::string svg() const;

  // The entries, as a vector. It works under transforms too.
  template <class... Args>
  Tensor values(const Args&... args) const {
    require_tensor_arguments<Args...>();
    return values_at(leaves_of(args...));
  }

  // The compiled form of values, which is made at its first use. The next three are its own.
  const Kernel& kernel() const;
  Workspace workspace(const WorkspaceOptions& options = {}) const { return kernel().workspace(options); }
  void run(BufferList<InputBuffer> inputs, BufferList<OutputBuffer> outputs, Workspace& work) const {
    kernel().run(inputs, outputs, work);
  }
  [[nodiscard]] bool try_run(BufferList<InputBuffer> inputs, BufferList<OutputBuffer> outputs,
                             Workspace& work) const noexcept;

  // values, as a C function.
  CSource export_c(std::string_view name) const;

  friend SparseDerivative lower_triangle_of(const SparseDerivative& hessian);

 private:
  Tensor values_at(const TensorList& leaves) const;

  std::shared_ptr<const SparseState> state_;
};

SparseDerivative lower_triangle_of(const SparseDerivative& hessian);

// The first `differentiated` of the examples are the leaves of x.
SparseDerivative flat_sparse_jacobian(ListFunctionRef f, const TensorList& examples, std::size_t differentiated);
SparseDerivative flat_sparse_hessian(ListFunctionRef f, const TensorList& examples, std::size_t differentiated);

template <class F, class X, class... Params>
constexpr bool require_sparse() {
  if constexpr (!require_tensors_to_differentiate<X>()) return false;
  else if constexpr (!(HoldsTensors<Params> && ...))
    static_assert(never<F>,
                  "lamina: a parameter of a sparse derivative must hold a Tensor; write lm::tensor(p) for a number "
                  "that changes, and let the function capture what does not");
  else return require_differentiable<Outputs::Tree, F, Owned<X>, Owned<Params>...>();
  return false;
}

// `make` is one of those two.
template <class F, class X, class... Params>
SparseDerivative make_sparse(decltype(flat_sparse_jacobian)& make, const F& f, const X& x, const Params&... params) {
  const auto flat = [&](const TensorList& leaves) {
    if constexpr (require_sparse<F, X, Params...>())
      return flatten_result(call_with_leaves(f, leaves, x, params...)).values;
    else return leaves;
  };
  return make(flat, leaves_of(x, params...), leaves_of(x).size());
}

}  // namespace lamina::detail
