#pragma once

#include "src/dispatch/layer.hpp"
#include "transforms/derivative_rules/masked.hpp"

namespace lamina::detail {

// The layer whose tracers are tangents with their masks. It lies just outside a forward layer, so that no jvp rule need
// know of masks.
class MaskLayer final : public Layer {
 public:
  explicit MaskLayer(const char* transform) : Layer(transform) {}

  Tensor wrap(Masked tangent) const;
  // Of what is not ours, only a constant 0 has a mask.
  Masked unwrap(const Tensor& tensor) const;
  // The tensor with its zeros written out.
  Tensor dense(const Tensor& tensor) const;

  TensorList process(const Primitive& primitive, const Inputs& inputs) override;
  Tensor defer(const Tensor& tensor) override;
};

// Binds a primitive whose bodies have been run under a mask layer of their own.
TensorList mask_rule(const Cond& op, const MaskLayer& layer, const Inputs& inputs);
TensorList mask_rule(const Scan& op, const MaskLayer& layer, const Inputs& inputs);
TensorList mask_rule(const While& op, const MaskLayer& layer, const Inputs& inputs);
TensorList mask_rule(const Sweeps& op, const MaskLayer& layer, const Inputs& inputs);
TensorList mask_rule(const ClosedCall& op, const MaskLayer& layer, const Inputs& inputs);

TensorList mask_rule(const Collective& op, const MaskLayer& layer, const Inputs& inputs);

}  // namespace lamina::detail
