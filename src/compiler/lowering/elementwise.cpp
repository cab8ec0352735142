#include "src/compiler/ir/bits.hpp"
#include "src/compiler/lowering/lowering.hpp"

namespace lamina::detail::compiler {

ArrayList Lowering::map(const Operation& at, FunctionRef<Id(const Id*)> element) {
  std::vector<std::vector<Id>> operands;
  for (const Array& input : at.inputs) operands.push_back(arrays.fibres_as(input, at.form()));
  ArrayData result{at.form(), at.dtype(), {}};
  for (std::size_t fibre = 0; fibre < operands[0].size(); ++fibre) {
    std::array<Id, 4> x{};
    for (std::size_t i = 0; i < operands.size(); ++i) x[i] = operands[i][fibre];
    result.fibres.push_back(element(x.data()));
  }
  return {std::make_shared<ArrayData>(std::move(result))};
}

ArrayList Lowering::lower(const Unary& op, const Operation& at) {
  return map(at, [&](const Id* x) { return b.unary(op.fn, x[0]); });
}

ArrayList Lowering::lower(const Binary& op, const Operation& at) {
  return map(at, [&](const Id* x) { return b.binary(op.fn, x[0], x[1], op.brackets); });
}

ArrayList Lowering::lower(const Compare& op, const Operation& at) {
  return map(at, [&](const Id* x) { return b.compare(op.fn, x[0], x[1]); });
}

ArrayList Lowering::lower(const Select&, const Operation& at) {
  return map(at, [&](const Id* x) { return b.select(x[0], x[1], x[2]); });
}

ArrayList Lowering::lower(const Fma&, const Operation& at) {
  return map(at, [&](const Id* x) { return b.fma(x[0], x[1], x[2]); });
}

ArrayList Lowering::lower(const Convert& op, const Operation& at) {
  return map(at, [&](const Id* x) { return b.convert(x[0], op.dtype); });
}

ArrayList Lowering::lower(const StopGradient&, const Operation& at) { return at.inputs; }

// Compiled code finds only which check fails first. The executor then finds the element, and words the error.
ArrayList Lowering::lower(const Check& op, const Operation& at) {
  if (calls_checks_) return call(at);
  Id ok = b.constant(true, boolean);
  for (const Id fibre : arrays.fibres_as(at.inputs[0], at.input_form(0))) ok = b.both(ok, fibre);
  if (b.is_always(ok, 1)) return {};

  if (!flow.status) flow.status = {flow.add_buffer({int32, {}}, {.initial = bits_of(all_passed, int32)})};
  const Id status = b.select(ok, b.constant(all_passed, int32), b.constant(flow.checks.size(), int32));
  flow.checks.push_back(op.message);
  const Id check = b.write({*flow.status}, status, Axes(b[status].axes), b.scope, BinaryFn::Min);
  flow.effects.push_back(check);
  EffectOrder& order = effect_orders_[b.scope];
  if (order.barrier) flow.orders.emplace_back(*order.barrier, check);
  order.checks.push_back(check);
  return {};
}

}  // namespace lamina::detail::compiler
