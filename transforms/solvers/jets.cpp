#include "transforms/solvers/jets.hpp"

#include "transforms/jvp.hpp"

namespace lamina::detail {
namespace {

// The derivatives from `first` to before `last`, one after another.
TensorList flattened_jet(const Jet& jet, std::size_t first, std::size_t last) {
  TensorList all;
  for (std::size_t order = first; order < last; ++order) all.append(jet[order]);
  return all;
}

Jet jet_from(const TensorList& all, std::size_t terms) {
  const std::size_t size = all.size() / terms;
  Jet jet;
  for (std::size_t order = 0; order < terms; ++order) jet.push_back(part_of(all, order * size, (order + 1) * size));
  return jet;
}

}  // namespace

// The tangent of the derivatives 0 to k - 1 is the derivatives 1 to k.
Jet push_jet(const char* transform, ListFunctionRef f, const Jet& curve) {
  const std::size_t order = curve.size() - 1;
  if (order == 0) return {f(curve[0])};
  const Duals lower = duals_of(flattened_jet(curve, 0, order), flattened_jet(curve, 1, order + 1));
  const Duals results = run_forward(transform, lower, [&](const TensorList& x) {
    return flattened_jet(push_jet(transform, f, jet_from(x, order)), 0, order);
  });
  Jet jet = jet_from(copies_of(primals_of(results)), order);
  jet.push_back(list_of<TensorList>(part_of(results, results.size() - jet[0].size()), &Dual::tangent_or_zeros));
  return jet;
}

}  // namespace lamina::detail
