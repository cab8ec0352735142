#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "lamina/lamina.hpp"
#include "lamina/transforms/branches.hpp"

// The forms that the function of a CeresBatch may have, brought to one.
namespace lamina::detail {

struct CeresResidual {
  // From the parameter blocks and the observation to the residuals, with an int32 that is 0 if the function failed.
  std::function<WithAux<Tensor, Tensor>(const std::vector<Tensor>&, const std::optional<Tensor>&)> function;
  bool takes_observation;
};

template <class T, std::size_t>
using Repeated = T;

template <class F, class Input, std::size_t Count, class... Outputs>
constexpr bool takes_inputs() {
  return []<std::size_t... I>(std::index_sequence<I...>) {
    return std::invocable<const F&, Repeated<Input, I>..., Outputs...>;
  }(std::make_index_sequence<Count>());
}

template <int Residuals, class F, std::size_t... I>
WithAux<Tensor, Tensor> call_on_tensors(const F& f, const std::vector<Tensor>& inputs, std::index_sequence<I...>) {
  const Tensor residuals = f(inputs[I]...);
  if (residuals.numel() != Residuals)
    throw ShapeError("CeresBatch: the function must give " + std::to_string(Residuals) + " residuals, got shape " +
                     to_string(residuals.shape()));
  return {reshape(residuals, {Residuals}).to(float64), tensor(1, int32)};
}

template <int Residuals, class F, std::size_t... I>
WithAux<Tensor, Tensor> call_on_pointers(const F& f, const std::vector<Tensor>& inputs, std::index_sequence<I...>) {
  const std::array numbers{unpack(inputs[I])...};
  std::array<Real, Residuals> residuals;
  residuals.fill(std::numeric_limits<double>::quiet_NaN());  // So that Ceres reports one that is never set.
  const bool has_succeeded = f(std::get<I>(numbers).data()..., residuals.data());
  return {pack(residuals), tensor(has_succeeded, int32)};
}

template <int Residuals, std::size_t Blocks, class F>
CeresResidual ceres_residual(F f, const BranchOptions& options) {
  // A generic lambda is tried only with the number of arguments that it has, and as a function of tensors if it may be.
  constexpr auto form = [] {
    if constexpr (takes_inputs<F, const Tensor&, Blocks>()) return std::pair(Blocks, true);
    else if constexpr (takes_inputs<F, const Tensor&, Blocks + 1>()) return std::pair(Blocks + 1, true);
    else if constexpr (takes_inputs<F, const Real*, Blocks, Real*>()) return std::pair(Blocks, false);
    else if constexpr (takes_inputs<F, const Real*, Blocks + 1, Real*>()) return std::pair(Blocks + 1, false);
    else return std::pair(std::size_t{0}, false);
  }();
  constexpr std::size_t count = form.first;
  constexpr bool takes_tensors = form.second;
  if constexpr (count == 0) {
    static_assert(never<F>,
                  "lamina: the function of a CeresBatch must be bool(const T* parameters..., const T* observation, T* "
                  "residuals) const, or take and return Tensors; the observation may be left out");
    return {};
  } else {
    const auto uniform = [f = copyable(std::move(f))](std::vector<Tensor> inputs,
                                                      const std::optional<Tensor>& observation) {
      if (observation) inputs.push_back(*observation);
      if constexpr (takes_tensors) return call_on_tensors<Residuals>(f, inputs, std::make_index_sequence<count>());
      else return call_on_pointers<Residuals>(f, inputs, std::make_index_sequence<count>());
    };
    return {branches(uniform, options), count > Blocks};
  }
}

}  // namespace lamina::detail
