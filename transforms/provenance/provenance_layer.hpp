#pragma once

#include "transforms/forward_layer.hpp"

namespace lamina::detail {

// The forward layer, with the smooth wholes of provenance.hpp.
class ProvenanceLayer final : public ForwardLayer {
 public:
  using ForwardLayer::ForwardLayer;

  GraphPtr inlined(const ClosedCall& call, const Inputs& inputs) const override;

 protected:
  TensorList process_parts(const Primitive& primitive, const Inputs& inputs) const override;
};

}  // namespace lamina::detail
