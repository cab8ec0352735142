#include <set>

#include "src/compiler/lowering/lowering.hpp"
#include "src/core/lists.hpp"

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
  return map(at, [&](const Id* x) { return b.compare(op.fn, x[0], x[1], op.brackets); });
}

ArrayList Lowering::lower(const Select& op, const Operation& at) {
  return map(at, [&](const Id* x) {
    return b.select(x[0], x[1], op.role == SelectRole::Choice ? x[2] : b.structural_zero(at.dtype()));
  });
}

ArrayList Lowering::lower(const Fma&, const Operation& at) {
  return map(at, [&](const Id* x) { return b.fma(x[0], x[1], x[2]); });
}

ArrayList Lowering::lower(const Convert& op, const Operation& at) {
  return map(at, [&](const Id* x) { return b.convert(x[0], op.dtype); });
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static)
ArrayList Lowering::lower(const StopGradient&, const Operation& at) { return at.inputs; }
// NOLINTNEXTLINE(readability-convert-member-functions-to-static)
ArrayList Lowering::lower(const Probe&, const Operation& at) { return at.inputs; }

// An instruction for each fibre that may be the first to fail. Only the library can word an error, and needs the
// values.
ArrayList Lowering::lower(const Check& op, const Operation& at) {
  const Form& form = at.input_form(0);
  const ArrayList values = target.has_library ? part_of(at.inputs, 1) : ArrayList();
  const std::size_t earlier_sites = flow.check_sites.size();
  EffectOrder& order = effect_orders_[b.scope];
  std::set<Id> tested;
  for_each_fibre(form, [&](const Positions& positions) {
    const Id ok = arrays.read(at.inputs[0], positions);
    if (b.is_always(ok, 1) || !tested.insert(ok).second) return;
    Item item{{Opcode::Check, boolean, 0, {ok, no_id, no_id, no_id}, flow.check_sites.size()}, b[ok].axes, b.scope};
    for (std::size_t operand = 1; const Array& value : values) {
      const Id shown = item.instruction.operands.at(operand++) = arrays.read(value, positions);
      item.axes = united(item.axes, b[shown].axes);
    }
    // Along an axis that it does not depend on, the first failure is at 0.
    Affine element = row_major_index(form, positions);
    std::erase_if(element.terms, [&](const Term& term) { return !contains(item.axes, term.axis); });
    flow.check_sites.push_back({static_cast<std::int32_t>(flow.checks.size()), std::move(element)});

    const Id check = flow.effects.emplace_back(static_cast<Id>(flow.items.size()));
    flow.items.push_back(std::move(item));
    if (order.barrier) flow.orders.emplace_back(*order.barrier, check);
    order.checks.push_back(check);
  });
  if (flow.check_sites.size() == earlier_sites) return {};
  TypedCheck& check = flow.checks.emplace_back(TypedCheck{op, at.input_shape(0)});
  for (const Array& value : values) check.dtypes.push_back(value->dtype);
  return {};
}

}  // namespace lamina::detail::compiler
