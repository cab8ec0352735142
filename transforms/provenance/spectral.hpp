#pragma once

#include <vector>

#include "transforms/provenance/provenance.hpp"

// Which ops keep a tensor Spectral, and which sum over the values' index and so make a smooth whole.
namespace lamina::detail {

// Adds to the provenances of the results of an Eigh or Svd.
void start_spectral(const ForwardLayer& layer, const Primitive& primitive, const Tensor& matrix, const Duals& results,
                    std::vector<Provenance>& provenances);

struct SpectralStep {
  std::optional<Spectral> part{};
  bool is_whole = false;
};
SpectralStep spectral_step(const ForwardLayer& layer, const Primitive& primitive, const TensorList& operands,
                           const Shape& result);

}  // namespace lamina::detail
