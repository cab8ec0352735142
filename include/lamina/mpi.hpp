#pragma once

#include <mpi.h>

#include <concepts>
#include <cstddef>
#include <utility>

#include "lamina/detail/flat_collectives.hpp"
#include "lamina/lamina.hpp"

// Derivatives over several processes. Link the target lamina::mpi. What is differentiated, and what it is
// differentiated by, must be the same on every rank; an error on one rank is an error on all.
namespace lamina {
namespace detail {
void call_alone(FunctionRef<void()> f);
}

namespace mpi {

// To make the first for an MPI communicator is collective. It serves until that is freed, or until MPI_Finalize, and
// only on the thread that made it; all communicators must be made on one thread. lamina's messages go over a duplicate,
// and so never meet the program's own.
class Communicator {
 public:
  explicit Communicator(MPI_Comm communicator);
  Communicator(const Communicator&) = default;  // There is no move, so it is never empty.
  Communicator& operator=(const Communicator&) = default;

  int rank() const;
  int size() const;

  // Not for users.
  friend const detail::RanksPtr& ranks_in(const Communicator& communicator) { return communicator.ranks_; }

 private:
  detail::RanksPtr ranks_;
};

// The sum over the ranks of each tensor of a tree. Bools are counted.
template <detail::HoldsTensors Tree>
auto psum(const Tree& x, const Communicator& world) {
  return tree_map([&](const Tensor& leaf) { return detail::flat_psum(leaf, *ranks_in(world)); }, x);
}

// Each tensor of a tree from all the ranks, as [ranks, ...].
template <detail::HoldsTensors Tree>
auto all_gather(const Tree& x, const Communicator& world) {
  return tree_map([&](const Tensor& leaf) { return detail::flat_all_gather(leaf, *ranks_in(world)); }, x);
}

// Calls f. An error that f catches stays on this rank.
template <std::invocable F>
void alone(const F& f) {
  detail::call_alone([&] { f(); });
}

// The gradient of a function of all the ranks' data.
template <std::size_t... I, class F = detail::UnaryFunction>
auto grad(F f, const Communicator& world) {
  return detail::transform_of<F>([f = detail::copyable(std::move(f)), world](const auto&... args) {
    auto out = detail::value_and_gradient<detail::Selection<I...>>("mpi::grad", ranks_in(world).get(), f, args...);
    return detail::keep_aux(out.first, std::move(out.second));
  });
}

template <std::size_t... I, class F = detail::UnaryFunction>
auto value_and_grad(F f, const Communicator& world) {
  return detail::transform_of<F>([f = detail::copyable(std::move(f)), world](const auto&... args) {
    return detail::value_and_gradient<detail::Selection<I...>>("mpi::value_and_grad", ranks_in(world).get(), f,
                                                               args...);
  });
}

// The rest share out the examples, columns or rows among the ranks, and give each the whole result. A function that
// has collectives shares out its own work, so they leave it whole.
template <class F = detail::UnaryFunction>
auto vmap(F f, const Communicator& world, VmapOptions options = {}) {
  return detail::transform_of<F>(
      [f = detail::copyable(std::move(f)), world, options = std::move(options)](const auto&... args) {
        return detail::map_examples(options, ranks_in(world).get(), f, args...);
      });
}

template <std::size_t... I, class F = detail::UnaryFunction>
auto jacfwd(F f, const Communicator& world, JacobianOptions options = {}) {
  return detail::jacobian_only<detail::Selection<I...>>(std::move(f),
                                                        {detail::flat_jacfwd, "mpi::jacfwd", options, ranks_in(world)});
}

template <std::size_t... I, class F = detail::UnaryFunction>
auto jacrev(F f, const Communicator& world, JacobianOptions options = {}) {
  return detail::jacobian_only<detail::Selection<I...>>(std::move(f),
                                                        {detail::flat_jacrev, "mpi::jacrev", options, ranks_in(world)});
}

template <std::size_t... I, class F = detail::UnaryFunction>
auto hessian(F f, const Communicator& world, JacobianOptions options = {}) {
  using Chosen = detail::Selection<I...>;
  auto gradient = detail::jacobian_only<Chosen>(std::move(f), {detail::flat_jacrev, "mpi::hessian", options});
  return detail::jacobian_only<Chosen>(std::move(gradient),
                                       {detail::flat_jacfwd, "mpi::hessian", options, ranks_in(world)});
}

}  // namespace mpi
}  // namespace lamina
