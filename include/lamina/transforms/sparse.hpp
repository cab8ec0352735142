#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lamina/transforms/compile.hpp"

// Sparse derivatives by the first argument. The pattern comes from the structure of the function, and holds for every
// value. So the example arguments give only shapes and dtypes, unless one is a connectivity; see docs/sparse.md.
namespace lamina {

namespace detail {
struct SparseState;
}

// Copies share the pattern and the code, and several threads may use them at once.
class SparseJacobian {
 public:
  SparseJacobian(const SparseJacobian&) = default;  // There is no move, so it is never empty.
  SparseJacobian& operator=(const SparseJacobian&) = default;

  // The Eigen::SparseMatrix<double> at these arguments. It stores every entry of the pattern, even one that is zero.
  // <lamina/eigen.hpp> defines it.
  template <class... Args>
  auto operator()(const Args&... args) const;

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
    detail::require_tensor_arguments<Args...>();
    return values_at(detail::leaves_of(args...));
  }

  // The compiled form of values, which is made at its first use. The next three are its own.
  const Kernel& kernel() const;
  Workspace workspace(const WorkspaceOptions& options = {}) const { return kernel().workspace(options); }
  void run(detail::BufferList<InputBuffer> inputs, detail::BufferList<OutputBuffer> outputs, Workspace& work) const {
    kernel().run(inputs, outputs, work);
  }
  [[nodiscard]] bool try_run(detail::BufferList<InputBuffer> inputs, detail::BufferList<OutputBuffer> outputs,
                             Workspace& work) const noexcept;

  // values, as a C function, with the pattern.
  CSource export_c(std::string_view name) const;

 private:
  friend struct detail::Factory;
  friend class IpoptProblem;
  friend class SparseHessian;
  explicit SparseJacobian(std::shared_ptr<const detail::SparseState> state) : state_(std::move(state)) {}

  void require_connectivities(const detail::TensorList& leaves) const;
  Tensor values_at(const detail::TensorList& leaves) const;

  std::shared_ptr<const detail::SparseState> state_;
};

// The Jacobian of a gradient.
class SparseHessian : public SparseJacobian {
 public:
  // The same with only the entries on and below the diagonal.
  SparseHessian lower() const;

 private:
  friend struct detail::Factory;
  explicit SparseHessian(const SparseJacobian& of_gradient) : SparseJacobian(of_gradient) {}
};

namespace detail {

// The first `differentiated` of the examples are the leaves of x.
SparseJacobian flat_sparse_jacobian(ListFunctionRef f, const TensorList& examples, std::size_t differentiated);
SparseHessian flat_sparse_hessian(ListFunctionRef f, const TensorList& examples, std::size_t differentiated);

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
template <class Derivative, class F, class X, class... Params>
Derivative make_sparse(Derivative (&make)(ListFunctionRef, const TensorList&, std::size_t), const F& f, const X& x,
                       const Params&... params) {
  const auto flat = [&](const TensorList& leaves) {
    if constexpr (require_sparse<F, X, Params...>())
      return flatten_result(call_with_leaves(f, leaves, x, params...)).values;
    else return leaves;
  };
  return make(flat, leaves_of(x, params...), leaves_of(x).size());
}

}  // namespace detail

template <class F, class X, class... Params>
SparseJacobian sparse_jacobian(const F& f, const X& x, const Params&... params) {
  return detail::make_sparse(detail::flat_sparse_jacobian, f, x, params...);
}

// f returns one element.
template <class F, class X, class... Params>
SparseHessian sparse_hessian(const F& f, const X& x, const Params&... params) {
  return detail::make_sparse(detail::flat_sparse_hessian, f, x, params...);
}

}  // namespace lamina
