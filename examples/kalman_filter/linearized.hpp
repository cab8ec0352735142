#pragma once

#include <lamina/eigen.hpp>
#include <tuple>

#include "model.hpp"

namespace vehicle {

// What one step of the filter needs: the next state and its Jacobian, then the distances from there and theirs.
inline auto linearized(const lamina::Tensor& state, const lamina::Tensor& dt) {
  namespace lm = lamina;
  const auto motion = [&](const lm::Tensor& x) { return lm::pack(move<lm::Real>(lm::unpack<5>(x), dt)); };
  const auto sensor = [](const lm::Tensor& x) { return lm::pack(distances(lm::unpack<5>(x))); };
  const auto predicted = lm::value_and_jacfwd(lm::branches(motion))(state);
  return std::pair(predicted, lm::value_and_jacfwd(sensor)(predicted.first));
}

}  // namespace vehicle
