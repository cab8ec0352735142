#include "transforms/forward_layer.hpp"

#include <algorithm>

#include "src/dispatch/anchors.hpp"
#include "src/dispatch/seed.hpp"
#include "transforms/derivative_rules/rules.hpp"
#include "transforms/provenance/origins.hpp"

namespace lamina::detail {
namespace {

struct DualTracer final : TracerOf<DualTracer> {
  DualTracer(const Layer& layer, Dual&& value, ProvenancePtr&& its_provenance = nullptr)
      : TracerOf(layer, value.primal.shape(), value.primal.dtype(), value.primal.device()),
        dual(std::move(value)),
        provenance(std::move(its_provenance)) {}

  const Tensor* readable() const override { return &dual.primal; }
  bool add_contents(Inputs& contents) const override {
    contents.push_back(dual.primal);
    if (dual.tangent) contents.push_back(*dual.tangent);
    return true;
  }

  Dual dual;
  ProvenancePtr provenance;
};

constinit const ProvenancePtr no_provenance;

[[gnu::always_inline]] inline Tensor wrap_plain(const ForwardLayer& layer, Dual&& dual) {
  if (!dual.tangent || !is_floating(dual.primal.dtype())) return std::move(dual.primal);
  return DualTracer::make(layer, std::move(dual));
}

[[gnu::always_inline]] inline const Dual& dual_of(const ForwardLayer& layer, const Tensor& tensor,
                                                  Dual&& constant = {}) {
  if (const auto* tracer = layer.own<DualTracer>(tensor)) return tracer->dual;
  constant.primal = tensor;
  return constant;
}

[[gnu::always_inline]] inline TensorList wrap_all(const ForwardLayer& layer, Dual&& result) {
  return as_list<TensorList>(wrap_plain(layer, std::move(result)));
}
TensorList wrap_all(const ForwardLayer& layer, Duals&& results) {
  TensorList tensors;
  for (Dual& result : results) tensors.push_back(wrap_plain(layer, std::move(result)));
  return tensors;
}

}  // namespace

ForwardLayer::ForwardLayer(const char* transform, Over over)
    : Layer(transform),
      one_more_(tracing.pending_derivatives, tracing.pending_derivatives + 1),
      pending_(tracing.pending_derivatives),
      order_(pending_) {
  if (const ForwardLayer* client = tracing.layer_in_control_rule; over == Over::Body && client != nullptr) {
    order_ = client->order_;
    is_of_higher_order_ = client->is_of_higher_order_ || pending_ > client->pending_ + 1;
  }
}

int ForwardLayer::order() const {
  ask_pending_derivatives();
  return order_;
}

Tensor ForwardLayer::wrap(Dual&& dual, ProvenancePtr provenance) const {
  if (provenance == nullptr) return wrap_plain(*this, std::move(dual));
  if (!is_floating(dual.primal.dtype())) dual.tangent = {};
  has_provenances_ = true;
  return DualTracer::make(*this, std::move(dual), std::move(provenance));
}

const Dual& ForwardLayer::unwrap(const Tensor& tensor, Dual&& constant) const {
  return dual_of(*this, tensor, std::move(constant));
}

const ProvenancePtr& ForwardLayer::provenance_ptr(const Tensor& tensor) const {
  const auto* tracer = own<DualTracer>(tensor);
  return tracer != nullptr ? tracer->provenance : no_provenance;
}

bool ForwardLayer::has_provenance(const Inputs& inputs) const {
  return std::ranges::any_of(inputs, [&](const Tensor& input) { return provenance_ptr(input) != nullptr; });
}

template <PrimitiveStruct P, class Operands>
auto ForwardLayer::apply_rule(const P& op, const Operands& operands) const {
  if constexpr (ControlPrimitive<P>) {
    const ScopedValue<const ForwardLayer*> in_rule(tracing.layer_in_control_rule, this);
    const Anchors isolated;
    auto results = jvp_rule(op, operands);
    if constexpr (std::same_as<P, CustomCall>)
      for (const Dual& result : results)
        require_not_captured(result.primal), require_not_captured(result.tangent_or_zeros());
    return results;
  } else {
    return spread_operands<P>([&](const auto&... each) { return apply_jvp_rule(op, each...); }, operands);
  }
}

Duals ForwardLayer::apply(const Primitive& primitive, const Duals& operands) const {
  if (std::ranges::any_of(operands, &Dual::has_tangent))
    return std::visit([&](const auto& op) { return as_list<Duals>(this->apply_rule(op, operands)); }, primitive);
  return duals_of(bind_all(primitive, primals_of(operands)));
}

TensorList ForwardLayer::process(const Primitive& primitive, const Inputs& inputs) {
  return std::visit(
      [&]<class P>(const P& op) {
        if (starts_provenance(op) || (has_provenances_ && has_provenance(inputs)))
          return process_parts(primitive, inputs);
        if constexpr (signature_v<P>.arity == variadic) {
          return wrap_all(*this,
                          apply_rule(op, list_of<Duals>(inputs, [&](const Tensor& x) -> Dual { return unwrap(x); })));
        } else {
          return wrap_all(
              *this, spread_operands<P>(
                         [&](const auto&... each) { return apply_jvp_rule(op, dual_of(*this, each)...); }, inputs));
        }
      },
      primitive);
}

Tensor ForwardLayer::defer(const Tensor& tensor) {
  const Dual& dual = own<DualTracer>(tensor)->dual;
  return wrap({deferred(dual.primal), dual.tangent ? deferred(*dual.tangent) : Tangent()}, provenance_ptr(tensor));
}

}  // namespace lamina::detail
