// The loop of src/scalar's algorithms, as a batched while_loop has it: it goes on while any position is active, and the
// others keep their carries.
#include <range/v3/view/zip.hpp>

#include "src/compiler/lowering/lowering.hpp"
#include "src/core/fail.hpp"

namespace lamina::detail::compiler {

void Lowering::repeat_until(Id is_done, std::vector<Id*> state, FunctionRef<Id()> step) {
  Id is_active = b.unary(UnaryFn::Not, is_done);
  state.push_back(&is_active);
  Axes axes;
  for (const Id* item : state) axes = united(axes, b[*item].axes);
  Form form;
  Positions here;
  for (const Axis axis : axes) {
    form.push_back({{flow.extent(axis), axis}});
    here.push_back({Affine::of(axis)});
  }

  const Id body = add_scope(false);
  Loop loop = new_loop(INT64_MAX, body);
  const Factors halves = halves_for(loop);
  const auto in_half = [&](Position half) { return spliced(here, 0, 0, {std::move(half)}); };
  const Position present = present_half(loop);
  const Position next = next_half(loop);

  const Array goes_on = arrays.allocate({halves}, boolean, b.scope);
  arrays.write(goes_on, {fixed(0)}, b.constant(true, boolean), {});
  const Array goes_on_next = arrays.alias(goes_on);
  ArrayList after;
  std::vector<Id> before;
  for (Id* item : state) {
    const Array carry = arrays.allocate(spliced(form, 0, 0, {halves}), b.dtype(*item), b.scope);
    arrays.write(carry, in_half(fixed(0)), *item, axes);
    after.push_back(arrays.alias(carry));
    *item = before.emplace_back(arrays.read(carry, in_half(present)));
  }
  {
    const ScopedValue<Id> inside(b.scope, body);
    const Id was_active = is_active;
    is_active = b.both(was_active, b.unary(UnaryFn::Not, step()));
    for (const auto& [item, old, carry] : ranges::views::zip(state, before, after))
      arrays.write(carry, in_half(next), item == &is_active ? *item : b.select(was_active, *item, old), axes);
    arrays.write(goes_on_next, {next}, accumulate(BinaryFn::Or, is_active, axes, Summed::AsReduction), {});
  }
  loop.condition = arrays.locate(goes_on, {present}).address;
  loop.final_parity = {flow.add_buffer({int64, {}}, {.scope = b.scope})};
  finish({{loop}, {b.intern(*loop.condition)}, {b.intern(*loop.final_parity)}, {body}}, {});

  const Position last{{}, b.load({*loop.final_parity})};
  for (const auto& [item, carry] : ranges::views::zip(state, after)) *item = arrays.read(carry, in_half(last));
}

}  // namespace lamina::detail::compiler
