#pragma once

#include <memory>

#include "src/core/fail.hpp"
#include "src/dispatch/layer.hpp"
#include "transforms/derivative_rules/dual.hpp"

namespace lamina::detail {

struct Provenance;
using ProvenancePtr = std::shared_ptr<const Provenance>;

// The layer of dual numbers.
class ForwardLayer : public Layer {
 public:
  // A layer over a body works for the layer that met the primitive, and takes the same derivative.
  enum class Over : std::uint8_t { Function, Body };

  ForwardLayer(const char* transform, Over over);

  // A tensor with no tangent and no provenance needs no tracer, so what does not depend on the arguments costs nothing.
  Tensor wrap(Dual&& dual, ProvenancePtr provenance = nullptr) const;
  // `constant` is where the result is kept if the tensor is not ours.
  const Dual& unwrap(const Tensor& tensor, Dual&& constant = {}) const;
  // Null for most tensors.
  const ProvenancePtr& provenance_ptr(const Tensor& tensor) const;

  // The primitive's jvp rule, or the primitive itself if no operand has a tangent.
  Duals apply(const Primitive& primitive, const Duals& operands) const;

  // The highest order of derivative that is taken of what this layer computes, its own included.
  int order() const;
  // Whether it differentiates the work of another derivative.
  bool is_of_higher_order() const { return is_of_higher_order_; }

  TensorList process(const Primitive& primitive, const Inputs& inputs) override;
  Tensor defer(const Tensor& tensor) override;

 protected:
  ~ForwardLayer() = default;

  bool has_provenance(const Inputs& inputs) const;
  // Takes over a primitive that may start a provenance, or has an input with one.
  virtual TensorList process_parts(const Primitive& primitive, const Inputs& inputs) const = 0;

 private:
  template <PrimitiveStruct P, class Operands>
  auto apply_rule(const P& op, const Operands& operands) const;

  ScopedValue<int> one_more_;
  int pending_;  // The count of pending derivatives while no forward layer is inside this one.
  int order_;
  bool is_of_higher_order_ = false;
  mutable bool has_provenances_ = false;  // Until it has, no input is searched for one.
};

}  // namespace lamina::detail
