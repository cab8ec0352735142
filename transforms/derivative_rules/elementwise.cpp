#include "src/core/dense.hpp"
#include "transforms/derivative_rules/probes.hpp"
#include "transforms/derivative_rules/rules.hpp"

namespace lamina::detail {

Dual jvp_rule(const Convert& op, const Dual& x) {
  return {bind(op, x.primal), is_floating(op.dtype) ? bind(op, *x.tangent) : Tangent()};
}

Duals jvp_rule(const Check& op, const Duals& inputs) {
  bind_all(op, primals_of(inputs));
  return {};
}

void check_derivative(const Probe& probe, const Masked& derivative) {
  const Tensor values = derivative.dense();
  bind_all(Check{ErrorKind::Value, probe.message}, Inputs::of(bind(Compare{Comparison::Eq}, values, values)));
  if (!is_concrete(values)) bind(Probe{true, probe.message}, values);
}

void transpose_rule(const Probe& op, const Cotangent& ct, const Slot& x) {
  check_derivative(op, ct);
  x.add(ct);
}

void transpose_rule(const Select& op, const Cotangent& ct, const Slot& condition, const Slot& if_true,
                    const Slot& if_false) {
  const Tensor& is_true = condition.value();
  if (if_true.is_linear()) {
    Cotangent selected = ct.within(is_true);
    if (op.role == SelectRole::UniformMask) selected.run = ct.mask.defined() ? ct.run : is_true.numel();
    if_true.add(std::move(selected));
  }
  if (if_false.is_linear()) if_false.add(ct.within(unary(UnaryFn::Not, is_true)));
}

void transpose_rule(const Convert& op, const Cotangent& ct, const Slot& x) {
  if (op.device) return x.add(ct.moved([&](const Tensor& part) { return move_to(part, x.type().device); }));
  x.add(ct.with_value(convert(ct.value, x.type().dtype)));
}

}  // namespace lamina::detail
