#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>

#include "lamina/detail/flattened.hpp"
#include "lamina/detail/list_function.hpp"

// Matrix-free solves of matvec(x) = b, where x and b are trees of one type. Derivatives, by b and by what matvec
// captures, are more such solves. A solve that does not converge is a LinalgError.
namespace lamina::linalg {

template <class X = Tensor>
struct CgOptions {
  // The solve ends when |b - matvec(x)| <= tolerance |b|. The default is 1e-9, or 1e-4 for float32.
  std::optional<double> tolerance = none;
  // A step is one call of matvec. The default is 10 for each unknown, and at least 1000.
  std::optional<std::int64_t> max_steps = none;
  // The first guess, in place of zeros.
  std::optional<X> x0 = none;
  // A linear function that is close to the inverse of matvec, and symmetric positive definite too.
  std::function<X(const X&)> preconditioner = nullptr;
};

// As CgOptions, but the preconditioner may be any invertible linear function.
template <class X = Tensor>
struct GmresOptions {
  std::optional<double> tolerance = none;
  std::optional<std::int64_t> max_steps = none;
  std::optional<X> x0 = none;
  std::function<X(const X&)> preconditioner = nullptr;
  // It keeps this many vectors, and starts again when they are used up.
  std::int64_t restart = 30;
};

}  // namespace lamina::linalg

namespace lamina::detail {

struct FlatKrylovOptions {
  const char* name;
  std::optional<std::int64_t> restart;  // None for cg.
  std::optional<double> tolerance;
  std::optional<std::int64_t> max_steps;
  std::optional<TensorList> x0 = none;
  std::optional<ListFunctionRef> preconditioner = none;
};

TensorList flat_krylov(ListFunctionRef matvec, const TensorList& b, const FlatKrylovOptions& options);

template <class MatVec, class X>
constexpr bool require_krylov() {
  if constexpr (!HoldsTensors<X>)
    static_assert(never<MatVec>, "lamina: b must hold a Tensor; write lm::tensor(b) or lm::from_eigen(b)");
  else if constexpr (!Callable<MatVec, X>)
    static_assert(never<MatVec>,
                  "lamina: matvec must be a const function of one argument like b; for a matrix a, write [&](const "
                  "lm::Tensor& x) { return lm::matmul(a, x); }");
  else if constexpr (!require_callable<MatVec, X>()) return false;
  else if constexpr (!std::convertible_to<Owned<ReturnedBy<MatVec, X>>, X>)
    static_assert(never<MatVec>, "lamina: matvec must return the type of b");
  else return true;
  return false;
}

template <class MatVec, class X, class Options>
Owned<X> krylov_tree(const char* name, std::optional<std::int64_t> restart, const MatVec& matvec, const X& b,
                     const Options& options) {
  if constexpr (require_krylov<MatVec, Owned<X>>()) {
    const auto leaves_like_b = [&](const char* noun, const Owned<X>& x) {
      require_same_structure(name, noun, x, "b", b);
      return leaves_of(x);
    };
    const auto flat_matvec = [&](const TensorList& x) {
      return leaves_like_b("the result of matvec", detail::call(matvec, with_leaves(b, x)));
    };
    const auto flat_preconditioner = [&](const TensorList& x) {
      return leaves_like_b("the result of the preconditioner", options.preconditioner(with_leaves(b, x)));
    };
    FlatKrylovOptions flat{name, restart, options.tolerance, options.max_steps};
    if (options.x0) flat.x0 = leaves_like_b("x0", *options.x0);
    if (options.preconditioner) flat.preconditioner.emplace(flat_preconditioner);
    return with_leaves(b, flat_krylov(flat_matvec, leaves_of(b), flat));
  } else {
    return owned(b);
  }
}

}  // namespace lamina::detail

namespace lamina::linalg {

// Conjugate gradients, for a matvec that is symmetric positive definite.
template <class MatVec, class X>
detail::Owned<X> cg(const MatVec& matvec, const X& b, const CgOptions<detail::Owned<X>>& options = {}) {
  return detail::krylov_tree("linalg::cg", none, matvec, b, options);
}

// Restarted GMRES, for any invertible matvec.
template <class MatVec, class X>
detail::Owned<X> gmres(const MatVec& matvec, const X& b, const GmresOptions<detail::Owned<X>>& options = {}) {
  return detail::krylov_tree("linalg::gmres", options.restart, matvec, b, options);
}

}  // namespace lamina::linalg
