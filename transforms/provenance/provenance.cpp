#include "transforms/provenance/provenance.hpp"

namespace lamina::detail {

const Provenance& provenance_of(const ForwardLayer& layer, const Tensor& tensor) {
  static const auto* const empty = new Provenance();  // Never destroyed: static destructors may still differentiate.
  const ProvenancePtr& provenance = layer.provenance_ptr(tensor);
  return provenance != nullptr ? *provenance : *empty;
}

Tensor wrap_with(const ForwardLayer& layer, Dual&& dual, Provenance&& provenance) {
  const bool is_needed = provenance.depth > 0 || (dual.tangent && (provenance.splitting || provenance.has_vectors));
  return layer.wrap(std::move(dual), is_needed ? std::make_shared<const Provenance>(std::move(provenance)) : nullptr);
}

Tensor without_history(const ForwardLayer& layer, const Tensor& tensor) {
  const Provenance& past = provenance_of(layer, tensor);
  if (past.depth == 0) return tensor;
  Provenance rest;
  rest.splitting = past.splitting;
  rest.has_vectors = past.has_vectors;
  return wrap_with(layer, Dual(layer.unwrap(tensor)), std::move(rest));
}

}  // namespace lamina::detail
